package cmdline

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

// parseSchedulerConfig reads the default spread constraints from the YAML or JSON of
// --scheduler-config. Empty text has none.
func parseSchedulerConfig(text string) ([]corev1.TopologySpreadConstraint, error) {
	var config struct {
		PodTopologySpread struct {
			DefaultConstraints []corev1.TopologySpreadConstraint `json:"defaultConstraints"`
		} `json:"podTopologySpread"`
	}
	if err := yaml.UnmarshalStrict([]byte(text), &config); err != nil {
		return nil, fmt.Errorf("expected YAML or JSON with podTopologySpread.defaultConstraints: %w", err)
	}
	constraints := config.PodTopologySpread.DefaultConstraints
	var errs field.ErrorList
	for i := range constraints {
		errs = append(errs, validateSpread(&constraints[i], field.NewPath("podTopologySpread", "defaultConstraints").Index(i))...)
	}
	if len(errs) > 0 {
		return nil, errors.New(errs.ToAggregate().Error())
	}
	return constraints, nil
}

func validateSpread(c *corev1.TopologySpreadConstraint, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if c.MaxSkew < 1 {
		errs = append(errs, field.Invalid(path.Child("maxSkew"), c.MaxSkew, "must be at least 1"))
	}
	if c.TopologyKey == "" {
		errs = append(errs, field.Required(path.Child("topologyKey"), ""))
	} else {
		errs = append(errs, metav1validation.ValidateLabelName(c.TopologyKey, path.Child("topologyKey"))...)
	}
	if c.WhenUnsatisfiable != corev1.DoNotSchedule && c.WhenUnsatisfiable != corev1.ScheduleAnyway {
		errs = append(errs, field.NotSupported(path.Child("whenUnsatisfiable"), c.WhenUnsatisfiable,
			[]corev1.UnsatisfiableConstraintAction{corev1.DoNotSchedule, corev1.ScheduleAnyway}))
	}
	const derived = "the selector comes from each pod's Services and controller"
	if c.LabelSelector != nil {
		errs = append(errs, field.Forbidden(path.Child("labelSelector"), derived))
	}
	if len(c.MatchLabelKeys) > 0 {
		errs = append(errs, field.Forbidden(path.Child("matchLabelKeys"), derived))
	}
	return errs
}

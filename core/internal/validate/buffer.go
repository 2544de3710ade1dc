package validate

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Buffer checks a buffer, whose schema other autoscalers share. One that fails keeps no room.
func Buffer(b *v1beta1.CapacityBuffer) error {
	if err := v1.Unreadable(b); err != nil {
		return err
	}
	var errs field.ErrorList
	spec, at := &b.Spec, field.NewPath("spec")
	if strategy := lo.FromPtrOr(spec.ProvisioningStrategy, v1beta1.StrategyActiveCapacity); strategy != v1beta1.StrategyActiveCapacity {
		errs = append(errs, field.NotSupported(at.Child("provisioningStrategy"), strategy, []string{v1beta1.StrategyActiveCapacity}))
	}
	if ref := spec.ScalableRef; ref != nil {
		if ref.APIGroup != "" && ref.APIGroup != appsv1.GroupName {
			errs = append(errs, field.NotSupported(at.Child("scalableRef", "apiGroup"), ref.APIGroup, []string{appsv1.GroupName}))
		}
		if kinds := []string{"Deployment", "StatefulSet", "ReplicaSet"}; !slices.Contains(kinds, ref.Kind) {
			errs = append(errs, field.NotSupported(at.Child("scalableRef", "kind"), ref.Kind, kinds))
		}
	} else if spec.PodTemplateRef == nil {
		errs = append(errs, field.Required(at.Child("podTemplateRef"), "podTemplateRef or scalableRef must give the placeholders' shape"))
	}
	if spec.Replicas == nil && spec.Percentage == nil && len(spec.Limits) == 0 {
		errs = append(errs, field.Required(at.Child("replicas"), "replicas, percentage or limits must give the placeholders' number"))
	}
	for i, n := range []*int32{spec.Replicas, spec.Percentage} {
		if lo.FromPtr(n) < 0 {
			errs = append(errs, field.Invalid(at.Child([]string{"replicas", "percentage"}[i]), *n, "must not be negative"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Limits)) {
		if amount := spec.Limits[name]; amount.Sign() < 0 {
			errs = append(errs, field.Invalid(at.Child("limits").Key(string(name)), amount.String(), "must not be negative"))
		}
	}
	return errs.ToAggregate()
}

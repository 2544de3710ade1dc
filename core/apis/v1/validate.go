package v1

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// mostReplicas is beyond any cluster, and stops a slip of the finger from launching without end.
const mostReplicas = 100_000

// ValidateFor makes the checks that the CRD's schema cannot, or that an older schema did not, for a
// provider that sells the given capacity types: none means on-demand, spot and reserved. A pool
// that fails them is not used. Equal pools give equal messages.
func (p *NodePool) ValidateFor(capacityTypes []string) error {
	if err := Unreadable(p); err != nil {
		return err
	}
	if len(capacityTypes) == 0 {
		capacityTypes = []string{CapacityTypeOnDemand, CapacityTypeSpot, CapacityTypeReserved}
	}
	template, path := &p.Spec.Template, field.NewPath("spec", "template")
	// The name becomes a label's value on every claim and node.
	errs := invalid(field.NewPath("metadata", "name"), p.Name, validation.IsValidLabelValue)
	for _, key := range slices.Sorted(maps.Keys(template.Metadata.Labels)) {
		at := path.Child("metadata", "labels").Key(key)
		errs = append(errs, invalid(at, key, validation.IsQualifiedName)...)
		errs = append(errs, invalid(at, template.Metadata.Labels[key], validation.IsValidLabelValue)...)
	}
	for _, key := range slices.Sorted(maps.Keys(template.Metadata.Annotations)) {
		errs = append(errs, invalid(path.Child("metadata", "annotations").Key(key), strings.ToLower(key), validation.IsQualifiedName)...)
	}
	if err := apivalidation.ValidateAnnotationsSize(template.Metadata.Annotations); err != nil {
		errs = append(errs, field.TooLong(path.Child("metadata", "annotations"), "", apivalidation.TotalAnnotationSizeLimitB))
	}
	if n := lo.FromPtr(p.Spec.Replicas); n < 0 || n > mostReplicas {
		errs = append(errs, field.Invalid(field.NewPath("spec", "replicas"), n, fmt.Sprintf("must be from 0 to %d", mostReplicas)))
	}
	errs = append(errs, invalid(path.Child("spec", "nodeClassRef", "name"), template.Spec.NodeClassRef.Name, validation.IsValidLabelValue)...)
	errs = append(errs, template.Spec.ExpireAfter.validate(path.Child("spec", "expireAfter"), "", Never)...)
	errs = append(errs, template.Spec.TerminationGracePeriod.validate(path.Child("spec", "terminationGracePeriod"), "")...)
	errs = append(errs, template.Spec.validateTaints(path.Child("spec"))...)
	for i, requirement := range template.Spec.Requirements {
		errs = append(errs, requirement.validate(path.Child("spec", "requirements").Index(i), capacityTypes)...)
	}
	return errs.ToAggregate()
}

func (s Span) validate(path *field.Path, special ...Span) field.ErrorList {
	if _, ok := s.Duration(); ok || slices.Contains(special, s) {
		return nil
	}
	return field.ErrorList{field.Invalid(path, s, "must be whole hours, minutes and seconds, such as 1h30m")}
}

var taintEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

func (s *NodeClaimTemplateSpec) validateTaints(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	seen := map[string]bool{}
	check := func(path *field.Path, taints []corev1.Taint) {
		for i, taint := range taints {
			errs = append(errs, invalid(path.Index(i).Child("key"), taint.Key, validation.IsQualifiedName)...)
			errs = append(errs, invalid(path.Index(i).Child("value"), taint.Value, validation.IsValidLabelValue)...)
			if !slices.Contains(taintEffects, taint.Effect) {
				errs = append(errs, field.NotSupported(path.Index(i).Child("effect"), taint.Effect, taintEffects))
			}
			id := taint.Key + ":" + string(taint.Effect)
			if seen[id] {
				errs = append(errs, field.Duplicate(path.Index(i), id))
			}
			seen[id] = true
		}
	}
	check(path.Child("taints"), s.Taints)
	check(path.Child("startupTaints"), s.StartupTaints)
	return errs
}

func (r Requirement) validate(path *field.Path, capacityTypes []string) field.ErrorList {
	errs := invalid(path.Child("key"), r.Key, validation.IsQualifiedName)
	for i, value := range r.Values {
		errs = append(errs, invalid(path.Child("values").Index(i), value, validation.IsValidLabelValue)...)
	}
	switch r.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, NodeSelectorOpGte, NodeSelectorOpLte:
		if _, err := strconv.ParseUint(strings.Join(r.Values, ","), 10, 63); err != nil {
			errs = append(errs, field.Invalid(path.Child("values"), r.Values, "must be exactly one whole number of 0 or more"))
		}
	default:
		errs = append(errs, field.NotSupported(path.Child("operator"), r.Operator, []string{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"}))
	}
	if n := lo.FromPtrOr(r.MinValues, 1); n < 1 || n > 50 {
		errs = append(errs, field.Invalid(path.Child("minValues"), n, "must be from 1 to 50"))
	}
	if r.Key == LabelCapacityType && r.Operator == corev1.NodeSelectorOpIn {
		if need := max(1, lo.FromPtr(r.MinValues)); len(lo.Intersect(capacityTypes, lo.Uniq(r.Values))) < need {
			errs = append(errs, field.Invalid(path.Child("values"), r.Values,
				fmt.Sprintf("must name at least %d of %q", need, capacityTypes)))
		}
	}
	return errs
}

func invalid(path *field.Path, value string, check func(string) []string) field.ErrorList {
	return lo.Map(check(value), func(problem string, _ int) *field.Error { return field.Invalid(path, value, problem) })
}

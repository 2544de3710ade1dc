package v1

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ValidateFor makes the checks that the CRD's schema cannot, for a provider that sells the
// given capacity types: none means on-demand, spot and reserved. A pool that fails them is not
// used. Equal pools give equal messages.
func (p *NodePool) ValidateFor(capacityTypes []string) error {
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
	errs = append(errs, template.Spec.validateTaints(path.Child("spec"))...)
	for i, requirement := range template.Spec.Requirements {
		errs = append(errs, requirement.validate(path.Child("spec", "requirements").Index(i), capacityTypes)...)
	}
	return errs.ToAggregate()
}

func (s *NodeClaimTemplateSpec) validateTaints(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	seen := map[string]bool{}
	check := func(path *field.Path, taints []corev1.Taint) {
		for i, taint := range taints {
			errs = append(errs, invalid(path.Index(i).Child("key"), taint.Key, validation.IsQualifiedName)...)
			errs = append(errs, invalid(path.Index(i).Child("value"), taint.Value, validation.IsValidLabelValue)...)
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

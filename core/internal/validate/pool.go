// Package validate makes the checks on custom resources that their CRDs' schemas cannot.
package validate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// maxReplicas is beyond any cluster, and stops a slip of the finger from launching without end.
const maxReplicas = 100_000

// Pool checks a pool, which an older schema may have admitted, for a provider that sells the given
// capacity types: none means on-demand, spot and reserved. A pool that fails is not used. Equal
// pools give equal messages.
func Pool(p *v1.NodePool, capacityTypes []string) error {
	if err := v1.Unreadable(p); err != nil {
		return err
	}
	capacityTypes = cloudprovider.Labels{CapacityTypes: capacityTypes}.Sold()
	template, path := &p.Spec.Template, field.NewPath("spec", "template")
	// The name becomes a label's value on every NodeClaim and node.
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
	if n := lo.FromPtr(p.Spec.Replicas); n < 0 || n > maxReplicas {
		errs = append(errs, field.Invalid(field.NewPath("spec", "replicas"), n, fmt.Sprintf("must be from 0 to %d", maxReplicas)))
	}
	errs = append(errs, invalid(path.Child("spec", "nodeClassRef", "name"), template.Spec.NodeClassRef.Name, validation.IsValidLabelValue)...)
	errs = append(errs, span(template.Spec.ExpireAfter, path.Child("spec", "expireAfter"), "", v1.Never)...)
	errs = append(errs, span(template.Spec.TerminationGracePeriod, path.Child("spec", "terminationGracePeriod"), "")...)
	errs = append(errs, poolTaints(&template.Spec, path.Child("spec"))...)
	for i, requirement := range template.Spec.Requirements {
		errs = append(errs, poolRequirement(requirement, path.Child("spec", "requirements").Index(i), capacityTypes)...)
	}
	return errs.ToAggregate()
}

func span(s v1.Span, path *field.Path, special ...v1.Span) field.ErrorList {
	if _, ok := s.Duration(); ok || slices.Contains(special, s) {
		return nil
	}
	return field.ErrorList{field.Invalid(path, s, "must be whole hours, minutes and seconds, such as 1h30m")}
}

var taintEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

func poolTaints(s *v1.NodeClaimTemplateSpec, path *field.Path) field.ErrorList {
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

func poolRequirement(r v1.Requirement, path *field.Path, capacityTypes []string) field.ErrorList {
	errs := syntax(r, path)
	if n := lo.FromPtrOr(r.MinValues, 1); n < 1 || n > 50 {
		errs = append(errs, field.Invalid(path.Child("minValues"), n, "must be from 1 to 50"))
	}
	if r.Key == v1.LabelCapacityType && r.Operator == corev1.NodeSelectorOpIn {
		if need := max(1, lo.FromPtr(r.MinValues)); len(lo.Intersect(capacityTypes, lo.Uniq(r.Values))) < need {
			errs = append(errs, field.Invalid(path.Child("values"), r.Values,
				fmt.Sprintf("must name at least %d of %q", need, capacityTypes)))
		}
	}
	return errs
}

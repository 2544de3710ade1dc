package v1alpha1

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// mostFigure keeps sums of prices finite.
const mostFigure = 1e9

// Validate makes the checks that the CRD's schema cannot. An overlay that fails them is not used.
func (o *NodeOverlay) Validate() error {
	if err := v1.Unreadable(o); err != nil {
		return err
	}
	var errs field.ErrorList
	spec := field.NewPath("spec")
	for i, r := range o.Spec.Requirements {
		errs = append(errs, r.Validate(spec.Child("requirements").Index(i))...)
	}
	checkFigure := func(name string, text *string) {
		if text == nil {
			return
		}
		if figure, err := strconv.ParseFloat(strings.TrimSuffix(*text, "%"), 64); err != nil || !(math.Abs(figure) <= mostFigure) {
			errs = append(errs, field.Invalid(spec.Child(name), *text, "must be a number of at most 1000000000"))
		}
	}
	checkFigure("price", o.Spec.Price)
	checkFigure("priceAdjustment", o.Spec.PriceAdjustment)
	for _, name := range slices.Sorted(maps.Keys(o.Spec.Capacity)) {
		at, amount := spec.Child("capacity").Key(string(name)), o.Spec.Capacity[name]
		errs = append(errs, metavalidation.ValidateLabelName(string(name), at)...)
		if amount.Sign() < 0 {
			errs = append(errs, field.Invalid(at, amount.String(), "must not be negative"))
		}
	}
	return errs.ToAggregate()
}

// Validate checks the requirement, which stands at path.
func (r Requirement) Validate(path *field.Path) field.ErrorList {
	errs, values := metavalidation.ValidateLabelName(r.Key, path.Child("key")), path.Child("values")
	for i, value := range r.Values {
		for _, problem := range validation.IsValidLabelValue(value) {
			errs = append(errs, field.Invalid(values.Index(i), value, problem))
		}
	}
	switch r.Operator {
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		if len(r.Values) == 0 {
			errs = append(errs, field.Required(values, "operators In and NotIn need at least one value"))
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, v1.NodeSelectorOpGte, v1.NodeSelectorOpLte:
		if _, err := strconv.ParseUint(strings.Join(r.Values, ","), 10, 63); err != nil {
			errs = append(errs, field.Invalid(values, r.Values, "must be exactly one whole number of 0 or more"))
		}
	default:
		errs = append(errs, field.NotSupported(path.Child("operator"), r.Operator, []string{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"}))
	}
	return errs
}

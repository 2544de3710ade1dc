package validate

import (
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
)

// checkRequirement checks a requirement of an overlay or a commitment, which stands at path.
func checkRequirement(r v1alpha1.Requirement, path *field.Path) field.ErrorList {
	errs := syntax(v1.Requirement{Key: r.Key, Operator: r.Operator, Values: r.Values}, path)
	if (r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpNotIn) && len(r.Values) == 0 {
		errs = append(errs, field.Required(path.Child("values"), "operators In and NotIn need at least one value"))
	}
	return errs
}

func syntax(r v1.Requirement, path *field.Path) field.ErrorList {
	errs := invalid(path.Child("key"), r.Key, validation.IsQualifiedName)
	for i, value := range r.Values {
		errs = append(errs, invalid(path.Child("values").Index(i), value, validation.IsValidLabelValue)...)
	}
	switch r.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, v1.NodeSelectorOpGte, v1.NodeSelectorOpLte:
		if _, err := strconv.ParseUint(strings.Join(r.Values, ","), 10, 63); err != nil {
			errs = append(errs, field.Invalid(path.Child("values"), r.Values, "must be exactly one whole number of 0 or more"))
		}
	default:
		errs = append(errs, field.NotSupported(path.Child("operator"), r.Operator, []string{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"}))
	}
	return errs
}

func invalid(path *field.Path, value string, check func(string) []string) field.ErrorList {
	return lo.Map(check(value), func(problem string, _ int) *field.Error { return field.Invalid(path, value, problem) })
}

package validate

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
)

// maxFigure keeps sums of prices finite.
const maxFigure = 1e9

// Overlay checks an overlay. One that fails is not used.
func Overlay(o *v1alpha1.NodeOverlay) error {
	if err := v1.Unreadable(o); err != nil {
		return err
	}
	var errs field.ErrorList
	spec := field.NewPath("spec")
	for i, r := range o.Spec.Requirements {
		errs = append(errs, checkRequirement(r, spec.Child("requirements").Index(i))...)
	}
	checkFigure := func(name string, text *string) {
		if text == nil {
			return
		}
		if figure, err := strconv.ParseFloat(strings.TrimSuffix(*text, "%"), 64); err != nil || !(math.Abs(figure) <= maxFigure) {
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

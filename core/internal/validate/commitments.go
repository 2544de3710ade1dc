package validate

import (
	"math"
	"strconv"
	"strings"

	"github.com/samber/lo"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// maxCommitments lets a set of them be the bits of one word.
const maxCommitments = 64

// Discount returns the commitment's discount, and whether it has a valid one.
func Discount(c *cloudprovider.Commitment) (percent float64, ok bool) {
	number, marked := strings.CutSuffix(c.Discount, "%")
	percent, err := strconv.ParseFloat(number, 64)
	return percent, marked && err == nil && percent >= 0 && percent <= 99
}

// Commitments names the field of each fault in the list.
func Commitments(commitments []cloudprovider.Commitment) error {
	root := field.NewPath("commitments")
	if len(commitments) > maxCommitments {
		return field.TooMany(root, len(commitments), maxCommitments)
	}
	var errs field.ErrorList
	seen := map[string]bool{}
	for i := range commitments {
		c, at := &commitments[i], root.Index(i)
		if seen[c.Name] {
			errs = append(errs, field.Duplicate(at.Child("name"), c.Name))
		}
		seen[c.Name] = true
		errs = append(errs, checkCommitment(c, at)...)
	}
	return errs.ToAggregate()
}

func checkCommitment(c *cloudprovider.Commitment, at *field.Path) field.ErrorList {
	errs := field.ErrorList{field.Required(at.Child("name"), "")}
	if c.Name != "" {
		errs = metavalidation.ValidateLabelName(c.Name, at.Child("name"))
	}
	for i, r := range c.Requirements {
		errs = append(errs, checkRequirement(r, at.Child("requirements").Index(i))...)
	}
	checkFigure := func(name string, figure float64) {
		if !(figure >= 0 && figure <= 1e9) {
			errs = append(errs, field.Invalid(at.Child(name), figure, "must be above 0 and at most 1000000000"))
		}
	}
	checkFigure("hourlyCost", c.HourlyCost)
	checkFigure("cpu", c.CPU)
	checkFigure("nodes", c.Nodes)
	if c.HourlyCost == 0 {
		errs = append(errs, field.Required(at.Child("hourlyCost"), "what the commitment is billed an hour, with any upfront payment spread over its term"))
	}
	if c.Nodes != math.Floor(c.Nodes) {
		errs = append(errs, field.Invalid(at.Child("nodes"), c.Nodes, "must be a whole number"))
	}
	if _, ok := Discount(c); !ok && c.Discount != "" {
		errs = append(errs, field.Invalid(at.Child("discount"), c.Discount, "must be a percentage from 0% to 99%, such as 28%"))
	}
	if lo.Count([]bool{c.Discount != "", c.CPU != 0, c.Nodes != 0}, true) != 1 {
		errs = append(errs, field.Invalid(at, c.Name, "needs exactly one of discount, cpu and nodes, and the last two above 0"))
	}
	return errs
}

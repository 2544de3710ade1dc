package cloudprovider

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
)

// mostCommitments lets a set of them be the bits of one word.
const mostCommitments = 64

// Commitment is usage that is paid for whether or not it happens, such as a cluster's share of
// a savings plan. Exactly one of Discount, CPU and Nodes says how much it covers. Its JSON form
// is an entry of the file that `--commitments` reads.
type Commitment struct {
	Name string `json:"name"`
	// Requirements choose the nodes that it covers. Spot nodes are left out, unless one of them
	// is on the capacity type.
	Requirements []v1alpha1.Requirement `json:"requirements,omitempty"`
	// HourlyCost is what the commitment itself is billed.
	HourlyCost float64 `json:"hourlyCost"`
	// Discount, such as "28%", is off the price of the nodes on which HourlyCost is spent.
	Discount string `json:"discount,omitempty"`
	// CPU is a number of cores.
	CPU float64 `json:"cpu,omitempty"`
	// Nodes is a number of nodes.
	Nodes float64 `json:"nodes,omitempty"`
	// Expires, if set, is when it ends.
	Expires time.Time `json:"expires,omitzero"`
}

// Amount is how much a valid commitment covers: cores, nodes or, with a discount, hourly price.
func (c *Commitment) Amount() float64 {
	if percent, ok := c.percent(); ok {
		return c.HourlyCost / (1 - percent/100)
	}
	return c.CPU + c.Nodes
}

func (c *Commitment) percent() (percent float64, ok bool) {
	number, marked := strings.CutSuffix(c.Discount, "%")
	percent, err := strconv.ParseFloat(number, 64)
	return percent, marked && err == nil && percent >= 0 && percent <= 99
}

// ValidateCommitments names the field of each fault in the list.
func ValidateCommitments(commitments []Commitment) error {
	root := field.NewPath("commitments")
	if len(commitments) > mostCommitments {
		return field.TooMany(root, len(commitments), mostCommitments)
	}
	var errs field.ErrorList
	seen := map[string]bool{}
	for i := range commitments {
		c, at := &commitments[i], root.Index(i)
		if seen[c.Name] {
			errs = append(errs, field.Duplicate(at.Child("name"), c.Name))
		}
		seen[c.Name] = true
		errs = append(errs, c.validate(at)...)
	}
	return errs.ToAggregate()
}

func (c *Commitment) validate(at *field.Path) field.ErrorList {
	errs := field.ErrorList{field.Required(at.Child("name"), "")}
	if c.Name != "" {
		errs = metavalidation.ValidateLabelName(c.Name, at.Child("name"))
	}
	for i, r := range c.Requirements {
		errs = append(errs, r.Validate(at.Child("requirements").Index(i))...)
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
	if _, ok := c.percent(); !ok && c.Discount != "" {
		errs = append(errs, field.Invalid(at.Child("discount"), c.Discount, "must be a percentage from 0% to 99%, such as 28%"))
	}
	if lo.Count([]bool{c.Discount != "", c.CPU != 0, c.Nodes != 0}, true) != 1 {
		errs = append(errs, field.Invalid(at, c.Name, "needs exactly one of discount, cpu and nodes, and the last two above 0"))
	}
	return errs
}

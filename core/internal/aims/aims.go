// Package aims says how much a NodePool will pay for a fleet that is spread out and fast, and what
// that makes of one instance type. The package is pure. Package resilience measures the fleet.
package aims

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

const (
	// AnnotationBudget, on a NodePool, takes the place of the cluster's [Budget].
	AnnotationBudget = "dovetail.sh/resilience-budget"
	// AnnotationPriceBy, on a NodePool, is "work" to compare instance types by price over CPU speed. The default is "hour".
	AnnotationPriceBy = "dovetail.sh/price-by"
)

// Budget is the share of a pool's bill that the aims may cost. It is a flag's value, written as "2%".
type Budget float64

const (
	// DefaultBudget is enough to keep the replicas of a few hundred pods or more apart.
	DefaultBudget Budget = 0.02
	// maxBudget buys a node for each of three tiny replicas, several times over.
	maxBudget Budget = 10
)

// ParseShare reads a percentage from 0 up to the limit, which is a share too: "10%" gives 0.1.
// Only 0 may lack the sign, since 2 could mean 2% or 200%.
func ParseShare(text string, limit float64) (share float64, ok bool) {
	figure, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(figure), 64)
	share = percent / 100
	return share, err == nil && share >= 0 && share <= limit && (hasSign || percent == 0)
}

// Set reads a percentage, as [ParseShare] does.
func (b *Budget) Set(text string) error {
	share, ok := ParseShare(text, float64(maxBudget))
	if !ok {
		return fmt.Errorf("%q is not a percentage from 0%% to %s, such as %s", text, maxBudget, DefaultBudget)
	}
	*b = Budget(share)
	return nil
}

func (b Budget) String() string { return strconv.FormatFloat(float64(b)*100, 'g', 10, 64) + "%" }

// Type names the value in a flag's help.
func (Budget) Type() string { return "percent" }

// Aims are those of one pool. The zero value asks for the cheapest fleet.
type Aims struct {
	Budget      Budget
	SpeedWeight SpeedWeight
}

// Of returns the pool's aims, given the cluster's budget. An annotation that cannot be read is
// reported, and counts as absent.
func Of(pool *v1.NodePool, budget Budget) (Aims, error) {
	var faults []string
	if text, set := pool.Annotations[AnnotationBudget]; set {
		if err := budget.Set(text); err != nil {
			faults = append(faults, fmt.Sprintf("annotation %s: %v", AnnotationBudget, err))
		}
	}
	aims := Aims{Budget: budget, SpeedWeight: min(SpeedWeight(budget), maxTieWeight)}
	switch by, set := pool.Annotations[AnnotationPriceBy]; {
	case by == "work":
		aims.SpeedWeight = 1
	case set && by != "hour":
		faults = append(faults, fmt.Sprintf("annotation %s: %q is neither \"hour\" nor \"work\"", AnnotationPriceBy, by))
	}
	if len(faults) > 0 {
		return aims, errors.New(strings.Join(faults, "; "))
	}
	return aims, nil
}

// Cheapest returns the aims as they would be with no budget. A pool that prices by work still does.
func (a Aims) Cheapest() Aims {
	if a.SpeedWeight <= maxTieWeight {
		return Aims{}
	}
	return Aims{SpeedWeight: a.SpeedWeight}
}

// SpeedWeight is how much CPU speed counts beside price. Instance types are ranked by
//
//	price / speed^weight
//
// So with the default of 0.02, a CPU that is twice as fast wins if it costs up to 1.4% more, and
// with 1 it wins up to twice the price.
type SpeedWeight float64

// maxTieWeight keeps a large budget, which is meant for spreading, from being spent on speed.
const maxTieWeight = 0.1

// Factor multiplies the type's price.
func (w SpeedWeight) Factor(typ *cloudprovider.InstanceType) float64 {
	if w == 0 || typ.CPUSpeed <= 0 {
		return 1
	}
	return math.Pow(typ.CPUSpeed, -float64(w))
}

package fit

import (
	"math"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
)

// PriceEpsilon is what rounding can leave of two sums of prices that should be equal.
const PriceEpsilon = 1e-9

// addCommitments tallies the nodes that stay, and notes which commitments each offering matches.
func (p *Problem) addCommitments() {
	commitments := p.Snapshot.Commitments
	if len(commitments) == 0 || p.purpose != ForPlanning {
		return
	}
	for _, node := range p.Existing {
		if !node.Departing {
			p.InitialTally = p.InitialTally.Plus(p.PriceList.Usage(node), 1)
		}
	}
	p.Usages = lo.Map(p.Offerings.List, func(o *offering.Offering, _ int) cost.Usage {
		return cost.UsageOf(commitments, o.Quote(), o.Label)
	})
}

// UsageOf is what a node of the offering would draw on the commitments.
func (p *Problem) UsageOf(o *offering.Offering) cost.Usage {
	if p.Usages == nil {
		return cost.Usage{}
	}
	return p.Usages[o.Index]
}

// CoverBetween is how much more the commitments pay for with the second tally than with the first.
func (p *Problem) CoverBetween(before, after cost.Tally) (price, rank float64) {
	from, to := before.Apply(p.Snapshot.Commitments), after.Apply(p.Snapshot.Commitments)
	clean := func(x float64) float64 { return lo.Ternary(math.Abs(x) < PriceEpsilon, 0, x) }
	return clean(to.Price - from.Price), clean(to.Rank - from.Rank)
}

// UnusedCommitments is the price of the nodes that could be bought with what is left of the commitments.
func (s *State) UnusedCommitments() (price float64) {
	for k, left := range s.Tally.Apply(s.Snapshot.Commitments).Left {
		rate := 0.0
		for i := 0; i < len(s.Usages) && left > PriceEpsilon; i++ {
			if u := s.Usages[i]; u.Covers&(1<<k) != 0 && u.Price > 0 && s.Offerings.Usable.Test(uint(i)) {
				rate = max(rate, u.Price/max(u.Draw(s.Snapshot.Commitments[k]), PriceEpsilon))
			}
		}
		price += left * rate
	}
	return price
}

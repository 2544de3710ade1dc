package provision

import (
	"cmp"
	"maps"
	"math"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
)

// Score is the objective: of two outcomes that place the same pods, the lower score wins. Its
// terms are compared in this order, and a later one counts only where the earlier ones are equal:
//
//  1. PreferencesGivenUp
//  2. TiersDown
//  3. Cost() = Price - Covered
//
// So a plan for $2 an hour in the heaviest pool beats one for $1 in a lighter pool. A term that is
// to be traded against money belongs in Cost.
//
// The steps of the search aim at it by estimates of their own: domainScore and choiceScore in the
// draft, each offer's price in the packer, and goal in the exhaustive search.
type Score struct {
	// PreferencesGivenUp sums, over the pods, the preferences that were not kept.
	PreferencesGivenUp int
	// TiersDown sums, over the pods on new nodes, how many fallback tiers lie between the node and
	// the best one that could hold the pod.
	TiersDown int
	// Price is the new nodes' hourly price as offerings are ranked, and Covered the part of it that
	// commitments pay for already.
	Price, Covered float64
}

// Cost is the sum of the terms that are in dollars an hour.
func (s Score) Cost() float64 { return s.Price - s.Covered }

// Less reports whether s is the better score, by more than the rounding of a sum.
func (s Score) Less(other Score) bool {
	return cmp.Or(
		cmp.Compare(s.PreferencesGivenUp, other.PreferencesGivenUp),
		cmp.Compare(s.TiersDown, other.TiersDown),
		cmp.Compare(s.Cost(), other.Cost()-math.Abs(other.Cost())*fit.PriceEpsilon)) < 0
}

// Score measures the outcome.
func (o *Outcome) Score() (s Score) {
	for _, p := range o.placements {
		s.PreferencesGivenUp += p.Count * p.GivenUp
		if p.New != nil {
			s.TiersDown += p.Count * (o.State.TierOf(p.Group, p.New.Offering) - o.State.BestTier(p.Constraints))
		}
	}
	for _, node := range o.NewNodes() {
		s.Price += node.Offering.Rank
	}
	if o.spending != atList {
		_, s.Covered = o.State.CoverBetween(o.State.InitialTally, o.State.Tally)
	}
	return s
}

// beats goes by the pods placed, and then by the score. A strategy that compromises must place more.
func (o *Outcome) beats(other *Outcome) bool {
	if c := o.compareLeft(other); c != 0 || o.strategy.compromises() && !other.strategy.compromises() {
		return c < 0
	}
	return o.Score().Less(other.Score())
}

// compareLeft is negative if o leaves out fewer pods than other, going by the highest priority
// at which they differ.
func (o *Outcome) compareLeft(other *Outcome) int {
	more := map[int32]int{}
	for _, g := range o.State.Groups {
		if difference := o.Left[g.Index] - other.Left[g.Index]; difference != 0 {
			more[g.PodGroup.Priority] += difference
		}
	}
	maps.DeleteFunc(more, func(_ int32, difference int) bool { return difference == 0 })
	return more[lo.Max(lo.Keys(more))]
}

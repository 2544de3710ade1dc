package packer

import (
	"context"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/packer/vec"
)

// packTier solves one tier, and returns nil if it has nothing to pack. The tier is first packed as if
// there were no limits, so that a limit which that result meets changes nothing. With lastChance, no
// item counts on a later tier.
func (r *result) packTier(ctx context.Context, tier int, lastChance bool) *solution {
	s := newStage(r, tier, ignoreDraws)
	if s == nil {
		return nil
	}
	prepaid := r.problem.prepaid(s.offers[0].id)
	if !prepaid {
		if free := s.solve(ctx); free != nil && s.overdraft(free) <= 1 {
			for _, b := range free.bins {
				book(free.limitsLeft, 1, &bin{offer: newOffer(r.problem, b.offer.id)})
			}
			return free
		}
	}
	s = newStage(r, tier, keepDraws)
	if prepaid {
		return s.solve(ctx)
	}
	for _, it := range s.items {
		it.hasFallback = !lastChance && tier+1 < len(r.problem.Items[it.id].Tiers)
	}
	return s.solveWithinLimits(ctx)
}

// prepaid reports whether the offer draws on a prepaid limit. A tier has only such offers, or none.
func (p *Problem) prepaid(offer int) bool {
	return slices.ContainsFunc(p.Offers[offer].Draws, func(d Draw) bool { return d.Limit >= len(p.Limits)-p.Prepaid })
}

// overdraft is the largest share of a limit that the bins draw. Above 1 they are not affordable.
func (s *stage) overdraft(of *solution) (share float64) {
	drawn := make([]float64, len(s.problem.Limits))
	for _, b := range of.bins {
		for _, draw := range s.problem.Offers[b.offer.id].Draws {
			drawn[draw.Limit] += float64(draw.Amount)
			share = max(share, drawn[draw.Limit]/float64(max(s.limitsLeft[draw.Limit], 1)))
		}
	}
	return share
}

// solveWithinLimits solves a stage whose cheapest bins would pass a limit.
func (s *stage) solveWithinLimits(ctx context.Context) *solution {
	builders := s.prepare()
	starts := s.buildEach(builders, s.everything(), stylesForAll)
	if most := bestOf(starts...); len(most.missing) > 0 && ctx.Err() == nil {
		// Which items to pack is one question, and what to pack them in is another.
		starts = append(starts, s.buildEach(builders, s.everything(), stylesByPriority)...)
		starts = append(starts, s.buildEach(builders, loadsOf(bestOf(starts...).bins), stylesForAll)...)
	}
	most := bestOf(starts...)
	s.chargeBins(most)
	if len(most.missing) == 0 && ctx.Err() == nil {
		most = bestOf(most, s.byColumns(ctx, most, builders))
	}

	// A start that is a little short may be mended, and then be much the cheapest.
	thrifty := most
	for _, start := range starts {
		if t := s.tradeOff(most, start); t.few(mendable) && t.overpriced() && fairCost(start.bins, start.missing) < fairCost(thrifty.bins, thrifty.missing) {
			thrifty = start
		}
	}
	thrifty = s.improve(ctx, thrifty, builders, atFairPrice)
	if len(thrifty.missing) == 0 {
		return bestOf(thrifty, most)
	}
	most = s.improve(ctx, bestOf(thrifty, most), builders, atAnyPrice)
	if s.tradeOff(most, thrifty).Extravagant() {
		return thrifty
	}
	return most
}

func loadsOf(bins []*bin) []load {
	return lo.FlatMap(bins, func(b *bin, _ int) []load { return b.loads })
}

// buildEach packs the loads once in each style. The stage's other items get what that leaves of the limits.
func (s *stage) buildEach(builders []*builder, loads []load, styles []style) []*solution {
	styles = styles[:lo.Clamp(styleWork/len(s.items), lanes, len(styles))]
	solutions := make([]*solution, len(styles))
	inLanes(builders, func(lane int, b *builder) *solution {
		for i := lane; i < len(styles); i += lanes {
			built := b.complete(&solution{limitsLeft: slices.Clone(s.limitsLeft)}, slices.Clone(loads), styles[i])
			b.retype(built.bins, built.limitsLeft)
			solutions[i] = b.complete(built, s.without(built.bins), styles[i])
		}
		return nil
	})
	return solutions
}

// without returns the stage's items that are not in the bins.
func (s *stage) without(bins []*bin) []load {
	rest := s.everything()
	for _, l := range loadsOf(bins) {
		rest[l.item.index].count -= l.count
	}
	return slices.DeleteFunc(rest, func(l load) bool { return l.count == 0 })
}

// retype moves each bin's load to the cheapest offer of its market that holds it and that the limits
// allow. A bin that was chosen for its small draw is often dearer than its load needs.
func (b *builder) retype(bins []*bin, limitsLeft []int64) {
	size := make([]float64, b.stage.dims)
	for i, old := range bins {
		clear(size)
		for _, l := range old.loads {
			vec.AddScaled(size, l.item.size, float64(l.count))
		}
		book(limitsLeft, -1, old)
		for _, o := range b.stage.offers {
			if o.price >= old.offer.price {
				break
			}
			if o.market == old.offer.market && vec.Within(size, o.room) && Affordable(o.draws, limitsLeft) {
				bins[i] = &bin{offer: o, loads: old.loads, value: old.value}
				break
			}
		}
		book(limitsLeft, 1, bins[i])
		b.steps += len(b.stage.offers) / 4
	}
}

// Raise makes draws take at least as much as draw does from its limit. It may change draws in place.
func Raise(draws []Draw, draw Draw) []Draw {
	i := slices.IndexFunc(draws, func(d Draw) bool { return d.Limit == draw.Limit })
	if i < 0 {
		return append(draws, draw)
	}
	draws[i].Amount = max(draws[i].Amount, draw.Amount)
	return draws
}

// DrawsNoMore reports whether b draws at least as much as a on every limit.
func DrawsNoMore(a, b []Draw) bool {
	for _, draw := range a {
		if !slices.ContainsFunc(b, func(d Draw) bool { return d.Limit == draw.Limit && d.Amount >= draw.Amount }) {
			return false
		}
	}
	return true
}

// Affordable reports whether enough is left of the limits for every draw.
func Affordable(draws []Draw, limitsLeft []int64) bool {
	for _, draw := range draws {
		if draw.Amount > limitsLeft[draw.Limit] {
			return false
		}
	}
	return true
}

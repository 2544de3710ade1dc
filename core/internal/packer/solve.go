package packer

import (
	"context"
	"math"
	"slices"

	"github.com/sourcegraph/conc"
)

// solution is a stage's bins, what found none, and what is left of the limits.
type solution struct {
	bins       []*bin
	missing    []load
	limitsLeft []int64
}

func priceOf(bins []*bin) (sum float64) {
	for _, b := range bins {
		sum += b.offer.price
	}
	return sum
}

func worthOf(loads []load) (sum float64) {
	for _, l := range loads {
		sum += l.item.worth * float64(l.count)
	}
	return sum
}

// better prefers the solution that leaves out less, and then the cheaper one.
func (a *solution) better(b *solution) bool {
	if left, right := worthOf(a.missing), worthOf(b.missing); left != right {
		return left < right
	}
	return priceOf(a.bins) < priceOf(b.bins)*(1-epsilon)
}

func (a *solution) clone() *solution {
	return &solution{bins: slices.Clone(a.bins), missing: slices.Clone(a.missing), limitsLeft: slices.Clone(a.limitsLeft)}
}

func bestOf(solutions []*solution) *solution {
	best := solutions[0]
	for _, other := range solutions[1:] {
		if other != nil && other.better(best) {
			best = other
		}
	}
	return best
}

// inLanes runs the function once for each builder, side by side.
func inLanes(builders []*builder, run func(lane int, b *builder) *solution) []*solution {
	out := make([]*solution, len(builders))
	var group conc.WaitGroup
	for lane, b := range builders {
		group.Go(func() { out[lane] = run(lane, b) })
	}
	group.Wait()
	return out
}

func (s *stage) solve(ctx context.Context, saveLimits bool) *solution {
	s.charge(tieCharge*s.offers[0].price, 0)
	s.appraise()
	s.order()
	builders := make([]*builder, lanes)
	for lane := range builders {
		builders[lane] = newBuilder(s, s.problem.Seed, uint64(lane))
	}
	best := bestOf(inLanes(builders, func(lane int, b *builder) *solution {
		build := func(st style) *solution {
			return b.complete(&solution{limitsLeft: slices.Clone(s.limitsLeft)}, s.everything(), st)
		}
		st := firstStyles[lane]
		if !saveLimits {
			return build(st)
		}
		st.limitWeight, st.evenness = limitWeightsForAll[lane], 0
		all := build(st)
		if len(all.missing) == 0 {
			return all
		}
		st.limitWeight, st.byPriority = limitWeightsByPriority[lane], true
		return bestOf([]*solution{all, build(st)})
	}))
	s.charge(binCharge*priceOf(best.bins)/float64(max(len(best.bins), 1)), len(best.bins))
	if len(best.missing) == 0 && ctx.Err() == nil {
		best = bestOf([]*solution{best, s.byColumns(ctx, best, builders)})
	}
	return s.improve(ctx, best, builders, saveLimits)
}

// charge raises every price, so that of two results that cost nearly the same the one with
// fewer bins wins. The bound rises as if that many bins were needed.
func (s *stage) charge(perBin float64, bins int) {
	for _, o := range s.offers {
		o.price += perBin
	}
	s.bound += perBin * float64(bins)
}

func (s *stage) everything() []load {
	loads := make([]load, len(s.items))
	for i, it := range s.items {
		loads[i] = load{it, it.count}
	}
	return loads
}

// complete adds bins for the loads to the solution.
func (b *builder) complete(partial *solution, loads []load, st style) *solution {
	bins, missing, _ := b.build(loads, partial.limitsLeft, st, math.Inf(1))
	partial.bins, partial.missing = append(partial.bins, bins...), missing
	return partial
}

package packer

import (
	"context"
	"math"
	"slices"

	"github.com/sourcegraph/conc"
)

// lanes is how many searches run side by side. It is fixed, so that results do not depend on the machine.
const lanes = 2

// solution is a stage's bins, what found none, and the ledger after them.
type solution struct {
	bins    []*bin
	missing []load
	ledger  []int64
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
	return &solution{bins: slices.Clone(a.bins), missing: slices.Clone(a.missing), ledger: slices.Clone(a.ledger)}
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

func (s *stage) solve(ctx context.Context, frugal bool) *solution {
	// Where price is in proportion to size, this decides for the larger offer.
	s.charge(0.002*s.offers[0].price, 0)
	s.appraise()
	s.order()
	builders := make([]*builder, lanes)
	for lane := range builders {
		builders[lane] = newBuilder(s, s.problem.Seed, uint64(lane))
	}
	best := bestOf(inLanes(builders, func(lane int, b *builder) *solution {
		st := firstStyles[lane]
		if !frugal {
			return b.complete(&solution{ledger: slices.Clone(s.ledger)}, s.everything(), st)
		}
		st.thrift, st.evenness, st.triage = []float64{3, 100}[lane], 0, false
		placing := b.complete(&solution{ledger: slices.Clone(s.ledger)}, s.everything(), st)
		if st.triage = true; len(placing.missing) == 0 {
			return placing
		}
		st.thrift = []float64{100, 1e4}[lane]
		return bestOf([]*solution{placing, b.complete(&solution{ledger: slices.Clone(s.ledger)}, s.everything(), st)})
	}))
	s.charge(0.005*priceOf(best.bins)/float64(max(len(best.bins), 1)), len(best.bins))
	if len(best.missing) == 0 && ctx.Err() == nil {
		best = bestOf([]*solution{best, s.byColumns(ctx, best, builders)})
	}
	best = s.improve(ctx, best, builders, frugal)
	return best
}

// charge raises every price, so that of two results that cost nearly the same the one with
// fewer bins wins. The bound rises as if that many bins were needed.
func (s *stage) charge(perBin float64, bins int) {
	for _, o := range s.offers {
		o.price += perBin
	}
	s.bound += perBin * float64(bins)
}

var firstStyles = [lanes]style{
	{tries: 8, search: 200, evenness: 0.5, slack: 1.1, urgency: 0.2, lean: 0.03, picky: 0.97},
	{tries: 8, search: 200, evenness: 0.1, slack: 1.3, urgency: 0.7, lean: 0.01},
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
	bins, missing, _ := b.build(loads, partial.ledger, st, math.Inf(1))
	partial.bins, partial.missing = append(partial.bins, bins...), missing
	return partial
}

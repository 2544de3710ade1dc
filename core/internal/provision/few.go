package provision

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
)

const (
	// fewPods is the most pods for which every arrangement is tried.
	fewPods = 6
	// fewSpots is how many existing nodes are tried for each, beside those that they are on.
	fewSpots = 3
	// fewWork, divided by the cluster's size, is how many steps that may take.
	fewWork = 2_000_000
	// fewRescues is how often it is tried again with a pod that was left out.
	fewRescues = 8
	// worthwhile is the most that an arrangement may cost, as a part of the one that it
	// replaces. Those with fewer nodes tend to come first, and so win near ties.
	worthwhile = 0.99
)

// perfect improves on an outcome for a few pods. There one greedy choice can double the price
// or shut a pod out, and trying all the choices is quick.
func perfect(ctx context.Context, p *fit.Problem, start, best *Outcome) *Outcome {
	steps := fewWork / (len(p.Existing) + 100)
	podsOf := func(o *Outcome) []*fit.Constraints {
		return lo.FlatMap(o.placements, func(placed fit.Placement, _ int) []*fit.Constraints {
			return slices.Repeat([]*fit.Constraints{placed.Constraints}, placed.Count)
		})
	}
	if lo.SumBy(best.placements, func(placed fit.Placement) int { return placed.Count }) > fewPods {
		return best
	}
	// The packer has the cheapest node for a lone pod that no rule ties to a domain.
	if pods := podsOf(best); len(best.NewNodes()) > 0 && (len(pods) > 1 || len(pods[0].TopologyKeys) > 0) {
		demerits := best.demerits()
		onExisting := lo.SumBy(best.placements, func(placed fit.Placement) int { return lo.Ternary(placed.New == nil, placed.Count, 0) })
		best = cmp.Or(arrange(start, best, podsOf(best), aim{demerits[2] * worthwhile, int(demerits[1]), onExisting, best.tactic.plain}, &steps), best)
	}

	rescues := 0
	byPriority := func(a, b *fit.Group) int { return cmp.Compare(b.Class.Priority, a.Class.Priority) }
	for _, g := range slices.SortedStableFunc(slices.Values(p.Groups), byPriority) {
		for best.Left[g.Index] > 0 && len(podsOf(best)) < fewPods && rescues < fewRescues && steps > 0 && ctx.Err() == nil && mayBeRescued(p, g) {
			rescues++
			pods := append(podsOf(best), p.ConstraintsOf(g, nil))
			more := arrange(start, best, pods, aim{cost: math.Inf(1), lapses: int(best.demerits()[1]), plain: best.tactic.plain}, &steps)
			if more == nil {
				pods = lo.Map(pods, func(v *fit.Constraints, _ int) *fit.Constraints { return p.ConstraintsOf(v.Group, nil) })
				more = arrange(start, best, pods, aim{cost: math.Inf(1), lapses: fit.Unlimited, plain: true}, &steps)
			}
			if more == nil {
				break
			}
			best = more
		}
	}
	return best
}

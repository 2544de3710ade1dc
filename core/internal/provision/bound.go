package provision

import (
	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// LowerBound is Plan.Bound for new nodes that hold all the pods, without the work of a plan. A pod that
// no pool would take still counts for its size, on any offering.
func LowerBound(snap *model.Snapshot, pods []*model.Pod, policy fit.Policy) float64 {
	p := fit.Compile(snap, pods, policy, fit.ForPlanning)
	problem := boundProblem(p, podCounts(p))
	for i := range problem.Items {
		if item := &problem.Items[i]; item.Tiers[0].None() {
			item.Tiers = []*bitset.BitSet{p.Offerings.Usable}
		}
	}
	return packer.Bound(problem)
}

// boundProblem asks what so many pods of each group cost at least, given only their hard constraints.
func boundProblem(p *fit.Problem, counts []int) *packer.Problem {
	problem := &packer.Problem{Tags: len(p.Counters())}
	for _, g := range p.Groups {
		if counts[g.Index] > 0 {
			item := singles(p.ConstraintsOf(g, nil), counts[g.Index], nil).item()
			item.Size, item.Tiers = g.Size, []*bitset.BitSet{p.Offerings.And(g.NodeSet.Offerings, p.Offerings.Usable)}
			problem.Items = append(problem.Items, item)
		}
	}
	problem.Offers = lo.Map(p.Offerings.List, func(o *offering.Offering, _ int) packer.Offer { return packer.Offer{Price: o.Billed(), Room: o.Room} })
	return problem
}

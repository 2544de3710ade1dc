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
	problem := boundProblem(p, lo.Map(p.Groups, func(g *fit.Group, _ int) fit.Placement {
		return fit.Placement{Constraints: p.ConstraintsOf(g, nil), New: &fit.NewNode{}, Count: g.Count}
	}))
	for i := range problem.Items {
		if item := &problem.Items[i]; item.Tiers[0].None() {
			item.Tiers = []*bitset.BitSet{p.Offerings.Usable}
		}
	}
	return packer.Bound(problem)
}

// boundProblem asks what the pods on new nodes cost at least, given only their hard constraints.
func boundProblem(p *fit.Problem, placements []fit.Placement) *packer.Problem {
	counts := make([]int, len(p.Groups))
	for _, placed := range placements {
		if placed.New != nil {
			counts[placed.Group.Index] += placed.Count
		}
	}
	problem := &packer.Problem{Tags: len(p.Topology.Counters)}
	for _, g := range p.Groups {
		if counts[g.Index] > 0 {
			item := itemOf([]*member{{Constraints: p.ConstraintsOf(g, nil), perBundle: 1}}, counts[g.Index])
			item.Size, item.Tiers = g.Size, []*bitset.BitSet{p.Offerings.And(g.NodeSet.Offerings, p.Offerings.Usable)}
			problem.Items = append(problem.Items, item)
		}
	}
	problem.Offers = lo.Map(p.Offerings.List, func(o *offering.Offering, _ int) packer.Offer { return packer.Offer{Price: o.Billed(), Room: o.Room} })
	return problem
}

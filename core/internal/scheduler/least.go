package scheduler

import (
	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// Least is Plan.Bound for new nodes that hold all the pods, without the work of a plan. A pod that
// no pool would take still counts for its size, on any offering.
func Least(snap *model.Snapshot, pods []*model.Pod, policy Policy) float64 {
	p := compile(snap, pods, policy, planning)
	problem := p.boundProblem(lo.Map(p.groups, func(g *group, _ int) placement {
		return placement{variant: p.variant(g, nil), fresh: &freshNode{}, count: g.count}
	}))
	for i := range problem.Items {
		if item := &problem.Items[i]; item.Ladder[0].None() {
			item.Ladder = []*bitset.BitSet{p.stock.usable}
		}
	}
	return packer.Bound(problem)
}

package scheduler

import (
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// Least is Plan.Bound for new nodes that hold all the pods, without the work of a plan. Pods that
// no pool can serve add nothing.
func Least(snap *model.Snapshot, pods []*model.Pod, policy Policy) float64 {
	p := compile(snap, pods, policy, planning)
	var all []placement
	for _, g := range p.groups {
		if g.refusal == "" {
			all = append(all, placement{variant: p.variant(g, nil), fresh: &freshNode{}, count: g.count})
		}
	}
	return packer.Bound(p.boundProblem(all))
}

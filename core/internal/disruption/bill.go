package disruption

import (
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

// Bill returns the hourly price, disks included, of each node that its pool's catalogue prices.
// It is before commitments.
func Bill(snap *model.Snapshot) map[*model.Node]float64 {
	list := newAppraiser(snap)
	bill := map[*model.Node]float64{}
	for _, node := range snap.Nodes {
		if c := list.costOf(node); c.known {
			bill[node] = c.price
		}
	}
	return bill
}

// PoolBound is an hourly price below which no new nodes of the pool hold the movable pods of
// the given nodes. It goes by resources alone.
func PoolBound(snap *model.Snapshot, policy scheduler.Policy, pool *model.Pool, nodes []*model.Node) float64 {
	// Without its present nodes, a pool that is at its limits can still buy.
	alone := *snap
	alone.Pools, alone.Nodes, alone.Pending = []*model.Pool{pool}, nil, nil
	alone.Commitments, alone.Limits = nil, nil
	return scheduler.NewWhatIf(&alone, policy, nil, nodes).Bound(nodes)
}

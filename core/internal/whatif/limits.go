package whatif

import (
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// refund gives back what the nodes draw on their pools' limits, so that a full pool can still
// have its nodes replaced. A pool that is over a limit has to make that up first.
func (w *Cluster) refund(b *fit.State, nodes []*model.Node) {
	for _, pl := range w.Pools {
		if len(pl.LimitIndexes) == 0 {
			continue
		}
		usage, known := w.poolUsage[pl]
		if !known {
			usage = w.Meter.Pool(pl.NodePool, w.Snapshot.Nodes)
			w.poolUsage[pl] = usage
		}
		freed := w.Meter.Pool(pl.NodePool, nodes).Used
		for name, index := range pl.LimitIndexes {
			b.LimitsLeft[index] += max(freed[name]-usage.Excess(name), 0)
		}
	}
}

// refundCluster gives back all that the nodes draw, even over a limit. Prices move by themselves,
// and that must stop neither a roll nor the consolidation that would make up for it.
func (w *Cluster) refundCluster(b *fit.State, nodes []*model.Node) {
	if len(w.ClusterLimits) == 0 {
		return
	}
	for name, amount := range w.Meter.Cluster(nodes).Used {
		b.LimitsLeft[w.ClusterLimits[name]] += amount
	}
}

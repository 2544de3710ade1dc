package monitor

import (
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

func putTerms(p *page, snap *model.Snapshot) {
	for name, used := range scheduler.ClusterUsage(snap) {
		if name == model.ResourceCost {
			p.put(metrics.ClusterLimit, float64(snap.Limits[name])/1e6, "hourly_cost")
			p.put(metrics.ClusterUsage, float64(used)/1e6, "hourly_cost")
		} else {
			p.put(metrics.ClusterLimit, units(name, snap.Limits[name]), resourceType(name))
			p.put(metrics.ClusterUsage, units(name, used), resourceType(name))
		}
	}
	if len(snap.Commitments) == 0 {
		return
	}
	launched := lo.Filter(snap.Nodes, func(node *model.Node, _ int) bool { return node.Launched })
	statement, covered := snap.Statement(launched), map[string]float64{}
	for k, c := range snap.Commitments {
		p.put(metrics.CommitmentCost, c.HourlyCost, c.Name)
		p.put(metrics.CommitmentUsed, statement.Used[k], c.Name)
	}
	for _, node := range launched {
		if node.Claim != nil {
			covered[node.Pool] += statement.Covered[node]
		}
	}
	for pool, price := range covered {
		p.put(metrics.FleetCovered, price, pool)
	}
}

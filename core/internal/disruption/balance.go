package disruption

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Verdict is the Balanced policy's on a consolidation, in one of the pools that would lose a node.
type Verdict struct {
	Pool string
	// Score is the share of the pool's price that is saved, over the share of its disruption.
	Score float64
	// Move is nil if the policy rejected it. The score is then the most that it could have been.
	Move *Move
}

// judge records the verdicts on removing the set for that hourly saving.
func (p *pass) judge(set []*candidate, saving float64, move *Move) {
	byPool := lo.GroupBy(set, func(c *candidate) string { return c.Pool })
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		if own := byPool[pool]; p.Snapshot.Pool(pool).Spec.Disruption.ConsolidationPolicy == v1.ConsolidationPolicyBalanced && priceOf(own) > 0 {
			removed := lo.SumBy(own, func(c *candidate) float64 { return 1 + disturbance(c.Node, 0) })
			p.result.Verdicts = append(p.result.Verdicts, Verdict{pool, saving * priceOf(own) / priceOf(set) / (removed * p.goingRate(pool)), move})
		}
	}
}

package disruption

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Verdict is the Balanced policy's on a consolidation, in one of the pools that would lose a node.
type Verdict struct {
	Pool string
	// Score is the share of the pool's price that is saved, over the share of its disruption.
	Score float64
	// Move is nil if the policy rejected it. The score is then the most that it could have been.
	Move *Move
}

// share is the part of a set of nodes that is in one Balanced pool.
type share struct {
	pool string
	// price is its nodes', and disruption counts 1 for each node and each ordinary pod.
	price, disruption float64
}

func (p *pass) balancedShares(set []*candidate) (shares []share) {
	byPool := lo.GroupBy(set, func(c *candidate) string { return c.Pool })
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		if own := byPool[pool]; p.Snapshot.Pool(pool).Spec.Disruption.ConsolidationPolicy == v1.ConsolidationPolicyBalanced && priceOf(own) > 0 {
			shares = append(shares, share{pool, priceOf(own), disruptionOf(nodesOf(own))})
		}
	}
	return shares
}

// balancedPrice is the most that replacements may cost under the Balanced policy. In each pool,
//
//	saving / the pool's price >= minBalance × disruption / the pool's disruption
//
// So a move that takes a tenth of a pool's nodes and pods must save 5% of its price.
func (p *pass) balancedPrice(set []*candidate) float64 {
	var saving float64
	for _, s := range p.balancedShares(set) {
		saving = max(saving, tuning.minBalance*s.disruption*p.goingRate(s.pool)*priceOf(set)/s.price)
	}
	return p.freed(set).Billed - saving
}

// judge records the verdicts on removing the set for that hourly saving.
func (p *pass) judge(set []*candidate, saving float64, move *Move) {
	for _, s := range p.balancedShares(set) {
		p.result.Verdicts = append(p.result.Verdicts, Verdict{s.pool, saving * s.price / priceOf(set) / (s.disruption * p.goingRate(s.pool)), move})
	}
}

func disruptionOf(nodes []*model.Node) float64 {
	return lo.SumBy(nodes, func(node *model.Node) float64 { return 1 + disturbance(node, 0) })
}

// goingRate is the pool's price over the disruption of removing all its nodes.
func (p *pass) goingRate(pool string) float64 {
	if _, known := p.goingRates[pool]; !known {
		nodes := p.nodesIn(pool)
		p.goingRates[pool] = p.priceOfAll(nodes) / disruptionOf(nodes)
	}
	return p.goingRates[pool]
}

package report

import (
	"fmt"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// bill is the fleet's hourly cost. Commitments count in full, used or not.
func bill(snap *model.Snapshot) float64 {
	prices, covered := listPrices(snap), snap.Statement(snap.Nodes).Covered
	return committed(snap) + lo.SumBy(priced(snap), func(node *model.Node) float64 { return prices[node.Name] - covered[node] })
}

func committed(snap *model.Snapshot) float64 {
	return lo.SumBy(snap.Commitments, func(c *model.Commitment) float64 { return c.HourlyCost })
}

// costs returns each priced node's part of the bill, by name.
func costs(snap *model.Snapshot) map[string]float64 {
	prices, statement := listPrices(snap), snap.Statement(snap.Nodes)
	for _, node := range priced(snap) {
		prices[node.Name] += statement.Charged[node] - statement.Covered[node]
	}
	return prices
}

// leastBill turns a bound at list prices into one on the bill, by letting each commitment cover
// the dearest usage that it could.
func leastBill(snap *model.Snapshot, least float64) float64 {
	rates := make([]float64, len(snap.Commitments))
	for _, pool := range lo.Ternary(len(rates) > 0, snap.Pools, nil) {
		label := func(key string) (string, bool) {
			value, ok := lo.Assign(pool.Spec.Template.Metadata.Labels, map[string]string{v1.LabelNodePool: pool.Name})[key]
			return value, ok
		}
		for _, typ := range lo.FromPtr(pool.Catalog).InstanceTypes {
			for i := range typ.Offerings {
				usage := snap.Commitments.UsageOf(model.Quote{Type: typ, Offering: &typ.Offerings[i]}, label)
				for k, c := range snap.Commitments {
					if usage.Covers&(1<<k) != 0 && c.Draw(usage) > 0 {
						rates[k] = max(rates[k], usage.Price/c.Draw(usage))
					}
				}
			}
		}
	}
	for k, c := range snap.Commitments {
		least -= rates[k] * model.Coverage(c.Commitment)
	}
	return committed(snap) + max(least, 0)
}

func (c *cluster) noteTerms() {
	applied := 0
	for _, overlay := range c.today.Overlays {
		if overlay.Refusal != "" {
			c.warnings = append(c.warnings, fmt.Sprintf("NodeOverlay %s is not used: %s", overlay.Name, overlay.Why))
		} else if overlay.Matches {
			applied++
		}
	}
	if applied > 0 {
		c.assume("NodeOverlays (%d) apply to every figure.", applied)
	}
	if len(c.today.Commitments) > 0 {
		c.assume("Commitments of $%.3f an hour are in every total, whether or not they are used.", committed(c.today))
	}
}

// listPrices returns, by name, the price before commitments of each node that its pool's catalogue lists.
func listPrices(snap *model.Snapshot) map[string]float64 {
	return lo.MapKeys(disruption.Bill(snap), func(_ float64, node *model.Node) string { return node.Name })
}

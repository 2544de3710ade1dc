package report

import (
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// bill is the hourly cost of the priced nodes. Commitments count in full, used or not.
func bill(snap *model.Snapshot) float64 { return statementOf(snap).Total(priced(snap)) }

func statementOf(snap *model.Snapshot) cost.Statement { return cost.StatementOf(snap, snap.Nodes) }

// minBill turns a bound at list prices into one on the bill, by letting each commitment cover
// the dearest usage that it could.
func minBill(snap *model.Snapshot, least float64) float64 {
	if len(snap.Commitments) == 0 {
		return max(least, 0)
	}
	rates := make([]float64, len(snap.Commitments))
	for _, pool := range snap.Pools {
		labels := model.PoolLabels(pool.NodePool, snap.Labels)
		label := func(key string) (string, bool) { value, ok := labels[key]; return value, ok }
		for _, typ := range lo.FromPtr(pool.Catalog).InstanceTypes {
			for i := range typ.Offerings {
				usage := cost.UsageOf(snap.Commitments, cost.Quote{Type: typ, Offering: &typ.Offerings[i]}, label)
				for k, c := range snap.Commitments {
					if usage.Covers&(1<<k) != 0 && usage.Draw(c) > 0 {
						rates[k] = max(rates[k], usage.Price/usage.Draw(c))
					}
				}
			}
		}
	}
	for k, c := range snap.Commitments {
		least -= rates[k] * c.Amount
	}
	return statementOf(snap).Committed + max(least, 0)
}

func (c *cluster) notePricing() {
	applied := lo.CountBy(c.today.Overlays, func(o *model.Overlay) bool { return o.Refusal == "" && o.Matches })
	if applied > 0 {
		c.assume("NodeOverlays (%d) apply to every figure.", applied)
	}
	if len(c.today.Commitments) > 0 {
		c.assume("Commitments of $%.3f an hour are in every total, whether or not they are used.", statementOf(c.today).Committed)
	}
}

// listPrices returns, by name, the price of each priced node before commitments.
func listPrices(snap *model.Snapshot) map[string]float64 {
	billed := statementOf(snap).Billed
	return lo.SliceToMap(priced(snap), func(node *model.Node) (string, float64) { return node.Name, billed[node] })
}

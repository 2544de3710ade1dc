package report

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// caveats returns what a reader must know before quoting the totals.
func (c *cluster) caveats(r *Report, settled *model.Snapshot) []string {
	caveats := []string{}
	if r.Method == Estimated && r.SettledCost < r.CurrentCost {
		caveats = append(caveats, "The savings are estimates, made to err on the low side. --method=simulated runs every move, slowly.")
	}
	guessed := func(snap *model.Snapshot) int {
		list := cost.NewPriceList(snap)
		return lo.CountBy(priced(snap), func(node *model.Node) bool {
			quote, known := list.Own(node)
			return known && snap.Labels.NodeTraits(node.Labels).Interruptible && cost.RankingOf(quote.Offering) == cost.ByGuess
		})
	}
	if now, then := guessed(c.today), guessed(settled); now+then > 0 {
		caveats = append(caveats, fmt.Sprintf("Spot prices are not known, so spot nodes (%d now, %d settled) count at the on-demand price, "+
			"which overstates their cost and any saving on them. --account reads the real prices.", now, then))
	}
	return caveats
}

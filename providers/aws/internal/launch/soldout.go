package launch

import (
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/stock"
)

// soldOutTypes takes two calls, so that a shortage of the cheapest types alone condemns no others.
const soldOutTypes = maxTypes * 3 / 2

// soldOut returns the zones that are taken to have no ordinary type left: all that the call
// offered there has run out, and so have many types lately. Trying the other hundreds, a call
// at a time, would keep pods from the next capacity type or pool.
func soldOut(result outcome, known stock.Shortages) map[stock.Scope]time.Duration {
	refused := map[place]stock.Scope{}
	for _, r := range result.refusals {
		for _, p := range lo.Ternary(r.isAboutPool(), r.places, nil) {
			refused[p], _ = r.shortage(p, result.order)
		}
	}
	zones := map[stock.Scope]time.Duration{}
	for _, offered := range lo.GroupBy(result.order.places(), func(p place) string { return p.Zone }) {
		// A call for a few types says too little to prolong the guess.
		if len(offered) < maxTypes/3 || !lo.EveryBy(offered, func(p place) bool { return lo.HasKey(refused, p) }) {
			continue
		}
		if zone := refused[offered[0]].Ordinary(); known.TypesIn(zone) >= soldOutTypes {
			zones[zone] = soldOutTTL
		}
	}
	return zones
}

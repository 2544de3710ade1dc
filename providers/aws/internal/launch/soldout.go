package launch

import (
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/vcpuquota"
)

// soldOutTypes takes two calls, so that a shortage of the cheapest types alone condemns no others.
const soldOutTypes = maxTypes * 3 / 2

// soldOut returns the zones that are taken to have no ordinary type left: all that the call
// offered there has run out, and so have many types lately. Trying the other hundreds, a call
// at a time, would keep pods from the next capacity type or pool.
func soldOut(result outcome, known unavailable.Set, ttl time.Duration) map[unavailable.Scope]time.Duration {
	refused := map[place]unavailable.Scope{}
	for _, r := range result.refusals {
		if !r.isAboutPool() {
			continue
		}
		for _, p := range r.places {
			refused[p], _ = r.shortage(p, result.order)
		}
	}
	zones := map[unavailable.Scope]time.Duration{}
	for _, offered := range lo.GroupBy(result.order.places(), func(p place) string { return p.Zone }) {
		// A call for a few types says too little to prolong the guess.
		if len(offered) < maxTypes/3 || !lo.EveryBy(offered, func(p place) bool { return lo.HasKey(refused, p) }) {
			continue
		}
		zone := refused[offered[0]]
		zone.InstanceType, zone.Types = "", vcpuquota.Standard
		if typesOut(known, zone) >= soldOutTypes {
			zones[zone] = ttl
		}
	}
	return zones
}

// typesOut counts the types within the scope that have run out one by one.
func typesOut(known unavailable.Set, wide unavailable.Scope) int {
	return lo.CountBy(known.Scopes(), func(one unavailable.Scope) bool {
		return one.InstanceType != "" && wide.Types.Contains(one.InstanceType) &&
			one.Zone == wide.Zone && one.CapacityType == wide.CapacityType && one.Class == wide.Class
	})
}

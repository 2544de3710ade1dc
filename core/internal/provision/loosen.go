package provision

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
)

// loosen hands the choice of domain back to the packer where it affects no other group. Each
// domain keeps only the pods that it must have. The rest become one lot that may go to any
// domain, up to a quota, and so fill whichever nodes have room.
func (pl *placer) loosen() {
	if !pl.independent() {
		return
	}
	open := lo.Filter(pl.regions, func(r *region, _ int) bool { return r.offerings != nil })
	total := 0
	for _, r := range open {
		if r.lot != nil {
			total += r.lot.count
			pl.feedRegion(r, -r.lot.count)
		}
	}
	least, most := pl.ranges(open, total)

	free := &lot{count: total, offerings: pl.Offerings.None, axis: pl.TopologyKeys[0], quota: make([]int, len(pl.TopologyKeys[0].Domains)+1)}
	for i, r := range open {
		if r.lot != nil {
			pl.feedRegion(r, r.lot.count)
			r.lot.count = least[i]
		}
		if free.count -= least[i]; most[i] > least[i] {
			free.offerings, free.quota[r.domains[0]+1] = pl.Offerings.Or(free.offerings, r.offerings), most[i]-least[i]
		}
	}
	if free.count == 0 {
		return
	}
	if !slices.ContainsFunc(free.quota, func(n int) bool { return 0 < n && n < free.count }) {
		free.axis, free.quota = nil, nil
	}
	m := free.memberFor(pl.Constraints)
	m.perBundle = 1
	pl.lots = append(pl.lots, free)
	pl.steps = append(pl.steps, step{Placement: fit.Placement{Constraints: pl.Constraints, Count: free.count}, member: m})
}

// independent reports whether the pods' domains matter on one axis alone, to no other group,
// and through at most one spread of their own.
func (pl *placer) independent() bool {
	g := pl.Group
	// Pods that are left over come back as another variant, which counts on these staying put.
	if len(pl.TopologyKeys) != 1 || pl.bundled || pl.left[g.Index] > 0 && len(g.Preferences) > pl.GivenUp {
		return false
	}
	// A claim is pinned to its domain, and would lose the companions that are in others.
	if key := pl.TopologyKeys[0].Label; pl.EnforcesMinValues() && key != corev1.LabelTopologyZone && key != v1.LabelCapacityType {
		return false
	}
	onlyOurs := func(groups []*fit.Group) bool { return len(groups) == 0 || len(groups) == 1 && groups[0] == g }
	spreads := 0
	for _, r := range pl.domainRules {
		if !onlyOurs(r.Counter.Counted) || r.Kind == fit.Affinity && r.SelfMatch {
			return false
		}
		if r.Kind == fit.Spread {
			spreads++
		}
	}
	return spreads <= 1 && !slices.ContainsFunc(g.CountedBy, func(c *fit.Counter) bool { return c.TopologyKey != nil && !onlyOurs(c.Constrained) })
}

// ranges returns the fewest and the most of total pods that each region may get.
func (pl *placer) ranges(open []*region, total int) (least, most []int) {
	least, most = make([]int, len(open)), make([]int, len(open))
	own := -1
	for i, r := range open {
		most[i] = total
		for k, rule := range pl.domainRules {
			if rule.Kind == fit.Spread && rule.SelfMatch {
				own = k
			} else if !pl.byDaemons[rule] {
				most[i] = min(most[i], pl.AllowedInDomain(rule, r.domains[0], pl.GlobalMin(rule, pl.promised[k])))
			}
		}
	}
	if own < 0 {
		return least, most
	}

	// The lowest floor that lets all the pods in leaves the most of them free.
	rule := pl.domainRules[own]
	floor := pl.GlobalMin(rule, pl.promised[own])
	for _, r := range pl.regions {
		if r.used {
			floor = max(floor, pl.CountIn(rule.Counter, r.domains[0])-rule.MaxSkew)
		}
	}
	have := lo.Map(open, func(r *region, _ int) int { return pl.CountIn(rule.Counter, r.domains[0]) })
	upTo := func(i int) int { return min(most[i], max(floor+rule.MaxSkew-have[i], 0)) }
	for lo.Sum(lo.Times(len(open), upTo)) < total {
		floor++
	}
	for i, r := range open {
		most[i] = upTo(i)
		if r.lot != nil {
			least[i] = min(max(floor-have[i], 0), r.lot.count)
		}
	}
	return least, most
}

package scheduler

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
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

	free := &lot{count: total, offerings: pl.stock.none, axis: pl.axes[0], quota: make([]int, len(pl.axes[0].values)+1)}
	for i, r := range open {
		if r.lot != nil {
			pl.feedRegion(r, r.lot.count)
			r.lot.count = least[i]
		}
		if free.count -= least[i]; most[i] > least[i] {
			free.offerings, free.quota[r.domains[0]+1] = pl.stock.or(free.offerings, r.offerings), most[i]-least[i]
		}
	}
	if free.count == 0 {
		return
	}
	if !slices.ContainsFunc(free.quota, func(n int) bool { return 0 < n && n < free.count }) {
		free.axis, free.quota = nil, nil
	}
	m := free.memberFor(pl.variant)
	m.perBundle = 1
	pl.lots = append(pl.lots, free)
	pl.steps = append(pl.steps, step{placement: placement{variant: pl.variant, count: free.count}, member: m})
}

// independent reports whether the pods' domains matter on one axis alone, to no other group,
// and through at most one spread of their own.
func (pl *placer) independent() bool {
	g := pl.group
	// Pods that are left over come back as another variant, which counts on these staying put.
	if len(pl.axes) != 1 || pl.bundled || pl.left[g.index] > 0 && len(g.wishes) > pl.givenUp {
		return false
	}
	// A claim is pinned to its domain, and would lose the companions that are in others.
	if key := pl.axes[0].key; pl.insists() && key != corev1.LabelTopologyZone && key != v1.LabelCapacityType {
		return false
	}
	onlyOurs := func(groups []*group) bool { return len(groups) == 0 || len(groups) == 1 && groups[0] == g }
	spreads := 0
	for _, r := range pl.domainRules {
		if !onlyOurs(r.counter.feeders) || r.kind == attract && r.self {
			return false
		}
		if r.kind == spread {
			spreads++
		}
	}
	return spreads <= 1 && !slices.ContainsFunc(g.feeds, func(c *counter) bool { return c.axis != nil && !onlyOurs(c.readers) })
}

// ranges returns the fewest and the most of total pods that each region may get.
func (pl *placer) ranges(open []*region, total int) (least, most []int) {
	least, most = make([]int, len(open)), make([]int, len(open))
	own := -1
	for i, r := range open {
		most[i] = total
		for k, rule := range pl.domainRules {
			if rule.kind == spread && rule.self {
				own = k
			} else if !pl.byDaemons[rule] {
				most[i] = min(most[i], pl.allowedInDomain(rule, r.domains[0], pl.floor(rule, pl.promised[k])))
			}
		}
	}
	if own < 0 {
		return least, most
	}

	// The lowest floor that lets all the pods in leaves the most of them free.
	rule := pl.domainRules[own]
	floor := pl.floor(rule, pl.promised[own])
	for _, r := range pl.regions {
		if r.used {
			floor = max(floor, pl.countIn(rule.counter, r.domains[0])-rule.maxSkew)
		}
	}
	have := lo.Map(open, func(r *region, _ int) int { return pl.countIn(rule.counter, r.domains[0]) })
	upTo := func(i int) int { return min(most[i], max(floor+rule.maxSkew-have[i], 0)) }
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

package scheduler

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

// addLimits works out what is left of each pool's limits, and what each offering would draw.
func (p *problem) addLimits() {
	for _, pl := range p.pools {
		if len(pl.Spec.Limits) == 0 {
			continue
		}
		left := p.meter.Pool(pl.NodePool, p.snap.Nodes).Left()
		pl.limits = map[corev1.ResourceName]int{}
		for _, name := range slices.Sorted(maps.Keys(left)) {
			pl.limits[name] = len(p.limits)
			p.limits = append(p.limits, left[name])
		}
	}
	for _, o := range p.stock.offerings {
		for name, index := range o.pool.limits {
			if amount := quota.Draw(name, o.typ, o.Offering); amount > 0 {
				o.draws = append(o.draws, packer.Draw{Limit: index, Amount: amount})
			}
		}
		slices.SortFunc(o.draws, func(a, b packer.Draw) int { return a.Limit - b.Limit })
	}
	p.addReservations()
}

// addReservations makes a limit of each reservation that an offering draws on.
func (p *problem) addReservations() {
	reserved := lo.Filter(p.stock.offerings, func(o *offering, _ int) bool { return o.Allotment != nil })
	left := quota.ReservationsLeft(lo.Map(reserved, func(o *offering, _ int) *cloudprovider.Offering { return o.Offering }), p.snap.Nodes)
	indexes := map[quota.Reservation]int{}
	for _, o := range reserved {
		r := quota.ReservationOf(o.Offering)
		if !lo.HasKey(indexes, r) {
			indexes[r] = len(p.limits)
			p.limits = append(p.limits, left[r])
		}
		o.draws = append(o.draws, packer.Draw{Limit: indexes[r], Amount: 1})
	}
}

// awaitDomains keeps a limit from collapsing a spread. If the limit were spent on one domain,
// kube-scheduler would know of no other and accept every pod there, and the workload would
// have lost its redundancy to fit a few more pods.
func (p *problem) awaitDomains() {
	if len(p.limits) == 0 || p.purpose != planning {
		return
	}
	buyable := p.buyableWithin(p.limits)
	for _, g := range p.groups {
		// Where else such a pod can go depends on the other pods.
		if slices.ContainsFunc(g.rules, func(r rule) bool { return r.kind == attract || r.kind == repel && r.counter.axis != nil }) {
			continue
		}
		for i := range g.rules {
			if r := &g.rules[i]; r.counter.census != nil {
				r.awaited = make([]bool, len(r.counter.axis.values))
				for _, c := range p.cellsOf(p.launchable(p.variant(g, nil), buyable), []*axis{r.counter.axis}) {
					r.awaited[c.domains[0]] = p.stock.holds(c.offerings, g.fullSize)
				}
			}
		}
	}
}

// buyableWithin returns the usable offerings of which the limits allow one more.
func (p *problem) buyableWithin(limits []int64) mask {
	if len(limits) == 0 {
		return p.stock.usable
	}
	return p.stock.and(p.stock.usable, p.stock.where(func(o *offering) bool { return packer.Affordable(o.draws, limits) }))
}

func spend(limits []int64, draws []packer.Draw, sign int64) {
	for _, d := range draws {
		limits[d.Limit] -= sign * d.Amount
	}
}

// largestDraws returns, for each limit, the most that any of the offerings draws.
func largestDraws(offerings []*offering) []packer.Draw {
	var most []packer.Draw
	for _, o := range offerings {
		for _, draw := range o.draws {
			if i := slices.IndexFunc(most, func(d packer.Draw) bool { return d.Limit == draw.Limit }); i >= 0 {
				most[i].Amount = max(most[i].Amount, draw.Amount)
			} else {
				most = append(most, draw)
			}
		}
	}
	return most
}

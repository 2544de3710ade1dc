package scheduler

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// addLimits works out what is left of each pool's limits, and what each offering would draw.
func (p *problem) addLimits() {
	for _, pl := range p.pools {
		if len(pl.Spec.Limits) == 0 {
			continue
		}
		used := model.Resources{}
		for _, node := range p.snap.Nodes {
			// A node that is only tainted for disruption may yet stay.
			if node.Pool == pl.Name && !node.Deleting {
				used.Add(p.capacityOf(node, pl), 1)
				used[v1.ResourceNodes]++
			}
		}
		pl.limits = map[corev1.ResourceName]int{}
		for _, name := range slices.Sorted(maps.Keys(pl.Spec.Limits)) {
			pl.limits[name] = len(p.limits)
			p.limits = append(p.limits, max(model.Amount(name, pl.Spec.Limits[name])-used[name], 0))
		}
	}
	for _, o := range p.stock.offerings {
		for name, index := range o.pool.limits {
			if amount := drawOf(name, o.typ, o.Offering); amount > 0 {
				o.draws = append(o.draws, packer.Draw{Limit: index, Amount: amount})
			}
		}
		slices.SortFunc(o.draws, func(a, b packer.Draw) int { return a.Limit - b.Limit })
	}
	p.addAllotments()
}

// addAllotments makes a limit of each allotment, less the claims that are pinned to it and
// not launched yet. Catalogues may have been read at different times, so the least counts.
func (p *problem) addAllotments() {
	limits := map[[2]string]int{}
	for _, o := range p.stock.offerings {
		if o.Allotment == nil {
			continue
		}
		name := [2]string{o.Allotment.Label, o.Labels[o.Allotment.Label]}
		index, known := limits[name]
		if !known {
			index, limits[name], p.limits = len(p.limits), len(p.limits), append(p.limits, o.Allotment.Left)
		}
		p.limits[index] = max(min(p.limits[index], o.Allotment.Left), 0)
		o.draws = append(o.draws, packer.Draw{Limit: index, Amount: 1})
	}
	for name, index := range limits {
		for _, node := range p.snap.Nodes {
			if !node.Launched && node.Labels[name[0]] == name[1] {
				p.limits[index] = max(p.limits[index]-1, 0)
			}
		}
	}
}

// capacityOf charges a claim that is not launched yet as the largest type that it may become.
func (p *problem) capacityOf(node *model.Node, pl *pool) model.Resources {
	if node.Launched {
		return node.Capacity
	}
	largest := model.Resources{}
	eachMeeting(pl.Catalog, launchRequirements(node.Claim, pl.Catalog, p.snap.Labels), func(typ *instanceType, _ *cloudprovider.Offering) {
		for name := range pl.Spec.Limits {
			largest[name] = max(largest[name], model.Amount(name, typ.Capacity[name]))
		}
	})
	return largest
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

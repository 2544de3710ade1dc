package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// ClusterUsage returns what counts against each of the cluster's limits.
func ClusterUsage(snap *model.Snapshot) model.Resources {
	used, list := lo.MapValues(snap.Limits, func(int64, corev1.ResourceName) int64 { return 0 }), model.NewPriceList(snap)
	for _, node := range lo.Ternary(len(snap.Limits) > 0, snap.Nodes, nil) {
		model.Resources(used).Add(clusterDraws(snap, list, node), 1)
	}
	return used
}

// clusterDraws charges a claim that is not launched yet as the most that it may become.
func clusterDraws(snap *model.Snapshot, list *model.PriceList, node *model.Node) model.Resources {
	if node.Pool == "" || node.Deleting {
		return nil
	}
	draws := model.Resources{}
	consider := func(typ *instanceType, o *cloudprovider.Offering) {
		for name := range snap.Limits {
			draws[name] = max(draws[name], drawOf(name, typ, o))
		}
	}
	quote, known := list.Nearest(node)
	if known {
		consider(quote.Type, quote.Offering)
	}
	if catalog := lo.FromPtr(snap.Pool(node.Pool)).Catalog; !node.Launched && catalog != nil {
		eachMeeting(catalog, launchRequirements(node.Claim, catalog, snap.Labels), consider)
	}
	for name := range snap.Limits {
		switch {
		case name == v1.ResourceNodes:
			draws[name] = 1
		case name != model.ResourceCost:
			// A device is not reported while its plugin is down.
			if amount := node.Capacity[name]; node.Launched && amount > 0 {
				draws[name] = amount
			}
		case node.Claim != nil && (!known || !node.Launched):
			// The launch keeps under the ceiling, whatever prices do meanwhile.
			if ceiling := model.ForecastOf(node.Claim).Ceiling; ceiling > 0 {
				draws[name] = model.Millionths(ceiling)
			}
		}
	}
	return draws
}

// drawOf is what one node takes from a limit of that name.
func drawOf(name corev1.ResourceName, typ *instanceType, o *cloudprovider.Offering) int64 {
	switch name {
	case v1.ResourceNodes:
		return 1
	case model.ResourceCost:
		return model.Millionths(o.Price + typ.DiskPrice)
	}
	return model.Amount(name, typ.Capacity[name])
}

// addClusterLimits works out what is left of the limits that all pools share.
func (p *problem) addClusterLimits() {
	if len(p.snap.Limits) == 0 || p.purpose == seating {
		return
	}
	p.clusterUsed, p.clusterLimits = ClusterUsage(p.snap), map[corev1.ResourceName]int{}
	for _, name := range slices.Sorted(maps.Keys(p.snap.Limits)) {
		index := len(p.limits)
		p.clusterLimits[name], p.limits = index, append(p.limits, max(p.snap.Limits[name]-p.clusterUsed[name], 0))
		for _, o := range p.stock.offerings {
			if amount := drawOf(name, o.typ, o.Offering); amount > 0 {
				o.draws = append(o.draws, draw{Limit: index, Amount: amount})
			}
		}
	}
}

// withClusterShare adds to a claim's allowance one of so many shares of what is left of the cluster's limits.
func (p *problem) withClusterShare(allowance []draw, left []int64, shares int) []draw {
	for _, limit := range p.clusterLimits {
		allowance = append(allowance, draw{Limit: limit, Amount: left[limit] / int64(shares)})
	}
	return allowance
}

// reachOf returns the most that any of the offerings would take from each of the cluster's limits.
func (p *problem) reachOf(offerings []*offering, listed func(*offering) bool) model.Resources {
	reach := model.Resources{}
	for name := range p.clusterLimits {
		for _, o := range offerings {
			if listed(o) {
				reach[name] = max(reach[name], drawOf(name, o.typ, o.Offering))
			}
		}
	}
	return reach
}

// reaching returns the draws, with those on the cluster's limits raised to the most that the claim may take.
func (p *problem) reaching(draws []draw, n *NewNode) []draw {
	draws = slices.Clone(draws)
	for name, limit := range p.clusterLimits {
		if i := slices.IndexFunc(draws, func(d draw) bool { return d.Limit == limit }); i >= 0 {
			draws[i].Amount = max(draws[i].Amount, n.reach[name])
		} else {
			draws = append(draws, draw{Limit: limit, Amount: n.reach[name]})
		}
	}
	return draws
}

// refundCluster gives back all that the nodes draw, even over a limit. Prices move by themselves,
// and that must stop neither a roll nor the consolidation that would make up for it.
func (w *WhatIf) refundCluster(b *board, nodes []*model.Node) {
	for _, node := range lo.Ternary(len(w.clusterLimits) > 0, nodes, nil) {
		for name, amount := range clusterDraws(w.snap, w.priceList, node) {
			b.limits[w.clusterLimits[name]] += amount
		}
	}
}

func (q *inquiry) addClusterLimits(planned *problem, left []int64) {
	for _, name := range slices.Sorted(maps.Keys(planned.clusterLimits)) {
		limit, room := q.snap.Limits[name], left[planned.clusterLimits[name]]
		// Over the limit, nothing is left and the plan adds nothing.
		used := max(limit-room, planned.clusterUsed[name])
		least := func(m mask) int64 {
			return lo.Min(lo.Map(q.members(m), func(o *offering, _ int) int64 { return drawOf(name, o.typ, o.Offering) }))
		}
		amount := func(n int64) string { return atLeast(name, n) }
		flag, text := "--cluster-limits", fmt.Sprintf("limit `%s: %s`", name, new(model.Quantity(name, limit)))
		if name == model.ResourceCost {
			amount = func(n int64) string { return "$" + strconv.FormatFloat(float64(n)/1e6, 'f', -1, 64) }
			flag, text = "--cost-limit", "cost limit of "+amount(limit)+" an hour"
		}
		q.demands = append(q.demands, demand{
			text:   "the cluster's " + text,
			allows: q.stock.where(func(o *offering) bool { return drawOf(name, o.typ, o.Offering) <= room }),
			blame: func(m mask) string {
				return fmt.Sprintf("the cluster is at its %s, with %s left and %s needed for the smallest node of pool `%s` that holds it",
					text, amount(room), amount(least(m)), q.pool.Name)
			},
			fix: func(others mask) string {
				return fmt.Sprintf("raise %s; one more node needs it to be %s", flag, amount(used+least(others)))
			},
		})
	}
}

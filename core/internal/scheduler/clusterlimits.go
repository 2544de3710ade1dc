package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

// addClusterLimits works out what is left of the limits that all pools share.
func (p *problem) addClusterLimits() {
	if len(p.snap.Limits) == 0 || p.purpose == seating {
		return
	}
	usage := p.meter.Cluster(p.snap.Nodes)
	left := usage.Left()
	p.clusterUsed, p.clusterLimits = usage.Used, map[corev1.ResourceName]int{}
	for _, name := range slices.Sorted(maps.Keys(p.snap.Limits)) {
		index := len(p.limits)
		p.clusterLimits[name], p.limits = index, append(p.limits, left[name])
		for _, o := range p.stock.offerings {
			if amount := quota.Draw(name, o.typ, o.Offering); amount > 0 {
				o.draws = append(o.draws, packer.Draw{Limit: index, Amount: amount})
			}
		}
	}
}

// withClusterShare adds to a claim's allowance one of so many shares of what is left of the cluster's limits.
func (p *problem) withClusterShare(allowance []packer.Draw, left []int64, shares int) []packer.Draw {
	for _, limit := range p.clusterLimits {
		allowance = append(allowance, packer.Draw{Limit: limit, Amount: left[limit] / int64(shares)})
	}
	return allowance
}

// reachOf returns the most that any of the offerings would take from each of the cluster's limits.
func (p *problem) reachOf(offerings []*offering, listed func(*offering) bool) model.Resources {
	reach := model.Resources{}
	for name := range p.clusterLimits {
		for _, o := range offerings {
			if listed(o) {
				reach[name] = max(reach[name], quota.Draw(name, o.typ, o.Offering))
			}
		}
	}
	return reach
}

// reaching returns the draws, with those on the cluster's limits raised to the most that the claim may take.
func (p *problem) reaching(draws []packer.Draw, n *NewNode) []packer.Draw {
	draws = slices.Clone(draws)
	for name, limit := range p.clusterLimits {
		if i := slices.IndexFunc(draws, func(d packer.Draw) bool { return d.Limit == limit }); i >= 0 {
			draws[i].Amount = max(draws[i].Amount, n.reach[name])
		} else {
			draws = append(draws, packer.Draw{Limit: limit, Amount: n.reach[name]})
		}
	}
	return draws
}

// refundCluster gives back all that the nodes draw, even over a limit. Prices move by themselves,
// and that must stop neither a roll nor the consolidation that would make up for it.
func (w *WhatIf) refundCluster(b *board, nodes []*model.Node) {
	if len(w.clusterLimits) == 0 {
		return
	}
	for name, amount := range w.meter.Cluster(nodes).Used {
		b.limits[w.clusterLimits[name]] += amount
	}
}

func (q *inquiry) addClusterLimits(planned *problem, left []int64) {
	for _, name := range slices.Sorted(maps.Keys(planned.clusterLimits)) {
		limit, room := q.snap.Limits[name], left[planned.clusterLimits[name]]
		// Over the limit, nothing is left and the plan adds nothing.
		used := max(limit-room, planned.clusterUsed[name])
		least := func(m mask) int64 {
			return lo.Min(lo.Map(q.members(m), func(o *offering, _ int) int64 { return quota.Draw(name, o.typ, o.Offering) }))
		}
		amount := func(n int64) string { return atLeast(name, n) }
		flag, text := "--cluster-limits", fmt.Sprintf("limit `%s: %s`", name, new(model.Quantity(name, limit)))
		if name == model.ResourceCost {
			amount = func(n int64) string { return "$" + strconv.FormatFloat(float64(n)/1e6, 'f', -1, 64) }
			flag, text = "--cost-limit", "cost limit of "+amount(limit)+" an hour"
		}
		q.demands = append(q.demands, demand{
			text:   "the cluster's " + text,
			allows: q.stock.where(func(o *offering) bool { return quota.Draw(name, o.typ, o.Offering) <= room }),
			blame: func(m mask) (Code, string) {
				return ClusterLimit, fmt.Sprintf("the cluster is at its %s, with %s left and %s needed for the smallest node of pool `%s` that holds it",
					text, amount(room), amount(least(m)), q.pool.Name)
			},
			fix: func(others mask) string {
				return fmt.Sprintf("raise %s; one more node needs it to be %s", flag, amount(used+least(others)))
			},
		})
	}
}

package scheduler

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// gauge bounds the price of new nodes from below, far faster than the packer could.
type gauge struct {
	// prices are those of the usable offerings, in ascending order.
	prices []float64
	// mixes each turn a size into one number. rates[m][i] is the least that a unit of mix m
	// costs on the offerings up to i.
	mixes, rates [][]float64
}

func measure(mix []float64, amounts []int64) (sum float64) {
	for d, amount := range amounts {
		sum += mix[d] * float64(amount)
	}
	return sum
}

// newGauge has a mix for each resource alone, and for some ratios of CPU to memory.
func (p *problem) newGauge() *gauge {
	g := &gauge{}
	for d := range p.dims {
		g.mixes = append(g.mixes, make([]float64, len(p.dims)))
		g.mixes[d][d] = 1
	}
	if cpu, memory := slices.Index(p.dims, corev1.ResourceCPU), slices.Index(p.dims, corev1.ResourceMemory); cpu >= 0 && memory >= 0 {
		for _, gibPerCPU := range []float64{2, 4, 5, 6, 7, 8, 10, 12, 16, 24} {
			mix := make([]float64, len(p.dims))
			mix[cpu], mix[memory] = gibPerCPU/1000, 1.0/(1<<30)
			g.mixes = append(g.mixes, mix)
		}
	}
	usable := lo.Filter(p.stock.offerings, func(o *offering, i int) bool { return p.stock.usable.Test(uint(i)) })
	slices.SortStableFunc(usable, func(a, b *offering) int { return cmp.Compare(a.price(), b.price()) })
	g.prices = lo.Map(usable, func(o *offering, _ int) float64 { return o.price() })
	for _, mix := range g.mixes {
		least := math.Inf(1)
		g.rates = append(g.rates, lo.Map(usable, func(o *offering, _ int) float64 {
			if room := measure(mix, o.room); room > 0 {
				least = min(least, o.price()/room)
			}
			return least
		}))
	}
	return g
}

// least bounds the price of room for size. It is tightest around most, since small nodes are
// poor value and only those can come in under a low price.
func (g *gauge) least(size []int64, most float64) (least float64) {
	if len(g.prices) == 0 || slices.Max(size) == 0 {
		return 0
	}
	cheap := sort.Search(len(g.prices), func(i int) bool { return g.prices[i] > most })
	if cheap == 0 {
		return g.prices[0]
	}
	using := func(offerings int) (least float64) {
		for m, mix := range g.mixes {
			if need, rate := measure(mix, size), g.rates[m][offerings-1]; need > 0 && !math.IsInf(rate, 1) {
				least = max(least, need*rate)
			}
		}
		return least
	}
	if least = using(len(g.prices)); cheap < len(g.prices) {
		least = max(least, min(using(cheap), g.prices[cheap]))
	}
	// Rounding must not lift the bound above an exact fit.
	return least * (1 - 1e-9)
}

// leastPrice bounds the price of new nodes for the pods. It leaves out those that other
// placements, or a wish given up, may yet let into room that exists.
func (w *WhatIf) leastPrice(r *rehearsal, most float64) float64 {
	size := make([]int64, len(w.dims))
	for i, n := range r.left {
		g := w.groups[i]
		if len(g.wishes) > 0 || slices.ContainsFunc(g.rules, func(r rule) bool { return r.kind != repel }) {
			for k := 0; k < len(r.open) && n > 0; k++ {
				n -= r.board.fits(g, r.open[k], n)
			}
		}
		addTimes(size, g.size, n)
	}
	return w.gauge.least(size, most)
}

// Bound is a price below which no fleet holds the nodes' movable pods. It goes by resources alone.
func (w *WhatIf) Bound(nodes []*model.Node) float64 {
	counts, requested := map[*model.Class]int{}, model.Resources{}
	for _, pod := range lo.FlatMap(nodes, func(node *model.Node, _ int) []*model.Pod { return movablePods(node) }) {
		counts[pod.Class] += pod.Count
	}
	for class, count := range counts {
		requested.Add(class.Requests, count)
	}
	return w.gauge.least(w.dims.vector(requested), math.Inf(1))
}

// refund gives back what the nodes draw on their pools' limits, so that a full pool can still
// have its nodes replaced. A pool that is over a limit has to make that up first.
func (w *WhatIf) refund(b *board, nodes []*model.Node) {
	for _, pl := range w.pools {
		if len(pl.limits) == 0 {
			continue
		}
		usage, known := w.poolUsage[pl]
		if !known {
			usage = w.meter.Pool(pl.NodePool, w.snap.Nodes)
			w.poolUsage[pl] = usage
		}
		freed := w.meter.Pool(pl.NodePool, nodes).Used
		for name, index := range pl.limits {
			b.limits[index] += max(freed[name]-usage.Excess(name), 0)
		}
	}
}

// Buys reports whether the trial has replacements.
func (t *Trial) Buys() bool { return len(t.fresh) > 0 }

// Nodes describes the replacements. If most is finite, it is shared out among them as ceilings,
// and ok is false where a ceiling leaves fewer types than a pool's minValues.
func (t *Trial) Nodes(most float64) (nodes []*NewNode, ok bool) {
	if !t.Buys() {
		return nil, true
	}
	w, bounds := t.w, t.bought.fence()
	pods := lo.GroupBy(t.own, func(pod *model.Pod) *group { return w.groupOf[pod] })
	standby := lo.Uniq(lo.Map(t.own, func(pod *model.Pod, _ int) string { return pod.Seat }))
	dealt, tally, left := map[*group]int{}, t.vacated, slices.Clone(t.after.limits)
	for _, node := range t.fresh {
		allowance := w.withClusterShare(slices.Clone(node.draws), left, len(t.fresh))
		for _, limit := range node.offering.pool.limits {
			allowance = append(allowance, packer.Draw{Limit: limit, Amount: t.after.limits[limit] / int64(len(t.fresh))})
		}
		var n *NewNode
		if math.IsInf(most, 1) {
			n = w.describe(node, t.loads[node], bounds, allowance)
		} else {
			covered, _ := w.coverBetween(t.vacated, t.after.tally)
			n = t.describeUnder(node.offering.price()+(most-t.Price)*t.shareOf(node), covered != 0, node, bounds, allowance)
		}
		tally = w.cover(n, node.offering, tally)
		// Later moves must not count on what this claim may yet take.
		spend(t.after.limits, node.draws, -1)
		spend(t.after.limits, w.reaching(node.draws, n), 1)
		if len(n.Types) == 0 || n.relaxedMinValues && !w.policy.RelaxMinValues {
			return nil, false
		}
		for _, placed := range t.loads[node] {
			g := placed.group
			// A seat may be for a pod that an earlier move sends here.
			from := lo.CoalesceSliceOrEmpty(pods[g], g.pods)
			for range placed.count {
				n.Pods = append(n.Pods, Share{from[dealt[g]%len(from)], 1})
				dealt[g]++
			}
		}
		n.Pods, n.standby = merged(n.Pods), standby
		nodes = append(nodes, n)
	}
	return nodes, true
}

func (t *Trial) shareOf(node *freshNode) float64 {
	all := lo.SumBy(t.fresh, func(n *freshNode) float64 { return n.offering.price() })
	if all == 0 {
		return 1 / float64(len(t.fresh))
	}
	return node.offering.price() / all
}

// describeUnder keeps the claim to the planned capacity type, and to the types that are under
// the ceiling in all its zones. It gives up the other zones where that leaves too few. Where the
// move counts on commitments, a type that lacks one of the planned one's is dearer than it looks.
func (t *Trial) describeUnder(ceiling float64, covered bool, node *freshNode, bounds *fence, allowance []packer.Draw) (n *NewNode) {
	w, planned := t.w, node.offering
	cheap := new(*bounds)
	cheap.confined = intersect(requirements.Set{}, bounds.confined)
	cheap.offerings = w.stock.and(bounds.offerings, w.stock.where(func(o *offering) bool {
		lacks := covered && w.usageOf(planned).Covers&^w.usageOf(o).Covers != 0
		return o.price() <= ceiling-lo.Ternary(lacks, planned.Price, 0)
	}))
	for _, key := range []string{v1.LabelCapacityType, corev1.LabelTopologyZone} {
		pin(cheap.confined, planned, key)
		n = w.describe(node, t.loads[node], cheap, allowance)
		if !n.relaxedMinValues && (planned.CapacityType != v1.CapacityTypeSpot || len(n.Types) >= spotTypes) {
			break
		}
	}
	n.Ceiling = ceiling
	return n
}

// KeepCheapest cuts Types down to that many, unless the pool has minValues, which may need the rest.
func (n *NewNode) KeepCheapest(count int) {
	if !slices.ContainsFunc(n.Pool.Spec.Template.Spec.Requirements, func(r v1.Requirement) bool { return r.MinValues != nil }) &&
		slices.Index(n.Types, n.Type.Name) < count {
		n.Types = n.Types[:min(count, len(n.Types))]
	}
}

// is reports whether the node was planned from that offering, perhaps of an earlier snapshot.
func (n *NewNode) is(o *offering) bool {
	return o.typ.Name == n.Type.Name && o.Zone == n.Offering.Zone && o.CapacityType == n.Offering.CapacityType &&
		o.pool.Name == n.Pool.Name && o.pool.Generation == n.Pool.Generation && (n.Ceiling == 0 || o.price() <= n.Ceiling) &&
		lo.EveryBy(lo.Entries(o.custom.values), func(e lo.Entry[string, string]) bool { return n.customLabels[e.Key] == e.Value })
}

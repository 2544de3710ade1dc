package scheduler

import (
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/requirements"
)

// SpotTypes is how many cheaper types a spot node's only replacement must have to choose from.
const SpotTypes = spotTypes

// rate prices each dimension so low that no offering's room is worth more than it costs.
type rate []float64

func (r rate) of(amounts []int64) (sum float64) {
	for d, amount := range amounts {
		sum += r[d] * float64(amount)
	}
	return sum
}

// leastRates has a rate for each resource alone, and for some mixes of CPU and memory.
func (p *problem) leastRates() []rate {
	var rates []rate
	for d := range p.dims {
		rates = append(rates, make(rate, len(p.dims)))
		rates[d][d] = 1
	}
	if cpu, memory := slices.Index(p.dims, corev1.ResourceCPU), slices.Index(p.dims, corev1.ResourceMemory); cpu >= 0 && memory >= 0 {
		for _, gibPerCPU := range []float64{2, 4, 6, 8, 12, 24} {
			mix := make(rate, len(p.dims))
			mix[cpu], mix[memory] = gibPerCPU/1000, 1.0/(1<<30)
			rates = append(rates, mix)
		}
	}
	return lo.Filter(rates, func(r rate, _ int) bool {
		least := math.Inf(1)
		for i := range p.stock.usable.EachSet() {
			if o := p.stock.offerings[i]; r.of(o.room) > 0 {
				least = min(least, o.price()/r.of(o.room))
			}
		}
		for d := range r {
			r[d] *= least
		}
		return !math.IsInf(least, 1)
	})
}

// leastPrice is a quick bound on the price of new nodes for the pods. Those with rules or
// wishes are left out, since they may yet be let into room that exists.
func (w *WhatIf) leastPrice(left []int) (least float64) {
	size := make([]int64, len(w.dims))
	for i, n := range left {
		if g := w.groups[i]; n > 0 && len(g.wishes) == 0 && !slices.ContainsFunc(g.rules, func(r rule) bool { return r.kind != repel }) {
			addTimes(size, g.size, n)
		}
	}
	for _, r := range w.rates {
		least = max(least, r.of(size))
	}
	return least
}

// refund gives back what the node draws on its pool's limits, so that a full pool can still
// have its nodes replaced.
func (w *WhatIf) refund(b *board, node *model.Node) {
	if pl, found := lo.Find(w.pools, func(pl *pool) bool { return pl.Name == node.Pool }); found {
		for name, index := range pl.limits {
			b.limits[index] += lo.Ternary(name == v1.ResourceNodes, 1, node.Capacity[name])
		}
	}
}

// Buys reports whether the trial has replacements.
func (t *Trial) Buys() bool { return len(t.fresh) > 0 }

// Nodes describes the replacements. If most is finite, it is shared out among them as ceilings,
// and ok is false where a ceiling leaves fewer types than a pool's minValues.
func (t *Trial) Nodes(most float64) (nodes []*NewNode, ok bool) {
	w := t.w
	pods := lo.GroupBy(t.own, func(pod *model.Pod) *group { return w.groupOf[pod] })
	dealt := map[*group]int{}
	for _, node := range t.fresh {
		allowance := slices.Clone(node.draws)
		for _, limit := range node.offering.pool.limits {
			allowance = append(allowance, draw{Limit: limit, Amount: t.after.limits[limit] / int64(len(t.fresh))})
		}
		var n *NewNode
		if math.IsInf(most, 1) {
			n = w.describe(node, t.loads[node], nil, allowance)
		} else {
			n = w.describeUnder(node.offering.price()+(most-t.Price)*t.shareOf(node), node, t.loads[node], allowance)
		}
		if n.relaxedMinValues && !w.policy.RelaxMinValues {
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
		n.Pods = merged(n.Pods)
		nodes = append(nodes, n)
	}
	return nodes, true
}

func (t *Trial) shareOf(node *freshNode) float64 {
	if t.Price == 0 {
		return 1 / float64(len(t.fresh))
	}
	return node.offering.price() / t.Price
}

// describeUnder keeps the claim to the planned capacity type, and to the types that are under
// the ceiling in all its zones. It gives up the other zones where that leaves too few.
func (w *WhatIf) describeUnder(ceiling float64, node *freshNode, load []placement, allowance []draw) (n *NewNode) {
	planned := node.offering
	for _, oneZone := range []bool{false, true} {
		confined := requirements.Set{}
		if pin(confined, planned, v1.LabelCapacityType); oneZone {
			pin(confined, planned, corev1.LabelTopologyZone)
		}
		dear := map[string]bool{}
		for i := range w.stock.meeting(confined).EachSet() {
			if o := w.stock.offerings[i]; o.pool == planned.pool && o.price() > ceiling {
				dear[o.typ.Name] = true
			}
		}
		if dear[planned.typ.Name] && !oneZone {
			continue
		}
		delete(dear, planned.typ.Name)
		cheap := lo.Reject(w.stock.column(instanceTypeKey).values, func(name string, _ int) bool { return dear[name] })
		confined.Add(instanceTypeKey, requirements.New(corev1.NodeSelectorOpIn, cheap...))
		n = w.describe(node, load, confined, allowance)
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

// Outgrown returns the nodes that lack the pod of a DaemonSet and have no room for it, with
// that DaemonSet. One that the node's pool would not run on a new node is passed over.
func Outgrown(snap *model.Snapshot) map[*model.Node]model.Owner {
	if !slices.ContainsFunc(snap.Nodes, func(node *model.Node) bool {
		return slices.ContainsFunc(snap.Daemons, func(d *model.Daemon) bool { return crowdedOut(d, node) })
	}) {
		return nil
	}
	p, outgrown := compile(snap, nil, Policy{}, planning), map[*model.Node]model.Owner{}
	for _, d := range p.daemons {
		pools := map[string]bool{}
		for i := range p.stock.and(d.scope.offerings, p.stock.usable).EachSet() {
			pools[p.stock.offerings[i].pool.Name] = true
		}
		for i := range d.scope.nodes.EachSet() {
			if node := p.nodes[i]; pools[node.Pool] && crowdedOut(d.Daemon, node) {
				outgrown[node] = d.Owner
			}
		}
	}
	return outgrown
}

func crowdedOut(d *model.Daemon, node *model.Node) (crowded bool) {
	if node.Claim == nil || !node.Initialized || slices.Contains(node.Daemons, d.Owner) {
		return false
	}
	for name, need := range d.Class.Requests {
		if isExtended(name) && node.Allocatable[name] == 0 {
			return false
		}
		free := node.Allocatable[name] - node.Requested[name]
		for i := 0; i < len(node.Pods) && need > free; i++ {
			// These may be the victims of the daemon pod's own preemption.
			if pod := node.Pods[i]; pod.Terminating() {
				free += pod.Class.Requests[name]
			}
		}
		crowded = crowded || need > free
	}
	return crowded
}

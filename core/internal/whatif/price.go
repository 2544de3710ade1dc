package whatif

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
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
func newGauge(p *fit.Problem) *gauge {
	g := &gauge{}
	for d := range p.Dimensions {
		g.mixes = append(g.mixes, make([]float64, len(p.Dimensions)))
		g.mixes[d][d] = 1
	}
	if cpu, memory := slices.Index(p.Dimensions, corev1.ResourceCPU), slices.Index(p.Dimensions, corev1.ResourceMemory); cpu >= 0 && memory >= 0 {
		for _, gibPerCPU := range []float64{2, 4, 5, 6, 7, 8, 10, 12, 16, 24} {
			mix := make([]float64, len(p.Dimensions))
			mix[cpu], mix[memory] = gibPerCPU/1000, 1.0/(1<<30)
			g.mixes = append(g.mixes, mix)
		}
	}
	usable := lo.Filter(p.Offerings.List, func(o *offering.Offering, i int) bool { return p.Offerings.Usable.Test(uint(i)) })
	slices.SortStableFunc(usable, func(a, b *offering.Offering) int { return cmp.Compare(a.Billed(), b.Billed()) })
	g.prices = lo.Map(usable, func(o *offering.Offering, _ int) float64 { return o.Billed() })
	for _, mix := range g.mixes {
		least := math.Inf(1)
		g.rates = append(g.rates, lo.Map(usable, func(o *offering.Offering, _ int) float64 {
			if room := measure(mix, o.Room); room > 0 {
				least = min(least, o.Billed()/room)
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
func (w *Cluster) leastPrice(r *rehearsal, most float64) float64 {
	size := make([]int64, len(w.Dimensions))
	for i, n := range r.left {
		g := w.Groups[i]
		if len(g.Preferences) > 0 || slices.ContainsFunc(g.Rules, func(r fit.Rule) bool { return r.Kind != fit.AntiAffinity }) {
			for k := 0; k < len(r.open) && n > 0; k++ {
				n -= r.board.RoomFor(g, r.open[k], n)
			}
		}
		vector.AddTimes(size, g.Size, n)
	}
	return w.gauge.least(size, most)
}

// Bound is a price below which no fleet holds the nodes' movable pods. It goes by resources alone.
func (w *Cluster) Bound(nodes []*model.Node) float64 {
	counts, requested := map[*model.Class]int{}, model.Resources{}
	for _, pod := range lo.FlatMap(nodes, func(node *model.Node, _ int) []*model.Pod { return node.MovablePods() }) {
		counts[pod.Class] += pod.Count
	}
	for class, count := range counts {
		requested.Add(class.Requests, count)
	}
	return w.gauge.least(w.Dimensions.Of(requested), math.Inf(1))
}

// Buys reports whether the trial has replacements.
func (t *Trial) Buys() bool { return len(t.fresh) > 0 }

// Nodes describes the replacements. If most is finite, it is shared out among them as ceilings,
// and ok is false where a ceiling leaves fewer types than a pool's minValues.
func (t *Trial) Nodes(most float64) (nodes []*nodeclaim.Planned, ok bool) {
	if !t.Buys() {
		return nil, true
	}
	w, bounds := t.w, t.bought.Restrictions()
	pods := lo.GroupBy(t.own, func(pod *model.Pod) *fit.Group { return w.groupOf[pod] })
	standby := lo.Uniq(lo.Map(t.own, func(pod *model.Pod, _ int) string { return pod.Seat }))
	dealt, tally, left := map[*fit.Group]int{}, t.vacated, slices.Clone(t.after.LimitsLeft)
	for _, node := range t.fresh {
		allowance := nodeclaim.WithClusterShare(w.Problem, slices.Clone(node.Draws), left, len(t.fresh))
		for _, limit := range node.Offering.Pool.LimitIndexes {
			allowance = append(allowance, packer.Draw{Limit: limit, Amount: t.after.LimitsLeft[limit] / int64(len(t.fresh))})
		}
		var n *nodeclaim.Planned
		if math.IsInf(most, 1) {
			n = nodeclaim.Describe(w.Problem, node, t.loads[node], bounds, allowance)
		} else {
			covered, _ := w.CoverBetween(t.vacated, t.after.Tally)
			n = t.describeUnder(node.Offering.Billed()+(most-t.Price)*t.shareOf(node), covered != 0, node, bounds, allowance)
		}
		tally = nodeclaim.ApplyCommitments(w.Problem, n, node.Offering, tally)
		// Later moves must not count on what this claim may yet take.
		fit.Spend(t.after.LimitsLeft, node.Draws, -1)
		fit.Spend(t.after.LimitsLeft, nodeclaim.MaxDraws(w.Problem, node.Draws, n), 1)
		if len(n.Types) == 0 || n.RelaxedMinValues && !w.Policy.RelaxMinValues {
			return nil, false
		}
		for _, placed := range t.loads[node] {
			g := placed.Group
			// A seat may be for a pod that an earlier move sends here.
			from := lo.CoalesceSliceOrEmpty(pods[g], g.Pods)
			for range placed.Count {
				n.Pods = append(n.Pods, fit.Share{Pod: from[dealt[g]%len(from)], Count: 1})
				dealt[g]++
			}
		}
		n.Pods, n.Standby = fit.MergeShares(n.Pods), standby
		nodes = append(nodes, n)
	}
	return nodes, true
}

func (t *Trial) shareOf(node *fit.NewNode) float64 {
	all := lo.SumBy(t.fresh, func(n *fit.NewNode) float64 { return n.Offering.Billed() })
	if all == 0 {
		return 1 / float64(len(t.fresh))
	}
	return node.Offering.Billed() / all
}

// describeUnder keeps the claim to the planned capacity type, and to the types that are under
// the ceiling in all its zones. It gives up the other zones where that leaves too few. Where the
// move counts on commitments, a type that lacks one of the planned one's is dearer than it looks.
func (t *Trial) describeUnder(ceiling float64, covered bool, node *fit.NewNode, bounds *nodeclaim.Restrictions, allowance []packer.Draw) (n *nodeclaim.Planned) {
	w, planned := t.w, node.Offering
	cheap := new(*bounds)
	cheap.Confined = offering.Intersect(requirements.Set{}, bounds.Confined)
	cheap.Offerings = w.Offerings.And(bounds.Offerings, w.Offerings.Where(func(o *offering.Offering) bool {
		lacks := covered && w.UsageOf(planned).Covers&^w.UsageOf(o).Covers != 0
		return o.Billed() <= ceiling-lo.Ternary(lacks, planned.Price, 0)
	}))
	for _, key := range []string{v1.LabelCapacityType, corev1.LabelTopologyZone} {
		offering.Pin(cheap.Confined, planned, key)
		n = nodeclaim.Describe(w.Problem, node, t.loads[node], cheap, allowance)
		if !n.RelaxedMinValues && len(n.Types) >= planned.Traits.MinInstanceTypes {
			break
		}
	}
	n.Ceiling = ceiling
	return n
}

// Covered is how much of the nodes' price, and of their rank, would still be paid if they went.
func (w *Cluster) Covered(nodes []*model.Node) (price, rank float64) {
	return w.CoverBetween(w.without(nodes), w.base.Tally)
}

// Credit is the hourly price of the nodes that the commitments have room for.
func (w *Cluster) Credit() float64 { return w.base.UnusedCommitments() }

func (w *Cluster) without(nodes []*model.Node) cost.Tally {
	tally := w.base.Tally
	for _, node := range nodes {
		tally = tally.Plus(w.PriceList.Usage(node), -1)
	}
	return tally
}

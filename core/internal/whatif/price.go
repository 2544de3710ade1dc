package whatif

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// priceBound bounds the price of new nodes from below, far faster than the packer could.
type priceBound struct {
	// prices are those of the usable offerings, in ascending order.
	prices []float64
	// front are those of them that no cheaper one has the room of, in the same order.
	front []*offering.Offering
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

// newPriceBound has a mix for each resource alone, and for some ratios of CPU to memory.
func newPriceBound(p *fit.Problem) *priceBound {
	b := &priceBound{}
	for d := range p.Dimensions {
		b.mixes = append(b.mixes, make([]float64, len(p.Dimensions)))
		b.mixes[d][d] = 1
	}
	if cpu, memory := slices.Index(p.Dimensions, corev1.ResourceCPU), slices.Index(p.Dimensions, corev1.ResourceMemory); cpu >= 0 && memory >= 0 {
		for _, gibPerCPU := range []float64{2, 4, 5, 6, 7, 8, 10, 12, 16, 24} {
			mix := make([]float64, len(p.Dimensions))
			mix[cpu], mix[memory] = gibPerCPU/1000, 1.0/(1<<30)
			b.mixes = append(b.mixes, mix)
		}
	}
	usable := lo.Filter(p.Offerings.List, func(o *offering.Offering, i int) bool { return p.Offerings.Usable.Test(uint(i)) })
	slices.SortStableFunc(usable, func(x, y *offering.Offering) int { return cmp.Compare(x.Billed(), y.Billed()) })
	b.prices = lo.Map(usable, func(o *offering.Offering, _ int) float64 { return o.Billed() })
	for _, o := range usable {
		if !slices.ContainsFunc(b.front, func(cheaper *offering.Offering) bool { return vector.Fits(o.Room, cheaper.Room) }) {
			b.front = append(b.front, o)
		}
	}
	for _, mix := range b.mixes {
		least := math.Inf(1)
		b.rates = append(b.rates, lo.Map(usable, func(o *offering.Offering, _ int) float64 {
			if room := measure(mix, o.Room); room > 0 {
				least = min(least, o.Billed()/room)
			}
			return least
		}))
	}
	return b
}

// of bounds the price of room for size. No unit of a mix is to be had for less than its best rate:
// if that is $0.04 a CPU, 10 CPUs cost at least $0.40. The bound is tightest around maxPrice,
// since small nodes are poor value and only those can come in under a low price.
func (b *priceBound) of(size []int64, maxPrice float64) (least float64) {
	if len(b.prices) == 0 || slices.Max(size) == 0 {
		return 0
	}
	cheap := sort.Search(len(b.prices), func(i int) bool { return b.prices[i] > maxPrice })
	if cheap == 0 {
		return b.prices[0]
	}
	using := func(offerings int) (least float64) {
		for m, mix := range b.mixes {
			if need, rate := measure(mix, size), b.rates[m][offerings-1]; need > 0 && !math.IsInf(rate, 1) {
				least = max(least, need*rate)
			}
		}
		return least
	}
	least = using(len(b.prices))
	if cheap < len(b.prices) {
		least = max(least, min(using(cheap), b.prices[cheap]))
	}
	// Rounding must not remove the bound above an exact fit.
	return least * (1 - 1e-9)
}

// maxCoverSteps bounds the search of mayCover to a small part of what a pack costs.
const maxCoverSteps = 400

// mayCover reports false only if no set of whole nodes within maxPrice has room for size in sum. That
// is tighter than of, which buys fractions: 5 CPUs fit no $0.25 of nodes that cost $0.20 for 4, though
// 1.25 such nodes would do.
func (b *priceBound) mayCover(size []int64, maxPrice float64) bool {
	steps := 0
	// Each set is tried once, dearest node first, so only the offerings before end may be added.
	var search func(need []int64, budget float64, end int) bool
	search = func(need []int64, budget float64, end int) bool {
		steps++
		if slices.Max(need) <= 0 || steps > maxCoverSteps {
			return true
		}
		if b.of(need, budget) > budget {
			return false
		}
		for i, o := range slices.Backward(b.front[:end]) {
			if o.Billed() > budget {
				continue
			}
			rest := make([]int64, len(need))
			for d := range need {
				rest[d] = max(need[d]-o.Room[d], 0)
			}
			if !slices.Equal(rest, need) && search(rest, budget-o.Billed(), i+1) {
				return true
			}
		}
		return false
	}
	return search(size, maxPrice*(1+1e-9), len(b.front))
}

// sizeLeft sums the pods that need new nodes. It leaves out those that other placements, or a
// preference given up, may yet let into room that exists.
func (c *Cluster) sizeLeft(r *rehearsal) []int64 {
	size := make([]int64, len(c.problem.Dimensions))
	for i, n := range r.left {
		g := c.problem.Groups[i]
		if len(g.Preferences) > 0 || slices.ContainsFunc(g.Rules, func(r fit.Rule) bool { return r.Kind != fit.AntiAffinity }) {
			for k := 0; k < len(r.open) && n > 0; k++ {
				n -= r.state.RoomFor(g, r.open[k], n)
			}
		}
		vector.AddTimes(size, g.Size, n)
	}
	return size
}

// Bound is a price below which no fleet holds the nodes' movable pods. It goes by resources alone.
func (c *Cluster) Bound(nodes []*model.Node) float64 {
	return c.priceBound.of(sizeOf(c.problem, model.MovablePods(nodes)), math.Inf(1))
}

// PoolBound is Bound for new nodes of one pool, whatever its limits and the commitments.
func PoolBound(snap *model.Snapshot, policy fit.Policy, pool *model.Pool, nodes []*model.Node) float64 {
	return gauge(fit.Scope{Pools: []*model.Pool{pool}}.Compile(snap, model.MovablePods(nodes), policy, fit.ForPlanning))(nodes)
}

// Gauge returns Bound for new nodes of any pool, counting the resources that the probes ask for.
func Gauge(snap *model.Snapshot, policy fit.Policy, probes []*model.Pod) func(nodes []*model.Node) float64 {
	return gauge(fit.Scope{Pools: snap.Pools}.Compile(snap, probes, policy, fit.ForPlanning))
}

func gauge(p *fit.Problem) func(nodes []*model.Node) float64 {
	bound := newPriceBound(p)
	return func(nodes []*model.Node) float64 { return bound.of(sizeOf(p, model.MovablePods(nodes)), math.Inf(1)) }
}

func sizeOf(p *fit.Problem, pods []*model.Pod) []int64 {
	return lo.Map(p.Dimensions, func(name corev1.ResourceName, _ int) int64 {
		return lo.SumBy(pods, func(pod *model.Pod) int64 { return pod.Group.Requests[name] * int64(pod.Count) })
	})
}

// Covered is how much of the nodes' price, and of their rank, would still be paid if they went.
func (c *Cluster) Covered(nodes []*model.Node) (price, rank float64) {
	return c.problem.CoverBetween(c.without(nodes), c.base.Tally)
}

// Credit is the hourly price of the nodes that the commitments have room for.
func (c *Cluster) Credit() float64 { return c.base.UnusedCommitments() }

func (c *Cluster) without(nodes []*model.Node) cost.Tally {
	tally := c.base.Tally
	for _, node := range nodes {
		tally = tally.Plus(c.problem.PriceList.Usage(node), -1)
	}
	return tally
}

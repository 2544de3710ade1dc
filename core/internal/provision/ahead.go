package provision

import (
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/outlook"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

const (
	// maxEnlarged is how many of a pool's new nodes may be enlarged. A plan with more is no trickle.
	maxEnlarged = 12
	// limitShare is the part of what a limit has left that spare room may take: one in so many.
	limitShare = 4
	// minPodsPerNode is the least that a pool must have on average for room to be bought in advance.
	minPodsPerNode = 1.5
	// spareWorth is what room that will be wanted is worth, over the least that it could cost. Bought
	// later, it would come as a small node.
	spareWorth = 1.2
)

// buyAhead enlarges new nodes in pools that are growing, so that the pods to come find room, and
// on fewer and larger nodes than each would get by itself. It adds no node and moves no pod.
func (o *Outcome) buyAhead(start *Outcome) *Outcome {
	larger := map[*fit.NewNode]*fit.NewNode{}
	for _, nodes := range lo.PartitionBy(o.NewNodes(), func(n *fit.NewNode) *offering.Pool { return n.Offering.Pool }) {
		pool := nodes[0].Offering.Pool
		// Room that turns out not to be wanted can be given up again only by consolidation.
		if len(nodes) > maxEnlarged || len(pool.MinValues) > 0 || !model.ConsolidatesUnderutilized(pool.NodePool) {
			continue
		}
		e, expected := o.enlargerFor(pool.Name)
		for k := 0; k < len(nodes) && expected > 0; k++ {
			node, spare := e.enlarge(nodes[k], expected/float64(len(nodes)-k))
			larger[nodes[k]], expected = node, expected-spare
		}
	}
	if len(larger) == 0 {
		return o
	}
	proposal := slices.Clone(o.placements)
	for i := range proposal {
		proposal[i].New = lo.ValueOr(larger, proposal[i].New, proposal[i].New)
	}
	ahead := check(start, proposal)
	ahead.strategy = o.strategy
	return lo.Ternary(ahead.compareLeft(o) > 0, o, ahead)
}

// enlarger chooses types for the new nodes of one pool.
type enlarger struct {
	*Outcome
	outlook outlook.Outlook
	// rate is the least that a unit of load costs on one of the pool's nodes. The pods to come are
	// taken to be ordinary ones, so room on a dearer kind of node is worth no more.
	rate float64
}

// enlargerFor also returns how much spare room the pool lacks. All that it has counts against that:
// if pods are pending beside spare room, more is unlikely to help the next ones.
func (o *Outcome) enlargerFor(pool string) (e enlarger, expected float64) {
	e = enlarger{Outcome: o, outlook: outlook.Of(o.State.Snapshot, pool), rate: math.Inf(1)}
	if expected = e.outlook.Expected(); expected == 0 {
		return e, 0
	}
	prices, used := cost.NewPriceList(o.State.Snapshot), 0
	for i, node := range o.State.Existing {
		if node.Pool != pool || !node.Launched || node.Departing {
			continue
		}
		spare := e.usable(o.State.FreeOf(i), node.Allocatable)
		expected -= spare
		if price := prices.Weigh(node).Rank; price > 0 && node.Movable.Load() > 0 {
			e.rate, used = min(e.rate, price/(node.Movable.Load()+spare)), used+1
		}
	}
	// Pods that each have a node to themselves most likely insist on that.
	if float64(e.outlook.Mix[corev1.ResourcePods]) < minPodsPerNode*float64(used) {
		return e, 0
	}
	return e, expected
}

// usable is the load that fits in the free room. Of a resource that no pending pod or daemon asks for, all is free.
func (e enlarger) usable(free []int64, allocatable model.Resources) float64 {
	return e.outlook.Usable(func(name corev1.ResourceName) int64 {
		if d := slices.Index(e.State.Dimensions, name); d >= 0 {
			return free[d]
		}
		return allocatable[name]
	})
}

// enlarge returns the node whose price is least once its usable spare room, up to wanted, is taken off, and that room.
func (e enlarger) enlarge(node *fit.NewNode, wanted float64) (best *fit.NewNode, spare float64) {
	p, planned, load := e.State.Problem, node.Offering, e.Loads()[node]
	sharers := limitShare * len(e.NewNodes())
	_, serving := nodeclaim.Options(p, node, load, e.Restrictions(), nodeclaim.Allowance(p, node, e.State.LimitsLeft, sharers, sharers))
	serving = lo.Filter(serving, func(o *offering.Offering, _ int) bool {
		return o.Location() == planned.Location() && !o.Unavailable && o.Allotment == nil && p.UsageOf(o).Covers == p.UsageOf(planned).Covers
	})
	size := make([]int64, len(p.Dimensions))
	for _, placed := range load {
		vector.AddTimes(size, placed.Group.FullSize, placed.Count)
	}
	// rate is the least that a unit of load can cost here.
	rate, spares := e.rate, map[*offering.Offering]float64{}
	for _, o := range serving {
		free, allocatable := slices.Clone(o.Room), model.ResourcesOf(o.Type.Allocatable)
		rate = min(rate, o.Rank/e.usable(free, allocatable))
		vector.AddTimes(free, size, -1)
		spares[o] = min(e.usable(free, allocatable), wanted)
	}
	if planned.Allotment != nil || math.IsInf(rate, 1) || math.IsNaN(rate) {
		return node, 0
	}
	net := func(o *offering.Offering) float64 { return o.Rank - spareWorth*rate*spares[o] }
	best = node
	for _, o := range serving {
		if net(o) < net(best.Offering) {
			if next := e.withSpare(node, o, spares[o], size, serving); next != nil {
				best = next
			}
		}
	}
	return best, spares[best.Offering]
}

// withSpare returns the node as one of the offering, whose NodeClaim lists only types with so much
// room beside size. It returns nil if that leaves too few for its capacity type.
func (e enlarger) withSpare(node *fit.NewNode, o *offering.Offering, spare float64, size []int64, serving []*offering.Offering) *fit.NewNode {
	next := &fit.NewNode{Offering: o, Room: o.Room, Draws: o.Draws, Diversified: node.Diversified, Premium: node.Premium}
	next.Spare = lo.Map(e.State.Dimensions.Of(e.outlook.Mix), func(amount int64, d int) int64 {
		return min(int64(float64(amount)*spare/e.outlook.Mix.Load()), o.Room[d]-size[d])
	})
	needed := slices.Clone(size)
	vector.AddTimes(needed, next.Spare, 1)
	for _, other := range serving {
		if len(next.Alternatives) < len(node.Alternatives) && vector.Fits(needed, other.Room) {
			next.Alternatives = append(next.Alternatives, other)
		}
	}
	return lo.Ternary(len(next.Alternatives) < len(node.Alternatives), nil, next)
}

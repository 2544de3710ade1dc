package whatif

import (
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// refund gives back what the nodes draw on limits, so that a full pool can still
// have its nodes replaced. A pool that is over a limit has to make that up first.
func (c *Cluster) refund(state *fit.State, nodes []*model.Node) {
	for _, pl := range c.problem.Pools {
		if len(pl.LimitIndexes) == 0 {
			continue
		}
		usage, known := c.poolUsage[pl]
		if !known {
			usage = c.problem.Meter.Pool(pl.NodePool, c.problem.Snapshot.Nodes)
			c.poolUsage[pl] = usage
		}
		freed := c.problem.Meter.Pool(pl.NodePool, nodes).Used
		for name, index := range pl.LimitIndexes {
			state.LimitsLeft[index] += max(freed[name]-usage.Excess(name), 0)
		}
	}
	// The cluster's limits get all of it back, even when they are exceeded. Prices move by themselves,
	// and that must stop neither a roll nor the consolidation that would make up for it.
	if len(c.problem.ClusterLimits) > 0 {
		for name, amount := range c.problem.Meter.Cluster(nodes).Used {
			state.LimitsLeft[c.problem.ClusterLimits[name]] += amount
		}
	}
}

// contest returns a pod of the move that would lose its place on a replacement, and the waiting
// pod that would take it. Behind a limit nothing else is bought for waiting pods, so such a move
// would launch a node only to be rolled back.
func (t *Trial) contest() (loser, rival *model.Pod) {
	c := t.cluster
	if lo.Sum(c.unplaced) == 0 || !t.overdraws() {
		return nil, nil
	}
	first := c.newRehearsal(t.after, c.unplaced, nil)
	// Only the replacements are in question.
	first.open = nil
	first.release(t.seats)
	first.scheduleAll(first.queue(largestFirst), true)
	if len(first.placements) == 0 {
		return nil, nil
	}
	second := c.newRehearsal(first.state, t.inFlight, nil)
	second.provision(slices.Concat(c.seats, t.seats))
	loser = t.stuck(second.left)
	if loser != nil {
		rival, _ = lo.Find(c.waiting, func(pod *model.Pod) bool { return c.groupOf[pod] == first.placements[0].Group })
	}
	return loser, rival
}

// overdraws reports whether the limits allow the replacements only once the old nodes have gone.
func (t *Trial) overdraws() bool {
	left := slices.Clone(t.cluster.base.LimitsLeft)
	for _, node := range t.newNodes {
		if !packer.Affordable(node.Draws, left) {
			return true
		}
		fit.Spend(left, node.Draws, 1)
	}
	return false
}

// An allotment, such as a capacity reservation, is billed whether or not an instance runs in it.
// So a replacement that is launched into one adds only its disks to the bill.

// fillsAllotments reports whether replacing the nodes can put an idle allotment to use. A move
// that takes a node out of one only trades it for another, and is weighed at list prices.
func (c *Cluster) fillsAllotments(removed []*model.Node) bool {
	return !slices.ContainsFunc(removed, func(node *model.Node) bool { return c.problem.Snapshot.Labels.NodeTraits(node.Labels).Prepaid })
}

// idlePrice is at least the hourly price of the instances that the offerings' allotments have room for.
func idlePrice(state *fit.State, allotted []*offering.Offering) float64 {
	return lo.SumBy(allotted, func(o *offering.Offering) float64 {
		if !state.Offerings.Usable.Test(uint(o.Index)) || !packer.Affordable(o.Draws, state.LimitsLeft) {
			return 0
		}
		return o.Price * float64(o.Allotment.Left)
	})
}

// IdleAllotments is the hourly price of the nodes that the pool could launch into allotments.
func (c *Cluster) IdleAllotments(pool string) float64 {
	return idlePrice(c.base, lo.Filter(c.allotted, func(o *offering.Offering, _ int) bool { return o.Pool.Name == pool }))
}

package disruption

import (
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/outlook"
	"github.com/dovetail-autoscaler/dovetail/core/internal/whatif"
)

// A move must outlast its cost. In a NodePool whose load keeps changing, most of what a move saves by
// giving up spare room does not last: the next scale-up buys that room again, or the next scale-down
// would have freed it with no eviction. What it saves by better nodes does last.

// prospect is a pool's outlook, with the price of its room.
type prospect struct {
	outlook.Outlook
	// roomValue is the part of the price of capacity that giving it up does not save, and
	// roomPrice is that by the hour, for a unit of load.
	roomValue, roomPrice float64
}

func (p *pass) prospect(pool string) prospect {
	known, found := p.prospects[pool]
	if !found {
		if known.Outlook = outlook.Of(p.Snapshot, pool); known.Busy > 0 {
			// Where evictions cost nothing, room can be given up and bought again at will.
			known.roomValue = known.RoomValue(lo.SumBy(p.nodesIn(pool), known.Spare)) * min(p.EvictionCost/DefaultEvictionCost, 1)
			known.roomPrice = known.roomValue * p.whatIf.Bound(p.nodesIn(pool)) / known.Mix.Load()
		}
		p.prospects[pool] = known
	}
	return known
}

// roomLost is the worth of the nodes' capacity, less that of the trial's replacements. The trial may be nil.
func (p *pass) roomLost(set []*candidate, trial *whatif.Trial) float64 {
	own := p.prospect(set[0].Pool)
	if own.roomPrice == 0 {
		return 0
	}
	capacity := lo.SumBy(set, func(c *candidate) float64 { return own.Capacity(c.Node) })
	if trial != nil {
		capacity -= trial.Capacity(own.Outlook)
	}
	return own.roomPrice * capacity
}

// lastingPrice is a price above which no replacements leave a lasting saving. No offering has
// capacity for less than the pool's best rate, so at most roomValue of their price comes back as room:
//
//	(worthPaying - worth of the nodes' capacity) / (1 - roomValue)
func (p *pass) lastingPrice(set []*candidate) float64 {
	return (p.worthPaying(set) - p.roomLost(set, nil)) / (1 - p.prospect(set[0].Pool).roomValue)
}

// repeats sums, over the node's pods, how often their workloads' replicas have lately been evicted.
// So the pod of a workload that has just had each replica evicted once costs treble.
func (p *pass) repeats(node *model.Node) float64 {
	// Whole millionths add up the same in any order.
	return float64(lo.SumBy(node.Pods, func(pod *model.Pod) int64 {
		if recent := p.Snapshot.RecentEvictions(pod.Workload); recent > 0 && pod.Movable() {
			return int64(1e6 * tuning.repeat * recent / float64(max(p.wanted(pod.Workload), 1)))
		}
		return 0
	})) / 1e6
}

// mayFade reports whether the node would be removed once it was empty, and has no pod that asks to stay.
func (p *pass) mayFade(node *model.Node) bool {
	if p.exempt(node) != nil || p.inherited(node, CauseUnderutilized) != nil || p.allowance(node.Pool, CauseEmpty).nodes == 0 {
		return false
	}
	_, ever := ConsolidatableAt(node.Claim, p.Snapshot.Pool(node.Pool).NodePool, p.now)
	// A PDB comes and goes, so it does not count, and must not hide the reason of another pod.
	return ever && !p.awaitsPods(node) && lo.FromPtr(p.protected(node, CauseEmpty)).Code != DoNotDisrupt
}

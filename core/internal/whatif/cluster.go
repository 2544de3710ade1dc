package whatif

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
	"github.com/dovetail-autoscaler/dovetail/core/internal/resilience"
)

// maxInFlight is how many pods of earlier moves are rehearsed together with a new move's. Every
// rehearsal places them all again, so beyond that they are settled.
const maxInFlight = 256

// Cluster answers what would have to be bought if some nodes went. It belongs to one goroutine.
type Cluster struct {
	// Cache, if set, saves work and changes no answer.
	Cache *packer.Cache

	problem *fit.Problem
	// base is the cluster after the committed moves, without the pods in flight.
	base *fit.State
	// inFlight counts, by group, the committed moves' pods. Since kube-scheduler will mix them
	// with the next move's, they are given places only by Settle, which uses landing.
	inFlight []int
	landing  []fit.Placement
	seats    []fit.Placement
	// risk is that of the cluster once those pods have landed.
	risk resilience.Risk
	// expected are the pods that base expects on each node, beyond those that are there.
	expected map[int][]fit.Placement
	// waiting are the pods without a node, and unplaced counts, by group, those that base has no room for.
	waiting  []*model.Pod
	unplaced []int

	indexOf map[*model.Node]int
	groupOf map[*model.Pod]*fit.Group
	// bySeat finds a group from Pod.Seat.
	bySeat      map[string]*fit.Group
	filters     map[*fit.Group][]*filter
	allocatable [][]int64
	priceBound  *priceBound
	// allotted are the offerings that draw on an allotment.
	allotted []*offering.Offering
	// poolUsage caches how each pool stands against its limits before any move.
	poolUsage map[*offering.Pool]quota.Usage
	packs     int
}

// New prepares for questions about the candidates, which must not be departing. The
// waiting pods get first call on the cluster's room.
func New(snap *model.Snapshot, policy fit.Policy, waiting []*model.Pod, candidates []*model.Node) *Cluster {
	p := fit.Scope{Pools: snap.Pools, Nodes: snap.Nodes, OnlyForPods: true}.Compile(snap, slices.Concat(waiting, model.MovablePods(candidates)), policy, fit.ForPlanning)
	c := &Cluster{
		problem: p, base: fit.NewState(p), inFlight: make([]int, len(p.Groups)), expected: map[int][]fit.Placement{},
		indexOf: map[*model.Node]int{}, groupOf: map[*model.Pod]*fit.Group{}, bySeat: map[string]*fit.Group{},
		filters: map[*fit.Group][]*filter{}, poolUsage: map[*offering.Pool]quota.Usage{},
	}
	for i, node := range p.Existing {
		c.indexOf[node], c.allocatable = i, append(c.allocatable, p.Dimensions.Of(node.Allocatable))
	}
	for _, g := range p.Groups {
		for _, pod := range lo.Flatten(g.Members) {
			c.groupOf[pod], c.bySeat[pod.Seat] = g, g
		}
	}
	c.priceBound = newPriceBound(p)
	c.allotted = lo.Filter(p.Offerings.List, func(o *offering.Offering, _ int) bool { return o.Allotment != nil })

	r := c.newRehearsal(c.base, c.count(waiting, c.inFlight), nil)
	r.reserve(c.standingSeats())
	r.scheduleAll(r.queue(largestFirst), true)
	c.landing, c.waiting, c.unplaced = r.placements, waiting, r.left
	c.Settle()
	return c
}

// count returns the counts by group, with the pods added.
func (c *Cluster) count(pods []*model.Pod, counts []int) []int {
	counts = slices.Clone(counts)
	for _, pod := range pods {
		counts[c.groupOf[pod].Index] += pod.Count
	}
	return counts
}

// standingSeats lists the seats of the nodes that are held or on their way.
func (c *Cluster) standingSeats() []fit.Placement {
	var seats []fit.Placement
	for i, node := range c.problem.Existing {
		for _, seat := range slices.Sorted(maps.Keys(node.Seats)) {
			seats = c.appendSeats(seats, seat, i, node.Seats[seat])
		}
	}
	return seats
}

// appendSeats adds count seats on a node, unless no pod here could take them.
func (c *Cluster) appendSeats(seats []fit.Placement, seat string, node, count int) []fit.Placement {
	if g := c.bySeat[seat]; g != nil {
		return append(seats, fit.Placement{Constraints: c.problem.ConstraintsOf(g, nil), NodeIndex: node, Count: count})
	}
	return seats
}

// Expects reports whether waiting pods, or those of settled moves, would land on the node.
func (c *Cluster) Expects(node *model.Node) bool { return len(c.expected[c.indexOf[node]]) > 0 }

// Allowance is the hourly price that the pool's aims may cost.
func (c *Cluster) Allowance(pool *model.Pool) float64 {
	if c.problem.Census == nil {
		return 0
	}
	return c.problem.Census.Allowance(pool, 0)
}

// Packs counts the packer's calls so far, which are most of the work.
func (c *Cluster) Packs() int { return c.packs }

// Commit makes later trials count with this one, which must be the latest, and have placed every pod.
func (c *Cluster) Commit(t *Trial) {
	// A move may be rolled back, so no other may spend what it frees.
	for i, before := range c.base.LimitsLeft {
		t.after.LimitsLeft[i] = min(t.after.LimitsLeft[i], before)
	}
	c.base, c.inFlight, c.landing, c.seats = t.after, t.inFlight, t.landing, append(c.seats, t.seats...)
	c.risk += t.Risk
	if lo.Sum(c.inFlight) > maxInFlight {
		c.Settle()
	}
}

// Settle fixes the places of the committed moves' pods. Call it before asking with another Avoid.
func (c *Cluster) Settle() {
	for _, p := range c.landing {
		c.base.Place(p.Group, p.NodeIndex, p.Count)
		c.expected[p.NodeIndex] = append(c.expected[p.NodeIndex], p)
	}
	c.inFlight, c.landing, c.seats = make([]int, len(c.problem.Groups)), nil, nil
	c.base.Flatten()
	c.risk = c.base.Layout.Risk()
}

// Holds asks whether the pods of a move that was planned earlier still have somewhere to go.
// It is more lenient than Try, so that chance does not undo what Try approved: one way to place
// them is enough. ok is false if one of the added nodes can no longer be launched.
func (c *Cluster) Holds(remove []*model.Node, add []*nodeclaim.Planned) (t *Trial, ok bool) {
	t = c.remove(remove)
	for _, n := range add {
		o, found := lo.Find(c.problem.Offerings.List, n.MadeFrom)
		if !found || !c.problem.Offerings.Usable.Test(uint(o.Index)) {
			return nil, false
		}
		node := &fit.NewNode{Offering: o, Room: o.Room, Draws: n.MaxDraws(c.problem, o.Draws)}
		if !packer.Affordable(node.Draws, t.after.LimitsLeft) {
			return nil, false
		}
		var seats []fit.Placement
		for _, share := range n.Pods {
			seats = c.appendSeats(seats, share.Pod.Seat, fit.NoNode, share.Count)
		}
		t.open(node, seats)
	}
	seats := slices.Concat(c.seats, t.seats, lo.Filter(c.standingSeats(), func(seat fit.Placement, _ int) bool { return c.problem.Existing[seat.NodeIndex].Initialized }))
	for way := range t.orders() + 1 {
		r := c.newRehearsal(t.after, t.inFlight, nil)
		if way == 0 {
			r.provision(seats)
		} else {
			r.play(r.queue(way-1), seats, true)
		}
		t.Stuck, t.landing = t.stuck(r.left), r.placements
		if t.Stuck == nil {
			break
		}
	}
	return t, true
}

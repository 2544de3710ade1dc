package whatif

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

const (
	// trialEffort is the packer's effort for the few pods of one move.
	trialEffort = 0.02
	// mostRepacks is how often replacements are enlarged for pods that a rehearsal left out.
	mostRepacks = 2
	// mostInFlight is how many pods of earlier moves are rehearsed together with a new move's.
	mostInFlight = 256
)

// Cluster answers what would have to be bought if some nodes went. It belongs to one goroutine.
type Cluster struct {
	*fit.Problem
	// base is the cluster after the committed moves, without the pods in flight.
	base *fit.State
	// inFlight counts, by group, the committed moves' pods. Since kube-scheduler will mix them
	// with the next move's, they are given places only by Settle, which uses landing.
	inFlight []int
	landing  []fit.Placement
	seats    []fit.Placement
	// guests are the pods that base expects on each node, beyond those that are there.
	guests map[int][]fit.Placement
	// waiting are the pods without a node, and unplaced counts, by group, those that base has no room for.
	waiting  []*model.Pod
	unplaced []int

	spotOf  map[*model.Node]int
	groupOf map[*model.Pod]*fit.Group
	// bySeat finds a group from Pod.Seat.
	bySeat      map[string]*fit.Group
	filters     map[*fit.Group]*filters
	allocatable [][]int64
	gauge       *gauge
	// allotted are the offerings that draw on an allotment.
	allotted []*offering.Offering
	// poolUsage caches how each pool stands against its limits before any move.
	poolUsage map[*offering.Pool]quota.Usage
	packs     int
}

// New prepares for questions about the candidates, which must not be departing. The
// waiting pods get first call on the cluster's room.
func New(snap *model.Snapshot, policy fit.Policy, waiting []*model.Pod, candidates []*model.Node) *Cluster {
	pods := slices.Clone(waiting)
	for _, node := range candidates {
		pods = append(pods, node.MovablePods()...)
	}
	p := fit.Compile(snap, pods, policy, fit.ForPlanning)
	w := &Cluster{
		Problem: p, base: fit.NewState(p), inFlight: make([]int, len(p.Groups)), guests: map[int][]fit.Placement{},
		spotOf: map[*model.Node]int{}, groupOf: map[*model.Pod]*fit.Group{}, bySeat: map[string]*fit.Group{},
		filters: map[*fit.Group]*filters{}, poolUsage: map[*offering.Pool]quota.Usage{},
	}
	for i, node := range p.Existing {
		w.spotOf[node], w.allocatable = i, append(w.allocatable, p.Dimensions.Of(node.Allocatable))
	}
	for _, g := range p.Groups {
		for _, pod := range lo.Flatten(g.Members) {
			w.groupOf[pod], w.bySeat[pod.Seat] = g, g
		}
	}
	w.gauge = newGauge(w.Problem)
	w.allotted = lo.Filter(p.Offerings.List, func(o *offering.Offering, _ int) bool { return o.Allotment != nil })

	r := w.newRehearsal(w.base, w.count(waiting), nil)
	r.reserve(w.standingSeats())
	r.scatter(r.queue(largestFirst), true)
	w.landing, w.waiting, w.unplaced = r.placements, waiting, r.left
	w.Settle()
	return w
}

func (w *Cluster) count(pods []*model.Pod) []int {
	counts := make([]int, len(w.Groups))
	for _, pod := range pods {
		counts[w.groupOf[pod].Index] += pod.Count
	}
	return counts
}

// standingSeats lists the seats of the nodes that are held or on their way.
func (w *Cluster) standingSeats() []fit.Placement {
	var seats []fit.Placement
	for i, node := range w.Existing {
		for _, seat := range slices.Sorted(maps.Keys(node.Seats)) {
			if g := w.bySeat[seat]; g != nil {
				seats = append(seats, fit.Placement{Constraints: w.ConstraintsOf(g, nil), NodeIndex: i, Count: node.Seats[seat]})
			}
		}
	}
	return seats
}

// Expects reports whether waiting pods, or those of settled moves, would land on the node.
func (w *Cluster) Expects(node *model.Node) bool { return len(w.guests[w.spotOf[node]]) > 0 }

// Packs counts the packer's calls so far, which are most of the work.
func (w *Cluster) Packs() int { return w.packs }

// Question asks about the removal of some candidates.
type Question struct {
	Remove []*model.Node
	// Avoid, if set, picks the nodes whose room is not to be counted on.
	Avoid func(*model.Node) bool
	// Most is the hourly price above which replacements are of no interest.
	Most float64
	// Rough skips the rehearsals. Such a trial serves to rank moves, and may not be committed.
	Rough bool
}

// Trial is the answer to a Question.
type Trial struct {
	// Stuck is a pod that would have no place, if there is one.
	Stuck *model.Pod
	// Rival is set if that is because this waiting pod would take the place first.
	Rival *model.Pod
	// Price is what the replacements add to the hourly bill, and Rank the same as offerings are compared.
	// Above Question.Most, they are only lower bounds and the trial is unfinished.
	Price, Rank float64

	w *Cluster
	// fillsAllotments is set if a replacement in an allotment counts as paid for.
	fillsAllotments bool
	// after is the board without the removed nodes and with the new ones, but no pod moved.
	after *fit.State
	// vacated is the tally without the removed nodes, and before the new ones.
	vacated  cost.Tally
	own      []*model.Pod
	inFlight []int
	bought   *provision.Outcome
	fresh    []*fit.NewNode
	loads    map[*fit.NewNode][]fit.Placement
	seats    []fit.Placement
	landing  []fit.Placement
}

// Try finds replacements for the pods that kube-scheduler would find no other room for.
func (w *Cluster) Try(ctx context.Context, q Question) *Trial {
	t := w.lift(q.Remove)
	lifted := t.after
	if lo.Sum(t.inFlight) == 0 {
		return t
	}

	// Earlier moves' pods go first, and then the smallest, which leaves the least room for the rest.
	r := w.newRehearsal(lifted, w.inFlight, q.Avoid)
	r.play(r.queue(smallestFirst), w.seats, false)
	for i := range r.left {
		r.left[i] += t.inFlight[i] - w.inFlight[i]
	}
	r.scatter(r.queue(smallestFirst), false)
	start := &provision.Outcome{State: r.board, Left: r.left}

	credit := lifted.UnusedCommitments()
	if t.fillsAllotments {
		credit += idlePrice(lifted, w.allotted)
	}
	for repacks := 0; ; repacks++ {
		if least := w.leastPrice(r, q.Most+credit) - credit; least > q.Most {
			t.Price, t.Rank = least, least
			return t
		}
		bought := start
		if lo.Sum(start.Left) > 0 {
			w.packs++
			bought = start.Complete(ctx, trialEffort)
		}
		if t.Stuck = t.stuck(bought.Left); t.Stuck != nil {
			return t
		}
		t.buy(lifted, bought)
		if q.Rough || t.Price > q.Most {
			return t
		}
		missed := t.rehearse(q.Avoid)
		if t.Stuck = t.stuck(missed); t.Stuck == nil {
			t.Stuck, t.Rival = t.contest()
			return t
		} else if repacks == mostRepacks {
			return t
		}
		t.Stuck = nil
		for i, n := range missed {
			start.Left[i] = min(start.Left[i]+n, t.inFlight[i])
		}
		for i := range start.State.Nodes {
			start.State.Nodes[i].Closed = true
		}
	}
}

// lift takes the nodes off a fork of the base, with their pods, their domains and what they
// draw on limits and commitments.
func (w *Cluster) lift(nodes []*model.Node) *Trial {
	t := &Trial{w: w, after: w.base.Fork(), inFlight: slices.Clone(w.inFlight), fillsAllotments: fillsAllotments(nodes)}
	b := t.after
	for _, node := range nodes {
		i := w.spotOf[node]
		b.RemoveNode(i)
		for _, pod := range node.Pods {
			if pod.Movable() {
				t.own = append(t.own, pod)
				t.inFlight[w.groupOf[pod].Index] += pod.Count
			}
		}
		for _, guest := range w.guests[i] {
			b.Place(guest.Group, i, -guest.Count)
			t.inFlight[guest.Group.Index] += guest.Count
		}
	}
	w.refund(b, nodes)
	w.refundCluster(b, nodes)
	t.vacated = w.without(nodes)
	b.Tally = t.vacated
	slices.SortFunc(t.own, model.ComparePods)
	return t
}

// buy adds the outcome's new nodes to the lifted board.
func (t *Trial) buy(lifted *fit.State, bought *provision.Outcome) {
	t.after, t.loads, t.seats, t.Price, t.Rank = lifted.Fork(), bought.Loads(), nil, 0, 0
	t.bought, t.fresh = bought, bought.NewNodes()[len(lifted.Nodes)-len(lifted.Existing):]
	for _, node := range t.fresh {
		t.open(node, t.loads[node])
	}
}

func (t *Trial) open(node *fit.NewNode, seats []fit.Placement) {
	// Its companions are settled, and are no concern of later trials.
	before := t.after.Tally
	spot := t.after.AddNode(&fit.NewNode{Offering: node.Offering, Room: node.Room, Draws: node.Draws})
	price, rank := t.w.CoverBetween(before, t.after.Tally)
	if t.fillsAllotments && node.Offering.Allotment != nil {
		price = node.Offering.Price
	}
	t.Price, t.Rank = t.Price+node.Offering.Billed()-price, t.Rank+node.Offering.Rank-rank
	for _, seat := range seats {
		t.seats = append(t.seats, fit.Placement{Constraints: seat.Constraints, NodeIndex: spot, Count: seat.Count})
	}
}

// stuck returns a pod of a group that has some left, one of the move's own if it can.
func (t *Trial) stuck(left []int) *model.Pod {
	if pod, found := lo.Find(t.own, func(pod *model.Pod) bool { return left[t.w.groupOf[pod].Index] > 0 }); found {
		return pod
	}
	if i := slices.IndexFunc(left, func(n int) bool { return n > 0 }); i >= 0 {
		return t.w.Groups[i].Pods[0]
	}
	return nil
}

// rehearse plays the move out in several ways, and returns what the first to fail left out.
func (t *Trial) rehearse(avoid func(*model.Node) bool) (missed []int) {
	w, seats := t.w, slices.Concat(t.w.seats, t.seats)
	for o := range t.orders() {
		r := w.newRehearsal(t.after, t.inFlight, avoid)
		if r.play(r.queue(o), seats, true); lo.Sum(r.left) > 0 {
			return r.left
		}
		t.landing = r.placements
	}
	r := w.newRehearsal(t.after, t.inFlight, avoid)
	r.provision(seats)
	return r.left
}

// Commit makes later trials count with this one, which must be the latest, and have placed every pod.
func (w *Cluster) Commit(t *Trial) {
	// A move may be rolled back, so no other may spend what it frees.
	for i, before := range w.base.LimitsLeft {
		t.after.LimitsLeft[i] = min(t.after.LimitsLeft[i], before)
	}
	w.base, w.inFlight, w.landing, w.seats = t.after, t.inFlight, t.landing, append(w.seats, t.seats...)
	if lo.Sum(w.inFlight) > mostInFlight {
		w.Settle()
	}
}

// Settle fixes the places of the committed moves' pods. Call it before asking with another Avoid.
func (w *Cluster) Settle() {
	for _, p := range w.landing {
		w.base.Place(p.Group, p.NodeIndex, p.Count)
		w.guests[p.NodeIndex] = append(w.guests[p.NodeIndex], p)
	}
	w.inFlight, w.landing, w.seats = make([]int, len(w.Groups)), nil, nil
	w.base.Flatten()
}

// Holds asks whether the pods of a move that was planned earlier still have somewhere to go.
// It is more lenient than Try, so that chance does not undo what Try approved: one way to place
// them is enough. ok is false if one of the added nodes can no longer be launched.
func (w *Cluster) Holds(remove []*model.Node, add []*nodeclaim.Planned) (t *Trial, ok bool) {
	t = w.lift(remove)
	for _, n := range add {
		o, found := lo.Find(w.Offerings.List, n.MadeFrom)
		if !found || !w.Offerings.Usable.Test(uint(o.Index)) || !packer.Affordable(nodeclaim.MaxDraws(w.Problem, o.Draws, n), t.after.LimitsLeft) {
			return nil, false
		}
		t.open(&fit.NewNode{Offering: o, Room: o.Room, Draws: nodeclaim.MaxDraws(w.Problem, o.Draws, n)}, lo.FilterMap(n.Pods, func(share fit.Share, _ int) (fit.Placement, bool) {
			if g := w.bySeat[share.Pod.Seat]; g != nil {
				return fit.Placement{Constraints: w.ConstraintsOf(g, nil), Count: share.Count}, true
			}
			return fit.Placement{}, false
		}))
	}
	seats := slices.Concat(w.seats, t.seats, lo.Filter(w.standingSeats(), func(seat fit.Placement, _ int) bool { return w.Existing[seat.NodeIndex].Initialized }))
	for way := range t.orders() + 1 {
		r := w.newRehearsal(t.after, t.inFlight, nil)
		if way == 0 {
			r.provision(seats)
		} else {
			r.play(r.queue(way-1), seats, true)
		}
		if t.Stuck, t.landing = t.stuck(r.left), r.placements; t.Stuck == nil {
			break
		}
	}
	return t, true
}

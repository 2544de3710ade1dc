package scheduler

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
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

// WhatIf answers what would have to be bought if some nodes went. It belongs to one goroutine.
type WhatIf struct {
	*problem
	// base is the cluster after the committed moves, without the pods in flight.
	base *board
	// inFlight counts, by group, the committed moves' pods. Since kube-scheduler will mix them
	// with the next move's, they are given places only by Settle, which uses landing.
	inFlight []int
	landing  []placement
	seats    []placement
	// guests are the pods that base expects on each node, beyond those that are there.
	guests map[int][]placement
	// waiting are the pods without a node, and unplaced counts, by group, those that base has no room for.
	waiting  []*model.Pod
	unplaced []int

	spotOf  map[*model.Node]int
	groupOf map[*model.Pod]*group
	// bySeat finds a group from Pod.Seat.
	bySeat      map[string]*group
	filters     map[*group]*filters
	allocatable [][]int64
	gauge       *gauge
	// allotted are the offerings that draw on an allotment.
	allotted []*offering
	// poolUsage caches how each pool stands against its limits before any move.
	poolUsage map[*pool]quota.Usage
	packs     int
}

// NewWhatIf prepares for questions about the candidates, which must not be departing. The
// waiting pods get first call on the cluster's room.
func NewWhatIf(snap *model.Snapshot, policy Policy, waiting []*model.Pod, candidates []*model.Node) *WhatIf {
	pods := slices.Clone(waiting)
	for _, node := range candidates {
		pods = append(pods, movablePods(node)...)
	}
	p := compile(snap, pods, policy, planning)
	w := &WhatIf{
		problem: p, base: newBoard(p), inFlight: make([]int, len(p.groups)), guests: map[int][]placement{},
		spotOf: map[*model.Node]int{}, groupOf: map[*model.Pod]*group{}, bySeat: map[string]*group{},
		filters: map[*group]*filters{}, poolUsage: map[*pool]quota.Usage{},
	}
	for i, node := range p.nodes {
		w.spotOf[node], w.allocatable = i, append(w.allocatable, p.dims.vector(node.Allocatable))
	}
	for _, g := range p.groups {
		for _, pod := range lo.Flatten(g.members) {
			w.groupOf[pod], w.bySeat[pod.Seat] = g, g
		}
	}
	w.gauge = w.newGauge()
	w.allotted = lo.Filter(p.stock.offerings, func(o *offering, _ int) bool { return o.Allotment != nil })

	r := w.newRehearsal(w.base, w.count(waiting), nil)
	r.reserve(w.standingSeats())
	r.scatter(r.queue(largestFirst), true)
	w.landing, w.waiting, w.unplaced = r.placements, waiting, r.left
	w.Settle()
	return w
}

func movablePods(node *model.Node) []*model.Pod {
	return lo.Filter(node.Pods, func(pod *model.Pod, _ int) bool { return pod.Movable() })
}

func (w *WhatIf) count(pods []*model.Pod) []int {
	counts := make([]int, len(w.groups))
	for _, pod := range pods {
		counts[w.groupOf[pod].index] += pod.Count
	}
	return counts
}

// standingSeats lists the seats of the nodes that are held or on their way.
func (w *WhatIf) standingSeats() []placement {
	var seats []placement
	for i, node := range w.nodes {
		for _, seat := range slices.Sorted(maps.Keys(node.Seats)) {
			if g := w.bySeat[seat]; g != nil {
				seats = append(seats, placement{variant: w.variant(g, nil), spot: i, count: node.Seats[seat]})
			}
		}
	}
	return seats
}

// Expects reports whether waiting pods, or those of settled moves, would land on the node.
func (w *WhatIf) Expects(node *model.Node) bool { return len(w.guests[w.spotOf[node]]) > 0 }

// Packs counts the packer's calls so far, which are most of the work.
func (w *WhatIf) Packs() int { return w.packs }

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

	w *WhatIf
	// fillsAllotments is set if a replacement in an allotment counts as paid for.
	fillsAllotments bool
	// after is the board without the removed nodes and with the new ones, but no pod moved.
	after *board
	// vacated is the tally without the removed nodes, and before the new ones.
	vacated  cost.Tally
	own      []*model.Pod
	inFlight []int
	bought   *outcome
	fresh    []*freshNode
	loads    map[*freshNode][]placement
	seats    []placement
	landing  []placement
}

// Try finds replacements for the pods that kube-scheduler would find no other room for.
func (w *WhatIf) Try(ctx context.Context, q Question) *Trial {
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
	start := &outcome{board: r.board, left: r.left}

	credit := lifted.credit()
	if t.fillsAllotments {
		credit += lifted.idlePrice(w.allotted)
	}
	for repacks := 0; ; repacks++ {
		if least := w.leastPrice(r, q.Most+credit) - credit; least > q.Most {
			t.Price, t.Rank = least, least
			return t
		}
		bought := start
		if lo.Sum(start.left) > 0 {
			w.packs++
			bought = start.Complete(ctx, trialEffort)
		}
		if t.Stuck = t.stuck(bought.left); t.Stuck != nil {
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
			start.left[i] = min(start.left[i]+n, t.inFlight[i])
		}
		for i := range start.board.spots {
			start.board.spots[i].closed = true
		}
	}
}

// lift takes the nodes off a fork of the base, with their pods, their domains and what they
// draw on limits and commitments.
func (w *WhatIf) lift(nodes []*model.Node) *Trial {
	t := &Trial{w: w, after: w.base.fork(), inFlight: slices.Clone(w.inFlight), fillsAllotments: fillsAllotments(nodes)}
	b := t.after
	for _, node := range nodes {
		i := w.spotOf[node]
		b.RemoveNode(i)
		for _, pod := range node.Pods {
			if pod.Movable() {
				t.own = append(t.own, pod)
				t.inFlight[w.groupOf[pod].index] += pod.Count
			}
		}
		for _, guest := range w.guests[i] {
			b.place(guest.group, i, -guest.count)
			t.inFlight[guest.group.index] += guest.count
		}
	}
	w.refund(b, nodes)
	w.refundCluster(b, nodes)
	t.vacated = w.without(nodes)
	b.tally = t.vacated
	slices.SortFunc(t.own, model.ComparePods)
	return t
}

// buy adds the outcome's new nodes to the lifted board.
func (t *Trial) buy(lifted *board, bought *outcome) {
	t.after, t.loads, t.seats, t.Price, t.Rank = lifted.fork(), bought.loads(), nil, 0, 0
	t.bought, t.fresh = bought, bought.freshNodes()[len(lifted.spots)-len(lifted.nodes):]
	for _, node := range t.fresh {
		t.open(node, t.loads[node])
	}
}

func (t *Trial) open(node *freshNode, seats []placement) {
	// Its companions are settled, and are no concern of later trials.
	before := t.after.tally
	spot := t.after.open(&freshNode{offering: node.offering, room: node.room, draws: node.draws})
	price, rank := t.w.coverBetween(before, t.after.tally)
	if t.fillsAllotments && node.offering.Allotment != nil {
		price = node.offering.Price
	}
	t.Price, t.Rank = t.Price+node.offering.price()-price, t.Rank+node.offering.rank-rank
	for _, seat := range seats {
		t.seats = append(t.seats, placement{variant: seat.variant, spot: spot, count: seat.count})
	}
}

// stuck returns a pod of a group that has some left, one of the move's own if it can.
func (t *Trial) stuck(left []int) *model.Pod {
	if pod, found := lo.Find(t.own, func(pod *model.Pod) bool { return left[t.w.groupOf[pod].index] > 0 }); found {
		return pod
	}
	if i := slices.IndexFunc(left, func(n int) bool { return n > 0 }); i >= 0 {
		return t.w.groups[i].pods[0]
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
func (w *WhatIf) Commit(t *Trial) {
	// A move may be rolled back, so no other may spend what it frees.
	for i, before := range w.base.limits {
		t.after.limits[i] = min(t.after.limits[i], before)
	}
	w.base, w.inFlight, w.landing, w.seats = t.after, t.inFlight, t.landing, append(w.seats, t.seats...)
	if lo.Sum(w.inFlight) > mostInFlight {
		w.Settle()
	}
}

// Settle fixes the places of the committed moves' pods. Call it before asking with another Avoid.
func (w *WhatIf) Settle() {
	for _, p := range w.landing {
		w.base.place(p.group, p.spot, p.count)
		w.guests[p.spot] = append(w.guests[p.spot], p)
	}
	w.inFlight, w.landing, w.seats = make([]int, len(w.groups)), nil, nil
	w.base.Flatten()
}

// Holds asks whether the pods of a move that was planned earlier still have somewhere to go.
// It is more lenient than Try, so that chance does not undo what Try approved: one way to place
// them is enough. ok is false if one of the added nodes can no longer be launched.
func (w *WhatIf) Holds(remove []*model.Node, add []*NewNode) (t *Trial, ok bool) {
	t = w.lift(remove)
	for _, n := range add {
		o, found := lo.Find(w.stock.offerings, n.is)
		if !found || !w.stock.usable.Test(uint(o.index)) || !packer.Affordable(w.reaching(o.draws, n), t.after.limits) {
			return nil, false
		}
		t.open(&freshNode{offering: o, room: o.room, draws: w.reaching(o.draws, n)}, lo.FilterMap(n.Pods, func(share Share, _ int) (placement, bool) {
			if g := w.bySeat[share.Pod.Seat]; g != nil {
				return placement{variant: w.variant(g, nil), count: share.Count}, true
			}
			return placement{}, false
		}))
	}
	seats := slices.Concat(w.seats, t.seats, lo.Filter(w.standingSeats(), func(seat placement, _ int) bool { return w.nodes[seat.spot].Initialized }))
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

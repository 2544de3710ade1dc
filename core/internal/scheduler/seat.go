package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Seat chooses pending pods for the named nodes, passing over any that is not held. It binds a pod
// only where kube-scheduler's filters would let it, and gives no seat's room to a pod while a more
// important pending pod could use it.
//
// A spread counts the domains of nodes that are still on their way, so that the first zone to
// come up does not get every pod.
func Seat(snap *model.Snapshot, policy Policy, nodes ...string) Seating {
	pods := lo.Filter(snap.Pending, func(pod *model.Pod, _ int) bool { return pod.Object.Status.NominatedNodeName == "" })
	policy.IgnorePreferences = true
	p := compile(snap, pods, policy, seating)
	u := &usher{board: newBoard(p), hands: newHands(p.groups), seatsLeft: map[string]int{}, leaving: leavingBySeat(snap)}
	u.pods, u.lanes = seatsOf(u.hands), lanesOf(p.groups)
	named := sets.New(nodes...)
	for i, node := range p.nodes {
		if node.Departing || node.Broken {
			continue
		}
		for seat, count := range node.Seats {
			u.seatsLeft[seat] += count
		}
		if node.Held && named.Has(node.Name) {
			u.rows = append(u.rows, &row{spot: i, seats: maps.Clone(node.Seats)})
		}
	}

	u.rowAt = lo.KeyBy(u.rows, func(r *row) int { return r.spot })
	u.turns = lo.Filter(turnsOf(p.nodes), func(t turn, _ int) bool { return u.rowAt[t.spot] != nil })

	byPriority := lo.GroupBy(slices.Sorted(maps.Keys(u.pods)), func(seat string) int32 { return u.pods[seat][0].group.class.Priority })
	for _, priority := range slices.SortedFunc(maps.Keys(byPriority), func(a, b int32) int { return cmp.Compare(b, a) }) {
		u.fill(priority)
		u.admitStandby(byPriority[priority])
		u.admitSeatless(byPriority[priority])
		u.giveWay(priority, byPriority[priority])
	}
	u.result.Waits = u.waits()
	return u.result
}

type usher struct {
	*board
	hands []*hand
	lanes []int
	// pods are those not bound yet, by seat. seatsLeft counts that seat on every node, ready or not.
	pods      map[string][]seated
	seatsLeft map[string]int
	// leaving are the pods on departing nodes, by seat.
	leaving map[string][]*model.Pod
	rows    []*row
	rowAt   map[int]*row
	turns   []turn
	result  Seating
}

// row is a held node to which pods may be bound.
type row struct {
	spot  int
	seats map[string]int
	// pausedFor are the seats of more important pods, which must be bound elsewhere first.
	pausedFor []string
	// A released node is left to kube-scheduler.
	released bool
}

// SoughtSeats returns the seats that a pod which is pending, or soon will be, could be bound to.
func SoughtSeats(snap *model.Snapshot) sets.Set[string] {
	sought := sets.New[string]()
	for _, pod := range slices.Concat(snap.Pending, lo.Flatten(lo.Values(leavingBySeat(snap)))) {
		if seatable(snap, pod) {
			sought.Insert(pod.Seat)
		}
	}
	return sought
}

// seatable reports whether we know all that decides the pod's place, and its volumes exist.
func seatable(snap *model.Snapshot, pod *model.Pod) bool {
	return !pod.Class.Unmodelled && !pod.Class.ClaimsDevices && !slices.ContainsFunc(pod.VolumeClaims, func(name string) bool {
		claim := snap.VolumeClaims[claimKey(pod, name)]
		return claim == nil || claim.Spec.VolumeName == ""
	})
}

// mayBind reports whether the pod's place on the node is ours to judge. A node that is still
// starting may lack the labels by which a volume chooses its nodes.
func (u *usher) mayBind(r *row, next seated) bool {
	return next.group.refusal == "" && seatable(u.snap, next.Pod) && (u.nodes[r.spot].Initialized || len(next.Pod.VolumeClaims) == 0)
}

// fill binds pods of the priority to their seats until none is admitted. One pod may let another in.
func (u *usher) fill(priority int32) {
	for bound := -1; len(u.result.Bindings) > bound; {
		bound = len(u.result.Bindings)
		for i := range u.turns {
			t := &u.turns[i]
			r := u.rowAt[t.spot]
			for t.count > 0 && len(u.pods[t.seat]) > 0 && u.pods[t.seat][0].group.class.Priority == priority && u.bind(r, t.seat) {
				t.count--
				r.seats[t.seat]--
				u.seatsLeft[t.seat]--
			}
		}
	}
}

// giveWay lets pods that are still pending go before those of a lower priority.
func (u *usher) giveWay(priority int32, seats []string) {
	for _, r := range u.rows {
		if !u.awaitsBelow(r, priority) {
			continue
		}
		for _, seat := range seats {
			for len(u.pods[seat]) > u.seatsLeft[seat] && u.bind(r, seat) {
				continue
			}
		}
		for _, seat := range seats {
			if len(u.pods[seat]) == 0 {
				continue
			}
			next := u.pods[seat][0]
			if next.group.volumes.refusal == "" && u.Admit(&next.group.Required, r.spot, 1) > 0 && startedFor(u.nodes[r.spot], next.Pod) {
				r.pausedFor = append(r.pausedFor, seat)
				r.released = r.released || !u.mayBind(r, next)
			}
		}
	}
}

func (u *usher) bind(r *row, seat string) bool {
	if len(r.pausedFor) > 0 || len(u.pods[seat]) == 0 {
		return false
	}
	next := u.pods[seat][0]
	g := next.group
	if !u.mayBind(r, next) || u.Admit(&g.Required, r.spot, 1) == 0 || !startedFor(u.nodes[r.spot], next.Pod) {
		return false
	}
	u.place(g, r.spot, 1)
	u.pods[seat] = u.pods[seat][1:]
	u.result.Bindings = append(u.result.Bindings, Binding{Pod: next.Pod, Node: u.nodes[r.spot].Name, Lane: u.lanes[g.index]})
	return true
}

// awaitsBelow reports whether the node awaits a pod of a lower priority.
func (u *usher) awaitsBelow(r *row, priority int32) bool {
	for seat := range r.seats {
		if u.awaitsSeat(r, seat) && u.pods[seat][0].group.class.Priority < priority {
			return true
		}
	}
	return false
}

// awaitsSeat reports whether a pending pod has the seat on the node, and may yet take it.
func (u *usher) awaitsSeat(r *row, seat string) bool {
	if r.seats[seat] <= 0 || len(u.pods[seat]) == 0 {
		return false
	}
	next := u.pods[seat][0]
	return u.mayBind(r, next) && u.keeps(next.group, r.spot, 1) > 0
}

package binding

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Seating says which pending pods to bind to held nodes.
type Seating struct {
	Bindings []Binding
	// Waits has an entry for each of the nodes, by name.
	Waits map[string]Wait
}

// Binding puts a pod on a node.
type Binding struct {
	Pod  *model.Pod
	Node string
	// Lane is the same, and not 0, for bindings that a spread or an affinity ties together. Make
	// those one after another and stop at a failure. All else may be made in any order.
	Lane int
}

// Seat chooses pending pods for the named nodes, passing over any that is not held. It binds a pod
// only where kube-scheduler's filters would let it, and gives no seat's room to a pod while a more
// important pending pod could use it.
//
// A spread counts the domains of nodes that are still on their way, so that the first zone to
// come up does not get every pod.
func Seat(snap *model.Snapshot, policy fit.Policy, daemonStall time.Duration, nodes ...string) Seating {
	pods := lo.Filter(snap.Pending, func(pod *model.Pod, _ int) bool { return pod.Object.Status.NominatedNodeName == "" })
	policy.IgnorePreferences = true
	p := fit.Compile(snap, pods, policy, fit.ForBinding)
	b := &binder{State: fit.NewState(p), hands: fit.NewUnassigned(p.Groups), seatsLeft: map[string]int{}, leaving: leavingBySeat(snap)}
	b.pods, b.lanes = BySeat(b.hands), lanesOf(p.Groups)
	named := sets.New(nodes...)
	for i, node := range p.Existing {
		if node.Departing || node.Broken {
			continue
		}
		for seat, count := range node.Seats {
			b.seatsLeft[seat] += count
		}
		if node.Held && named.Has(node.Name) {
			b.rows = append(b.rows, &row{spot: i, seats: maps.Clone(node.Seats)})
		}
	}

	b.rowAt = lo.KeyBy(b.rows, func(r *row) int { return r.spot })
	b.turns = lo.Filter(Order(p.Existing), func(t OrderedSeats, _ int) bool { return b.rowAt[t.NodeIndex] != nil })

	byPriority := lo.GroupBy(slices.Sorted(maps.Keys(b.pods)), func(seat string) int32 { return b.pods[seat][0].Group.Class.Priority })
	for _, priority := range slices.SortedFunc(maps.Keys(byPriority), func(x, y int32) int { return cmp.Compare(y, x) }) {
		b.fill(priority)
		b.admitStandby(byPriority[priority])
		b.admitSeatless(byPriority[priority])
		b.giveWay(priority, byPriority[priority])
	}
	b.result.Waits = b.waits(daemonStall)
	return b.result
}

type binder struct {
	*fit.State
	hands []*fit.Unassigned
	lanes []int
	// pods are those not bound yet, by seat. seatsLeft counts that seat on every node, ready or not.
	pods      map[string][]Candidate
	seatsLeft map[string]int
	// leaving are the pods on departing nodes, by seat.
	leaving map[string][]*model.Pod
	rows    []*row
	rowAt   map[int]*row
	turns   []OrderedSeats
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
		claim := snap.VolumeClaims[fit.PVCKey(pod, name)]
		return claim == nil || claim.Spec.VolumeName == ""
	})
}

// mayBind reports whether the pod's place on the node is ours to judge. A node that is still
// starting may lack the labels by which a volume chooses its nodes.
func (b *binder) mayBind(r *row, next Candidate) bool {
	return next.Group.Refusal == nil && seatable(b.Snapshot, next.Pod) && (b.Existing[r.spot].Initialized || len(next.Pod.VolumeClaims) == 0)
}

// fill binds pods of the priority to their seats until none is admitted. One pod may let another in.
func (b *binder) fill(priority int32) {
	for bound := -1; len(b.result.Bindings) > bound; {
		bound = len(b.result.Bindings)
		for i := range b.turns {
			t := &b.turns[i]
			r := b.rowAt[t.NodeIndex]
			for t.Count > 0 && len(b.pods[t.Seat]) > 0 && b.pods[t.Seat][0].Group.Class.Priority == priority && b.bind(r, t.Seat) {
				t.Count--
				r.seats[t.Seat]--
				b.seatsLeft[t.Seat]--
			}
		}
	}
}

// giveWay lets pods that are still pending go before those of a lower priority.
func (b *binder) giveWay(priority int32, seats []string) {
	for _, r := range b.rows {
		if !b.awaitsBelow(r, priority) {
			continue
		}
		for _, seat := range seats {
			for len(b.pods[seat]) > b.seatsLeft[seat] && b.bind(r, seat) {
				continue
			}
		}
		for _, seat := range seats {
			if len(b.pods[seat]) == 0 {
				continue
			}
			next := b.pods[seat][0]
			if next.Group.Volumes.Refusal == nil && b.Admit(&next.Group.Required, r.spot, 1) > 0 && fit.StartedFor(b.Existing[r.spot], next.Pod) {
				r.pausedFor = append(r.pausedFor, seat)
				r.released = r.released || !b.mayBind(r, next)
			}
		}
	}
}

func (b *binder) bind(r *row, seat string) bool {
	if len(r.pausedFor) > 0 || len(b.pods[seat]) == 0 {
		return false
	}
	next := b.pods[seat][0]
	g := next.Group
	if !b.mayBind(r, next) || b.Admit(&g.Required, r.spot, 1) == 0 || !fit.StartedFor(b.Existing[r.spot], next.Pod) {
		return false
	}
	b.Place(g, r.spot, 1)
	b.pods[seat] = b.pods[seat][1:]
	b.result.Bindings = append(b.result.Bindings, Binding{Pod: next.Pod, Node: b.Existing[r.spot].Name, Lane: b.lanes[g.Index]})
	return true
}

// awaitsBelow reports whether the node awaits a pod of a lower priority.
func (b *binder) awaitsBelow(r *row, priority int32) bool {
	for seat := range r.seats {
		if b.awaitsSeat(r, seat) && b.pods[seat][0].Group.Class.Priority < priority {
			return true
		}
	}
	return false
}

// awaitsSeat reports whether a pending pod has the seat on the node, and may yet take it.
func (b *binder) awaitsSeat(r *row, seat string) bool {
	if r.seats[seat] <= 0 || len(b.pods[seat]) == 0 {
		return false
	}
	next := b.pods[seat][0]
	return b.mayBind(r, next) && b.AdmitToSeat(next.Group, r.spot, 1) > 0
}

// admitStandby binds evicted pods that are still pending, once the seats are taken, to any
// replacement of their move with room. kube-scheduler decides which of a move's pods are left
// over, and one that has no seat should not wait for the end of the drain.
func (b *binder) admitStandby(seats []string) {
	for bound := -1; len(b.result.Bindings) > bound; {
		bound = len(b.result.Bindings)
		for _, r := range b.rows {
			standby := b.Existing[r.spot].Forecast.Standby
			for i := 0; i < len(seats) && len(standby) > 0; i++ {
				for slices.Contains(standby, seats[i]) && b.bind(r, seats[i]) {
					continue
				}
			}
		}
	}
}

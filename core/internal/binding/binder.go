package binding

import (
	"cmp"
	"maps"
	"slices"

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
func Seat(snap *model.Snapshot, policy fit.Policy, nodes ...string) Seating {
	pods := lo.Filter(snap.Pending, func(pod *model.Pod, _ int) bool { return pod.Object.Status.NominatedNodeName == "" })
	policy.IgnorePreferences = true
	p := fit.Compile(snap, pods, policy, fit.ForBinding)
	u := &binder{State: fit.NewState(p), hands: fit.NewUnassigned(p.Groups), seatsLeft: map[string]int{}, leaving: leavingBySeat(snap)}
	u.pods, u.lanes = BySeat(u.hands), lanesOf(p.Groups)
	named := sets.New(nodes...)
	for i, node := range p.Existing {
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
	u.turns = lo.Filter(Order(p.Existing), func(t OrderedSeats, _ int) bool { return u.rowAt[t.NodeIndex] != nil })

	byPriority := lo.GroupBy(slices.Sorted(maps.Keys(u.pods)), func(seat string) int32 { return u.pods[seat][0].Group.Class.Priority })
	for _, priority := range slices.SortedFunc(maps.Keys(byPriority), func(a, b int32) int { return cmp.Compare(b, a) }) {
		u.fill(priority)
		u.admitStandby(byPriority[priority])
		u.admitSeatless(byPriority[priority])
		u.giveWay(priority, byPriority[priority])
	}
	u.result.Waits = u.waits()
	return u.result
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
func (u *binder) mayBind(r *row, next Candidate) bool {
	return next.Group.Refusal == "" && seatable(u.Snapshot, next.Pod) && (u.Existing[r.spot].Initialized || len(next.Pod.VolumeClaims) == 0)
}

// fill binds pods of the priority to their seats until none is admitted. One pod may let another in.
func (u *binder) fill(priority int32) {
	for bound := -1; len(u.result.Bindings) > bound; {
		bound = len(u.result.Bindings)
		for i := range u.turns {
			t := &u.turns[i]
			r := u.rowAt[t.NodeIndex]
			for t.Count > 0 && len(u.pods[t.Seat]) > 0 && u.pods[t.Seat][0].Group.Class.Priority == priority && u.bind(r, t.Seat) {
				t.Count--
				r.seats[t.Seat]--
				u.seatsLeft[t.Seat]--
			}
		}
	}
}

// giveWay lets pods that are still pending go before those of a lower priority.
func (u *binder) giveWay(priority int32, seats []string) {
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
			if next.Group.Volumes.Refusal == "" && u.Admit(&next.Group.Required, r.spot, 1) > 0 && startedFor(u.Existing[r.spot], next.Pod) {
				r.pausedFor = append(r.pausedFor, seat)
				r.released = r.released || !u.mayBind(r, next)
			}
		}
	}
}

func (u *binder) bind(r *row, seat string) bool {
	if len(r.pausedFor) > 0 || len(u.pods[seat]) == 0 {
		return false
	}
	next := u.pods[seat][0]
	g := next.Group
	if !u.mayBind(r, next) || u.Admit(&g.Required, r.spot, 1) == 0 || !startedFor(u.Existing[r.spot], next.Pod) {
		return false
	}
	u.Place(g, r.spot, 1)
	u.pods[seat] = u.pods[seat][1:]
	u.result.Bindings = append(u.result.Bindings, Binding{Pod: next.Pod, Node: u.Existing[r.spot].Name, Lane: u.lanes[g.Index]})
	return true
}

// awaitsBelow reports whether the node awaits a pod of a lower priority.
func (u *binder) awaitsBelow(r *row, priority int32) bool {
	for seat := range r.seats {
		if u.awaitsSeat(r, seat) && u.pods[seat][0].Group.Class.Priority < priority {
			return true
		}
	}
	return false
}

// awaitsSeat reports whether a pending pod has the seat on the node, and may yet take it.
func (u *binder) awaitsSeat(r *row, seat string) bool {
	if r.seats[seat] <= 0 || len(u.pods[seat]) == 0 {
		return false
	}
	next := u.pods[seat][0]
	return u.mayBind(r, next) && u.AdmitToSeat(next.Group, r.spot, 1) > 0
}

// admitStandby binds evicted pods that are still pending, once the seats are taken, to any
// replacement of their move with room. kube-scheduler decides which of a move's pods are left
// over, and one that has no seat should not wait for the end of the drain.
func (u *binder) admitStandby(seats []string) {
	for bound := -1; len(u.result.Bindings) > bound; {
		bound = len(u.result.Bindings)
		for _, r := range u.rows {
			standby := u.Existing[r.spot].Forecast.Standby
			for i := 0; i < len(seats) && len(standby) > 0; i++ {
				for slices.Contains(standby, seats[i]) && u.bind(r, seats[i]) {
					continue
				}
			}
		}
	}
}

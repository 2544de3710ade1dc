package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Seat chooses pending pods for the named nodes, passing over any that is not both held and
// initialized. It binds a pod only where kube-scheduler's filters would let it, and takes no
// room that a more important pending pod could use.
//
// A spread counts the domains of nodes that are still on their way, so that the first zone to
// come up does not get every pod.
func Seat(snap *model.Snapshot, policy Policy, nodes ...string) Seating {
	pods := lo.Filter(snap.Pending, func(pod *model.Pod, _ int) bool { return pod.Object.Status.NominatedNodeName == "" })
	policy.IgnorePreferences = true
	p := compile(snap, pods, policy, seating)
	u := &usher{board: newBoard(p), hands: newHands(p.groups), result: Seating{Waiting: map[string]bool{}}, seatsLeft: map[string]int{}}
	u.pods, u.lanes = seatsOf(u.hands), lanesOf(p.groups)
	named := sets.New(nodes...)
	for i, node := range p.nodes {
		if node.Departing || node.Broken {
			continue
		}
		for seat, count := range node.Seats {
			u.seatsLeft[seat] += count
		}
		if node.Held && node.Initialized && named.Has(node.Name) {
			u.rows = append(u.rows, &row{spot: i, seats: maps.Clone(node.Seats)})
		}
	}

	u.rowAt = lo.KeyBy(u.rows, func(r *row) int { return r.spot })
	u.turns = lo.Filter(turnsOf(p.nodes), func(t turn, _ int) bool { return u.rowAt[t.spot] != nil })

	byPriority := lo.GroupBy(slices.Sorted(maps.Keys(u.pods)), func(seat string) int32 { return u.pods[seat][0].group.class.Priority })
	for _, priority := range slices.SortedFunc(maps.Keys(byPriority), func(a, b int32) int { return cmp.Compare(b, a) }) {
		u.fill(priority)
		u.admitStandby(byPriority[priority])
		u.giveWay(priority, byPriority[priority])
	}
	for _, r := range u.rows {
		// kube-scheduler keeps no room for a daemon pod, so it must bind those before the node opens to others.
		crowded := len(pods) > len(u.result.Bindings) && len(p.absentDaemons(r.spot)) > 0
		if !r.released && (crowded || u.awaits(r, func(*group) bool { return true })) {
			u.result.Waiting[p.nodes[r.spot].Name] = true
		}
	}
	return u.result
}

type usher struct {
	*board
	hands []*hand
	lanes []int
	// pods are those not bound yet, by seat. seatsLeft counts that seat on every node, ready or not.
	pods      map[string][]seated
	seatsLeft map[string]int
	rows      []*row
	rowAt     map[int]*row
	turns     []turn
	result    Seating
}

// row is a node that is ready for its pods.
type row struct {
	spot  int
	seats map[string]int
	// A paused node waits for a more important pod to be bound elsewhere. A released one is
	// left to kube-scheduler.
	paused, released bool
}

// SoughtSeats returns the seats that a pod which is pending, or soon will be, could be bound to.
func SoughtSeats(snap *model.Snapshot) sets.Set[string] {
	sought := sets.New[string]()
	note := func(pods []*model.Pod) {
		for _, pod := range pods {
			if seatable(snap, pod) {
				sought.Insert(pod.Seat)
			}
		}
	}
	note(snap.Pending)
	for _, node := range snap.Nodes {
		if node.Departing {
			note(node.Pods)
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

func (u *usher) mayBind(next seated) bool {
	return next.group.refusal == "" && seatable(u.snap, next.Pod)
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
		if !u.awaits(r, func(g *group) bool { return g.class.Priority < priority }) {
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
			if g := u.pods[seat][0].group; g.volumes.refusal == "" && u.admits(g, r.spot, 1) > 0 {
				r.paused, r.released = true, r.released || !u.mayBind(u.pods[seat][0])
			}
		}
	}
}

func (u *usher) bind(r *row, seat string) bool {
	if r.paused || len(u.pods[seat]) == 0 {
		return false
	}
	next := u.pods[seat][0]
	g := next.group
	if !u.mayBind(next) || u.admits(g, r.spot, 1) == 0 {
		return false
	}
	u.place(g, r.spot, 1)
	u.pods[seat] = u.pods[seat][1:]
	u.result.Bindings = append(u.result.Bindings, Binding{Pod: next.Pod, Node: u.nodes[r.spot].Name, Lane: u.lanes[g.index]})
	return true
}

// awaits reports whether a pending pod that passes the test has a seat on the node that it may yet take.
func (u *usher) awaits(r *row, test func(*group) bool) bool {
	for seat, count := range r.seats {
		if count > 0 && len(u.pods[seat]) > 0 {
			if g := u.pods[seat][0].group; test(g) && u.mayBind(u.pods[seat][0]) && u.keeps(g, r.spot, 1) > 0 {
				return true
			}
		}
	}
	return false
}

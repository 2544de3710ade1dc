package binding

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// daemonStall is the age from which an open node that lacks a daemon pod shows that it is not coming.
const daemonStall = time.Minute

// Wait is what a held node still waits for once the bindings are made. Holding a node that waits
// for nothing gains nothing.
type Wait struct {
	// Pods is set while a pending pod may yet take one of its seats.
	Pods bool
	// Booting is when the youngest of the starting nodes on which those pods depend was bought, or
	// zero. They depend on a node through a spread, an affinity or a more important pod.
	Booting time.Time
	// Daemons have room on the node and no pod there yet. kube-scheduler keeps no room for a daemon
	// pod, so it must bind those before the node opens to others.
	Daemons []model.Owner
	// ShutsOut is set if only the cordon keeps a pod off the node, and only kube-scheduler can bind it.
	ShutsOut bool
}

func (u *binder) waits() map[string]Wait {
	byLane, bySeat := u.booting()
	stalled := lo.Filter(u.Daemons, func(d *fit.Daemon, _ int) bool { return u.stalled(d) })
	seatless := lo.Filter(slices.Collect(maps.Keys(u.pods)), func(seat string, _ int) bool { return u.seatless(seat) })
	waits := map[string]Wait{}
	for _, r := range u.rows {
		node := u.Existing[r.spot]
		var wait Wait
		for seat := range r.seats {
			if r.released || !u.awaitsSeat(r, seat) {
				continue
			}
			wait.Pods = true
			wait.Booting = lo.Latest(wait.Booting, byLane[u.lanes[u.pods[seat][0].Group.Index]])
			for _, first := range r.pausedFor {
				wait.Booting = lo.Latest(wait.Booting, bySeat[first])
			}
		}
		for _, d := range u.AbsentDaemons(r.spot) {
			if !slices.Contains(stalled, d) && hasRoomFor(node, d.Daemon) {
				wait.Daemons = append(wait.Daemons, d.Owner)
			}
		}
		wait.ShutsOut = u.shutsOut(r, seatless)
		waits[node.Name] = wait
	}
	return waits
}

// booting returns when the youngest starting node that has a seat for a pending pod was bought: by
// the pod's lane, if it is in one, and by its seat.
func (u *binder) booting() (byLane map[int]time.Time, bySeat map[string]time.Time) {
	byLane, bySeat = map[int]time.Time{}, map[string]time.Time{}
	for i, node := range u.Existing {
		if node.Departing || node.Broken || node.Initialized && u.rowAt[i] != nil {
			continue
		}
		for seat := range node.Seats {
			if len(u.pods[seat]) == 0 {
				continue
			}
			// A claim whose creation has yet to be answered has no time.
			bought := lo.CoalesceOrEmpty(node.Claim.CreationTimestamp.Time, u.Snapshot.Now)
			bySeat[seat] = lo.Latest(bySeat[seat], bought)
			if lane := u.lanes[u.pods[seat][0].Group.Index]; lane != 0 {
				byLane[lane] = lo.Latest(byLane[lane], bought)
			}
		}
	}
	return byLane, bySeat
}

// stalled reports whether the DaemonSet failed the last node that opened, for another reason than room.
func (u *binder) stalled(d *fit.Daemon) bool {
	var last *model.Node
	for i := range d.NodeSet.Nodes.EachSet() {
		node := u.Existing[i]
		if node.Object == nil || !node.Initialized || node.Held || node.Broken || node.Departing {
			continue
		}
		joined := node.Object.CreationTimestamp.Time
		if u.Snapshot.Now.Sub(joined) >= daemonStall && (last == nil || joined.After(last.Object.CreationTimestamp.Time)) {
			last = node
		}
	}
	return last != nil && !slices.Contains(last.Daemons, d.Owner) && (!d.HasPods || hasRoomFor(last, d.Daemon))
}

func hasRoomFor(node *model.Node, d *model.Daemon) bool {
	for name, need := range d.Class.Requests {
		if need > node.Allocatable[name]-node.Requested[name] {
			return false
		}
	}
	return true
}

// shutsOut reports whether a pod that we cannot bind could take its seat on the node now, or one
// of the seatless its spare room.
func (u *binder) shutsOut(r *row, seatless []string) bool {
	node := u.Existing[r.spot]
	onlyCordoned := func(next Candidate) bool {
		g := next.Group
		return !u.mayBind(r, next) && g.Volumes.Refusal == "" && startedFor(node, next.Pod) && u.Admit(&g.Required, r.spot, 1) > 0
	}
	for seat, count := range r.seats {
		if count > 0 && len(u.pods[seat]) > 0 && onlyCordoned(u.pods[seat][0]) {
			return true
		}
	}
	return slices.ContainsFunc(seatless, func(seat string) bool {
		next := u.pods[seat][0]
		return next.Group.Refusal == "" && onlyCordoned(next) && u.canSpare(r, next.Group)
	})
}

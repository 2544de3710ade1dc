package binding

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// admitSeatless binds refused pods that have a seat nowhere to the room that no seat needs, largest
// first. A later plan counts on that room for them, and they should not wait out a long hold for it.
func (u *binder) admitSeatless(seats []string) {
	seats = lo.Filter(seats, func(seat string, _ int) bool { return u.seatless(seat) })
	cpu := func(seat string) int64 { return u.pods[seat][0].Pod.Class.Requests[corev1.ResourceCPU] }
	slices.SortStableFunc(seats, func(a, b string) int { return cmp.Compare(cpu(b), cpu(a)) })
	for _, seat := range seats {
		for _, r := range u.rows {
			for u.seatless(seat) && u.canSpare(r, u.pods[seat][0].Group) && u.bind(r, seat) {
				continue
			}
		}
	}
}

// seatless reports whether more pods wait than have this seat, and kube-scheduler has refused the next.
func (u *binder) seatless(seat string) bool {
	return len(u.pods[seat]) > u.seatsLeft[seat] && u.pods[seat][0].Pod.Unschedulable()
}

// canSpare reports whether the node has room for one of the group's pods beside the pods that may yet
// take its seats: those that are pending, and those on departing nodes.
func (u *binder) canSpare(r *row, g *fit.PodGroup) bool {
	if u.RoomFor(g, r.spot, 1) == 0 {
		return false
	}
	free := slices.Clone(u.FreeOf(r.spot))
	for seat, count := range r.seats {
		pending, leaving := u.pods[seat], u.leaving[seat]
		switch {
		case len(pending) > 0:
			vector.AddTimes(free, pending[0].Group.Size, -min(count, len(pending)+len(leaving)))
		case len(leaving) > 0:
			vector.AddTimes(free, u.Dimensions.Of(leaving[0].Class.Requests), -min(count, len(leaving)))
		}
	}
	return vector.Copies(g.Size, free, 1) > 0
}

// leavingBySeat returns the successors that the pods on departing nodes have yet to get.
func leavingBySeat(snap *model.Snapshot) map[string][]*model.Pod {
	leaving := map[string][]*model.Pod{}
	for _, node := range snap.Nodes {
		if !node.Departing {
			continue
		}
		for _, pod := range node.Pods {
			if pod.Movable() && !model.Released(pod.Object) {
				next := snap.Successor(pod)
				leaving[next.Seat] = append(leaving[next.Seat], next)
			}
		}
	}
	return leaving
}

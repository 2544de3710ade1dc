package move

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podcheck"
)

// avoidDrifted keeps a roll's pods off other drifted nodes, from which they would be evicted again
// and where they would show nothing about the new ones. It reports whether there is anything to do.
func avoidDrifted(snap *model.Snapshot, m *Move) (TaintDrifted, bool) {
	pods := lo.FlatMap(m.Old, func(node *model.Node, _ int) []*model.Pod { return node.MovablePods() })
	withRoom := lo.Filter(snap.Nodes, func(node *model.Node, _ int) bool {
		return node.Drifted() && schedulable(node) && slices.ContainsFunc(pods, func(pod *model.Pod) bool { return mayTake(node, pod) })
	})
	// A replacement that is left empty proves nothing, and kube-scheduler prefers an empty node that is open.
	takesAll := len(m.New) == 1 && lo.Sum(lo.Values(m.New[0].Seats)) >= len(pods)
	// A held replacement gets only the pods that fit nowhere else. Opening it gives up its seats,
	// so that is done only if they do not matter, or each pod has a drifted node to fall back on.
	// Otherwise the pods that have one are deferred until the hold ends.
	open := takesAll || lo.EveryBy(pods, func(pod *model.Pod) bool { return fitsAny(withRoom, pod) })
	return TaintDrifted{Nodes: withRoom, Open: open}, len(withRoom) > 0 || takesAll && m.New[0].Held
}

func schedulable(node *model.Node) bool {
	return node.Object != nil && !node.Departing && !node.Object.Spec.Unschedulable
}

func fitsAny(nodes []*model.Node, pod *model.Pod) bool {
	return slices.ContainsFunc(nodes, func(node *model.Node) bool { return mayTake(node, pod) })
}

// mayTake is cheap enough for every tick, and so leaves out what depends on other pods.
func mayTake(node *model.Node, pod *model.Pod) bool {
	return podcheck.HasRoom(node, pod) && podcheck.Matches(node.Object, pod.Group)
}

// deferredPods returns those of the move's pods that should not be evicted yet. While its replacements are
// held for larger pods, kube-scheduler would put these on a drifted node.
func deferredPods(snap *model.Snapshot, m *Move) sets.Set[types.UID] {
	if !m.Cause.Rolls() || !snap.Now.Before(m.Deadline) || !slices.ContainsFunc(m.New, func(node *model.Node) bool { return node.Held }) {
		return nil
	}
	drifted := lo.Filter(snap.Nodes, func(node *model.Node, _ int) bool {
		return schedulable(node) && hasTaint(node.Object, model.DriftedTaint)
	})
	deferred := sets.New[types.UID]()
	for _, old := range m.Old {
		for _, pod := range old.Pods {
			if pod.Movable() && !model.Released(pod.Object) && fitsAny(drifted, pod) {
				deferred.Insert(pod.Object.UID)
			}
		}
	}
	return deferred
}

// Awaits reports whether the node is a replacement with a seat for a pod that is still on one of
// the old nodes, and its move is within its deadline. A terminating pod counts, since its
// successor may not exist yet. A deferred pod does not once the drain has begun, since it waits for
// the hold to end.
func Awaits(snap *model.Snapshot, moves []*Move, node *model.Node) bool {
	m, found := lo.Find(moves, func(m *Move) bool { return slices.Contains(m.New, node) })
	if !found || !snap.Now.Before(m.Deadline) {
		return false
	}
	var deferred sets.Set[types.UID]
	if m.Step == Draining {
		deferred = deferredPods(snap, m)
	}
	return slices.ContainsFunc(m.Old, func(old *model.Node) bool {
		return slices.ContainsFunc(old.Pods, func(pod *model.Pod) bool {
			return node.Seats[snap.Successor(pod).Seat] > 0 && !deferred.Has(pod.Object.UID)
		})
	})
}

// seated reports whether the holds of the move's replacements have done all that they can before its
// deferred pods are evicted: no other pod that it is about to evict, or whose successor is on its way,
// has a seat on them.
func seated(snap *model.Snapshot, m *Move, next []*corev1.Pod) bool {
	deferred := deferredPods(snap, m)
	hasSeat := func(pod *model.Pod) bool {
		return slices.ContainsFunc(m.New, func(node *model.Node) bool { return node.Seats[snap.Successor(pod).Seat] > 0 })
	}
	comes := func(pod *model.Pod) bool {
		goes := pod.Terminating() || !deferred.Has(pod.Object.UID) && slices.ContainsFunc(next, func(other *corev1.Pod) bool { return other.UID == pod.Object.UID })
		return goes && hasSeat(pod)
	}
	return !slices.ContainsFunc(snap.Pending, hasSeat) && !slices.ContainsFunc(m.Old, func(old *model.Node) bool { return slices.ContainsFunc(old.Pods, comes) })
}

package lifecycle

import (
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// stuckDrain is how long a drain can keep the next overdue node waiting. It is as long as a drain
// waits for a workload, at the default SuccessorTimeout.
const stuckDrain = time.Hour

// NeedsRoom reports whether capacity is to be launched for a pod on a deleting node. One that the
// drain cannot move gets it only once a deadline is about to end the pod.
func NeedsRoom(snap *model.Snapshot, node *model.Node, pod *model.Pod) bool {
	return pod.Movable() && Displaced(snap, node, pod, Pinned(pod.Object, snap.PDBs.Covering(pod.Object), snap.Now))
}

// Displaced is NeedsRoom for a caller that knows whether the pod is pinned.
func Displaced(snap *model.Snapshot, node *model.Node, pod *model.Pod, pinned bool) bool {
	// lead is enough for a node to start.
	const lead = 5 * time.Minute
	if !pod.Movable() || model.Released(pod.Object) {
		return false
	}
	if !pinned && !leftToFinish(snap, node, pod) {
		return true
	}
	_, reclaimed := reclaimTime(node.Claim)
	deadline := Deadline(node.Claim)
	return reclaimed || !deadline.IsZero() && deadline.Sub(snap.Now) <= graceOf(pod.Object)+lead
}

// StuckDraining reports whether the node's drain only waits for protected pods, or has gone on for stuckDrain.
func StuckDraining(snap *model.Snapshot, node *model.Node) bool {
	if node.Claim.DeletionTimestamp == nil {
		return false
	}
	pods := lo.Filter(node.Pods, func(pod *model.Pod, _ int) bool { return model.Movable(pod.Object) && model.Evictable(pod.Object) })
	return snap.Now.Sub(node.Claim.DeletionTimestamp.Time) > stuckDrain ||
		len(pods) > 0 && lo.EveryBy(pods, func(pod *model.Pod) bool {
			return Pinned(pod.Object, snap.PDBs.Covering(pod.Object), snap.Now) || leftToFinish(snap, node, pod)
		})
}

// leftToFinish reports whether the node's drain spares the pod for its work.
func leftToFinish(snap *model.Snapshot, node *model.Node, pod *model.Pod) bool {
	return IrreplaceableOn(snap, node, pod) != nil && drainSparesWork(node.Claim)
}

package disruption

import (
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// replicasOf counts a workload of the snapshot.
func (r *review) replicasOf(name model.Owner) lifecycle.Replicas {
	if _, known := r.replicas[name]; !known {
		r.replicas[name] = lifecycle.CountReplicas(r.Snapshot.Workloads[name], r.cluster.PodsOf(name), r.now)
	}
	return r.replicas[name]
}

// wanted is how many replicas the workload should have.
func (r *review) wanted(name model.Owner) int {
	if workload := r.Snapshot.Workloads[name]; workload != nil && workload.Replicas != nil {
		return int(*workload.Replicas)
	}
	return r.replicasOf(name).Wanted
}

// shortOfReplicas says which workload could not spare its pod on the node, or nil. A move for a
// saving does not start then. Any other does while replicas are starting, as they are all through
// a roll, and waits for its turn.
func (r *review) shortOfReplicas(node *model.Node, cause Cause) *Stay {
	if r.SuccessorTimeout == 0 {
		return nil
	}
	var first *model.Pod
	for _, pod := range node.Pods {
		if pod.Workload == (model.Owner{}) || first != nil && model.ComparePods(first, pod) < 0 {
			continue
		}
		s := lifecycle.Standing{Replicas: r.replicasOf(pod.Workload)}
		if len(s.Available) >= s.Wanted || !pod.Movable() || !model.Evictable(pod.Object) {
			continue
		}
		if patience := r.now.Add(-r.SuccessorTimeout); !cause.Saves() {
			if s.Starting(patience) {
				continue
			}
			s.Excused = s.DownBefore(patience)
		}
		s.PDB, s.Surges = len(r.covering(pod)) > 0, r.surges(pod)
		if s.TurnOf(pod.Object) == lifecycle.TurnWait {
			first = pod
		}
	}
	if first == nil {
		return nil
	}
	count := r.replicasOf(first.Workload)
	return stayf(ShortOfReplicas, "%s has %d of its %d replicas available, and cannot spare pod %s", first.Workload, len(count.Available), count.Wanted, first)
}

// surgeObstacle is SurgeObstacle for a pod of the snapshot.
func (r *review) surgeObstacle(pod *model.Pod) *lifecycle.Reason {
	return r.SurgeObstacle(pod.Object, lo.FromPtr(r.Snapshot.Workloads[pod.Workload]).Deployment, r.cluster.VolumeClaim)
}

func (r *review) surges(pod *model.Pod) bool { return r.surgeObstacle(pod) == nil }

// triesNewNodes reports whether the node has a pod whose successor must be ready before it is deleted.
func (r *review) triesNewNodes(node *model.Node) bool {
	return slices.ContainsFunc(node.Pods, func(pod *model.Pod) bool {
		if !pod.Movable() || !lifecycle.Serves(pod.Object) {
			return false
		}
		if r.wanted(pod.Workload) == 1 {
			return r.surges(pod)
		}
		return len(r.covering(pod)) == 0
	})
}

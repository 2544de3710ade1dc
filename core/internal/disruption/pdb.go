package disruption

import (
	policyv1 "k8s.io/api/policy/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func (r *review) covering(pod *model.Pod) []model.PDB {
	if len(r.Snapshot.PDBs) == 0 || pod.Placeholder() {
		return nil
	}
	found, known := r.covers[pod.Group]
	if !known {
		found = r.Snapshot.PDBs.Covering(pod.Object)
		r.covers[pod.Group] = found
	}
	return found
}

func (r *review) pinned(pod *model.Pod) bool {
	return lifecycle.Pinned(pod.Object, r.covering(pod), r.now) && (model.ProtectionOf(pod.Object, r.now).Active || !r.surgesPast(pod))
}

// charged returns the PDB that the pod's eviction would draw on, if any.
func (r *review) charged(pod *model.Pod) *policyv1.PodDisruptionBudget {
	if covering := r.covering(pod); len(covering) == 1 && !pod.Terminating() && model.Evictable(pod.Object) && !covering[0].Exempts(pod.Object) && !r.surgesPast(pod) {
		return covering[0].PodDisruptionBudget
	}
	return nil
}

func (r *review) charges(node *model.Node) (charges map[*policyv1.PodDisruptionBudget]int) {
	for _, pod := range node.Pods {
		if budget := r.charged(pod); budget != nil && pod.Movable() {
			if charges == nil {
				charges = map[*policyv1.PodDisruptionBudget]int{}
			}
			charges[budget] += pod.Count
		}
	}
	return charges
}

// overPDB says which PDB has no room for all the pods that the nodes and other moves would
// evict, or nil. One node by itself always has room, since its drain goes at the PDB's pace.
func (r *review) overPDB(nodes []*model.Node) *Stay {
	pods, hosts := map[*policyv1.PodDisruptionBudget]int{}, map[*policyv1.PodDisruptionBudget]int{}
	for _, node := range nodes {
		for budget, count := range r.charges(node) {
			pods[budget] += count
			hosts[budget]++
		}
	}
	var first *policyv1.PodDisruptionBudget
	for budget, count := range pods {
		others := r.spokenFor[budget]
		exceeded := count+others > int(budget.Status.DisruptionsAllowed) && (others > 0 || hosts[budget] > 1)
		if exceeded && (first == nil || budget.Namespace+"/"+budget.Name < first.Namespace+"/"+first.Name) {
			first = budget
		}
	}
	if first == nil {
		return nil
	}
	return stayf(PDB, "PodDisruptionBudget %s/%s allows %d evictions at once, and moves would ask for %d",
		first.Namespace, first.Name, first.Status.DisruptionsAllowed, pods[first]+r.spokenFor[first])
}

// surgesPast reports whether the pod's PDB allows no eviction now, but will once its successor is
// ready. One that is short of healthy pods already would need more than that.
func (r *review) surgesPast(pod *model.Pod) bool {
	covering := r.covering(pod)
	if len(covering) != 1 || covering[0].Fault != nil {
		return false
	}
	status := &covering[0].Status
	met := status.ExpectedPods > 0 && status.CurrentHealthy >= status.DesiredHealthy
	return status.DisruptionsAllowed <= 0 && met && model.PodReady(pod.Object) && r.wanted(pod.Workload) == 1 && r.surges(pod)
}

package fit

import (
	"slices"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// A surging pod leaves only once its successor is ready, so kube-scheduler counts it when it places
// the successor. Under a zone spread, that rules out the very zone in which the replacement has a seat.
// A plan that left the pod out would buy nothing, and each pod would wait for the other.

// plannedNodes returns the nodes that count when these pods are planned: those that stay, and
// departing ones with only the surging pods that narrow their successors' choice.
func plannedNodes(nodes []*model.Node, pods []*model.Pod, policy Policy) []*model.Node {
	pending := sync.OnceValue(func() map[model.Owner]bool { return pendingWorkloads(pods) })
	return lo.FilterMap(nodes, func(node *model.Node, _ int) (*model.Node, bool) {
		if !node.Departing || !node.Surging {
			return node, !node.Departing
		}
		surging := lo.Filter(node.Pods, func(old *model.Pod, _ int) bool {
			return model.Released(old.Object) && !old.Terminating() && narrowsSuccessor(old.Group, policy) && pending()[old.Workload]
		})
		return node.WithOnly(surging), len(surging) > 0
	})
}

// checkSuccessorsSeats holds the seats of those successors to all their rules. No pod with a seat
// elsewhere is coming to even out their spread.
func (p *Problem) checkSuccessorsSeats() {
	surging := map[model.Owner]bool{}
	for _, node := range p.Existing {
		if node.Departing {
			for _, old := range node.Pods {
				surging[old.Workload] = true
			}
		}
	}
	if len(surging) == 0 {
		return
	}
	for pod, g := range p.GroupsByPod() {
		if surging[pod.Workload] {
			g.onSeat = g.Required
		}
	}
}

func pendingWorkloads(pods []*model.Pod) map[model.Owner]bool {
	return lo.FilterSliceToMap(pods, func(pod *model.Pod) (model.Owner, bool, bool) {
		return pod.Workload, true, pod.Object.Spec.NodeName == ""
	})
}

// narrowsSuccessor reports whether such a pod can keep its successor off nodes other than its own.
// Preferences are left out, since a node that is bought for one would outlast the surge.
func narrowsSuccessor(podGroup *model.PodGroup, policy Policy) bool {
	affinity, _ := PodAffinityTerms(podGroup, Affinity)
	ownKind := func(term corev1.PodAffinityTerm) bool {
		return model.SelectsOwnKind(term, podGroup.Namespace, podGroup.Labels)
	}
	hard := func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != corev1.ScheduleAnyway && c.TopologyKey != corev1.LabelHostname
	}
	return slices.ContainsFunc(affinity, ownKind) || slices.ContainsFunc(lo.CoalesceSliceOrEmpty(podGroup.Spreads, policy.DefaultSpreads), hard)
}

package kube

import (
	"reflect"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// budgets is the memory of the controller that keeps the status of PodDisruptionBudgets.
type budgets struct {
	byNamespace map[string][]*budget
	stale       []*budget
}

// budget counts the pods that a PodDisruptionBudget selects.
type budget struct {
	name     types.NamespacedName
	selector labels.Selector
	// pods counts them by workload, and healthy those that are ready and not being deleted.
	pods    map[model.Owner]int
	healthy int
	stale   bool
}

func (c *Cluster) addBudget(object *policyv1.PodDisruptionBudget) {
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	b := &budget{name: nameOf(object), selector: selector, pods: map[model.Owner]int{}}
	c.budgets.byNamespace[object.Namespace] = append(c.budgets.byNamespace[object.Namespace], b)
	for _, stored := range c.objects {
		if pod, isPod := stored.(*corev1.Pod); isPod && b.selects(pod) {
			b.count(pod, 1)
		}
	}
	c.budgets.touch(b)
}

func (b *budget) selects(pod *corev1.Pod) bool {
	return pod.Namespace == b.name.Namespace && b.selector.Matches(labels.Set(pod.Labels))
}

func (b *budget) count(pod *corev1.Pod, change int) {
	b.pods[model.WorkloadOf(pod)] += change
	if pod.DeletionTimestamp == nil && model.PodReady(pod) {
		b.healthy += change
	}
}

func (s *budgets) covering(pod *corev1.Pod) []*budget {
	return lo.Filter(s.byNamespace[pod.Namespace], func(b *budget, _ int) bool { return b.selects(pod) })
}

// count adds the pod to its budgets, or with -1 takes it from them.
func (s *budgets) count(pod *corev1.Pod, change int) {
	for _, b := range s.covering(pod) {
		b.count(pod, change)
		s.touch(b)
	}
}

func (s *budgets) touch(b *budget) {
	if !b.stale {
		b.stale, s.stale = true, append(s.stale, b)
	}
}

func (c *Cluster) syncBudgets() {
	for _, b := range c.budgets.stale {
		b.stale = false
		if object, status := c.statusOf(b); !reflect.DeepEqual(status, object.Status) {
			Edit(c, object, func(object *policyv1.PodDisruptionBudget) { object.Status = status })
		}
	}
	c.budgets.stale = nil
}

// statusOf returns the budget's object, and the status that it should have:
//
//	disruptionsAllowed = healthy - (minAvailable, or expected - maxUnavailable)
//
// where expected is the sum of the replicas that the pods' controllers want, and a percentage of it
// is rounded up. A budget that sets neither field allows nothing.
func (c *Cluster) statusOf(b *budget) (*policyv1.PodDisruptionBudget, policyv1.PodDisruptionBudgetStatus) {
	object := Get[*policyv1.PodDisruptionBudget](c, b.name.Namespace, b.name.Name)
	var expected, desired int
	for name, pods := range b.pods {
		if pods > 0 {
			expected += int(lo.FromPtrOr(lo.FromPtr(c.State.Workload(name)).Replicas, int32(pods)))
		}
	}
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: object.Generation, CurrentHealthy: int32(b.healthy)}
	switch spec := object.Spec; {
	case spec.MaxUnavailable != nil:
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, expected, true)
		desired = max(expected-unavailable, 0)
	case spec.MinAvailable != nil:
		desired, _ = intstr.GetScaledValueFromIntOrPercent(spec.MinAvailable, expected, true)
	default:
		return object, status
	}
	status.ExpectedPods, status.DesiredHealthy, status.DisruptionsAllowed = int32(expected), int32(desired), int32(max(b.healthy-desired, 0))
	return object, status
}

// Evict deletes the pod if its PodDisruptionBudget allows that, as the Eviction API does, and
// reports whether it did. A pod under two budgets is refused, and one that has no node or is being
// deleted is under none.
func (c *Cluster) Evict(pod *corev1.Pod) bool {
	refuses := func(b *budget) bool {
		object, status := c.statusOf(b)
		alwaysAllow := lo.FromPtr(object.Spec.UnhealthyPodEvictionPolicy) == policyv1.AlwaysAllow
		met := status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
		exempt := !model.PodReady(pod) && (alwaysAllow || met)
		return !exempt && status.DisruptionsAllowed == 0
	}
	if pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
		if covering := c.budgets.covering(pod); len(covering) > 1 || slices.ContainsFunc(covering, refuses) {
			return false
		}
	}
	c.DeletePod(pod)
	return true
}

package kube

import (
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
	byPod       map[types.UID][]*budget
	stale       []*budget
}

func newBudgets() budgets {
	return budgets{byNamespace: map[string][]*budget{}, byPod: map[types.UID][]*budget{}}
}

type budget struct {
	name     types.NamespacedName
	selector labels.Selector
	pods     map[types.UID]*corev1.Pod
	stale    bool
}

func (c *Cluster) addBudget(object *policyv1.PodDisruptionBudget) {
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	b := &budget{name: nameOf(object), selector: selector, pods: map[types.UID]*corev1.Pod{}}
	c.budgets.byNamespace[object.Namespace] = append(c.budgets.byNamespace[object.Namespace], b)
	for _, stored := range c.objects {
		if pod, isPod := stored.(*corev1.Pod); isPod && pod.Namespace == object.Namespace {
			c.budgets.cover(b, pod)
		}
	}
	c.budgets.touch(b)
}

func (s *budgets) cover(b *budget, pod *corev1.Pod) {
	if b.selector.Matches(labels.Set(pod.Labels)) {
		b.pods[pod.UID], s.byPod[pod.UID] = pod, append(s.byPod[pod.UID], b)
	}
}

func (s *budgets) podChanged(pod *corev1.Pod, created, gone bool) {
	if created {
		for _, b := range s.byNamespace[pod.Namespace] {
			s.cover(b, pod)
		}
	}
	for _, b := range s.byPod[pod.UID] {
		b.pods[pod.UID] = pod
		if gone {
			delete(b.pods, pod.UID)
		}
		s.touch(b)
	}
	if gone {
		delete(s.byPod, pod.UID)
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
		object := Get[*policyv1.PodDisruptionBudget](c, b.name.Namespace, b.name.Name)
		status, old := c.statusOf(b, object.Spec), object.Status
		if status.ExpectedPods != old.ExpectedPods || status.CurrentHealthy != old.CurrentHealthy || status.DesiredHealthy != old.DesiredHealthy {
			Edit(c, object, func(object *policyv1.PodDisruptionBudget) { object.Status = status })
		}
	}
	c.budgets.stale = nil
}

// statusOf counts the budget's pods:
//
//	disruptionsAllowed = healthy - (minAvailable, or expected - maxUnavailable)
//
// where expected is the sum of the replicas that the pods' controllers want.
func (c *Cluster) statusOf(b *budget, spec policyv1.PodDisruptionBudgetSpec) policyv1.PodDisruptionBudgetStatus {
	var healthy, expected int
	for name, pods := range lo.GroupBy(lo.Values(b.pods), model.WorkloadOf) {
		live := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return pod.DeletionTimestamp == nil })
		healthy += lo.CountBy(live, model.PodReady)
		expected += int(lo.FromPtrOr(lo.FromPtr(c.State.Workload(name)).Replicas, int32(len(live))))
	}
	desired, _ := intstr.GetScaledValueFromIntOrPercent(spec.MinAvailable, expected, true)
	if spec.MaxUnavailable != nil {
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, expected, true)
		desired = max(expected-unavailable, 0)
	}
	return policyv1.PodDisruptionBudgetStatus{
		ExpectedPods: int32(expected), CurrentHealthy: int32(healthy), DesiredHealthy: int32(desired), DisruptionsAllowed: int32(max(healthy-desired, 0)),
	}
}

// Evict deletes the pod if its PodDisruptionBudget allows that, as the Eviction API does, and
// reports whether it did.
func (c *Cluster) Evict(pod *corev1.Pod) bool {
	covering := c.budgets.byPod[pod.UID]
	refuses := func(b *budget) bool {
		spec := Get[*policyv1.PodDisruptionBudget](c, b.name.Namespace, b.name.Name).Spec
		status := c.statusOf(b, spec)
		if model.PodReady(pod) {
			return status.DisruptionsAllowed == 0
		}
		return lo.FromPtr(spec.UnhealthyPodEvictionPolicy) != policyv1.AlwaysAllow && status.CurrentHealthy < status.DesiredHealthy
	}
	if len(covering) > 1 || slices.ContainsFunc(covering, refuses) {
		return false
	}
	c.DeletePod(pod)
	return true
}

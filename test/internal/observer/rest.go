package observer

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Unrest lists what is unfinished or left behind. Once faults have stopped it must become empty.
func (o *Observer) Unrest(v *View) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see(v)
	var found []string
	note := func(wrong bool, format string, args ...any) {
		if wrong {
			found = append(found, fmt.Sprintf(format, args...))
		}
	}
	named := lo.KeyBy(v.Claims, func(c Claim) string { return c.Status.ProviderID })
	for _, instance := range v.Instances {
		note(!instance.Ended && !lo.HasKey(o.foreign, instance.ID) && !lo.HasKey(named, instance.ProviderID), "instance %s has no claim", instance.ID)
	}
	for _, claim := range v.Claims {
		instance, launched := v.instance(claim.Status.ProviderID)
		node, joined := v.node(instance.NodeName)
		note(claim.DeletionTimestamp != nil, "claim %s is held by the finalizers %v", claim.Name, claim.Finalizers)
		note(!launched || instance.Ended || !joined, "claim %s has no running node", claim.Name)
		waits := slices.ContainsFunc(v.tenants(node.Name), func(pod corev1.Pod) bool { return protected(pod) || o.irreplaceable(v, pod, v.At) })
		note(claim.drifted() && !waits, "claim %s has drifted, and nothing protects it", claim.Name)
		note(claim.drifted() && waits && !node.Spec.Unschedulable && !v.failsToJoin(claim.Labels[poolLabel]),
			"claim %s has drifted and waits for a pod, but takes new ones", claim.Name)
		note(!claim.drifted() && lo.HasKey(node.Annotations, closedMark), "node %s is closed, and has not drifted", node.Name)
		note(claim.Chosen(), "claim %s is marked for disruption", claim.Name)
		for _, record := range []string{launchRecord, moveRecord} {
			note(claim.Annotations[record] != "", "claim %s has the annotation %s", claim.Name, record)
		}
	}
	for _, node := range v.Nodes {
		note(node.DeletionTimestamp != nil, "node %s is held by the finalizers %v", node.Name, node.Finalizers)
		note(!lo.HasKey(named, node.Spec.ProviderID), "node %s has no claim", node.Name)
		note(node.Annotations[fadingMark] != "", "node %s still fades", node.Name)
		note(node.Annotations[holdMark] != "", "node %s is still held", node.Name)
		note(slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == disruptedTaint || t.Key == driftedTaint || t.Key == fadingMark || t.Key == "karpenter.sh/unregistered"
		}), "node %s has the taints %v", node.Name, node.Spec.Taints)
	}
	for _, pod := range v.Pods {
		note(active(pod) && pod.Status.Phase != corev1.PodRunning, "pod %s does not run", pod.Name)
		note(active(pod) && pod.Annotations[costMark] != "", "pod %s still has the controller's deletion cost", pod.Name)
		_, isReady := readySince(pod)
		note(active(pod) && !isDaemon(pod) && pod.Status.Phase == corev1.PodRunning && !isReady, "pod %s is not ready", pod.Name)
		_, deployed := v.deployment(pod)
		note(active(pod) && deployed && len(pod.OwnerReferences) == 0, "pod %s has been left without its owner", pod.Name)
	}
	return found
}

// failsToJoin reports whether the pool is known for nodes that do not register, and none has since.
// Its drifted nodes stay open then, since new pods may have nowhere else to go.
func (v *View) failsToJoin(name string) bool {
	pool, _ := lo.Find(v.Pools, func(pool NodePool) bool { return pool.Name == name })
	health := lo.FromPtr(meta.FindStatusCondition(pool.Status.Conditions, "NodeRegistrationHealthy"))
	return health.Status == metav1.ConditionFalse && lo.NoneBy(v.Claims, func(claim Claim) bool {
		registered := lo.FromPtr(meta.FindStatusCondition(claim.Status.Conditions, "Registered"))
		return claim.Labels[poolLabel] == name && registered.Status == metav1.ConditionTrue && !registered.LastTransitionTime.Before(&health.LastTransitionTime)
	})
}

// Tally checks, at the end, that each instance was launched for a claim. One that no claim ever
// named is excused only if the cloud took it first, or by a claim that went with its launch unsettled.
func (o *Observer) Tally() {
	o.mu.Lock()
	defer o.mu.Unlock()
	named := lo.KeyBy(lo.Values(o.claims), func(c Claim) string { return c.Status.ProviderID })
	spare := lo.FilterMap(o.last.Instances, func(i Instance, _ int) (string, bool) {
		return i.ID, !lo.HasKey(o.foreign, i.ID) && !lo.HasKey(o.taken, i.ID) && !lo.HasKey(named, i.ProviderID)
	})
	unsettled := lo.CountBy(lo.Values(o.claims), func(c Claim) bool { return c.Status.ProviderID == "" && c.Annotations[launchRecord] != "" })
	if len(spare) > unsettled {
		o.violate(NoDuplicate, "no claim ever named the instances %v, and only %d claims went with a launch unsettled", spare, unsettled)
	}
}

package observer

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// DeletesClaim judges the controller's request to delete a claim, by a view from just before.
func (o *Observer) DeletesClaim(v *View, name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see(v)
	if claim, found := lo.Find(v.Claims, func(c Claim) bool { return c.Name == name }); found {
		o.removes(v, claim)
	}
}

// DeletesNode judges the controller's request to delete a Node, which would take its claim with it.
func (o *Observer) DeletesNode(v *View, name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see(v)
	node, _ := v.node(name)
	if claim, found := lo.Find(v.Claims, func(c Claim) bool { return c.Status.ProviderID == node.Spec.ProviderID }); found {
		o.removes(v, claim)
	}
}

// removes spares no node for being NotReady, since nothing here repairs nodes.
func (o *Observer) removes(v *View, claim Claim) {
	name := claim.Name
	instance, launched := v.instance(claim.Status.ProviderID)
	node, joined := v.node(instance.NodeName)
	if !launched || !joined || claim.DeletionTimestamp != nil || node.DeletionTimestamp != nil || !instance.Live() || o.taken[instance.ID] || v.disowned(claim) {
		return
	}
	for _, pod := range v.tenants(node.Name) {
		// It may have landed a moment ago.
		if v.At.Sub(o.pods[pod.UID].from) < o.staleness {
			continue
		}
		if !claim.chosen() {
			o.violate(NoForce, "claim %s was deleted outside any budget, with its node %s running and in use", name, node.Name)
		} else if protected(pod) {
			o.violate(NoProtected, "claim %s was disrupted with pod %s on its node", name, pod.Name)
		}
	}
}

// Evicts judges the controller's request to evict a pod. The API server itself holds it to PDBs.
func (o *Observer) Evicts(v *View, namespace, name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see(v)
	if pod, found := v.pod(namespace, name); found && protected(pod) && active(pod) {
		o.violate(NoProtected, "pod %s was evicted from %s", name, pod.Spec.NodeName)
	}
}

// DeletesPod judges the controller's request to delete a pod, which no PDB would stop. No pool
// here has a terminationGracePeriod, so only a dead machine excuses it.
func (o *Observer) DeletesPod(v *View, namespace, name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see(v)
	pod, found := v.pod(namespace, name)
	node, _ := v.node(pod.Spec.NodeName)
	if instance, launched := v.instance(node.Spec.ProviderID); found && active(pod) && launched && instance.Live() {
		o.violate(NoForce, "pod %s was deleted, not evicted, from %s", name, node.Name)
	}
}

// Terminates judges the controller's request to end an instance: its node must have been drained.
func (o *Observer) Terminates(v *View, instanceID string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see(v)
	if _, foreign := o.foreign[instanceID]; foreign {
		o.violate(NoForeign, "the controller asked to end instance %s", instanceID)
	}
	for _, instance := range v.Instances {
		node, joined := v.node(instance.NodeName)
		if instance.ID != instanceID || !instance.Live() || !joined || !ready(node) {
			continue
		}
		for _, pod := range v.tenants(node.Name) {
			if v.At.Sub(o.pods[pod.UID].from) >= o.staleness {
				o.violate(NoForce, "instance %s was ended with pod %s still on it", instanceID, pod.Name)
			}
		}
	}
}

func protected(pod corev1.Pod) bool { return pod.Annotations[doNotDisrupt] == "true" }

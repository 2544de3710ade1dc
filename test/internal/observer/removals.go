package observer

import (
	"time"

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
	if !launched || !joined || claim.DeletionTimestamp != nil || node.DeletionTimestamp != nil || instance.Ended || lo.HasKey(o.taken, instance.ID) || v.disowned(claim) {
		return
	}
	o.condemned[claim.UID] = true
	for _, pod := range v.tenants(node.Name) {
		// It may have landed a moment ago.
		if v.At.Sub(o.pods[pod.UID].from) < o.waits.Staleness {
			continue
		}
		if !claim.Chosen() {
			o.violate(NoForce, "claim %s was deleted outside any budget, with its node %s running and in use", name, node.Name)
		} else if protected(pod) && !claim.expired() {
			o.violate(NoProtected, "claim %s was disrupted with pod %s on its node", name, pod.Name)
		}
	}
}

// Evicts judges the controller's request to evict a pod. The API server itself holds it to PDBs.
func (o *Observer) Evicts(v *View, namespace, name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see(v)
	if pod, found := v.pod(namespace, name); found && protected(pod) && active(pod) && !o.lastSafeMoment(v, pod) {
		o.violate(NoProtected, "pod %s was evicted from %s", name, pod.Spec.NodeName)
	}
}

// DeletesPod judges the controller's request to delete a pod, which no PDB would stop. No pool
// here has a terminationGracePeriod, so only a dead machine or the end of a spot notice excuses it.
func (o *Observer) DeletesPod(v *View, namespace, name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see(v)
	pod, found := v.pod(namespace, name)
	if found && active(pod) && v.host(pod).live() && !o.lastSafeMoment(v, pod) {
		o.violate(NoForce, "pod %s was deleted, not evicted, from %s", name, pod.Spec.NodeName)
	}
}

// Removed judges what came of an eviction or a deletion that the API server granted, by the view
// from before the request. Requests that overlap may share a view.
func (o *Observer) Removed(before *View, namespace, name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see(before)
	if pod, found := before.pod(namespace, name); found {
		o.removed(before, pod)
	}
}

func (o *Observer) removed(v *View, pod corev1.Pod) {
	t := o.pods[pod.UID]
	if t == nil || t.removed || !active(pod) || !v.host(pod).live() {
		return
	}
	t.removed = true
	o.checkOutage(v, pod)
	o.checkWork(v, pod)
}

// lastSafeMoment reports whether the cloud takes the pod's instance so soon that the pod must leave now:
// within its grace period, of a minute at most, and ten seconds.
func (o *Observer) lastSafeMoment(v *View, pod corev1.Pod) bool {
	end, taken := o.taken[v.host(pod).instance.ID]
	grace := time.Duration(lo.FromPtrOr(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	// A warning gives its time in whole seconds.
	return taken && end.Truncate(time.Second).Sub(v.At) <= min(grace, time.Minute)+10*time.Second
}

// imposed reports whether a user or the cloud, and not the controller, has decided that the node goes.
func (o *Observer) imposed(h host) bool {
	_, deleted := h.deleted()
	return lo.HasKey(o.taken, h.instance.ID) || deleted && !o.condemned[h.claim.UID]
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
		if instance.ID != instanceID || instance.Ended || !joined || !ready(node) {
			continue
		}
		for _, pod := range v.tenants(node.Name) {
			if v.At.Sub(o.pods[pod.UID].from) >= o.waits.Staleness {
				o.violate(NoForce, "instance %s was ended with pod %s still on it", instanceID, pod.Name)
			}
			o.removed(v, pod)
		}
	}
}

func protected(pod corev1.Pod) bool { return pod.Annotations[doNotDisrupt] == "true" }

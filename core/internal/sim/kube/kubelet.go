package kube

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/story"
)

// stopTime is how long a pod takes to exit once it is asked to.
const stopTime = 500 * time.Millisecond

// PodsOn returns the node's pods, sorted by namespace and name.
func (c *Cluster) PodsOn(node string) []*corev1.Pod {
	var pods []*corev1.Pod
	for name := range c.podsOn[node] {
		pods = append(pods, Get[*corev1.Pod](c, name.Namespace, name.Name))
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

// Bind puts a pending pod on the node, whose kubelet starts it.
func (c *Cluster) Bind(pod *corev1.Pod, node string) {
	Edit(c, pod, func(pod *corev1.Pod) {
		pod.Spec.NodeName = node
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(c.Timestamp()), Conditions: c.conditions(corev1.ConditionFalse)}
	})
	startTime, _ := story.StartTime(pod.Annotations)
	c.After(startTime, func() {
		Edit(c, pod, func(pod *corev1.Pod) { pod.Status.Conditions = c.conditions(corev1.ConditionTrue) })
		if set := c.workloads.setOf[pod.UID]; set != nil && set.deployment != nil {
			c.After(set.deployment.minReady(), func() { c.workloads.touch(set) })
		}
	})
}

func (c *Cluster) conditions(ready corev1.ConditionStatus) []corev1.PodCondition {
	return []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: c.Timestamp()}}
}

// DeletePod asks the pod to exit. One that has no node goes at once.
func (c *Cluster) DeletePod(pod *corev1.Pod) {
	switch {
	case pod.Spec.NodeName == "":
		c.Remove(pod)
	case pod.DeletionTimestamp == nil:
		Edit(c, pod, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(c.Timestamp()) })
		c.After(stopTime, func() { c.Remove(pod) })
	}
}

// Join adds a node that is ready, with the pods of the DaemonSets that run on it.
func (c *Cluster) Join(node *corev1.Node) {
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: c.Timestamp()}}
	c.Create(node)
	snap := c.State.Snapshot(c.Now())
	c.startDaemons(snap, snap.Node(node.Name))
}

// Leave removes the node, and the pods that are still on it.
func (c *Cluster) Leave(node *corev1.Node) {
	for _, pod := range c.PodsOn(node.Name) {
		c.Remove(pod)
	}
	delete(c.podsOn, node.Name)
	c.Remove(node)
}

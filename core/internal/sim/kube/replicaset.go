package kube

import (
	"math/bits"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// workloads is the memory of the controllers that make pods.
type workloads struct {
	deployments map[types.NamespacedName]*deployment
	setOf       map[types.UID]*replicaSet
	// stale are the sets of which a pod, or the size, has changed since their last sync.
	stale []*replicaSet
}

func newWorkloads() workloads {
	return workloads{deployments: map[types.NamespacedName]*deployment{}, setOf: map[types.UID]*replicaSet{}}
}

// replicaSet keeps up a number of copies of a pod.
type replicaSet struct {
	// prototype has a name if its successor takes that name, as a StatefulSet's does.
	prototype *corev1.Pod
	replicas  int
	// pods are all that it has made and that exist, oldest first.
	pods []*corev1.Pod
	// deployment is nil for the set of an adopted pod.
	deployment *deployment
	stale      bool
}

// Adopt stores a pod that runs already. Whatever its controller is, that is taken to replace the
// pod with a copy once it is deleted.
func (c *Cluster) Adopt(pod *corev1.Pod) {
	if pod.UID == "" {
		pod = new(*pod)
		pod.UID = types.UID(nameOf(pod).String())
	}
	if model.WorkloadOf(pod) != (model.Owner{}) && pod.DeletionTimestamp == nil {
		prototype := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
		prototype.Spec.NodeName, prototype.Generation = "", 0
		// The PersistentVolumeClaim of an ephemeral volume is found by its pod's name.
		ephemeral := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
		if !ephemeral && model.WorkloadOf(pod).Kind != "StatefulSet" {
			prototype.Name, prototype.GenerateName = "", pod.Name[:min(len(pod.Name), 48)]+"-"
		}
		c.workloads.setOf[pod.UID] = &replicaSet{prototype: prototype, replicas: 1, pods: []*corev1.Pod{pod}}
	}
	c.Put(pod)
}

func (w *workloads) podChanged(pod *corev1.Pod, gone bool) {
	set := w.setOf[pod.UID]
	if set == nil {
		return
	}
	i := slices.IndexFunc(set.pods, func(known *corev1.Pod) bool { return known.UID == pod.UID })
	set.pods[i] = pod
	if gone {
		set.pods = slices.Delete(set.pods, i, i+1)
		delete(w.setOf, pod.UID)
	}
	w.touch(set)
}

func (w *workloads) touch(set *replicaSet) {
	if !set.stale {
		set.stale, w.stale = true, append(w.stale, set)
	}
}

// active returns the pods that count as replicas. One that has lost its revision's label is no longer the set's.
func (s *replicaSet) active() []*corev1.Pod {
	return lo.Filter(s.pods, func(pod *corev1.Pod, _ int) bool {
		return pod.DeletionTimestamp == nil && pod.Labels[hashLabel] == s.prototype.Labels[hashLabel]
	})
}

func (c *Cluster) syncWorkloads() {
	w := &c.workloads
	for _, d := range lo.Uniq(lo.FilterMap(w.stale, func(set *replicaSet, _ int) (*deployment, bool) { return set.deployment, set.deployment != nil })) {
		c.rollOut(d)
	}
	stale := w.stale
	w.stale = nil
	for _, set := range stale {
		set.stale = false
		c.syncReplicas(set)
	}
}

func (c *Cluster) syncReplicas(set *replicaSet) {
	active := set.active()
	if set.prototype.Name != "" && len(set.pods) > 0 {
		return
	}
	for range set.replicas - len(active) {
		pod := new(*set.prototype)
		c.Create(pod)
		set.pods, c.workloads.setOf[pod.UID] = append(set.pods, pod), set
	}
	if surplus := len(active) - set.replicas; surplus > 0 {
		for _, pod := range c.inDeletionOrder(set, active)[:surplus] {
			c.DeletePod(pod)
		}
	}
}

// inDeletionOrder sorts pods as a ReplicaSet does to scale down: first those without a node, then
// those that are not ready, the cheaper to delete, those on the nodes with most of their
// Deployment's pods, and those ready for the shortest time. Times are compared by their logarithm,
// and the rest is chance.
func (c *Cluster) inDeletionOrder(set *replicaSet, pods []*corev1.Pod) []*corev1.Pod {
	neighbours := map[string]int{}
	for _, sibling := range lo.FromPtr(set.deployment).sets {
		for _, pod := range sibling.active() {
			neighbours[pod.Spec.NodeName]++
		}
	}
	logAge := func(since time.Time) int { return bits.Len64(uint64(c.Now().Sub(since))) }
	rank := lo.SliceToMap(pods, func(pod *corev1.Pod) (*corev1.Pod, []int) {
		cost, _ := strconv.Atoi(pod.Annotations[corev1.PodDeletionCost])
		ready := 0
		if since, isReady := model.PodReadiness(pod); isReady {
			ready = 1 + logAge(since)
		}
		return pod, []int{
			min(len(pod.Spec.NodeName), 1), min(ready, 1), cost, -neighbours[pod.Spec.NodeName], ready, logAge(pod.CreationTimestamp.Time), c.Random.Int(),
		}
	})
	return slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return slices.Compare(rank[a], rank[b]) })
}

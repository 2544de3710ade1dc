package kube

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// deployment is a Deployment with its ReplicaSets, of which the last is the current revision's.
type deployment struct {
	object    *appsv1.Deployment
	sets      []*replicaSet
	revisions int
}

// ApplyDeployment stores the Deployment. With a prototype, which is the pod that its template gives
// once admitted, it starts the rollout of a new revision.
func (c *Cluster) ApplyDeployment(object *appsv1.Deployment, prototype *corev1.Pod) {
	c.Put(object)
	d := c.workloads.deployments[nameOf(object)]
	if d == nil {
		d = &deployment{}
		c.workloads.deployments[nameOf(object)] = d
	}
	d.object = object
	if prototype != nil {
		c.addRevision(d, prototype)
	}
	c.workloads.touch(lo.LastOrEmpty(d.sets))
}

func (c *Cluster) addRevision(d *deployment, prototype *corev1.Pod) {
	d.revisions++
	hash := "r" + strconv.Itoa(d.revisions)
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: d.object.Namespace, Name: d.object.Name + "-" + hash}}
	// A manifest that is only planned for may leave the selector out.
	selector := cmp.Or(d.object.Spec.Selector, &metav1.LabelSelector{MatchLabels: prototype.Labels})
	set.Spec.Selector = metav1.CloneSelectorAndAddLabel(selector, hashLabel, hash)
	c.Create(set)
	prototype.Name, prototype.GenerateName = "", set.Name+"-"
	prototype.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	metav1.SetMetaDataLabel(&prototype.ObjectMeta, hashLabel, hash)
	d.sets = append(d.sets, &replicaSet{prototype: prototype, pods: map[types.UID]*corev1.Pod{}, deployment: d})
}

// rollOut sizes the Deployment's ReplicaSets as far as its strategy allows now:
//
//	all replicas       <= wanted + maxSurge
//	available replicas >= wanted - maxUnavailable
func (c *Cluster) rollOut(d *deployment) {
	resize := func(set *replicaSet, replicas int) {
		if set.replicas != replicas {
			set.replicas = replicas
			c.workloads.touch(set)
		}
	}
	current := lo.LastOrEmpty(d.sets)
	old := lo.Filter(d.sets, func(set *replicaSet, _ int) bool { return set != current && set.replicas+len(set.pods) > 0 })
	d.sets = slices.Concat(old, []*replicaSet{current})
	wanted := int(lo.FromPtrOr(d.object.Spec.Replicas, 1))
	if d.object.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && len(old) > 0 {
		for _, set := range d.sets {
			resize(set, 0)
		}
		return
	}
	surge, unavailable := rollingBounds(d.object, wanted)
	oldReplicas := lo.SumBy(old, func(set *replicaSet) int { return set.replicas })
	resize(current, min(max(wanted+surge-oldReplicas, current.replicas), wanted))
	if oldReplicas == 0 {
		return
	}

	spare := oldReplicas + c.available(current) - (wanted - unavailable)
	shrink := func(set *replicaSet, floor int) {
		gone := max(min(set.replicas-floor, spare), 0)
		resize(set, set.replicas-gone)
		spare -= gone
	}
	// The old replicas that are not available go first, whatever their revision.
	for _, set := range old {
		shrink(set, c.available(set))
	}
	for _, set := range old {
		shrink(set, 0)
	}
}

// available counts the set's replicas that have been ready for the Deployment's minReadySeconds.
func (c *Cluster) available(set *replicaSet) int {
	return min(set.replicas, lo.CountBy(set.active(), func(pod *corev1.Pod) bool {
		since, ready := model.PodReadiness(pod)
		return ready && c.Now().Sub(since) >= set.deployment.minReady()
	}))
}

func (d *deployment) minReady() time.Duration {
	return time.Duration(d.object.Spec.MinReadySeconds) * time.Second
}

// rollingBounds returns maxSurge, rounded up, and maxUnavailable, rounded down. They are never both 0.
func rollingBounds(object *appsv1.Deployment, wanted int) (surge, unavailable int) {
	rolling, quarter := lo.FromPtr(object.Spec.Strategy.RollingUpdate), intstr.FromString("25%")
	surge, _ = intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(rolling.MaxSurge, quarter), wanted, true)
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(rolling.MaxUnavailable, quarter), wanted, false)
	if surge == 0 && unavailable == 0 {
		return 0, 1
	}
	return surge, unavailable
}

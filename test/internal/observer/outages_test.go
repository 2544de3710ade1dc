package observer_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dovetail-autoscaler/dovetail/test/internal/observer"
)

// pass shows the observer the view, and lets time go by.
func pass(o *obs, v *view, seconds int) {
	o.See(v)
	v.At = v.At.Add(time.Duration(seconds) * time.Second)
}

func evict(o *obs, v *view, pods ...string) {
	for _, name := range pods {
		o.Removed(v, "", name)
	}
}

// alone leaves pod0 the only ready pod, long enough for the controller to know.
func alone(o *obs, v *view) {
	v.Pods[1].Status.Conditions = nil
	pass(o, v, 3)
}

func single(o *obs, v *view, strategy appsv1.DeploymentStrategy) {
	v.Pods, v.Deployments[0].Spec.Replicas, v.Deployments[0].Spec.Strategy = v.Pods[:1], new(int32(1)), strategy
	pass(o, v, 3)
}

func deleteClaim(v *view) { v.Claims[0].DeletionTimestamp = &metav1.Time{Time: v.At} }

// replace makes claim1 the replacement of claim0, for a saving.
func replace(v *view, oldPrice, newPrice float64) {
	choose(&v.Claims[0])
	v.Instances[0].Price, v.Instances[1].Price = oldPrice, newPrice
	for _, claim := range v.Claims {
		claim.Annotations["dovetail.sh/move"] = `{"id": "m"}`
	}
}

// progress has pod1 become ready, and be lost again.
func progress(o *obs, v *view) {
	v.Pods[1].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(v.At)}}
	o.See(v)
	alone(o, v)
}

var (
	rolling  = appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("25%"))}}
	noSurge  = appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0))}}
	recreate = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
)

var _ = DescribeTable("Of outages, the observer", expectVerdict,
	Entry("accepts the eviction of one ready pod of two", kept, func(o *obs, v *view) { evict(o, v, "pod0") }),
	Entry("accepts the eviction of a pod that is not ready", kept, func(o *obs, v *view) { v.Pods[0].Status.Conditions = nil; alone(o, v); evict(o, v, "pod0") }),
	Entry("accepts a request that was refused", kept, func(o *obs, v *view) { alone(o, v); o.Evicts(v, "", "pod0") }),
	Entry("sees both go, though they share a view", observer.NoOutage, func(o *obs, v *view) { evict(o, v, "pod0", "pod1") }),
	Entry("sees the second go a moment after the first", observer.NoOutage, func(o *obs, v *view) {
		evict(o, v, "pod1")
		v.Pods = v.Pods[:1]
		evict(o, v, "pod0")
	}),
	Entry("sees the last ready pod go while another starts", observer.NoOutage, func(o *obs, v *view) { alone(o, v); evict(o, v, "pod0") }),
	Entry("sees it go with its instance, however new it is", observer.NoOutage, func(o *obs, v *view) {
		v.Pods[0].UID = "new"
		alone(o, v)
		o.Terminates(v, "i-0")
	}),

	Entry("accepts it when a user took the other at that moment", kept, func(o *obs, v *view) { v.Pods = v.Pods[:1]; pass(o, v, 1); evict(o, v, "pod0") }),
	Entry("accepts it when nothing shows that the other's machine has died", kept, func(o *obs, v *view) {
		v.Instances[1].Ended = true
		pass(o, v, 3)
		evict(o, v, "pod0")
	}),
	Entry("sees it when the other is Ready on a Node that has gone", observer.NoOutage, func(o *obs, v *view) {
		v.Nodes = v.Nodes[:1]
		pass(o, v, 3)
		evict(o, v, "pod0")
	}),

	Entry("sees a single replica go without a surge", observer.NoOutage, func(o *obs, v *view) {
		single(o, v, rolling)
		chooseAs("Drifted", &v.Claims[0])
		evict(o, v, "pod0")
	}),
	Entry("sees a released pod go before its successor is ready", observer.NoOutage, func(o *obs, v *view) {
		v.Pods[0].OwnerReferences = nil
		alone(o, v)
		evict(o, v, "pod0")
	}),
	Entry("accepts it for a Recreate replica on a drifted node", kept, func(o *obs, v *view) {
		single(o, v, recreate)
		chooseAs("Drifted", &v.Claims[0])
		evict(o, v, "pod0")
	}),
	Entry("accepts it for a replica without maxSurge on an expired node", kept, func(o *obs, v *view) {
		single(o, v, noSurge)
		chooseAs("Expired", &v.Claims[0])
		evict(o, v, "pod0")
	}),
	Entry("accepts it for a Recreate replica on a deleted node", kept, func(o *obs, v *view) { single(o, v, recreate); deleteClaim(v); evict(o, v, "pod0") }),
	Entry("accepts it for a Recreate replica and a large saving", kept, func(o *obs, v *view) { single(o, v, recreate); replace(v, 1.5, 0.5); evict(o, v, "pod0") }),
	Entry("sees it for a smaller saving", observer.NoOutage, func(o *obs, v *view) { single(o, v, recreate); replace(v, 1.5, 0.6); evict(o, v, "pod0") }),

	Entry("accepts it at a notice's last safe moment", kept, func(o *obs, v *view) { alone(o, v); o.Taken("i-0", v.At.Add(40*time.Second)); evict(o, v, "pod0") }),
	Entry("sees it earlier, since a grace period counts for a minute at most", observer.NoOutage, func(o *obs, v *view) {
		alone(o, v)
		v.Pods[0].Spec.TerminationGracePeriodSeconds = new(int64(300))
		o.Taken("i-0", v.At.Add(71*time.Second))
		evict(o, v, "pod0")
	}),

	Entry("accepts it when a user's deletion has waited", kept, func(o *obs, v *view) { alone(o, v); deleteClaim(v); pass(o, v, 30); evict(o, v, "pod0") }),
	Entry("sees it sooner", observer.NoOutage, func(o *obs, v *view) { alone(o, v); deleteClaim(v); pass(o, v, 29); evict(o, v, "pod0") }),
	Entry("sees it when a pod has become ready meanwhile", observer.NoOutage, func(o *obs, v *view) {
		deleteClaim(v)
		pass(o, v, 30)
		progress(o, v)
		evict(o, v, "pod0")
	}),
	Entry("accepts it even so after six waits", kept, func(o *obs, v *view) { deleteClaim(v); pass(o, v, 180); progress(o, v); evict(o, v, "pod0") }),
	Entry("accepts it when a surge from before the deletion has waited", kept, func(o *obs, v *view) {
		alone(o, v)
		v.Pods[0].OwnerReferences = nil
		pass(o, v, 30)
		deleteClaim(v)
		evict(o, v, "pod0")
	}),
	Entry("sees it when that surge has not", observer.NoOutage, func(o *obs, v *view) {
		alone(o, v)
		v.Pods[0].OwnerReferences = nil
		pass(o, v, 20)
		deleteClaim(v)
		evict(o, v, "pod0")
	}),
	Entry("sees it after any wait if the deletion was the controller's", observer.NoOutage, func(o *obs, v *view) {
		alone(o, v)
		chooseAs("Drifted", &v.Claims[0])
		o.DeletesClaim(v, "claim0")
		deleteClaim(v)
		pass(o, v, 180)
		evict(o, v, "pod0")
	}),
)

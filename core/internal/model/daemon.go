package model

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Daemon is a DaemonSet: a pod that every matching node will run.
type Daemon struct {
	Owner  Owner
	Object *appsv1.DaemonSet
	// Group is that of the next pod it will create, without the affinity to one node.
	Group *PodGroup
	// HasPods is set if it has a pod, bound or not.
	HasPods bool
	// Waiting holds, by the name of the node that it is meant for, when each of its unbound pods was made.
	Waiting map[string]time.Time
}

// The DaemonSet controller adds these to every pod that it creates.
var daemonTolerations = []corev1.Toleration{
	{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeDiskPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeMemoryPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodePIDPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
}

// daemonOf returns the record of a DaemonSet that has no pods.
func daemonOf(set *appsv1.DaemonSet) *Daemon {
	pod := PodFromTemplate(set.Namespace, set.Name, &set.Spec.Template)
	pod.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, daemonTolerations)
	return &Daemon{Owner: Owner{Kind: kindDaemonSet, Namespace: set.Namespace, Name: set.Name}, Object: set, Group: PodGroupOf(pod)}
}

// with returns a copy that takes its requests from the newest pod, which shows what admission did
// to the template. If the template has changed since, the larger of the two counts.
func (d Daemon) with(newest *Pod, unbound map[*Pod]struct{}) *Daemon {
	set, group := d.Object, new(*d.Group)
	group.Needs = new(*group.Needs)
	if newest != nil {
		requests := maps.Clone(newest.Group.Requests)
		if newest.Object.Labels["pod-template-generation"] != set.Annotations[appsv1.DeprecatedTemplateGeneration] {
			for name, amount := range group.Requests {
				requests[name] = max(requests[name], amount)
			}
		}
		group.Requests = requests
		group.Tolerations = slices.Concat(group.Tolerations, newest.Group.Tolerations)
	}
	d.Group, d.HasPods = group, newest != nil
	d.Waiting = lo.MapEntries(unbound, func(pod *Pod, _ struct{}) (string, time.Time) {
		return meantFor(pod.Object), pod.Object.CreationTimestamp.Time
	})
	return &d
}

// meantFor returns the node that a daemon pod's affinity names, or "".
func meantFor(pod *corev1.Pod) string {
	required := lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	field := lo.FirstOrEmpty(lo.FirstOrEmpty(lo.FromPtr(required).NodeSelectorTerms).MatchFields)
	return lo.FirstOrEmpty(field.Values)
}

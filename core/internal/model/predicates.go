package model

import (
	"slices"
	"time"

	"github.com/go-logr/logr" //nolint:depguard // Kubernetes' matching of tolerations asks for a logger, and gets one that discards.
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// DisruptedTaint is on a node that is chosen for disruption or terminating.
var DisruptedTaint = corev1.Taint{Key: v1.TaintKeyDisrupted, Effect: corev1.TaintEffectNoSchedule}

// Tainted reports whether the node has DisruptedTaint.
func Tainted(node *corev1.Node) bool {
	return HasTaint(node.Spec.Taints, DisruptedTaint)
}

// HasTaint reports whether one of the taints has that key and effect.
func HasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// NodeReady reports whether the node's Ready condition is True.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// PodReady reports whether the pod's Ready condition is True.
func PodReady(pod *corev1.Pod) bool {
	_, ready := PodReadiness(pod)
	return ready
}

// PodReadiness returns the pod's Ready condition, and when that last changed.
func PodReadiness(pod *corev1.Pod) (since time.Time, ready bool) {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == corev1.PodReady {
			return c.LastTransitionTime.Time, c.Status == corev1.ConditionTrue
		}
	}
	return time.Time{}, false
}

// Finished reports whether the pod has run to its end.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// RunsToCompletion reports whether the pod, of that workload, is batch work and no service.
func RunsToCompletion(pod *corev1.Pod, workload Owner) bool {
	return workload.Kind == KindJob || pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

// OwnedByDaemonSet reports whether the pod is a daemon pod.
func OwnedByDaemonSet(pod *corev1.Pod) bool { return ownerOf(pod).Kind == kindDaemonSet }

// Static reports whether the pod mirrors one that its kubelet runs from a file.
func Static(pod *corev1.Pod) bool { return ownerOf(pod).Kind == kindNode }

// OwnedBy reports whether any of the pod's owners is of the kind.
func OwnedBy(pod *corev1.Pod, apiVersion, kind string) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.APIVersion == apiVersion && ref.Kind == kind
	})
}

// Movable reports whether the pod would need another node if its own went away.
// A terminating StatefulSet pod counts, since its successor waits for it to go.
func Movable(pod *corev1.Pod) bool { return !Finished(pod) && movable(pod, ownerOf(pod)) }

func movable(pod *corev1.Pod, owner Owner) bool {
	return owner.Kind != kindDaemonSet && owner.Kind != kindNode && (pod.DeletionTimestamp == nil || owner.Kind == KindStatefulSet)
}

// Evictable reports whether a drain would ask the pod to leave.
func Evictable(pod *corev1.Pod) bool {
	return !Finished(pod) && !Static(pod) && !Tolerates(pod.Spec.Tolerations, &DisruptedTaint)
}

// Tolerates reports whether one of the tolerations matches the taint.
func Tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	// The zero logger discards. An API server stores the operators Lt and Gt only where they are on.
	return corev1helpers.TolerationsTolerateTaint(logr.Logger{}, tolerations, taint, true)
}

// Unschedulable reports whether the pod waits for capacity: its scheduler has found no node
// for it, and is not freeing one by preemption.
func Unschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.Status.NominatedNodeName == "" &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
		})
}

// WaitsForNode reports whether the pod is unschedulable, and of a kind that a node would be launched for.
func WaitsForNode(pod *corev1.Pod) bool {
	return Unschedulable(pod) && pod.DeletionTimestamp == nil && Movable(pod)
}

// Protection is what a pod's do-not-disrupt annotation means at one moment.
type Protection struct {
	Active bool
	// Until is when a duration runs out. It is zero for "true" and for a pod that has not started.
	Until time.Time
	// Invalid is set for a value that is neither "true" nor a positive duration.
	Invalid bool
}

// ProtectionOf reads the pod's do-not-disrupt annotation.
func ProtectionOf(pod *corev1.Pod, now time.Time) Protection {
	value, set := pod.Annotations[v1.AnnotationDoNotDisrupt]
	if !set || value == "true" {
		return Protection{Active: set}
	}
	period, err := time.ParseDuration(value)
	switch {
	case err != nil || period <= 0:
		return Protection{Invalid: true}
	case pod.Status.StartTime == nil:
		return Protection{Active: true}
	}
	until := pod.Status.StartTime.Add(period)
	return Protection{Active: now.Before(until), Until: until}
}

// SelectsOwnKind reports whether an affinity term of a pod with that namespace and those labels
// selects the pod's own replicas. As anti-affinity, such a term allows one of them in each domain.
// A namespace selector is taken to match, since the namespace's labels are not at hand.
func SelectsOwnKind(term corev1.PodAffinityTerm, namespace string, podLabels map[string]string) bool {
	if term.NamespaceSelector == nil && len(term.Namespaces) > 0 && !slices.Contains(term.Namespaces, namespace) {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	return err == nil && selector.Matches(labels.Set(podLabels))
}

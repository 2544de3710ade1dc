package testenv

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	startSecondsAnnotation = "bench/start-seconds"
	runSecondsAnnotation   = "bench/run-seconds"
	brokenLabel            = "bench/broken"

	// stopTime is how long a container takes to exit once asked.
	stopTime = 500 * time.Millisecond

	// probeFailing marks the unreadiness that the kubelet reported itself. It lifts none that
	// has another reason, so a test can make a pod unready by writing its status.
	probeFailing = "ProbeFailing"
	// probePassing replaces it, since a patch cannot blank a reason.
	probePassing = "ProbePassing"
)

// stage is how far a pod's containers have come.
type stage int

const (
	unready stage = iota
	ready
	succeeded
)

// stageAt returns the stage of a pod that its node admitted age ago, and how long it is until
// the next one: zero if time alone changes nothing.
func stageAt(pod *corev1.Pod, node *corev1.Node, age time.Duration) (current stage, next time.Duration) {
	if run, ends := annotatedSeconds(pod, runSecondsAnnotation); ends {
		if age >= run {
			return succeeded, 0
		}
		next = run - age
	}
	if owner := metav1.GetControllerOf(pod); isBroken(node) && (owner == nil || owner.Kind != "DaemonSet") {
		return unready, next
	}
	start, _ := annotatedSeconds(pod, startSecondsAnnotation)
	if age >= start {
		return ready, next
	}
	if next == 0 || start-age < next {
		next = start - age
	}
	return unready, next
}

func isBroken(node *corev1.Node) bool { return node.Labels[brokenLabel] == "true" }

func annotatedSeconds(pod *corev1.Pod, key string) (time.Duration, bool) {
	seconds, err := strconv.ParseFloat(pod.Annotations[key], 64)
	return time.Duration(seconds * float64(time.Second)), err == nil
}

// timeToStop returns how long a deleted pod stays: its longest preStop sleep, within its grace period.
func timeToStop(pod *corev1.Pod) time.Duration {
	var seconds int64
	for _, container := range pod.Spec.Containers {
		if hooks := container.Lifecycle; hooks != nil && hooks.PreStop != nil && hooks.PreStop.Sleep != nil {
			seconds = max(seconds, hooks.PreStop.Sleep.Seconds)
		}
	}
	if pod.Status.Phase != corev1.PodRunning {
		seconds = 0
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		seconds = min(seconds, *grace)
	}
	return max(stopTime, time.Duration(seconds)*time.Second)
}

// statusChange returns the patch that brings a pending or running pod's status to the stage, if it needs one.
func statusChange(pod *corev1.Pod, node *corev1.Node, current stage, now metav1.Time) (patch corev1.PodStatus, needed bool) {
	starting := pod.Status.Phase == corev1.PodPending
	unreadyFor := func(reason string) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
			return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionFalse && condition.Reason == reason
		})
	}
	probeFailed := unreadyFor(probeFailing)
	// kube-controller-manager makes the pods of a node that is not ready unready, and leaves their reason
	// as it was. Its view of a new node lags, so that can befall a pod which is bound early.
	overruled := (unreadyFor("") || unreadyFor(probePassing)) && slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
	})
	started := now
	if !starting && pod.Status.StartTime != nil {
		started = *pod.Status.StartTime
	}
	patch = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &started, ContainerStatuses: containerStatuses(pod, current, started, now)}
	switch {
	case current == succeeded:
		patch.Phase = corev1.PodSucceeded
		patch.Conditions = readiness(corev1.ConditionFalse, "PodCompleted", now)
	case current == unready && !probeFailed:
		patch.Conditions = readiness(corev1.ConditionFalse, probeFailing, now)
	case current == ready && starting:
		patch.Conditions = readiness(corev1.ConditionTrue, "", now)
	case current == ready && (probeFailed || overruled):
		patch.Conditions = readiness(corev1.ConditionTrue, probePassing, now)
	}
	if starting {
		patch.Conditions = append(patch.Conditions, corev1.PodCondition{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	return patch, len(patch.Conditions) > 0 || resized(pod)
}

func readiness(status corev1.ConditionStatus, reason string, now metav1.Time) []corev1.PodCondition {
	return []corev1.PodCondition{
		{Type: corev1.ContainersReady, Status: status, Reason: reason, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: status, Reason: reason, LastTransitionTime: now},
	}
}

func containerStatuses(pod *corev1.Pod, current stage, started, now metav1.Time) []corev1.ContainerStatus {
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	if current == succeeded {
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: now}}
	}
	var statuses []corev1.ContainerStatus
	for _, container := range pod.Spec.Containers {
		statuses = append(statuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, State: state, Ready: current == ready, Started: new(current != succeeded),
			Resources: &container.Resources, AllocatedResources: container.Resources.Requests,
		})
	}
	return statuses
}

// resized reports whether a container's spec asks for other resources than its status reports.
func resized(pod *corev1.Pod) bool {
	for _, container := range pod.Spec.Containers {
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == container.Name && status.Resources != nil && !equality.Semantic.DeepEqual(*status.Resources, container.Resources) {
				return true
			}
		}
	}
	return false
}

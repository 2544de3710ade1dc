package disruption

import (
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// stuckAfter is how long past its deletion timestamp a pod is still awaited.
const stuckAfter = time.Minute

// Deadline returns when the drain of a deleting claim must end, or zero if it need not.
// One that is recorded on the claim stands, whoever recorded it.
func Deadline(claim *v1.NodeClaim) time.Time {
	if recorded, err := time.Parse(time.RFC3339, claim.Annotations[v1.AnnotationTerminationTimestamp]); err == nil {
		return recorded
	}
	if period, ok := claim.Spec.TerminationGracePeriod.Duration(); ok && claim.DeletionTimestamp != nil {
		return claim.DeletionTimestamp.Add(period)
	}
	return time.Time{}
}

// Drainable reports whether a drain evicts and awaits the pod.
func Drainable(pod *corev1.Pod, now time.Time) bool {
	return evictable(pod) && (pod.DeletionTimestamp == nil || now.Sub(pod.DeletionTimestamp.Time) <= stuckAfter)
}

// DrainStep is what to do now to drain a node.
type DrainStep struct {
	// Evict are the pods of the present wave that nothing of their own protects.
	Evict []*corev1.Pod
	// Delete are the pods that must start to stop now if they are to be gone by the deadline.
	Delete []*corev1.Pod
	// Awaited are all the pods that the drain waits for.
	Awaited []*corev1.Pod
}

// Drain returns the next step for a node with these pods. A zero deadline is none.
func Drain(pods []*corev1.Pod, deadline, now time.Time) DrainStep {
	step := DrainStep{Awaited: lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return Drainable(pod, now) })}
	present := lo.Min(lo.Map(step.Awaited, func(pod *corev1.Pod, _ int) int { return wave(pod) }))
	for _, pod := range step.Awaited {
		switch {
		case overdue(pod, deadline, now):
			step.Delete = append(step.Delete, pod)
		case wave(pod) == present && pod.DeletionTimestamp == nil && !ProtectionOf(pod, now).Active:
			step.Evict = append(step.Evict, pod)
		}
	}
	return step
}

// wave orders pods so that those which others depend on leave last.
func wave(pod *corev1.Pod) int {
	critical := pod.Spec.PriorityClassName == "system-cluster-critical" || pod.Spec.PriorityClassName == "system-node-critical"
	return lo.Ternary(critical, 2, 0) + lo.Ternary(OwnedByDaemonSet(pod), 1, 0)
}

func overdue(pod *corev1.Pod, deadline, now time.Time) bool {
	if deadline.IsZero() {
		return false
	}
	if pod.DeletionTimestamp != nil {
		// It is stopping already, and needs deleting again only to shorten its grace.
		return pod.DeletionTimestamp.Sub(deadline) > time.Second && lo.FromPtr(pod.DeletionGracePeriodSeconds) > 1
	}
	grace := lo.FromPtrOr(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return deadline.Sub(now).Seconds() <= float64(grace)
}

// GraceUntil returns the grace period, in seconds, that makes the pod stop by the deadline.
func GraceUntil(pod *corev1.Pod, deadline, now time.Time) int64 {
	// The API server counts a shortened grace from when the pod was first deleted.
	if pod.DeletionTimestamp != nil {
		now = pod.DeletionTimestamp.Add(-time.Duration(lo.FromPtr(pod.DeletionGracePeriodSeconds)) * time.Second)
	}
	return max(int64(deadline.Sub(now).Seconds()), 1)
}

// TooLateToSurge reports whether the pod must be evicted now, successor or not, to stop before
// the cloud takes the claim's instance. The claim may be nil.
func TooLateToSurge(pod *corev1.Pod, claim *v1.NodeClaim, now time.Time) bool {
	// A longer grace would leave the successor no part of a notice of two minutes.
	const mostGrace, margin = 60, 10
	ends, err := time.Parse(time.RFC3339, lo.FromPtr(claim).Annotations[cloudprovider.AnnotationReclaimedAt])
	grace := lo.FromPtrOr(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return err == nil && ends.Sub(now).Seconds() <= float64(min(grace, mostGrace)+margin)
}

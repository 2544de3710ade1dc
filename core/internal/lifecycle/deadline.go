package lifecycle

import (
	"math"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// minDrain is the least that must be left of an expired NodeClaim's grace period for its deadline to
// stand. In less, pods with the default grace period could not be evicted in more than a turn or two.
const minDrain = 2 * time.Minute

// Deadline returns when the drain of a deleting NodeClaim must end, or zero if it need not or the NodeClaim
// is nil. One that is recorded on the NodeClaim stands, whoever recorded it.
func Deadline(claim *v1.NodeClaim) time.Time {
	if claim == nil {
		return time.Time{}
	}
	if recorded, err := time.Parse(time.RFC3339, claim.Annotations[v1.AnnotationTerminationTimestamp]); err == nil {
		return recorded
	}
	period, bounded := claim.Spec.TerminationGracePeriod.Duration()
	if !bounded || claim.DeletionTimestamp == nil {
		return time.Time{}
	}
	// A move deletes an expired NodeClaim a little after its expiry, or ahead of it, and the deadline
	// stays where it was. If a pause has all but used the period up, its pods get it afresh.
	expired := conditionOf(claim, v1.ConditionDisruptionReason).Reason == CauseExpired
	if end, _ := EndsBy(claim); expired && end.Sub(claim.DeletionTimestamp.Time) >= min(period, minDrain) {
		return end
	}
	return claim.DeletionTimestamp.Add(period)
}

// overdue reports whether the pod must start to stop now if it is to be gone by the deadline.
func overdue(pod *corev1.Pod, deadline, now time.Time) bool {
	if deadline.IsZero() {
		return false
	}
	if pod.DeletionTimestamp != nil {
		// It is stopping already, and needs deleting again only to shorten its grace.
		return pod.DeletionTimestamp.Sub(deadline) > time.Second && lo.FromPtr(pod.DeletionGracePeriodSeconds) > 1
	}
	return deadline.Sub(now) <= graceOf(pod)
}

// GraceUntil returns the grace period, in seconds, that makes the pod stop by the deadline.
func GraceUntil(pod *corev1.Pod, deadline, now time.Time) int64 {
	// The API server counts a shortened grace from when the pod was first deleted.
	if pod.DeletionTimestamp != nil {
		now = pod.DeletionTimestamp.Add(-time.Duration(lo.FromPtr(pod.DeletionGracePeriodSeconds)) * time.Second)
	}
	return max(int64(deadline.Sub(now).Seconds()), 1)
}

// reclaimTime returns when the cloud takes the instance of the NodeClaim, which may be nil.
func reclaimTime(claim *v1.NodeClaim) (time.Time, bool) {
	at, err := time.Parse(time.RFC3339, lo.FromPtr(claim).Annotations[cloudprovider.AnnotationReclaimedAt])
	return at, err == nil
}

// lastSafeMoment returns when the pod must begin to stop, ready successor or not, to be done before
// the cloud takes its instance.
func lastSafeMoment(pod *corev1.Pod, reclaimedAt time.Time) time.Time {
	// A longer grace would leave the successor no part of a notice of two minutes.
	const maxGrace, margin = time.Minute, 10 * time.Second
	return reclaimedAt.Add(-min(graceOf(pod), maxGrace) - margin)
}

func graceOf(pod *corev1.Pod) time.Duration {
	const maxSeconds = math.MaxInt32
	return time.Duration(min(lo.FromPtrOr(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds), maxSeconds)) * time.Second
}

// endsAnyway reports whether a pod on the node of a NodeClaim, which may be nil, is about to end whether or
// not its workload can spare it. No other pod is evicted on the strength of such a one.
func endsAnyway(pod *corev1.Pod, claim *v1.NodeClaim, within time.Duration, now time.Time) bool {
	if claim == nil || claim.DeletionTimestamp == nil {
		return false
	}
	_, reclaimed := reclaimTime(claim)
	deadline := Deadline(claim)
	return reclaimed || !model.Evictable(pod) || !deadline.IsZero() && deadline.Sub(now) <= within
}

package disruption

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// ConsolidatableAt returns when the claim's pods will have been unchanged for its pool's
// consolidateAfter. lastEvent is a pod event that the claim may not record yet. ok is false
// if the time never comes, or cannot be told yet.
func ConsolidatableAt(claim *v1.NodeClaim, pool *v1.NodePool, lastEvent time.Time) (at time.Time, ok bool) {
	initialized := meta.FindStatusCondition(claim.Status.Conditions, v1.ConditionInitialized)
	if pool == nil || pool.Spec.Replicas != nil || initialized == nil || initialized.Status != "True" {
		return time.Time{}, false
	}
	wait, ok := pool.Spec.Disruption.ConsolidateAfter.Duration()
	if !ok && pool.Spec.Disruption.ConsolidateAfter != "" {
		return time.Time{}, false
	}
	since := initialized.LastTransitionTime.Time
	for _, event := range []time.Time{claim.Status.LastPodEventTime.Time, lastEvent} {
		if event.After(since) {
			since = event
		}
	}
	return since.Add(wait), true
}

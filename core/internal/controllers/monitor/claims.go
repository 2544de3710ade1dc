package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

func (m *Monitor) claimChanged(before, after *v1.NodeClaim) {
	claim := lo.CoalesceOrEmpty(after, before)
	pool, zone := claim.Labels[v1.LabelNodePool], claim.Labels[corev1.LabelTopologyZone]
	if before == nil {
		reason := "provisioned"
		if record, found := move.Of(claim); found {
			reason = reasonOf(record.Cause)
		}
		metrics.ClaimsCreated.WithLabelValues(reason, pool, cmp.Or(claim.Annotations[v1.AnnotationMinValuesRelaxed], "false")).Inc()
		return
	}
	became := func(condition string) bool {
		return meta.IsStatusConditionTrue(claim.Status.Conditions, condition) && !meta.IsStatusConditionTrue(before.Status.Conditions, condition)
	}
	if became(v1.ConditionRegistered) {
		metrics.NodesCreated.WithLabelValues(pool, zone).Inc()
	}
	if became(v1.ConditionDrained) {
		metrics.NodesDrained.WithLabelValues(pool).Inc()
	}
	if before.DeletionTimestamp == nil && (after == nil || after.DeletionTimestamp != nil) {
		m.claimDeleted(claim)
	}
	if after != nil {
		return
	}
	metrics.ClaimsTerminated.WithLabelValues(pool, claim.Labels[v1.LabelCapacityType], zone).Inc()
	if claim.DeletionTimestamp != nil {
		metrics.ClaimTermination.WithLabelValues(pool).Observe(seconds(claim.DeletionTimestamp.Time, time.Now()))
	}
	if asked := meta.FindStatusCondition(claim.Status.Conditions, v1.ConditionInstanceTerminating); asked != nil {
		metrics.InstanceTermination.WithLabelValues(pool).Observe(seconds(asked.LastTransitionTime.Time, time.Now()))
	}
}

// claimDeleted counts a deletion, unless it is a user's.
func (m *Monitor) claimDeleted(claim *v1.NodeClaim) {
	pool, capacityType := claim.Labels[v1.LabelNodePool], claim.Labels[v1.LabelCapacityType]
	intent, policy := metrics.IntentFor(claim), ""
	pods := lo.CountBy(m.config.View.PodsOn(claim.Status.NodeName), model.Movable)
	if record, _ := move.Of(claim); intent.Reason == "" && record.Step == move.Draining && slices.Contains(record.Remove, claim.Name) {
		// A move has evicted some of its pods already, so all count for its first NodeClaim.
		pods = lo.Ternary(record.Remove[0] == claim.Name, record.Evictions, 0)
		intent.Reason = reasonOf(record.Cause)
		if owner := m.config.View.Pool(pool); owner != nil && consolidates(record.Cause) {
			policy = string(owner.Spec.Disruption.ConsolidationPolicy)
		}
	}
	if intent.Reason == "" {
		return
	}
	values := []string{intent.Reason, pool, capacityType, policy, terminationMode(claim, intent)}
	metrics.ClaimsDisrupted.WithLabelValues(values...).Inc()
	metrics.PodsDisrupted.WithLabelValues(values...).Add(float64(pods))
	if intent.Condition != "" {
		metrics.ClaimsRepaired.WithLabelValues(lo.SnakeCase(intent.Condition), pool, capacityType, claim.Status.ImageID).Inc()
	}
}

func terminationMode(claim *v1.NodeClaim, intent metrics.Intent) string {
	switch grace, bounded := claim.Spec.TerminationGracePeriod.Duration(); {
	case intent.Condition != "" || bounded && grace == 0:
		return "forceful"
	case bounded:
		return "eventual"
	}
	return "graceful"
}

func (m *Monitor) nodeGone(node *corev1.Node) {
	if !m.config.View.Manages(node) {
		return
	}
	pool, now := node.Labels[v1.LabelNodePool], time.Now()
	metrics.NodesTerminated.WithLabelValues(pool, node.Labels[corev1.LabelTopologyZone]).Inc()
	metrics.NodeLifetime.WithLabelValues(pool).Observe(seconds(node.CreationTimestamp.Time, now))
	if node.DeletionTimestamp != nil {
		metrics.NodeTermination.WithLabelValues(pool).Observe(seconds(node.DeletionTimestamp.Time, now))
	}
}

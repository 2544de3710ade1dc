package registration

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// minCapacity is the part of a resource's predicted capacity below which a node is flagged.
const minCapacity = 0.9

// shortfall names a requested resource of which the node has much less than predicted, or returns "".
func shortfall(claim *v1.NodeClaim, node *corev1.Node) string {
	for _, name := range slices.Sorted(maps.Keys(claim.Spec.Resources.Requests)) {
		requested, predicted, found := claim.Spec.Resources.Requests[name], claim.Status.Capacity[name], node.Status.Capacity[name]
		if count := model.DevicesOf(node)[name]; count > 0 {
			found = model.Quantity(name, count)
		}
		if !requested.IsZero() && found.AsApproximateFloat64() < minCapacity*predicted.AsApproximateFloat64() {
			return fmt.Sprintf("expected %s of resource %s, but found %s", &predicted, name, &found)
		}
	}
	return ""
}

// checkCapacity flags an initialized node while it has a shortfall. Nothing else follows from that.
func (c *Controller) checkCapacity(ctx context.Context, claim *v1.NodeClaim, node *corev1.Node) error {
	why := shortfall(claim, node)
	if flagged := meta.IsStatusConditionFalse(claim.Status.Conditions, v1.ConditionConsistentStateFound); flagged == (why != "") {
		return nil
	}
	status, reason := metav1.ConditionTrue, ""
	if why != "" {
		status, reason = metav1.ConditionFalse, "ConsistencyCheckFailed"
		c.Events.Publish(claim, events.Event{Reason: "FailedConsistencyCheck", Warning: true, Message: why})
	}
	_, err := cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		conditions.OfClaim(claim).Put(v1.ConditionConsistentStateFound, status, reason, why)
	})
	return err
}

// Package consistency flags nodes that are much smaller than their claims predicted. Nothing
// follows from the flag: it tells the user that a class's settings are off.
package consistency

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
)

// leastShare is how much of a predicted capacity a node must have.
const leastShare = 0.9

// Controller looks at every claim once a period, which keeps its writes out of bursts of launches.
type Controller struct {
	Cluster *cluster.Cluster
	Events  *events.Recorder
	Period  time.Duration
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	return controllers.Loop(mgr, c.Cluster, "nodeclaim.consistency", func(ctx context.Context) {
		for controllers.Sleep(ctx, c.Period) {
			controllers.Each(ctx, c.Cluster.Claims(), "comparing a node with its claim", c.check)
		}
	})
}

func (c *Controller) check(ctx context.Context, claim *v1.NodeClaim) error {
	nodes := c.Cluster.NodesWithID(claim.Status.ProviderID)
	if len(nodes) != 1 || claim.DeletionTimestamp != nil || !conditions.OfClaim(claim).IsTrue(v1.ConditionInitialized) {
		return nil
	}
	lacks := shortfalls(claim, nodes[0])
	if lacks != "" {
		c.Events.Publish(claim, events.Event{Reason: "FailedConsistencyCheck", Warning: true, Message: lacks})
	}
	_, err := cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		if lacks == "" {
			conditions.OfClaim(claim).True(v1.ConditionConsistentStateFound)
		} else {
			conditions.OfClaim(claim).Put(v1.ConditionConsistentStateFound, metav1.ConditionFalse, "ConsistencyCheckFailed", lacks)
		}
	})
	return err
}

// shortfalls names the requested resources of which the node has too little, or returns "".
func shortfalls(claim *v1.NodeClaim, node *corev1.Node) string {
	var found []string
	for _, name := range slices.Sorted(maps.Keys(claim.Spec.Resources.Requests)) {
		requested, predicted, actual := claim.Spec.Resources.Requests[name], claim.Status.Capacity[name], node.Status.Capacity[name]
		if !requested.IsZero() && actual.AsApproximateFloat64() < leastShare*predicted.AsApproximateFloat64() {
			found = append(found, fmt.Sprintf("expected %s of resource %s, but found %s", &predicted, name, &actual))
		}
	}
	return strings.Join(found, "; ")
}

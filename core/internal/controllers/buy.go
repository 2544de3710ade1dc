package controllers

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
)

// Buy gives the NodeClaim of a planned node its pool's stamp and the finalizer, and creates it.
func Buy(ctx context.Context, view *cluster.Cluster, recorder *events.Recorder, node *nodeclaim.Planned, claim *v1.NodeClaim) (*v1.NodeClaim, error) {
	claim.Annotations = lo.Assign(claim.Annotations, lifecycle.Stamp(node.Pool.NodePool))
	controllerutil.AddFinalizer(claim, v1.TerminationFinalizer)
	created, err := view.CreateClaim(ctx, claim)
	if err != nil {
		recorder.Publish(node.Pool.NodePool, events.Event{Reason: "FailedCreate", Warning: true, Message: "Failed to create a NodeClaim: " + err.Error()})
		return nil, fmt.Errorf("creating a NodeClaim for NodePool %s: %w", node.Pool.Name, err)
	}
	log.FromContext(ctx).Info("created nodeclaim", "NodeClaim", created.Name, "NodePool", node.Pool.Name, "pods", len(node.Pods),
		"instanceType", node.Type.Name, "zone", node.Offering.Zone, "capacityType", node.Offering.CapacityType, "hourlyPrice", node.Price())
	return created, nil
}

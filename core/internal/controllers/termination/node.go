package termination

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/removal"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// drainPoll is how often a drain is looked at while nothing changes.
const drainPoll = time.Second

func (c *Controller) nodeKeys(change cluster.Change) []string {
	var nodes []*corev1.Node
	switch object := change.Object().(type) {
	case *corev1.Node:
		nodes = []*corev1.Node{object}
	case *v1.NodeClaim:
		nodes = c.Cluster.NodesWithID(object.Status.ProviderID)
	case *corev1.Pod:
		nodes = []*corev1.Node{c.Cluster.Node(object.Spec.NodeName)}
	}
	return controllers.Names(lo.Filter(nodes, func(node *corev1.Node, _ int) bool { return node != nil && finalizing(node) }))
}

func (c *Controller) finalizeNode(ctx context.Context, name string) (time.Duration, error) {
	node := c.Cluster.Node(name)
	if node == nil || !finalizing(node) || !c.Cluster.Manages(node) {
		return 0, nil
	}
	node, err := cluster.Patch(ctx, c.Cluster, node, func(node *corev1.Node) {
		if !model.Tainted(node) {
			node.Spec.Taints = append(node.Spec.Taints, model.DisruptedTaint)
		}
		c.leaveBalancers(node)
	})
	if err != nil {
		return 0, err
	}
	remover := removal.Remover{Cluster: c.Cluster}
	for _, claim := range c.Cluster.ClaimsWithID(node.Spec.ProviderID) {
		if err := remover.Remove(ctx, removal.Request{NodeClaim: claim, Cause: removal.NodeDeleted}); err != nil {
			return 0, err
		}
	}
	claim := lo.MinBy(c.Cluster.ClaimsWithID(node.Spec.ProviderID), func(a, b *v1.NodeClaim) bool { return a.Name < b.Name })
	ctx = withMove(ctx, claim)

	// A kubelet that rejoined under another name has left this Node behind. The live one's
	// drain decides when the instance ends.
	superseded := claim != nil && !model.NodeReady(node) && slices.ContainsFunc(c.Cluster.NodesWithID(node.Spec.ProviderID), model.NodeReady)
	if !superseded && (claim == nil || !conditions.OfClaim(claim).IsTrue(v1.ConditionInstanceTerminating)) {
		if wait, err := c.vacate(ctx, node, claim); wait > 0 || err != nil {
			return wait, err
		}
	}
	if !superseded && node.Spec.ProviderID != "" {
		if wait, err := c.endInstance(ctx, claim, node.Spec.ProviderID); wait > 0 || err != nil {
			return wait, err
		}
	}
	if _, err := cluster.Patch(ctx, c.Cluster, node, func(node *corev1.Node) { controllerutil.RemoveFinalizer(node, v1.TerminationFinalizer) }); err != nil {
		return 0, err
	}
	log.FromContext(ctx).Info("deleted node")
	return 0, nil
}

// vacate moves the node's pods and volumes off it. It returns when to look again, or 0 once
// the instance may end. The NodeClaim may be nil.
func (c *Controller) vacate(ctx context.Context, node *corev1.Node, claim *v1.NodeClaim) (time.Duration, error) {
	if c.instanceLost(ctx, node) {
		return 0, nil
	}
	deadline := lifecycle.Deadline(claim)
	if wait, err := c.drain(ctx, node, claim, deadline); wait > 0 || err != nil {
		return wait, err
	}
	if wait, err := c.awaitVolumes(ctx, node, claim, deadline); wait > 0 || err != nil {
		return wait, err
	}
	return c.awaitBalancers(node, deadline), nil
}

// instanceLost reports whether nothing is left to drain. If the provider cannot say, the drain goes on.
func (c *Controller) instanceLost(ctx context.Context, node *corev1.Node) bool {
	key := "get " + node.Spec.ProviderID
	if model.NodeReady(node) || node.Spec.ProviderID == "" || c.polls.Left(key) > 0 {
		return false
	}
	_, err := c.Provider.Get(ctx, node.Spec.ProviderID)
	if errors.Is(err, cloudprovider.ErrNotFound) {
		return true
	}
	c.polls.Tried(key)
	if err != nil {
		log.FromContext(ctx).Error(err, "looking up the instance of a node that is not ready")
	}
	return false
}

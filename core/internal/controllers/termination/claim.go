// Package termination takes a deleted Node or NodeClaim through its drain to the end of its
// instance. Deleting either one removes both.
package termination

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/eviction"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

// Controller finalizes nodes, and NodeClaims that have launched.
type Controller struct {
	Cluster *cluster.Cluster
	// Client deletes pods, and reads volumes from the cache.
	Client   client.Client
	Provider cloudprovider.Provider
	Events   *events.Recorder
	Timing   timing.Waits
	Workers  int
	Evictor  *eviction.Evictor
	Room     lifecycle.Room
	// LoadBalancerWait is the least time from a node's exclusion from load balancers to the end of its instance.
	LoadBalancerWait time.Duration

	deletions *controllers.Retries
	polls     *controllers.Retries
}

// Register adds the controller to the manager.
func (c *Controller) Register(ctx context.Context, mgr manager.Manager) error {
	c.deletions = controllers.NewRetries(100*time.Millisecond, 10*time.Second)
	c.polls = controllers.NewRetries(c.Timing.InstancePoll, c.Timing.InstancePoll)
	return errors.Join(
		indexAttachments(ctx, mgr.GetFieldIndexer()),
		controllers.Queue{Name: "node.termination", Kind: "Node", Workers: c.Workers, Keys: c.nodeKeys, Reconcile: c.finalizeNode}.Register(mgr, c.Cluster),
		controllers.Queue{
			Name: "nodeclaim.termination", Kind: "NodeClaim", Workers: c.Workers, Reconcile: c.finalizeClaim,
			Keys: func(change cluster.Change) []string { return controllers.ClaimKeys(c.Cluster, change) },
		}.Register(mgr, c.Cluster),
	)
}

func finalizing(object client.Object) bool {
	return object.GetDeletionTimestamp() != nil && controllerutil.ContainsFinalizer(object, v1.TerminationFinalizer)
}

// withMove adds to the logs the ID of the move that removes the NodeClaim, which may be nil.
func withMove(ctx context.Context, claim *v1.NodeClaim) context.Context {
	if record, found := move.Of(claim); found {
		return log.IntoContext(ctx, log.FromContext(ctx).WithValues("move", record.ID))
	}
	return ctx
}

func (c *Controller) finalizeClaim(ctx context.Context, name string) (time.Duration, error) {
	claim := c.Cluster.Claim(name)
	if claim == nil || claim.Status.ProviderID == "" || !finalizing(claim) {
		return 0, nil
	}
	ctx = withMove(ctx, claim)
	claim, err := c.recordDeadline(ctx, claim)
	if err != nil {
		return 0, err
	}
	nodes, err := c.nodesOf(ctx, claim)
	if err != nil {
		return 0, err
	}
	draining := false
	for _, node := range nodes {
		if conditions.OfClaim(claim).IsTrue(v1.ConditionRegistered) && node.DeletionTimestamp == nil {
			// A node that lost its finalizer, or that its kubelet made anew under any name, is drained all the same.
			node, err = cluster.Patch(ctx, c.Cluster, node, func(node *corev1.Node) {
				if node.DeletionTimestamp == nil && !conditions.OfClaim(claim).IsTrue(v1.ConditionInstanceTerminating) {
					controllerutil.AddFinalizer(node, v1.TerminationFinalizer)
				}
			})
		}
		if err := errors.Join(client.IgnoreNotFound(err), c.Cluster.Delete(ctx, node)); err != nil {
			return 0, fmt.Errorf("deleting Node %s: %w", node.Name, err)
		}
		draining = draining || controllerutil.ContainsFinalizer(node, v1.TerminationFinalizer)
	}
	if draining {
		return 0, nil
	}
	if wait, err := c.endInstance(ctx, claim, claim.Status.ProviderID); wait > 0 || err != nil {
		return wait, err
	}
	// Someone else's finalizer keeps the Node, whose going brings the NodeClaim back.
	if len(c.Cluster.NodesWithID(claim.Status.ProviderID)) > 0 {
		return 0, nil
	}
	if _, err := cluster.Patch(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) { controllerutil.RemoveFinalizer(claim, v1.TerminationFinalizer) }); err != nil {
		return 0, err
	}
	log.FromContext(ctx).Info("deleted nodeclaim", "providerID", claim.Status.ProviderID)
	return 0, nil
}

func (c *Controller) recordDeadline(ctx context.Context, claim *v1.NodeClaim) (*v1.NodeClaim, error) {
	return cluster.Patch(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		if deadline := lifecycle.Deadline(claim); !deadline.IsZero() && !metav1.HasAnnotation(claim.ObjectMeta, v1.AnnotationTerminationTimestamp) {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1.AnnotationTerminationTimestamp, deadline.UTC().Format(time.RFC3339))
		}
	})
}

// nodesOf does not take the view's word that a registered node has gone, since its pods
// would then get no drain.
func (c *Controller) nodesOf(ctx context.Context, claim *v1.NodeClaim) ([]*corev1.Node, error) {
	nodes := c.Cluster.NodesWithID(claim.Status.ProviderID)
	if len(nodes) > 0 || claim.Status.NodeName == "" || conditions.OfClaim(claim).IsTrue(v1.ConditionInstanceTerminating) {
		return nodes, nil
	}
	node := &corev1.Node{}
	if err := c.Cluster.Live().Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, node); err != nil || node.Spec.ProviderID != claim.Status.ProviderID {
		return nil, client.IgnoreNotFound(err)
	}
	return []*corev1.Node{node}, nil
}

// endInstance asks for the instance to end. It returns when to ask again, or 0 once the
// instance has gone. The NodeClaim may be nil.
func (c *Controller) endInstance(ctx context.Context, claim *v1.NodeClaim, providerID string) (time.Duration, error) {
	if wait := c.polls.Left(providerID); wait > 0 {
		return wait, nil
	}
	err := c.Provider.Delete(ctx, providerID)
	if err != nil && !errors.Is(err, cloudprovider.ErrNotFound) {
		return 0, fmt.Errorf("terminating instance %s: %s", providerID, err.Error())
	}
	var wait time.Duration
	if err == nil {
		wait = c.polls.Tried(providerID)
	}
	return wait, c.setCondition(ctx, claim, v1.ConditionInstanceTerminating, metav1.ConditionTrue, "", "")
}

// setCondition does nothing without a NodeClaim.
func (c *Controller) setCondition(ctx context.Context, claim *v1.NodeClaim, kind string, status metav1.ConditionStatus, reason, message string) error {
	if claim == nil {
		return nil
	}
	_, err := cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) { conditions.OfClaim(claim).Put(kind, status, reason, message) })
	return client.IgnoreNotFound(err)
}

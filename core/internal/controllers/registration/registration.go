// Package registration follows a launched NodeClaim until its node is initialized.
//
// A node is registered once it has joined and has the NodeClaim's labels and taints. It is initialized
// once it is Ready, has shed its startup taints and reports the resources that were requested.
package registration

import (
	"context"
	"fmt"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/pool"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/removal"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/seating"
)

// Controller registers and initializes nodes. It writes to the node first and to the NodeClaim
// second, so a step that a restart cuts short is finished and not repeated.
type Controller struct {
	Cluster *cluster.Cluster
	Events  *events.Recorder
	Health  *pool.Health
	Holds   *seating.Holds
	Timing  timing.Waits
	Workers int
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	return controllers.Queue{
		Name: "nodeclaim.lifecycle", Kind: "NodeClaim", Workers: c.Workers, Reconcile: c.reconcile,
		Keys: func(change cluster.Change) []string { return controllers.ClaimKeys(c.Cluster, change) },
	}.Register(mgr, c.Cluster)
}

func (c *Controller) reconcile(ctx context.Context, name string) (time.Duration, error) {
	claim := c.Cluster.Claim(name)
	if claim == nil || claim.Status.ProviderID == "" || claim.DeletionTimestamp != nil {
		return 0, nil
	}
	nodes := c.Cluster.NodesWithID(claim.Status.ProviderID)
	registered := conditions.OfClaim(claim).IsTrue(v1.ConditionRegistered)
	switch going := len(nodes) == 1 && nodes[0].DeletionTimestamp != nil; {
	case going && registered:
		return 0, nil
	case going:
		return c.await(ctx, claim, nil)
	// A kubelet whose Node was deleted behind our back joins again as a stranger.
	case len(nodes) == 1 && (!registered || hasUnregisteredTaint(nodes[0]) && !owned(nodes[0])):
		return 0, c.register(ctx, claim, nodes[0])
	case !registered:
		return c.await(ctx, claim, nodes)
	case len(nodes) == 1:
		return 0, c.initialize(ctx, claim, nodes[0])
	}
	return 0, c.notInitialized(ctx, claim, "NodeNotFound", fmt.Sprintf("%d nodes have the NodeClaim's provider ID", len(nodes)))
}

func (c *Controller) await(ctx context.Context, claim *v1.NodeClaim, nodes []*corev1.Node) (time.Duration, error) {
	left := time.Until(claim.CreationTimestamp.Add(c.Timing.Registration))
	if left <= 0 {
		detail := fmt.Sprintf("the node of NodeClaim %s did not register within %s", claim.Name, c.Timing.Registration)
		remover := removal.Remover{Cluster: c.Cluster}
		if err := remover.Remove(ctx, removal.Request{NodeClaim: claim, Cause: removal.RegistrationTimeout, Detail: detail}); err != nil {
			return 0, err
		}
		c.Health.Failed(claim, "RegistrationFailed", detail)
		return 0, nil
	}
	_, err := cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		switch set := conditions.OfClaim(claim); {
		case set.IsTrue(v1.ConditionRegistered):
		case len(nodes) == 0:
			set.Put(v1.ConditionRegistered, metav1.ConditionUnknown, "NodeNotFound", "the node has not joined the cluster")
		default:
			set.Put(v1.ConditionRegistered, metav1.ConditionFalse, "MultipleNodesFound", fmt.Sprintf("%d nodes have the NodeClaim's provider ID", len(nodes)))
		}
	})
	return left, err
}

func (c *Controller) register(ctx context.Context, claim *v1.NodeClaim, node *corev1.Node) error {
	if node.Labels[v1.LabelRegistered] != "true" && !hasUnregisteredTaint(node) {
		c.Events.Publish(claim, events.Event{
			Reason: "UnregisteredTaintMissing", Warning: true,
			Message: fmt.Sprintf("Node %s joined without the %s taint, so pods may have landed before its labels and taints did", node.Name, v1.TaintKeyUnregistered),
		})
	}
	hold := c.Holds.Wanted(ctx, claim)
	node, err := c.takeOver(ctx, claim, node, hold)
	if hold && seating.Denied(err) {
		denial := err
		if node, err = c.takeOver(ctx, claim, node, false); err == nil {
			c.Events.Publish(claim, events.Event{
				Reason: "HoldDenied", Warning: true, Message: fmt.Sprintf("Node %s could not be cordoned, so its pods are left to kube-scheduler: %v", node.Name, denial),
			})
		}
	}
	if err != nil || node.DeletionTimestamp != nil {
		return err
	}
	claim, err = cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		claim.Status.NodeName = node.Name
		conditions.OfClaim(claim).True(v1.ConditionLaunched)
		conditions.OfClaim(claim).True(v1.ConditionRegistered)
		noteInitialization(claim, node)
	})
	if err != nil {
		return err
	}
	c.Health.Registered(claim)
	log.FromContext(ctx).Info("registered nodeclaim", "Node", node.Name)
	logInitialized(ctx, claim)
	return nil
}

// takeOver makes the node the NodeClaim's. With hold, the same write cordons it.
func (c *Controller) takeOver(ctx context.Context, claim *v1.NodeClaim, node *corev1.Node, hold bool) (*corev1.Node, error) {
	return cluster.Patch(ctx, c.Cluster, node, func(node *corev1.Node) {
		if node.DeletionTimestamp != nil {
			return
		}
		// A kubelet could bring the label with it; only we add the finalizer.
		if node.Labels[v1.LabelRegistered] != "true" || !owned(node) {
			adopt(node, claim)
			if hold {
				binding.Hold(node, time.Now())
			}
		}
		// When registration has fallen behind, the same two writes initialize the node as well.
		markInitialized(node, claim)
	})
}

func (c *Controller) initialize(ctx context.Context, claim *v1.NodeClaim, node *corev1.Node) error {
	if conditions.OfClaim(claim).IsTrue(v1.ConditionInitialized) {
		if ref := claim.Spec.NodeClassRef; node.Labels[ref.LabelKey()] == "" {
			// Old releases of Karpenter did not mark their nodes with the class.
			_, err := cluster.Patch(ctx, c.Cluster, node, func(node *corev1.Node) { metav1.SetMetaDataLabel(&node.ObjectMeta, ref.LabelKey(), ref.Name) })
			return err
		}
		if node.Labels[v1.LabelInitialized] != "true" && Complete(node, claim) {
			// Its kubelet has joined again.
			_, err := cluster.Patch(ctx, c.Cluster, node, func(node *corev1.Node) { markInitialized(node, claim) })
			return err
		}
		return c.checkCapacity(ctx, claim, node)
	}
	node, err := cluster.Patch(ctx, c.Cluster, node, func(node *corev1.Node) { markInitialized(node, claim) })
	if err != nil {
		return err
	}
	if claim, err = cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) { noteInitialization(claim, node) }); err != nil {
		return err
	}
	logInitialized(ctx, claim)
	return nil
}

// markInitialized labels a node that lacks nothing. The caller writes the node.
func markInitialized(node *corev1.Node, claim *v1.NodeClaim) {
	if node.Labels[v1.LabelInitialized] != "true" && Complete(node, claim) {
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1.LabelInitialized, "true")
	}
}

// noteInitialization says on the NodeClaim that its node is initialized, or what it lacks.
func noteInitialization(claim *v1.NodeClaim, node *corev1.Node) {
	switch set := conditions.OfClaim(claim); {
	case set.IsTrue(v1.ConditionInitialized):
	case node.Labels[v1.LabelInitialized] != "true":
		reason, message := awaited(node, claim)
		set.Put(v1.ConditionInitialized, metav1.ConditionUnknown, reason, message)
	default:
		set.True(v1.ConditionInitialized)
		if shortfall(claim, node) == "" {
			set.True(v1.ConditionConsistentStateFound)
		}
	}
}

func logInitialized(ctx context.Context, claim *v1.NodeClaim) {
	if conditions.OfClaim(claim).IsTrue(v1.ConditionInitialized) {
		log.FromContext(ctx).Info("initialized nodeclaim", "Node", claim.Status.NodeName)
	}
}

func (c *Controller) notInitialized(ctx context.Context, claim *v1.NodeClaim, reason, message string) error {
	_, err := cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		if set := conditions.OfClaim(claim); !set.IsTrue(v1.ConditionInitialized) {
			set.Put(v1.ConditionInitialized, metav1.ConditionUnknown, reason, message)
		}
	})
	return err
}

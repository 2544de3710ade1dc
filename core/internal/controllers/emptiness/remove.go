package emptiness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const concurrentWrites = 16

// remove taints the nodes, lets kube-scheduler finish what it had in hand, and deletes the
// claims of those that the API server still shows to be removable. The rest are untainted.
func (c *Controller) remove(ctx context.Context, nodes []*model.Node) error {
	if len(nodes) == 0 {
		return nil
	}
	defer func() { c.clearLeftovers(ctx, c.Cluster.Snapshot()) }()
	marked := each(ctx, nodes, "tainting an empty node", c.mark)
	if len(marked) == 0 || !controllers.Sleep(ctx, c.Timing.TaintSettle) {
		return nil
	}
	for _, name := range lo.Uniq(lo.Map(marked, func(node *model.Node, _ int) string { return node.Pool })) {
		if pool := c.Cluster.Pool(name); pool != nil {
			if _, err := cluster.Refresh(ctx, c.Cluster, pool); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("rechecking NodePool %s: %w", name, err)
			}
		}
	}
	pdbs, err := controllers.ListPDBs(ctx, c.Cache)
	if err != nil {
		return err
	}
	snap := c.Cluster.Snapshot()
	expected := preemptedFor(snap)
	still := lo.FilterMap(marked, func(was *model.Node, _ int) (*model.Node, bool) {
		node := snap.Node(was.Name)
		return node, node != nil && c.idle(snap, node, expected) && node.Claim.UID == was.Claim.UID
	})
	each(ctx, c.withinBudgets(snap, still), "removing an empty node", func(ctx context.Context, node *model.Node) error {
		return c.commit(ctx, node, snap.Pool(node.Pool), pdbs)
	})
	return nil
}

func (c *Controller) mark(ctx context.Context, node *model.Node) error {
	_, err := cluster.Patch(ctx, c.Cluster, node.Object, func(node *corev1.Node) {
		if !disruption.Tainted(node) {
			node.Spec.Taints = append(node.Spec.Taints, disruption.Taint)
		}
	})
	if err != nil {
		return err
	}
	_, err = cluster.PatchStatus(ctx, c.Cluster, node.Claim, func(claim *v1.NodeClaim) {
		conditions.OfClaim(claim).Put(v1.ConditionDisruptionReason, metav1.ConditionTrue, string(v1.DisruptionReasonEmpty), "")
	})
	return err
}

func (c *Controller) commit(ctx context.Context, node *model.Node, pool *model.Pool, pdbs disruption.PDBs) error {
	object, nodeErr := cluster.Refresh(ctx, c.Cluster, node.Object)
	pods, podsErr := c.Cluster.LivePods(ctx, node.Name)
	if err := errors.Join(nodeErr, podsErr); err != nil {
		return err
	}
	if !disruption.Tainted(object) || slices.ContainsFunc(pods, disruption.Movable) || blocker(pool, object, pods, pdbs) != "" {
		return nil
	}
	if err := c.Cluster.Delete(ctx, node.Claim); err != nil {
		return err
	}
	log.FromContext(ctx).Info("disrupting node", "reason", "empty", "Node", node.Name, "NodeClaim", node.Claim.Name, "NodePool", node.Pool)
	c.publish(node, events.Event{Reason: "DisruptionTerminating", Message: "Disrupting Node: " + string(v1.DisruptionReasonEmpty)})
	return nil
}

// clearLeftovers withdraws the marks of a removal that was called off, or cut short by a restart.
func (c *Controller) clearLeftovers(ctx context.Context, snap *model.Snapshot) {
	leftovers := lo.Filter(snap.Nodes, func(node *model.Node, _ int) bool {
		return node.Claim != nil && !node.Deleting &&
			(node.Object != nil && disruption.Tainted(node.Object) || conditions.OfClaim(node.Claim).Get(v1.ConditionDisruptionReason) != nil)
	})
	each(ctx, leftovers, "clearing a leftover taint", func(ctx context.Context, node *model.Node) error {
		claim, err := cluster.PatchStatus(ctx, c.Cluster, node.Claim, func(claim *v1.NodeClaim) {
			if claim.DeletionTimestamp == nil {
				conditions.OfClaim(claim).Clear(v1.ConditionDisruptionReason)
			}
		})
		if err != nil || claim.DeletionTimestamp != nil || node.Object == nil {
			return err
		}
		_, err = cluster.Patch(ctx, c.Cluster, node.Object, func(node *corev1.Node) {
			if node.DeletionTimestamp == nil {
				node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&disruption.Taint) })
			}
		})
		return err
	})
}

// each does the step for the nodes side by side, and returns those for which it succeeded.
func each(ctx context.Context, nodes []*model.Node, what string, step func(context.Context, *model.Node) error) []*model.Node {
	errs := make([]error, len(nodes))
	var steps errgroup.Group
	steps.SetLimit(concurrentWrites)
	for i, node := range nodes {
		steps.Go(func() error {
			if errs[i] = step(ctx, node); client.IgnoreNotFound(errs[i]) != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(errs[i], what, "Node", node.Name)
			}
			return nil
		})
	}
	_ = steps.Wait()
	return lo.Filter(nodes, func(_ *model.Node, i int) bool { return errs[i] == nil })
}

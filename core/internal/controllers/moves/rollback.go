package moves

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/brake"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/monitor"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/surge"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

// setback is why a move is rolled back.
type setback struct {
	why string
	// failure is set, to a reason for the pool's condition, if the new nodes or pods were at fault.
	failure string
	// blameless moves may be tried again at once.
	blameless bool
}

// rollBack is safe to cut short: a move that has lost a member is rolled back by the next tick.
func (c *Controller) rollBack(ctx context.Context, m *move.Move, s setback) error {
	if c.memory.untold(m.ID) {
		log.FromContext(ctx).Info("rolling back a move", "why", s.why)
		c.backOff(m, s)
		monitor.MoveRolledBack(m.Record, s.blameless)
		for _, node := range m.Old {
			c.publish(node, events.Event{
				Reason: "DisruptionRolledBack", Subject: m.ID, Warning: s.failure != "", Message: fmt.Sprintf("The node stays, and move %s is rolled back: %s", m.ID, s.why),
			})
		}
		c.History.Put(ctx, entryOf(m, history.RolledBack, s.why))
	}
	errs := []error{c.forget(ctx, m.Old)}
	// If someone else is removing one of the old nodes, its pods need the replacements.
	awaited := slices.ContainsFunc(m.Remove, func(name string) bool {
		claim := c.Cluster.Claim(name)
		return claim != nil && claim.DeletionTimestamp != nil
	})
	for _, node := range m.New {
		switch used, err := c.inUse(ctx, node, c.overdraws(m, node)); {
		case err != nil:
			errs = append(errs, err)
		case used || awaited:
			errs = append(errs, c.forget(ctx, []*model.Node{node}))
		default:
			errs = append(errs, c.Cluster.Delete(ctx, node.Claim))
		}
	}
	return errors.Join(errs...)
}

// overdraws reports whether the replacement must go even if pods serve on it, because it was bought
// past its pool's limits on the strength of nodes that now stay. In a surge it is kept all the same,
// since a successor may be its workload's only ready pod; and a pause is no time to evict.
func (c *Controller) overdraws(m *move.Move, replacement *model.Node) bool {
	snap := c.Cluster.Snapshot()
	pool := snap.Pool(replacement.Pool)
	if pool == nil || m.Step != move.Waiting || brake.Of(snap.Namespaces[brake.Namespace]).Holds(pool.Name) {
		return false
	}
	used := model.Resources{}
	for _, node := range snap.Nodes {
		if node.Pool == pool.Name && !node.Deleting {
			used.Add(node.Capacity, 1)
			used[v1.ResourceNodes]++
		}
	}
	return lo.SomeBy(lo.Keys(pool.Spec.Limits), func(name corev1.ResourceName) bool {
		return used[name] > model.Amount(name, pool.Spec.Limits[name])
	})
}

// inUse reports whether removing a replacement would disturb a pod that is protected or, unless
// the pool cannot afford the node, one that is serving.
func (c *Controller) inUse(ctx context.Context, node *model.Node, unaffordable bool) (bool, error) {
	if node.Object == nil {
		return false, nil
	}
	pods, err := c.Cluster.LivePods(ctx, node.Name)
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return disruption.Movable(pod) && (surge.PodReady(pod) && !unaffordable || disruption.ProtectionOf(pod, time.Now()).Active)
	}), err
}

// clearLeftovers withdraws what a move did to nodes that are no longer in one: after a
// rollback, or after a takeover from Karpenter.
func (c *Controller) clearLeftovers(ctx context.Context) {
	var leftovers []*model.Node
	for _, node := range c.Cluster.Snapshot().Nodes {
		if node.Claim == nil || node.Claim.UID == "" || node.Deleting {
			continue
		}
		if _, moving := move.Of(node.Claim); !moving && (marked(node) || slices.ContainsFunc(node.Pods, func(pod *model.Pod) bool { return surge.Released(pod.Object) })) {
			leftovers = append(leftovers, node)
		}
	}
	controllers.Each(ctx, leftovers, "clearing what a move left behind", c.unmark)
}

func marked(node *model.Node) bool {
	return node.Object != nil && disruption.Tainted(node.Object) || metav1.HasAnnotation(node.Claim.ObjectMeta, move.Annotation) ||
		conditions.OfClaim(node.Claim).Get(v1.ConditionDisruptionReason) != nil
}

func (c *Controller) unmark(ctx context.Context, node *model.Node) error {
	claim, err := cluster.PatchStatus(ctx, c.Cluster, node.Claim, func(claim *v1.NodeClaim) {
		if claim.DeletionTimestamp == nil {
			conditions.OfClaim(claim).Clear(v1.ConditionDisruptionReason)
		}
	})
	if err != nil || claim.DeletionTimestamp != nil {
		return err
	}
	errs := []error{c.forget(ctx, []*model.Node{node})}
	for _, pod := range node.Pods {
		errs = append(errs, c.Surger.Restore(ctx, pod.Object))
	}
	if node.Object != nil {
		_, err = cluster.Patch(ctx, c.Cluster, node.Object, func(node *corev1.Node) {
			if node.DeletionTimestamp == nil {
				node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&disruption.Taint) })
			}
		})
	}
	return errors.Join(append(errs, err)...)
}

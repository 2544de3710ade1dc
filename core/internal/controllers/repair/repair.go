// Package repair removes the nodes that have been unhealthy for too long. Neither budgets nor
// their pods' protection apply, but a pause does.
package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/brake"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	cause = "Unhealthy"
	// retry gives the last nodes to come back from an outage the time to do so.
	retry = 5 * time.Minute
)

// Controller looks at all nodes at once, since whether one may go depends on the others.
type Controller struct {
	Cluster  *cluster.Cluster
	Events   *events.Recorder
	History  *history.Writer
	Policies []cloudprovider.RepairPolicy
	Timing   controllers.Timing

	// Only pass uses outages, and a restart ends their waits.
	outages outages
}

// outages holds, by pool, when a repair was last blocked because too many nodes were unhealthy.
type outages map[string]time.Time

// over notes a repair that is blocked, and reports whether its pool has been clear for long enough.
func (o outages) over(r lifecycle.Repair, now time.Time) bool {
	if r.Blocked != "" {
		o[r.Node.Pool] = now
	}
	return now.Sub(o[r.Node.Pool]) >= retry
}

// Register adds the controller to the manager, if there is a policy.
func (c *Controller) Register(mgr manager.Manager) error {
	if len(c.Policies) == 0 {
		return nil
	}
	c.outages = outages{}
	return controllers.Loop(mgr, c.Cluster, "node.health", func(ctx context.Context) {
		for controllers.Sleep(ctx, c.Timing.DisruptionPoll) {
			c.pass(ctx)
		}
	})
}

func (c *Controller) pass(ctx context.Context) {
	snap := c.Cluster.Snapshot()
	pauses := brake.Of(snap.Namespaces[brake.Namespace])
	due := lo.Filter(lifecycle.Repairs(snap, c.Policies), func(r lifecycle.Repair, _ int) bool {
		over := c.outages.over(r, snap.Now)
		if why := lo.CoalesceOrEmpty(r.Blocked, pauses.Why(r.Node.Pool)); why != "" {
			c.Events.Publish(r.Node.Object, events.Event{
				Reason: "NodeRepairBlocked", Warning: true, Quiet: 15 * time.Minute, Subject: fmt.Sprint(r.Blocked == ""),
				Message: fmt.Sprintf("The node is due for repair, as %s, but stays: %s", r.Detail, why),
			})
			return false
		}
		return over
	})
	controllers.Each(ctx, due, "removing an unhealthy node", c.remove)
}

func (c *Controller) remove(ctx context.Context, r lifecycle.Repair) error {
	pauses, err := controllers.ReadPauses(ctx, c.Cluster.Live())
	if err != nil || pauses.Holds(r.Node.Pool) {
		return err
	}
	// The node may have recovered since the view last heard of it.
	node, err := cluster.Refresh(ctx, c.Cluster, r.Node.Object)
	if err != nil || !slices.ContainsFunc(lifecycle.Repairs(c.Cluster.Snapshot(), c.Policies), func(now lifecycle.Repair) bool {
		return now.Node.Claim.UID == r.Node.Claim.UID && now.Blocked == ""
	}) {
		return err
	}
	claim := r.Node.Claim
	if claim.DeletionTimestamp == nil {
		metrics.Repairing(claim, string(r.Condition))
		if err := c.Cluster.Delete(ctx, claim); err != nil {
			return fmt.Errorf("deleting NodeClaim %s: %w", claim.Name, err)
		}
		entry := history.Entry{
			ID: rand.String(8), Time: time.Now(), Cause: cause, Outcome: history.Removed, Detail: r.Detail,
			Old: []history.Node{history.NodeOf(claim)}, Evictions: lo.CountBy(r.Node.Pods, (*model.Pod).Movable),
		}
		log.FromContext(ctx).Info("disrupting node", "move", entry.ID, "cause", cause, "detail", r.Detail, "Node", node.Name, "NodeClaim", claim.Name)
		event := events.Event{Reason: "DisruptionTerminating", Message: fmt.Sprintf("Disrupting Node: %s (move %s); %s", cause, entry.ID, r.Detail)}
		c.Events.Publish(node, event)
		c.Events.Publish(claim, event)
		defer c.History.Put(ctx, entry)
	}
	// The deadline comes second. Left on a claim whose node recovered, it would cut some later drain short.
	_, err = cluster.Patch(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1.AnnotationTerminationTimestamp, time.Now().UTC().Format(time.RFC3339))
	})
	return err
}

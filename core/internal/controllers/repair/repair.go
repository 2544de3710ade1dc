// Package repair removes the nodes that have been unhealthy for too long. Neither budgets nor
// their pods' protection apply, but a pause does.
package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/removal"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

// Controller looks at all nodes at once, since whether one may go depends on the others.
type Controller struct {
	Cluster  *cluster.Cluster
	Events   *events.Recorder
	History  *history.Writer
	Policies []cloudprovider.RepairPolicy
	Timing   timing.Waits

	// Only pass uses outages, and a restart ends their waits.
	outages lifecycle.Outages
}

// Register adds the controller to the manager, if there is a policy.
func (c *Controller) Register(mgr manager.Manager) error {
	if len(c.Policies) == 0 {
		return nil
	}
	c.outages = lifecycle.Outages{}
	return controllers.Loop(mgr, c.Cluster, "node.health", func(ctx context.Context) {
		for controllers.Sleep(ctx, c.Timing.Moves.Poll) {
			c.pass(ctx)
		}
	})
}

func (c *Controller) pass(ctx context.Context) {
	snap := c.Cluster.Snapshot()
	due := lo.Filter(lifecycle.Repairs(snap, c.Policies), func(r lifecycle.Repair, _ int) bool {
		over := c.outages.Over(r, snap.Now)
		if why := cmp.Or(r.Blocked.String(), snap.Pauses.Why(r.Node.Pool)); why != "" {
			c.Events.Publish(r.Node.Object, events.Event{
				Reason: "NodeRepairBlocked", Warning: true, Quiet: 15 * time.Minute, Subject: fmt.Sprint(r.Blocked == nil),
				Message: fmt.Sprintf("The node is due for repair, as %s, but stays: %s", r.Detail, why),
			})
			return false
		}
		return over
	})
	controllers.Each(ctx, due, "removing an unhealthy node", c.remove)
}

func (c *Controller) remove(ctx context.Context, r lifecycle.Repair) error {
	// The node may have recovered since the view last heard of it.
	_, err := cluster.Refresh(ctx, c.Cluster, r.Node.Object)
	if err != nil || !slices.ContainsFunc(lifecycle.Repairs(c.Cluster.Snapshot(), c.Policies), func(now lifecycle.Repair) bool {
		return now.Node.Claim.UID == r.Node.Claim.UID && now.Blocked == nil
	}) {
		return err
	}
	return removal.IgnorePaused(removal.Remover{Cluster: c.Cluster, Events: c.Events, History: c.History}.Remove(ctx, removal.Request{
		NodeClaim: r.Node.Claim, Cause: removal.Unhealthy, Detail: r.Detail, Condition: string(r.Condition),
		Deadline: time.Now(), DeadlineAnnotation: v1.AnnotationTerminationTimestamp,
	}))
}

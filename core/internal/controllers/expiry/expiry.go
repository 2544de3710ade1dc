// Package expiry deletes the NodeClaims that lifecycle.Timeouts finds.
package expiry

import (
	"context"
	"fmt"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/registration"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/removal"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

// Controller looks at all NodeClaims at once, since those with pods take turns.
type Controller struct {
	Cluster *cluster.Cluster
	Events  *events.Recorder
	History *history.Writer
	Timing  timing.Waits
	// InitializationTimeout counts from registration. 0 is none.
	InitializationTimeout time.Duration
	// Forceful has every NodeClaim deleted as soon as it is past its expireAfter.
	Forceful bool

	timeouts lifecycle.Timeouts
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	c.timeouts = lifecycle.Timeouts{
		Cluster: c.Cluster, Initialization: c.InitializationTimeout, NodeGone: c.Timing.NodeGone, ForcefulExpiry: c.Forceful, Complete: registration.Complete,
	}
	return controllers.Loop(mgr, c.Cluster, "nodeclaim.expiration", func(ctx context.Context) {
		for controllers.Sleep(ctx, c.Timing.Moves.Poll) {
			c.pass(ctx)
		}
	})
}

func (c *Controller) pass(ctx context.Context) {
	pauses := c.Cluster.Pauses()
	due, paused := c.timeouts.Due(pauses, time.Now())
	for _, t := range paused {
		c.Events.Publish(t.Claim, events.Event{Reason: "DisruptionBlocked", Subject: string(t.Reason.Code), Message: fmt.Sprintf(
			"The node is due to go (%s) but stays: %s", t.Reason.Code, pauses.Why(t.Claim.Labels[v1.LabelNodePool]))})
	}
	controllers.Each(ctx, due, "removing a nodeclaim whose time is up", c.remove)
}

func (c *Controller) remove(ctx context.Context, t lifecycle.Timeout) error {
	claim, err := cluster.Refresh(ctx, c.Cluster, t.Claim)
	if err != nil {
		return err
	}
	reason := c.timeouts.Check(claim, time.Now())
	if reason == nil {
		return nil
	}
	remover := removal.Remover{Cluster: c.Cluster, Events: c.Events, History: c.History}
	return removal.IgnorePaused(remover.Remove(ctx, removal.Request{NodeClaim: claim, Cause: removal.Cause(reason.Code), Detail: reason.Message}))
}

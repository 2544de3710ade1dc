// Package interruption acts on a provider's notices that the cloud is about to take an instance
// away, has taken it, or finds it broken. cloudprovider.InterruptionKind says what each leads to.
//
// The provider hears the notices and repeats those that could not be acted on. Acting twice, or
// in another order, comes to the same.
package interruption

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/removal"
)

// Controller is safe for concurrent use.
type Controller struct {
	Cluster *cluster.Cluster
	Events  *events.Recorder
	Labels  cloudprovider.Labels
	Clock   clock.PassiveClock

	outages outages
}

// Register adds the controller to the manager, if the provider hears of interruptions.
func (c *Controller) Register(mgr manager.Manager, provider cloudprovider.Provider) error {
	source, ok := provider.(cloudprovider.Interrupter)
	if !ok {
		return nil
	}
	return controllers.Loop(mgr, c.Cluster, "interruption", func(ctx context.Context) { source.WatchInterruptions(ctx, c.Report) })
}

// Report is a cloudprovider.ReportFunc. A failure with one notice holds up no other.
func (c *Controller) Report(ctx context.Context, notices ...cloudprovider.Interruption) error {
	blocked := c.outages.blocked(notices, c.Cluster.Claims, c.Clock.Now())
	var errs []error
	for _, notice := range notices {
		for _, claim := range c.Cluster.ClaimsWithID(notice.ProviderID) {
			errs = append(errs, client.IgnoreNotFound(c.act(ctx, claim, notice, blocked[notice.ProviderID])))
		}
	}
	return errors.Join(errs...)
}

// act deals with one notice. blocked, if set, says why the node must stay though it has failed.
func (c *Controller) act(ctx context.Context, claim *v1.NodeClaim, notice cloudprovider.Interruption, blocked string) error {
	now := c.Clock.Now()
	switch notice.Kind {
	case cloudprovider.AtRisk:
		if claim.DeletionTimestamp == nil {
			c.publish(claim, events.Event{Reason: notice.Reason, Message: notice.Message})
		}
		return nil
	case cloudprovider.Failing:
		return nil
	case cloudprovider.Failed:
		return c.removeFailed(ctx, claim, notice, blocked)
	case cloudprovider.Maintenance:
		return c.remove(ctx, claim, notice, removal.Interrupted)
	case cloudprovider.ReservationEnding:
		return c.remove(ctx, claim, notice, removal.ReservationEnding)
	case cloudprovider.Reclaiming:
		if notice.Deadline.IsZero() {
			notice.Deadline = now.Add(c.Labels.NodeTraits(claim.Labels).Notice)
		}
		return c.removeBy(ctx, claim, notice, removal.Interrupted, cloudprovider.AnnotationReclaimedAt, notice.Deadline)
	case cloudprovider.Stopped, cloudprovider.Terminated:
		// Registration gives up within seconds a NodeClaim whose instance died booting, and with the cloud's reason.
		if notice.Kind == cloudprovider.Terminated && !meta.IsStatusConditionTrue(claim.Status.Conditions, v1.ConditionRegistered) {
			return nil
		}
		// We ended the instance ourselves, after its drain.
		if meta.IsStatusConditionTrue(claim.Status.Conditions, v1.ConditionInstanceTerminating) {
			return c.remove(ctx, claim, notice, removal.Interrupted)
		}
		// Its pods still show as ready, and must neither wait for room nor be counted on.
		return c.removeBy(ctx, claim, notice, removal.Interrupted, cloudprovider.AnnotationReclaimedAt, now)
	}
	return fmt.Errorf("the notice about NodeClaim %s is of the unknown kind %q", claim.Name, notice.Kind)
}

// removeFailed removes a node that the cloud is not taking away. That is our choice and can be a
// mistake, so an outage or a pause holds it.
func (c *Controller) removeFailed(ctx context.Context, claim *v1.NodeClaim, notice cloudprovider.Interruption, blocked string) error {
	if blocked == "" {
		// Its kubelet may never confirm an eviction, so the drain gets no time.
		err := c.removeBy(ctx, claim, notice, removal.Impaired, v1.AnnotationTerminationTimestamp, c.Clock.Now())
		if !errors.Is(err, removal.ErrPaused) {
			return err
		}
		blocked = "removals are paused"
	}
	c.publish(claim, events.Event{Reason: "NodeRepairBlocked", Warning: true, Message: notice.Message + ", but the node stays: " + blocked})
	return nil
}

// removeBy removes the NodeClaim, and sets the annotation to the deadline unless it holds an earlier one.
func (c *Controller) removeBy(ctx context.Context, claim *v1.NodeClaim, notice cloudprovider.Interruption, cause removal.Cause, annotation string, deadline time.Time) error {
	if err := c.remove(ctx, claim, notice, cause); err != nil {
		return err
	}
	// The deadline comes second. Left on a NodeClaim that stays, it would cut some later drain short.
	_, err := cluster.Patch(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		if held, err := time.Parse(time.RFC3339, claim.Annotations[annotation]); err != nil || held.After(deadline) {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, annotation, deadline.UTC().Format(time.RFC3339))
		}
	})
	if err != nil {
		return fmt.Errorf("setting the deadline of NodeClaim %s: %w", claim.Name, err)
	}
	return nil
}

func (c *Controller) remove(ctx context.Context, claim *v1.NodeClaim, notice cloudprovider.Interruption, cause removal.Cause) error {
	err := removal.Remover{Cluster: c.Cluster, Events: c.Events}.Remove(ctx, removal.Request{
		NodeClaim: claim, Cause: cause, Metric: notice.MetricReason, Detail: "The node is being drained and replaced",
	})
	if err != nil || claim.DeletionTimestamp != nil {
		return err
	}
	event := events.Event{Reason: notice.Reason, Message: notice.Message, Warning: true}
	if cause == removal.ReservationEnding {
		c.Events.Publish(claim, event)
	} else {
		c.publish(claim, event)
	}
	if notice.OnRemoval != nil {
		notice.OnRemoval()
	}
	return nil
}

// publish puts the event on the NodeClaim and on its Node.
func (c *Controller) publish(claim *v1.NodeClaim, event events.Event) {
	c.Events.Publish(claim, event)
	if node := c.Cluster.Node(claim.Status.NodeName); node != nil {
		c.Events.Publish(node, event)
	}
}

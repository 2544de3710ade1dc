package termination

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/eviction"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

// drain takes one step. It returns when to take the next, or 0 once no pod is awaited.
func (c *Controller) drain(ctx context.Context, node *corev1.Node, claim *v1.NodeClaim, deadline time.Time) (time.Duration, error) {
	now, began, drained := time.Now(), node.DeletionTimestamp.Time, false
	if claim != nil {
		known := conditions.OfClaim(claim).Get(v1.ConditionDrained)
		if known == nil {
			c.announce(ctx, node, claim, deadline)
			// The NodeClaim's change brings the next step at once.
			return drainPoll, c.setCondition(ctx, claim, v1.ConditionDrained, metav1.ConditionUnknown, "Draining", "")
		}
		began, drained = known.LastTransitionTime.Time, known.Status == metav1.ConditionTrue
	}
	d := move.DrainOf(node, claim, c.Cluster.PodsOn(node.Name), c.Room, now, c.Cluster.Snapshot)
	steps := c.Evictor.Pacer(began).Drain(d)
	if len(steps) == 0 && !drained {
		// The API keeps whole seconds, so the drain may have begun a second later.
		if left := began.Add(c.Timing.MinDrain + time.Second).Sub(now); left > 0 {
			return left, nil
		}
		var err error
		if d.Pods, err = c.Cluster.LivePods(ctx, node.Name); err != nil {
			return 0, fmt.Errorf("listing the node's pods: %w", err)
		}
		steps = c.Evictor.Pacer(began).Drain(d)
	}
	if len(steps) == 0 {
		return 0, c.setCondition(ctx, claim, v1.ConditionDrained, metav1.ConditionTrue, "", "")
	}
	controllers.Each(ctx, steps, "draining a pod", func(ctx context.Context, step lifecycle.Step) error { return c.take(ctx, d, step) })
	c.Evictor.EvictChosen(ctx, lifecycle.PodsTo(lifecycle.EvictInTurn, steps), began)
	wait := drainPoll
	for _, step := range steps {
		c.explainProtection(node, step.Pod, now)
		if next := c.Evictor.NextAttempt(step.Pod); next > 0 && step.Action != lifecycle.AwaitExit {
			wait = min(wait, next)
		}
	}
	return wait, nil
}

// take carries out a step, unless it is an eviction in turn: those are chosen a workload at a time.
func (c *Controller) take(ctx context.Context, d lifecycle.Drain, step lifecycle.Step) error {
	switch pod := step.Pod; step.Action {
	case lifecycle.EvictNow:
		if step.Reason != nil {
			c.Evictor.NoSuccessor(pod, step.Reason)
		}
		c.Evictor.Evict(ctx, pod)
	case lifecycle.EvictOrDelete:
		refused := c.Evictor.NextAttempt(pod) > time.Second || c.Evictor.Evict(ctx, pod)
		if refused && !c.Evictor.Evicted(pod) {
			c.deleteForDeadline(ctx, d.Claim, pod, step.Deadline)
		}
	case lifecycle.Delete:
		c.deleteForDeadline(ctx, d.Claim, pod, step.Deadline)
	case lifecycle.Surge:
		// The node goes whatever happens, so a surge that fails only ends the wait.
		failed, err := c.Evictor.Surge(ctx, pod)
		if failed {
			c.Evictor.Evict(ctx, pod)
		}
		return err
	case lifecycle.GiveBack:
		// A pod that cannot be given back must not hold the node for longer than its surge could have.
		err := eviction.Restore(ctx, c.Client, pod)
		if err != nil && lifecycle.SurgeFailure(pod, time.Now()) != nil {
			c.Evictor.Evict(ctx, pod)
		} else if err != nil {
			c.Evictor.EvictChosen(ctx, []*corev1.Pod{pod}, time.Time{})
		}
		return err
	case lifecycle.AwaitWork:
		c.Evictor.FailedDraining(d.Node, pod, "it "+step.Reason.Message)
	case lifecycle.AwaitTurn:
		c.Events.Publish(d.Node, events.Event{Reason: "AwaitingSuccessors", Message: fmt.Sprintf(
			"Pod %s/%s is evicted once more of its workload is available, or at %s", pod.Namespace, pod.Name, step.Deadline.UTC().Format(time.RFC3339))})
	}
	return nil
}

func (c *Controller) announce(ctx context.Context, node *corev1.Node, claim *v1.NodeClaim, deadline time.Time) {
	log.FromContext(ctx).Info("draining node", "NodeClaim", claim.Name)
	if !deadline.IsZero() {
		event := events.Event{Reason: "TerminationGracePeriodExpiring", Warning: true, Message: "All pods will be deleted by " + deadline.UTC().Format(time.RFC3339)}
		c.Events.Publish(node, event)
		c.Events.Publish(claim, event)
	}
}

func (c *Controller) deleteForDeadline(ctx context.Context, claim *v1.NodeClaim, pod *corev1.Pod, deadline time.Time) {
	key := string(pod.UID)
	if c.deletions.Left(key) > 0 {
		return
	}
	grace := lifecycle.GraceUntil(pod, deadline, time.Now())
	err := c.Client.Delete(ctx, pod.DeepCopy(), client.GracePeriodSeconds(grace), client.Preconditions{UID: &pod.UID})
	c.deletions.Tried(key)
	if err == nil {
		// A pod that is already terminating has been counted, or was not ours to count.
		if pod.DeletionTimestamp == nil {
			eviction.CountDrained(claim)
		}
		c.Events.Publish(pod, events.Event{Reason: "Disrupted", Message: fmt.Sprintf(
			"Deleted with a grace period of %ds, whatever protects it, to meet its node's deadline of %s", grace, deadline.UTC().Format(time.RFC3339))})
	} else if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "deleting a pod for the node's deadline", "Pod", client.ObjectKeyFromObject(pod).String())
	}
}

func (c *Controller) explainProtection(node *corev1.Node, pod *corev1.Pod, now time.Time) {
	protection := model.ProtectionOf(pod, now)
	switch {
	case protection.Invalid:
		c.Events.Publish(pod, events.Event{Reason: "InvalidDoNotDisruptAnnotation", Warning: true, Message: fmt.Sprintf(
			`Ignoring %s: %q is neither "true" nor a positive duration`, v1.AnnotationDoNotDisrupt, pod.Annotations[v1.AnnotationDoNotDisrupt])})
	case protection.Until.IsZero():
	case protection.Active:
		c.Events.Publish(pod, events.Event{Reason: "DoNotDisruptUntil", Message: "The pod is protected until " + protection.Until.UTC().Format(time.RFC3339)})
	default:
		c.Events.Publish(pod, events.Event{Reason: "DoNotDisruptGracePeriodElapsed", Message: "The pod's protection has run out"})
	}
	if protection.Active && pod.DeletionTimestamp == nil {
		c.Evictor.FailedDraining(node, pod, "it has the "+v1.AnnotationDoNotDisrupt+" annotation")
	}
}

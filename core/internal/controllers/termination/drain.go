package termination

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/surge"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

const concurrentEvictions = 16

// drain takes one step. It returns when to take the next, or 0 once no pod is awaited.
func (c *Controller) drain(ctx context.Context, node *corev1.Node, claim *v1.NodeClaim, deadline time.Time) (time.Duration, error) {
	now, began, drained := time.Now(), node.DeletionTimestamp.Time, false
	if claim != nil {
		known := conditions.OfClaim(claim).Get(v1.ConditionDrained)
		if known == nil {
			c.announce(ctx, node, claim, deadline)
			// The claim's change brings the next step at once.
			return drainPoll, c.setCondition(ctx, claim, v1.ConditionDrained, metav1.ConditionUnknown, "Draining", "")
		}
		began, drained = known.LastTransitionTime.Time, known.Status == metav1.ConditionTrue
	}
	step := disruption.Drain(c.Cluster.PodsOn(node.Name), deadline, now)
	if len(step.Awaited) == 0 && !drained {
		// The API keeps whole seconds, so the drain may have begun a second later.
		if left := began.Add(c.Timing.MinDrain + time.Second).Sub(now); left > 0 {
			return left, nil
		}
		pods, err := c.Cluster.LivePods(ctx, node.Name)
		if err != nil {
			return 0, fmt.Errorf("listing the node's pods: %w", err)
		}
		step = disruption.Drain(pods, deadline, now)
	}
	if len(step.Awaited) == 0 {
		return 0, c.setCondition(ctx, claim, v1.ConditionDrained, metav1.ConditionTrue, "", "")
	}
	if record, _ := move.Of(claim); record.Cause == disruption.CauseDrifted && now.Before(record.Deadline) && len(step.Evict) > 0 {
		lured := move.Lured(c.Cluster.Snapshot(), claim)
		step.Evict = lo.Reject(step.Evict, func(pod *corev1.Pod, _ int) bool { return lured.Has(pod.UID) && !surge.Released(pod) })
	}

	var calls errgroup.Group
	calls.SetLimit(concurrentEvictions)
	for _, pod := range step.Delete {
		calls.Go(func() error { c.deleteForDeadline(ctx, claim, pod, deadline); return nil })
	}
	for _, pod := range step.Evict {
		calls.Go(func() error { c.evict(ctx, node, claim, pod); return nil })
	}
	_ = calls.Wait()
	for _, pod := range step.Awaited {
		c.explainProtection(node, pod, now)
	}
	wait := drainPoll
	for _, pod := range step.Evict {
		wait = min(wait, max(c.evictions.left(string(pod.UID)), time.Millisecond))
	}
	return wait, nil
}

func (c *Controller) announce(ctx context.Context, node *corev1.Node, claim *v1.NodeClaim, deadline time.Time) {
	log.FromContext(ctx).Info("draining node", "NodeClaim", claim.Name)
	if !deadline.IsZero() {
		event := events.Event{Reason: "TerminationGracePeriodExpiring", Warning: true, Message: "All pods will be deleted by " + deadline.UTC().Format(time.RFC3339)}
		c.Events.Publish(node, event)
		c.Events.Publish(claim, event)
	}
}

func (c *Controller) evict(ctx context.Context, node *corev1.Node, claim *v1.NodeClaim, pod *corev1.Pod) {
	if c.evictions.left(string(pod.UID)) > 0 {
		return
	}
	// The node goes whatever happens, so a surge that fails only ends the wait.
	if state, err := c.Surger.Advance(ctx, pod); state == surge.Waiting && !disruption.TooLateToSurge(pod, claim, time.Now()) {
		if c.evictions.tried(string(pod.UID)); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "starting a pod's successor")
		}
		return
	}
	// A refusal can carry Retry-After, which the client would otherwise sit out ten times over.
	var code int
	err := c.Pods.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		}).Do(ctx).StatusCode(&code).Error()
	if code != 0 {
		// The API server answers 201, and dashboards look for 200.
		metrics.EvictionRequests.WithLabelValues(strconv.Itoa(lo.Ternary(err == nil, http.StatusOK, code))).Inc()
	}
	c.evictions.tried(string(pod.UID))
	switch {
	case err == nil:
		countDrained(claim)
		message := "Evicted pod: node " + node.Name + " is terminating"
		if record, found := move.Of(claim); found {
			message += fmt.Sprintf(" (%s, move %s)", record.Cause, record.ID)
		}
		c.Events.Publish(pod, events.Event{Reason: "Evicted", Message: message})
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
	default:
		log.FromContext(ctx).V(1).Info("eviction was refused", "Pod", client.ObjectKeyFromObject(pod).String(), "cause", err.Error())
		c.failedDraining(node, pod, err.Error())
	}
}

func (c *Controller) deleteForDeadline(ctx context.Context, claim *v1.NodeClaim, pod *corev1.Pod, deadline time.Time) {
	key := "delete " + string(pod.UID)
	if c.evictions.left(key) > 0 {
		return
	}
	grace := disruption.GraceUntil(pod, deadline, time.Now())
	err := c.Client.Delete(ctx, pod.DeepCopy(), client.GracePeriodSeconds(grace), client.Preconditions{UID: &pod.UID})
	c.evictions.tried(key)
	if err == nil {
		// A pod that is already terminating has been counted, or was not ours to count.
		if pod.DeletionTimestamp == nil {
			countDrained(claim)
		}
		c.Events.Publish(pod, events.Event{Reason: "Disrupted", Message: fmt.Sprintf(
			"Deleted with a grace period of %ds, whatever protects it, to meet its node's deadline of %s", grace, deadline.UTC().Format(time.RFC3339))})
	} else if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "deleting a pod for the node's deadline", "Pod", client.ObjectKeyFromObject(pod).String())
	}
}

// countDrained counts one of the claim's pods. The claim may be nil.
func countDrained(claim *v1.NodeClaim) {
	reason := "Forceful Termination"
	if claim != nil && conditions.OfClaim(claim).IsTrue(v1.ConditionDisruptionReason) {
		reason = conditions.OfClaim(claim).Get(v1.ConditionDisruptionReason).Reason
	}
	metrics.PodsDrained.WithLabelValues(reason).Inc()
}

func (c *Controller) explainProtection(node *corev1.Node, pod *corev1.Pod, now time.Time) {
	protection := disruption.ProtectionOf(pod, now)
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
		c.failedDraining(node, pod, "it has the "+v1.AnnotationDoNotDisrupt+" annotation")
	}
}

func (c *Controller) failedDraining(node *corev1.Node, pod *corev1.Pod, why string) {
	c.Events.Publish(node, events.Event{
		Reason: "FailedDraining", Warning: true, Message: fmt.Sprintf("Failed to drain node, pod %s/%s cannot be evicted yet: %s", pod.Namespace, pod.Name, why),
	})
}

package termination

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
)

const (
	// annotationBalancerWait is a duration, set by users on a node, that overrides --load-balancer-wait.
	annotationBalancerWait = "dovetail.sh/load-balancer-wait"
	// annotationBalancersUntil holds the RFC 3339 time at which a terminating node's wait ends.
	annotationBalancersUntil = "dovetail.sh/load-balancers-until"
)

// leaveBalancers asks load balancers to let go of the node, and records how long they have.
// The caller writes the node.
func (c *Controller) leaveBalancers(node *corev1.Node) {
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, "karpenter")
	wait := c.LoadBalancerWait
	if text, set := node.Annotations[annotationBalancerWait]; set {
		if own, err := time.ParseDuration(text); err == nil && own >= 0 {
			wait = own
		} else {
			c.Events.Publish(node, events.Event{Reason: "InvalidLoadBalancerWait", Warning: true, Message: fmt.Sprintf(
				"Ignoring %s: %q is not a duration such as 90s", annotationBalancerWait, text)})
		}
	}
	if wait > 0 && !metav1.HasAnnotation(node.ObjectMeta, annotationBalancersUntil) {
		// The format keeps whole seconds, and the wait must not come out short.
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, annotationBalancersUntil, time.Now().Add(wait+time.Second).UTC().Format(time.RFC3339))
	}
}

// awaitBalancers returns when to look again, or 0 once the wait or the node's deadline has passed.
func (c *Controller) awaitBalancers(node *corev1.Node, deadline time.Time) time.Duration {
	until, err := time.Parse(time.RFC3339, node.Annotations[annotationBalancersUntil])
	if !deadline.IsZero() && deadline.Before(until) {
		until = deadline
	}
	left := time.Until(until)
	if err != nil || left <= 0 {
		return 0
	}
	c.Events.Publish(node, events.Event{Reason: "AwaitingLoadBalancers", Message: "The instance ends at " + until.UTC().Format(time.RFC3339)})
	return left
}

package binding

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cordon"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// The deadline on a held node is a lease, so one that has passed shows that no controller is at work.
const (
	// minLease outlasts a change of leader, and maxLease keeps an abandoned hold from going unnoticed for long.
	minLease, maxLease = 30 * time.Second, 10 * time.Minute
	// leasePerNode keeps renewals to about ten writes a second, which the bindings have to share.
	leasePerNode = 100 * time.Millisecond
	// renewalLead leaves a renewal several passes in which to succeed.
	renewalLead = 5 * time.Second
)

// Hold cordons a node that is being registered, unless someone else has.
func Hold(node *corev1.Node, now time.Time) {
	cordon.Place(node, model.AnnotationHeldUntil, formatDeadline(now.Add(minLease)))
}

// Renew moves the deadline of the node's hold, if it still has one.
func Renew(node *corev1.Node, deadline time.Time) {
	if Marked(node) {
		node.Annotations[model.AnnotationHeldUntil] = formatDeadline(deadline)
	}
}

// Release ends the node's hold. The cordon stays if it has become someone else's.
func Release(node *corev1.Node) { cordon.Lift(node, model.AnnotationHeldUntil) }

// Marked reports whether the node, which may be nil, has the annotation of a hold.
func Marked(node *corev1.Node) bool {
	return node != nil && metav1.HasAnnotation(node.ObjectMeta, model.AnnotationHeldUntil)
}

func formatDeadline(deadline time.Time) string { return deadline.UTC().Format(time.RFC3339) }

// deadline returns the time on the node, whichever leader wrote it. It is zero for a hold that must
// end now: seating is off, the cordon is no longer ours alone, or we would write no such time.
func (h *Holder) deadline(node *corev1.Node, now time.Time) time.Time {
	deadline, _ := time.Parse(time.RFC3339, node.Annotations[model.AnnotationHeldUntil])
	if !h.Enabled || !node.Spec.Unschedulable || cordon.ByOthers(node) || deadline.Sub(now) > 2*maxLease {
		return time.Time{}
	}
	return deadline
}

package seating

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

// Holds edits our cordon into nodes, and remembers which cordons this process made. It is
// safe for concurrent use.
type Holds struct {
	Cluster *cluster.Cluster
	Enabled bool
	Timing  controllers.Timing

	placed sync.Map // of node UIDs
}

// Place cordons a node that is being registered, if it has pods to seat and nobody else
// has cordoned it. The caller writes the node.
func (h *Holds) Place(node *corev1.Node, claim *v1.NodeClaim) {
	if !h.Enabled || node.Spec.Unschedulable || !h.anyToSeat(model.ForecastOf(claim).Seats) {
		return
	}
	h.placed.Store(node.UID, nil)
	node.Spec.Unschedulable = true
	setDeadline(node, h.Timing.Hold)
}

// anyToSeat reports whether a pod that is pending, or soon will be, could be bound to one of the seats.
func (h *Holds) anyToSeat(seats map[string]int) bool {
	if len(seats) == 0 {
		return false
	}
	snap := h.Cluster.Snapshot()
	seatable := func(pod *model.Pod) bool {
		return seats[pod.Seat] > 0 && !pod.Class.Unmodelled && !slices.ContainsFunc(pod.VolumeClaims, func(name string) bool {
			volume := snap.VolumeClaims[types.NamespacedName{Namespace: pod.Object.Namespace, Name: name}]
			return volume == nil || volume.Spec.VolumeName == ""
		})
	}
	return slices.ContainsFunc(snap.Pending, seatable) ||
		slices.ContainsFunc(snap.Nodes, func(node *model.Node) bool { return node.Departing && slices.ContainsFunc(node.Pods, seatable) })
}

// Initialized starts the short deadline of a held node, unless its pods cannot leave their
// nodes until the rest of its move is ready. The caller writes the node.
func (h *Holds) Initialized(node *corev1.Node, claim *v1.NodeClaim) {
	if _, moving := move.Of(claim); !moving {
		h.CountDown(node)
	}
}

// CountDown starts the short deadline of a held node. The caller writes the node.
func (h *Holds) CountDown(node *corev1.Node) {
	if marked(node) {
		setDeadline(node, h.Timing.HoldInitialized)
	}
}

// awaitsMove reports whether the node is a replacement with a seat for a pod that is still on
// one of the old nodes. A terminating pod counts, since its successor may not exist yet.
func awaitsMove(moves []*move.Move, node *model.Node) bool {
	seated := func(pod *model.Pod) bool { return node.Seats[pod.Seat] > 0 }
	return slices.ContainsFunc(moves, func(m *move.Move) bool {
		return slices.Contains(m.New, node) && slices.ContainsFunc(m.Old, func(old *model.Node) bool { return slices.ContainsFunc(old.Pods, seated) })
	})
}

func (h *Holds) forget(node types.UID) { h.placed.Delete(node) }

// deadline returns when the hold must end. It is zero for a hold that must end now: one that
// an earlier leader left, or whose cordon is no longer ours alone.
func (h *Holds) deadline(node *corev1.Node) time.Time {
	if _, ours := h.placed.Load(node.UID); !ours || !node.Spec.Unschedulable || cluster.CordonedByOthers(node) {
		return time.Time{}
	}
	deadline, _ := time.Parse(time.RFC3339, node.Annotations[model.AnnotationHeldUntil])
	return deadline
}

func marked(node *corev1.Node) bool {
	return node != nil && metav1.HasAnnotation(node.ObjectMeta, model.AnnotationHeldUntil)
}

func setDeadline(node *corev1.Node, period time.Duration) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, model.AnnotationHeldUntil, time.Now().Add(period).UTC().Format(time.RFC3339))
}

// Lift ends a node's hold early. The caller writes the node.
func (h *Holds) Lift(node *corev1.Node) { lift(node) }

// lift removes our mark, and the cordon too unless it has become someone else's.
func lift(node *corev1.Node) {
	if marked(node) && !cluster.CordonedByOthers(node) {
		node.Spec.Unschedulable = false
	}
	delete(node.Annotations, model.AnnotationHeldUntil)
}

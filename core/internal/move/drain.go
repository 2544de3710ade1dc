package move

import (
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// DrainOf describes the drain of a deleting node, with what its move, if it has one, knows. A roll
// keeps back the pods whose successors a drifted node with room would get. The NodeClaim may be nil,
// and a snapshot is taken only if the drain asks about such pods.
func DrainOf(node *corev1.Node, claim *v1.NodeClaim, pods []*corev1.Pod, room lifecycle.Room, now time.Time, snapshot func() *model.Snapshot) lifecycle.Drain {
	d := lifecycle.Drain{Node: node, Claim: claim, Pods: pods, Room: room, Placed: Placed(claim, now)}
	record, _ := Of(claim)
	if !record.Cause.Rolls() || !d.Placed {
		return d
	}
	deferred := sync.OnceValue(func() sets.Set[types.UID] {
		snap := snapshot()
		if m, found := lo.Find(Gather(snap.Nodes), func(m *Move) bool { return m.ID == record.ID }); found {
			return deferredPods(snap, m)
		}
		return nil
	})
	d.Withheld = func(pod *corev1.Pod) bool { return deferred().Has(pod.UID) }
	return d
}

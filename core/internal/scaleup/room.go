package scaleup

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// room is what one plan found for the pods of the nodes that are being deleted.
type room struct {
	// seen holds those nodes' names.
	seen map[string]bool
	// starting names, by pod, the NodeClaim that is starting for it.
	starting map[types.UID]string
	// unplaced counts, by workload, the pending pods that have no place.
	unplaced map[model.Owner]int
	// stranded holds the pods on those nodes that have none.
	stranded map[types.UID]bool
}

// notCreated stands for the name of a NodeClaim that has yet to be created, or could not be.
const notCreated = ""

func newRoom(snap *model.Snapshot) *room {
	r := &room{seen: map[string]bool{}, starting: map[types.UID]string{}, unplaced: map[model.Owner]int{}, stranded: map[types.UID]bool{}}
	for _, node := range snap.Nodes {
		if node.Deleting {
			r.seen[node.Name] = true
		}
	}
	return r
}

func (r *room) expect(pods []fit.Share, claim string) {
	for _, share := range pods {
		if r.seen[share.Pod.Object.Spec.NodeName] {
			r.starting[share.Pod.Object.UID] = claim
		}
	}
}

// Unplaced counts the pending pods of this one's workload for which the last plan found no place.
func (p *Provisioner) Unplaced(pod *corev1.Pod) int {
	return lo.FromPtr(p.room.Load()).unplaced[model.WorkloadOf(pod)]
}

// Stranded reports whether the last plan found no place for the successor of a pod on a deleting node.
func (p *Provisioner) Stranded(pod *corev1.Pod) bool {
	return lo.FromPtr(p.room.Load()).stranded[pod.UID] || model.Released(pod) && p.Unplaced(pod) > 0
}

// AwaitsRoom reports whether a pod on a deleting node has yet to be planned for, or is planned for
// a node that is not initialized. It is false for a pod that can be given no room at all.
func (p *Provisioner) AwaitsRoom(pod *corev1.Pod) bool {
	r := p.room.Load()
	if r == nil || !r.seen[pod.Spec.NodeName] {
		return true
	}
	name, expected := r.starting[pod.UID]
	if !expected {
		return false
	}
	claim := p.config.NodeClaim(name)
	return claim == nil || !meta.IsStatusConditionTrue(claim.Status.Conditions, v1.ConditionInitialized)
}

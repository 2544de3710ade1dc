package lifecycle

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Handover is what a move must still do before it deletes its nodes. It sees to the pods that no
// PDB paces while it can still be rolled back. The others are left to the drain.
type Handover struct {
	// Evict are the pods whose turn may have come, Surge those to be released, and Wait those that wait for a successor.
	Evict, Surge, Wait []*corev1.Pod
	// Outages counts the single replicas that the drain will take down.
	Outages int
	// Returned is a pod that has come to one of the nodes in spite of its taint, and would die with it.
	Returned *corev1.Pod
}

// Done reports whether the nodes may be deleted.
func (h Handover) Done() bool { return len(h.Evict)+len(h.Surge)+len(h.Wait) == 0 }

// HandOver returns the next step for the pods on the old nodes of a move that started at that time.
func (p Pacing) HandOver(snap *model.Snapshot, pods []*corev1.Pod, started time.Time, standingOf func(*corev1.Pod) Standing) Handover {
	var h Handover
	now, paced := snap.Now, p.SuccessorTimeout > 0
	stays := func(pod *corev1.Pod) bool {
		node := snap.Node(pod.Spec.NodeName)
		return node != nil && !node.Departing
	}
	for _, pod := range pods {
		if !Serves(pod) || model.ProtectionOf(pod, now).Active {
			continue
		}
		s, released := standingOf(pod), model.Released(pod)
		// No drain evicts a pod that tolerates the taint. It is left to end with its node, unless
		// its workload would end with it.
		if !model.Evictable(pod) {
			if !paced || slices.ContainsFunc(lo.Values(s.Available), stays) {
				continue
			}
			if pod.CreationTimestamp.After(started) {
				h.Returned = pod
			}
		}
		switch turn := s.TurnOf(pod); {
		case turn == TurnOutage:
			h.Outages++
		case turn == TurnSurge:
			h.Surge = append(h.Surge, pod)
		case turn == TurnWait && (released || paced && !Pinned(pod, snap.PDBs.Covering(pod), now)):
			h.Wait = append(h.Wait, pod)
		case turn == TurnEvict && paced && !released && (!s.PDB || !model.Evictable(pod)):
			h.Evict = append(h.Evict, pod)
		}
	}
	first := firstWave(h.Evict)
	h.Evict = slices.DeleteFunc(h.Evict, func(pod *corev1.Pod) bool { return wave(pod) != first })
	return h
}

// OutOfTime reports whether an expired NodeClaim's handover, begun at that time, must give way to the
// drain for the NodeClaim's deadline to be kept. A deadline that had passed by then is lost already.
func OutOfTime(claim *v1.NodeClaim, started, now time.Time) bool {
	end, bounded := EndsBy(claim)
	return bounded && started.Before(end.Add(-minDrain)) && !now.Before(end.Add(-minDrain-time.Minute))
}

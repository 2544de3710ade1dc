package sim

import (
	"maps"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
)

// minBoot is the least time from a NodeClaim's creation until its node is ready, as on the local cluster.
const minBoot = 2 * time.Second

// launch creates the NodeClaim with its instance, whose node joins once it has booted.
func (s *simulator) launch(planned *nodeclaim.Planned, claim *v1.NodeClaim) *v1.NodeClaim {
	claim.Annotations = lo.Assign(claim.Annotations, lifecycle.Stamp(planned.Pool.NodePool))
	claim.Labels = lo.Assign(claim.Labels, planned.Labels)
	s.kube.Create(claim)
	claim = kube.Edit(s.kube, claim, func(claim *v1.NodeClaim) {
		claim.Status = v1.NodeClaimStatus{ProviderID: claim.Name, Capacity: planned.Type.Capacity, Allocatable: planned.Type.Allocatable}
		s.setCondition(claim, v1.ConditionLaunched, v1.ConditionLaunched)
	})
	s.tally.launches++
	s.tally.fleetChanged(s.snapshot())
	s.kube.After(minBoot+time.Duration(s.kube.Random.Float64()*float64(s.bootSpread)), func() { s.join(claim.Name) })
	s.awaitExpiry(claim)
	return claim
}

func (s *simulator) setCondition(claim *v1.NodeClaim, kind, reason string) {
	meta.SetStatusCondition(&claim.Status.Conditions, metav1.Condition{
		Type: kind, Status: metav1.ConditionTrue, Reason: reason, LastTransitionTime: s.kube.Timestamp(),
	})
}

// join registers and initializes the NodeClaim's node in one step, under the same name.
func (s *simulator) join(name string) {
	claim := s.nodeClaim(name)
	if claim == nil || claim.DeletionTimestamp != nil {
		return
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(claim.Labels), Annotations: lo.PickByKeys(claim.Annotations, []string{v1.AnnotationDoNotDisrupt})},
		Spec:       corev1.NodeSpec{ProviderID: name, Taints: claim.Spec.Taints},
		Status:     corev1.NodeStatus{Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable},
	}
	node.Labels[corev1.LabelHostname], node.Labels[v1.LabelRegistered], node.Labels[v1.LabelInitialized] = name, "true", "true"
	s.hold(claim, node)
	kube.Edit(s.kube, claim, func(claim *v1.NodeClaim) {
		claim.Status.NodeName = name
		s.setCondition(claim, v1.ConditionRegistered, v1.ConditionRegistered)
		s.setCondition(claim, v1.ConditionInitialized, v1.ConditionInitialized)
	})
	s.kube.Join(node)
}

// awaitExpiry marks the NodeClaim as drifted ahead of its expiry. Moves then replace it, unless
// expiry is forceful.
func (s *simulator) awaitExpiry(claim *v1.NodeClaim) {
	if at, expires := (&lifecycle.Drift{BeforeExpiry: s.settings.ReplaceBeforeExpiry}).ExpiringFrom(claim); expires {
		s.kube.After(at.Sub(s.kube.Now()), func() {
			kube.Edit(s.kube, claim, func(claim *v1.NodeClaim) { s.setCondition(claim, v1.ConditionDrifted, lifecycle.ReasonExpiring) })
		})
	}
	if at, expires := lifecycle.ExpiresAt(claim); expires && s.settings.ForcefulExpiry {
		s.kube.After(at.Sub(s.kube.Now()), func() { s.deleteNodeClaim(claim) })
	}
}

// terminate ends the NodeClaim's instance. The controller next asks after it an InstancePoll later,
// and until then the node counts against its pool's budgets.
func (s *simulator) terminate(claim *v1.NodeClaim, node *corev1.Node) {
	s.tally.terminated.Insert(claim.Name)
	s.tally.fleetChanged(s.snapshot())
	s.kube.After(s.timing.InstancePoll, func() {
		if node != nil {
			s.kube.Leave(node)
		}
		s.kube.Remove(claim)
		s.tally.terminated.Delete(claim.Name)
	})
}

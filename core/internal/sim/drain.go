package sim

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
)

// drain is a node that is being deleted.
type drain struct {
	node, claim string
	// next is when it is next looked at.
	began, next time.Time
}

// deleteNodeClaim starts the drain of its node, or ends its instance if it has none.
func (s *simulator) deleteNodeClaim(claim *v1.NodeClaim) {
	if current := s.nodeClaim(claim.Name); current == nil || current.DeletionTimestamp != nil {
		return
	}
	claim = kube.Edit(s.kube, claim, func(claim *v1.NodeClaim) { claim.DeletionTimestamp = new(s.kube.Timestamp()) })
	node := kube.Get[*corev1.Node](s.kube, "", claim.Status.NodeName)
	if node == nil {
		s.terminate(claim, nil)
		return
	}
	kube.Edit(s.kube, node, func(node *corev1.Node) {
		node.DeletionTimestamp = claim.DeletionTimestamp
		if !model.Tainted(node) {
			node.Spec.Taints = append(node.Spec.Taints, model.DisruptedTaint)
		}
	})
	s.drains = append(s.drains, &drain{node: node.Name, claim: claim.Name, began: claim.DeletionTimestamp.Time})
}

// drain takes each drain a step further, once a second.
func (s *simulator) drain() {
	s.drains = slices.DeleteFunc(s.drains, func(d *drain) (over bool) {
		now := s.kube.Now()
		if now.Before(d.next) {
			return false
		}
		d.next = now.Add(time.Second)
		node, claim := kube.Get[*corev1.Node](s.kube, "", d.node), s.nodeClaim(d.claim)
		if !s.vacate(node, claim, d.began) || now.Before(d.began.Add(max(s.timing.MinDrain+time.Second, s.settings.LoadBalancerWait))) {
			return false
		}
		s.terminate(claim, node)
		return true
	})
}

// vacate does what the drain's rules say to the node's pods, and reports whether they await none.
func (s *simulator) vacate(node *corev1.Node, claim *v1.NodeClaim, began time.Time) (drained bool) {
	e := evictor{s}
	steps := e.Pacer(began).Drain(move.DrainOf(node, claim, s.kube.PodsOn(node.Name), s.provisioner, s.kube.Now(), s.snapshot))
	for _, step := range steps {
		switch step.Action {
		case lifecycle.EvictNow:
			e.evict(step.Pod)
		case lifecycle.EvictOrDelete, lifecycle.Delete:
			if step.Pod.DeletionTimestamp == nil {
				s.kube.DeletePod(step.Pod)
				s.tally.evicted(step.Pod, s.kube.State)
			}
		case lifecycle.Surge:
			e.release(step.Pod)
		case lifecycle.GiveBack:
			kube.Edit(s.kube, step.Pod, lifecycle.Restore)
		}
	}
	e.evictChosen(lifecycle.PodsTo(lifecycle.EvictInTurn, steps), began)
	return len(steps) == 0
}

// evictor is the simulator as a move.Evictor.
type evictor struct{ *simulator }

func (e evictor) Pacer(mustGoSince time.Time) lifecycle.Pacer {
	return lifecycle.Pacer{
		Pacing: e.settings.Pacing, Cluster: lookups{e.kube.State, e.simulator}, PDBs: e.kube.State.PDBs(), Memory: &e.evictions,
		Now: e.kube.Now(), MustGoSince: mustGoSince,
	}
}

func (e evictor) NextAttempt(*corev1.Pod) time.Duration { return 0 }

func (e evictor) EvictChosen(_ context.Context, pods []*corev1.Pod, mustGoSince time.Time) []*corev1.Pod {
	return e.evictChosen(pods, mustGoSince)
}

func (e evictor) evictChosen(pods []*corev1.Pod, mustGoSince time.Time) (evicted []*corev1.Pod) {
	for _, siblings := range lo.PartitionBy(pods, model.WorkloadOf) {
		chosen, _ := e.Pacer(mustGoSince).Choose(siblings)
		for _, pod := range chosen {
			if e.evict(pod) {
				evicted = append(evicted, pod)
			}
		}
	}
	return evicted
}

// evict reports whether the pod's PodDisruptionBudget allowed it.
func (e evictor) evict(pod *corev1.Pod) bool {
	if !e.kube.Evict(pod) {
		e.evictions.Forget(pod)
		return false
	}
	e.tally.evicted(pod, e.kube.State)
	return true
}

func (e evictor) Surge(_ context.Context, pod *corev1.Pod) (failed bool, _ error) {
	e.release(pod)
	return lifecycle.SurgeFailure(pod, e.kube.Now()) != nil, nil
}

func (e evictor) release(pod *corev1.Pod) {
	if !model.Released(pod) {
		kube.Edit(e.kube, pod, func(pod *corev1.Pod) { lifecycle.Release(pod, e.kube.Now().Add(e.settings.SurgeTimeout)) })
	}
}

func (e evictor) Restore(_ context.Context, pod *corev1.Pod) error {
	if model.Released(pod) {
		kube.Edit(e.kube, pod, lifecycle.Restore)
	}
	return nil
}

// lookups is the simulator as a lifecycle.Cluster.
type lookups struct {
	*model.State
	s *simulator
}

func (l lookups) Node(name string) *corev1.Node { return kube.Get[*corev1.Node](l.s.kube, "", name) }

// ClaimOf relies on a simulated instance having its NodeClaim's name.
func (l lookups) ClaimOf(node *corev1.Node) *v1.NodeClaim { return l.s.nodeClaim(node.Spec.ProviderID) }

func (l lookups) Pool(name string) *v1.NodePool { return kube.Get[*v1.NodePool](l.s.kube, "", name) }

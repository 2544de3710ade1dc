package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
)

// seatPoll is how often held nodes are looked at while nothing changes.
const seatPoll = time.Second

// hold cordons a node that is about to join, if it has pods to seat.
func (s *simulator) hold(claim *v1.NodeClaim, node *corev1.Node) {
	if !s.holder.Wants(claim, s.kube.Now(), s.snapshot) {
		return
	}
	binding.Hold(node, s.kube.Now())
	s.nextSeating = s.kube.Now()
}

// seat binds pods to the held nodes, and ends the holds that are of no more use.
func (s *simulator) seat() {
	now := s.kube.Now()
	if s.nextSeating.IsZero() || now.Before(s.nextSeating) {
		return
	}
	snap := s.snapshot()
	pass, moves := s.holder.Begin(snap, func(*corev1.Node) bool { return true }), move.Gather(snap.Nodes)
	for _, b := range pass.Bindings {
		s.kube.Bind(b.Pod.Object, b.Node)
	}
	writes := s.holder.End(pass, binding.Outcome{
		Now: now, Progressed: len(pass.Bindings) > 0, InFlight: func(string) bool { return false },
		Moving: func(node *model.Node) bool { return move.Awaits(snap, moves, node) },
	})
	for _, node := range writes.Release {
		kube.Edit(s.kube, node, binding.Release)
	}
	for _, node := range writes.Renew {
		kube.Edit(s.kube, node, func(node *corev1.Node) { binding.Renew(node, now.Add(writes.Lease)) })
	}
	switch {
	case len(pass.Bindings) > 0:
	case slices.ContainsFunc(snap.Nodes, func(node *model.Node) bool { return binding.Marked(node.Object) }):
		s.nextSeating = now.Add(seatPoll)
	default:
		s.nextSeating = time.Time{}
	}
}

package scaleup

import (
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// Pass is one plan, from the look at the cluster until its NodeClaims are created.
type Pass struct {
	// Pods are to be planned into Snapshot. There may be none.
	Pods     []*model.Pod
	Snapshot *model.Snapshot

	provisioner *Provisioner
	// mu guards found, since NodeClaims are created side by side.
	mu    sync.Mutex
	found *room
}

// Nomination says where pods are expected.
type Nomination struct {
	Pods []fit.Share
	// NodeClaim is nil for a node that is not managed, and Node for one that has yet to join.
	NodeClaim *v1.NodeClaim
	Node      *corev1.Node
	// Until leaves time for the next batch to renew the nomination, even if it is the longest:
	//
	//	now + max(2 * BatchMaxDuration, MinNomination)
	Until time.Time
}

// Begin starts a pass.
func (p *Provisioner) Begin(snap *model.Snapshot) *Pass {
	pass := &Pass{provisioner: p, found: newRoom(snap)}
	pass.Snapshot, pass.Pods = view.Demand(snap, view.Refused)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.buffered = len(snap.Placeholders) > 0
	return pass
}

// Planned nominates the existing nodes to which the plan gives pods.
func (p *Pass) Planned(plan *provision.Plan, now time.Time) {
	for _, existing := range plan.Existing {
		p.nominate(Nomination{Pods: existing.Pods, NodeClaim: existing.Node.Claim, Node: existing.Node.Object}, now)
		if !existing.Node.Initialized {
			p.found.expect(existing.Pods, existing.Node.Claim.Name)
		}
	}
	for _, node := range plan.Nodes {
		p.found.expect(node.Pods, notCreated)
	}
	for _, unplaced := range plan.Unplaced {
		if unplaced.Pod.Object.Spec.NodeName == "" {
			p.found.unplaced[unplaced.Pod.Workload] += unplaced.Count
		} else {
			p.found.stranded[unplaced.Pod.Object.UID] = true
		}
	}
}

// Created nominates the NodeClaim that was made for one of the plan's new nodes.
func (p *Pass) Created(node *nodeclaim.Planned, claim *v1.NodeClaim, now time.Time) {
	p.nominate(Nomination{Pods: node.Pods, NodeClaim: claim}, now)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.found.expect(node.Pods, claim.Name)
}

// Finish lets drains go by the room that the pass found.
func (p *Pass) Finish() { p.provisioner.room.Store(p.found) }

func (p *Pass) nominate(n Nomination, now time.Time) {
	// The disruption planner sees placeholders itself, and a nomination for them would never end.
	n.Pods = lo.Reject(n.Pods, func(share fit.Share, _ int) bool { return share.Pod.Placeholder() })
	if len(n.Pods) == 0 {
		return
	}
	config := &p.provisioner.config
	n.Until = now.Add(max(2*config.Settings.BatchMaxDuration, config.MinNomination))
	config.Nominate(n)
}

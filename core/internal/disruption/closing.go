package disruption

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// AnnotationCloseDrifted, if "false" on a NodePool, keeps its drifted nodes open while they wait for pods to finish.
const AnnotationCloseDrifted = "dovetail.sh/close-drifted-nodes"

// Closed reports whether the node has the cordon with which a drifted node waits.
func Closed(node *corev1.Node) bool {
	return node != nil && lo.HasKey(node.Annotations, model.AnnotationClosed)
}

// toClose names the nodes that are to take no new pods. A drifted node that waits for some pods to
// finish would otherwise be given more of the kind, and never drain. It stays closed once they have
// finished, until its move.
func (p *pass) toClose(ctx context.Context) map[string]bool {
	closed := map[string]bool{}
	for _, node := range p.Snapshot.Nodes {
		stay := p.result.Stays[node.Name]
		waits := stay.Wanted == CauseDrifted && slices.Contains([]Code{DoNotDisrupt, LosesWork, PDB}, stay.Code) && p.awaitsPods(node)
		if (waits || Closed(node.Object)) && p.mayClose(node) {
			closed[node.Name] = true
		}
	}
	for _, name := range p.neededOpen(ctx, closed) {
		delete(closed, name)
	}
	return closed
}

// awaitsPods reports whether a pod on the node must finish before a move can start.
func (p *pass) awaitsPods(node *model.Node) bool {
	return lifecycle.LosesWork(p.Snapshot, node) || hasProtectedPod(node, p.now)
}

// mayClose reports whether the node would be replaced but for its pods, and new nodes can take new pods.
func (p *pass) mayClose(node *model.Node) bool {
	pool := p.Snapshot.Pool(node.Pool)
	if pool == nil || !node.Drifted() || pool.Annotations[AnnotationCloseDrifted] == "false" || p.static(node) {
		return false
	}
	kept := lifecycle.DoNotDisrupt(node.Object) || lo.HasKey(p.Exempt, node.Claim.Name) || p.paused(node.Pool) || p.inherited(node, CauseDrifted) != nil
	return !kept && p.allowance(node.Pool, CauseDrifted).nodes > 0 && pool.Catalog != nil && p.broken(node.Pool) == nil
}

// neededOpen names those of the closed nodes that have room for a pod which no new node will take,
// or which has waited too long for one.
func (p *pass) neededOpen(ctx context.Context, closed map[string]bool) []string {
	pending := lo.Filter(p.Snapshot.Pending, func(pod *model.Pod, _ int) bool { return pod.Unschedulable() })
	if len(closed) == 0 || len(pending) == 0 {
		return nil
	}
	starved, recent := lo.FilterReject(pending, func(pod *model.Pod, _ int) bool {
		return p.now.Sub(pod.Object.CreationTimestamp.Time) > tuning.maxPendingWait
	})
	plan, err := provision.Decide(ctx, p.Snapshot, recent, p.Policy)
	if err != nil {
		return nil
	}
	starved = append(starved, lo.Map(plan.Unplaced, func(u provision.Unplaced, _ int) *model.Pod { return u.Pod })...)
	// Suppose that the closed nodes were open, and that no new node came.
	opened := *p.Snapshot
	opened.Nodes = lo.FilterMap(opened.Nodes, func(node *model.Node, _ int) (*model.Node, bool) {
		if !closed[node.Name] {
			return node, node.Initialized
		}
		open := *node
		open.Taints = lo.Reject(node.Taints, func(t corev1.Taint, _ int) bool { return t.Key == corev1.TaintNodeUnschedulable })
		return &open, true
	})
	used, err := provision.OnExistingNodes(ctx, &opened, starved, p.Policy)
	if err != nil {
		return nil
	}
	return lo.Map(used, func(e provision.ExistingNode, _ int) string { return e.Node.Name })
}

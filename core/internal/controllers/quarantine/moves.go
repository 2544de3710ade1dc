package quarantine

import (
	"context"
	"slices"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// MovePlanner is [disruption.Plan].
type MovePlanner func(context.Context, disruption.Input) (*disruption.Result, error)

// PlanMoves leaves out what makes the planner panic, so that the other nodes still move. A node
// stays if its pool, or a pod that would have to leave it, is left out.
func (w *Ward) PlanMoves(ctx context.Context, in disruption.Input, planner MovePlanner) (*disruption.Result, error) {
	var result *disruption.Result
	plan := func() (err error) {
		result, err = planner(ctx, w.Screen(in))
		return err
	}
	try := func(shown filter) error {
		// No node is exempt, or a pod that fails only when its node is weighed would go unnoticed.
		trial := in
		trial.Snapshot = without(in.Snapshot, shown)
		_, err := planner(ctx, trial)
		return err
	}
	listPods := func() []*model.Pod {
		bound := lo.FlatMap(in.Snapshot.Nodes, func(node *model.Node, _ int) []*model.Pod { return node.Pods })
		return slices.Concat(in.Snapshot.Pending, in.Snapshot.Placeholders, bound)
	}
	if err := w.isolate(ctx, in.Snapshot, listPods, plan, try); err != nil {
		return nil, err
	}
	return result, nil
}

// Screen returns the input without what the ward holds, and with the nodes that must stay for
// that exempt. Use it for each check of the planned moves, which would meet the same fault.
// It may be called from several goroutines while no plan is being made.
func (w *Ward) Screen(in disruption.Input) disruption.Input {
	if len(w.since) == 0 {
		return in
	}
	whole := in.Snapshot
	in.Snapshot, in.Exempt = without(whole, w.free), map[string]disruption.Stay{}
	for _, node := range whole.Nodes {
		if culprit := w.culpritOn(whole, node); culprit != "" {
			in.Exempt[node.Claim.Name] = disruption.Stay{Code: disruption.Unreadable, Detail: "planning for " + culprit + " " + setAside}
		}
	}
	return in
}

// culpritOn names the pool or pod for which one of our nodes must stay, or is "".
func (w *Ward) culpritOn(snap *model.Snapshot, node *model.Node) string {
	if len(w.since) == 0 || node.Claim == nil || node.Object == nil {
		return ""
	}
	if pool := snap.Pool(node.Pool); pool != nil && !w.free(poolSuspect(pool)) {
		return "NodePool " + pool.Name
	}
	for _, pod := range node.Pods {
		if pod.Movable() && !w.free(podSuspect(pod)) {
			return "pod " + pod.String()
		}
	}
	return ""
}

// without returns a copy of the snapshot with the same nodes in the same order. A pool that is not
// shown keeps only its name, and a bound pod only the room that it takes.
func without(snap *model.Snapshot, shown filter) *model.Snapshot {
	podShown := func(pod *model.Pod, _ int) bool { return shown(podSuspect(pod)) }
	view := *snap
	view.Pending, view.Placeholders = lo.Filter(snap.Pending, podShown), lo.Filter(snap.Placeholders, podShown)
	view.Pools = lo.Map(snap.Pools, func(pool *model.Pool, _ int) *model.Pool {
		if shown(poolSuspect(pool)) {
			return pool
		}
		return &model.Pool{NodePool: &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: pool.Name, UID: pool.UID}}}
	})
	view.Nodes = lo.Map(snap.Nodes, func(node *model.Node, _ int) *model.Node {
		kept := lo.Filter(node.Pods, podShown)
		if len(kept) == len(node.Pods) {
			return node
		}
		emptied := *node
		emptied.Pods, emptied.Groups, emptied.AntiAffinityGroups = nil, nil, nil
		refilled := emptied.WithPods(kept...)
		refilled.Requested = node.Requested
		return refilled
	})
	return &view
}

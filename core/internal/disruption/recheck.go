package disruption

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/outgrown"
	"github.com/dovetail-autoscaler/dovetail/core/internal/whatif"
)

// Recheck says, for each of the moves, why it may not start on a fresher snapshot, or nil if
// it may. Each is judged as if those before it that pass had started.
func Recheck(ctx context.Context, in Input, moves []*Move) ([]*Stay, error) {
	r := newReview(in)
	r.placePlaceholders(ctx)
	stays, sets := make([]*Stay, len(moves)), make([][]*model.Node, len(moves))
	for i, move := range moves {
		sets[i], stays[i] = r.afresh(move)
	}
	candidates := lo.Uniq(lo.Flatten(sets))
	if len(candidates) == 0 {
		return stays, ctx.Err()
	}
	whatIf, taken := whatif.New(r.Snapshot, in.Policy, r.waiting, candidates), map[*model.Node]bool{}
	for i, move := range moves {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		switch {
		case stays[i] != nil:
		case slices.ContainsFunc(sets[i], func(node *model.Node) bool { return taken[node] }):
			stays[i] = stayf(Leaving, "another move removes one of its nodes")
		default:
			stays[i] = r.reserve(whatIf, move, sets[i])
		}
		if stays[i] == nil {
			r.spend(sets[i])
			for _, node := range sets[i] {
				taken[node] = true
			}
		}
	}
	return stays, nil
}

// reserve takes the room that the move of these nodes needs, or says why it may not start.
func (r *review) reserve(whatIf *whatif.Cluster, move *Move, nodes []*model.Node) *Stay {
	if stay := r.overdrawn(nodes, move.Cause); stay != nil {
		return stay
	}
	if r.static(nodes[0]) {
		return r.reserveStatic(nodes[0])
	}
	switch trial, ok := whatIf.Holds(nodes, move.Add); {
	case !ok:
		return stayf(ClusterMoved, "a replacement is out of stock, dearer than planned, or no longer allowed by its NodePool")
	case trial.Stuck != nil && r.sheds(move.Cause, len(move.Add), nodes):
	case trial.Stuck != nil:
		return noRoom(trial.Stuck)
	case move.Cause == CauseUnderutilized && len(r.Snapshot.Commitments) > 0 && !stillSaves(r.Snapshot, whatIf, nodes, trial):
		return stayf(ClusterMoved, "the commitments' use has changed, and it would no longer lower the bill")
	default:
		whatIf.Commit(trial)
	}
	return nil
}

// sheds reports whether the move removes an expired node even though its pods have no place.
func (r *review) sheds(cause Cause, replacements int, nodes []*model.Node) bool {
	return cause == CauseExpired && replacements == 0 && len(nodes) == 1 && r.sparable(nodes)
}

func stillSaves(snap *model.Snapshot, whatIf *whatif.Cluster, nodes []*model.Node, trial *whatif.Trial) bool {
	list := cost.NewPriceList(snap)
	covered, _ := whatIf.Covered(nodes)
	return trial.Price < lo.SumBy(nodes, func(node *model.Node) float64 { return list.Weigh(node).Billed })-covered
}

// afresh returns the move's nodes as they are now, or why one of them must stay.
func (r *review) afresh(move *Move) ([]*model.Node, *Stay) {
	var nodes []*model.Node
	for _, old := range move.Remove {
		node := r.Snapshot.Node(old.Name)
		if node == nil || node.Claim == nil || node.Claim.UID != old.Claim.UID {
			return nil, stayf(ClusterMoved, "node %s is gone", old.Name)
		}
		stay := r.exempt(node)
		if stay == nil {
			stay = lo.CoalesceOrEmpty(r.inapplicable(node, move.Cause), r.tooEarly(node, move.Cause))
		}
		if stay == nil && move.Cause == CauseUnderutilized && evictions(node) > evictions(old) {
			stay = stayf(ClusterMoved, "it has gained pods")
		}
		if stay != nil {
			return nil, about(node, stay)
		}
		nodes = append(nodes, node)
	}
	if move.Cause == CauseOutgrown {
		if crowded := outgrown.Nodes(r.Snapshot); !lo.EveryBy(nodes, func(node *model.Node) bool { return lo.HasKey(crowded, node) }) {
			return nil, stayf(ClusterMoved, "its DaemonSets have room now")
		}
	}
	return nodes, nil
}

// Confirm says why the move of that ID among in.Underway may not delete its old nodes, or nil
// if it may. Call it once they are tainted and the replacements are initialized.
func Confirm(ctx context.Context, in Input, id string) (*Stay, error) {
	move, found := lo.Find(in.Underway, func(u Underway) bool { return u.ID == id })
	if !found {
		return nil, fmt.Errorf("move %s is not under way", id)
	}
	r := newReview(in, move.Remove...)
	r.handingOver = move.HandingOver
	var nodes []*model.Node
	ready := 0
	for _, node := range r.Snapshot.Nodes {
		switch {
		case node.Claim == nil || node.Deleting:
		case slices.Contains(move.Remove, node.Claim.Name):
			nodes = append(nodes, node)
		case slices.Contains(move.Add, node.Claim.Name) && node.Initialized && !node.Broken && !node.Departing:
			ready++
		}
	}
	if ready < len(move.Add) {
		return stayf(ClusterMoved, "a replacement is gone or not ready"), nil
	}
	for _, node := range nodes {
		stay := r.exempt(node)
		if stay == nil {
			stay = r.inapplicable(node, move.Cause)
		}
		if stay == nil && move.Cause.Saves() {
			stay = r.outworked(node, move)
		}
		if stay != nil {
			return about(node, stay), nil
		}
	}
	// The move has its place among those that are leaving. Only a budget that has since closed,
	// or nodes that have since failed, can take it away.
	for pool, u := range r.usage {
		u.Disrupted = lo.CountBy(r.Snapshot.Nodes, func(node *model.Node) bool {
			return node.Broken && node.Pool == pool && node.Claim != nil && !node.Departing && !slices.Contains(nodes, node)
		})
		r.usage[pool], r.departures[pool] = u, 0
	}
	// In a handover, the rehearsal would seek room for both a pod and its successor. A static pool
	// keeps its size whatever the demand, so pending pods that filled the replacement stop nothing.
	if stay := r.overBudget(nodes, move.Cause); stay != nil || move.HandingOver || lo.SomeBy(nodes, r.static) || lo.SumBy(nodes, evictions) == 0 {
		return stay, ctx.Err()
	}
	trial, _ := whatif.New(r.Snapshot, in.Policy, r.waiting, nodes).Holds(nodes, nil)
	if trial.Stuck != nil && !r.sheds(move.Cause, len(move.Add), nodes) {
		return noRoom(trial.Stuck), ctx.Err()
	}
	return nil, ctx.Err()
}

package sim

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// gauge is a value that changes in steps, with its integral over time.
type gauge struct {
	value float64
	since time.Time
	// area is the sum of value × seconds, up to since.
	area float64
}

func (g *gauge) set(value float64, now time.Time) {
	g.area, g.value, g.since = g.total(now), value, now
}

func (g *gauge) total(now time.Time) float64 { return g.area + g.value*now.Sub(g.since).Seconds() }

// tally measures a simulation, as the local cluster's benchmark does a live run. Daemon pods count for nothing.
type tally struct {
	move.NoObserver
	// cost is by the hour, nodes counts instances, pods those that are not being deleted, and pending those of them without a node.
	cost, nodes, pods, pending gauge
	launches, rolledBack       int
	evictions, outages         map[model.Owner]int
	moves                      map[disruption.Cause]int
	// terminated names the NodeClaims that have outlived their instance.
	terminated sets.Set[string]
	// unplaced are the pods that the last plan had no place for.
	unplaced []provision.Unplaced
}

func newTally(start time.Time) tally {
	zero := gauge{since: start}
	return tally{
		cost: zero, nodes: zero, pods: zero, pending: zero, terminated: sets.New[string](),
		evictions: map[model.Owner]int{}, outages: map[model.Owner]int{}, moves: map[disruption.Cause]int{},
	}
}

func (t *tally) fleetChanged(snap *model.Snapshot) {
	running := lo.Filter(snap.Nodes, func(node *model.Node, _ int) bool { return node.Claim != nil && !t.terminated.Has(node.Claim.Name) })
	t.cost.set(bill(snap, running), snap.Now)
	t.nodes.set(float64(len(running)), snap.Now)
}

// bill is what the nodes cost an hour, with the commitments, which are paid for whether or not they are used.
func bill(snap *model.Snapshot, nodes []*model.Node) float64 {
	return cost.StatementOf(snap, nodes).Total(nodes)
}

// podChanged takes nil for the side of the change on which the pod does not exist.
func (t *tally) podChanged(before, after *corev1.Pod, now time.Time) {
	count := func(pod *corev1.Pod, sign float64) {
		if pod == nil || pod.DeletionTimestamp != nil || model.OwnedByDaemonSet(pod) {
			return
		}
		t.pods.set(t.pods.value+sign, now)
		if pod.Spec.NodeName == "" {
			t.pending.set(t.pending.value+sign, now)
		}
	}
	count(before, -1)
	count(after, 1)
}

// evicted takes the pod as it was before its eviction, and the state as it is after.
func (t *tally) evicted(pod *corev1.Pod, state *model.State) {
	if model.OwnedByDaemonSet(pod) {
		return
	}
	workload := model.WorkloadOf(pod)
	t.evictions[workload]++
	serves := func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && model.PodReady(pod) }
	if serves(pod) && !slices.ContainsFunc(state.PodsOf(workload), serves) {
		t.outages[workload]++
	}
}

func (t *tally) Started(_ context.Context, m *move.Move, _ *disruption.Move) { t.moves[m.Cause]++ }

func (t *tally) RolledBack(context.Context, *move.Move, move.RollBack) { t.rolledBack++ }

package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

const (
	// mostRepacks bounds the tries, each without the nodes that the last found to be stuck.
	mostRepacks = 3
	// fullest is how full consolidation gets nodes that it may only remove, and not replace.
	fullest = 0.85
)

// estimate does at once what the planner would do over hours: it picks the nodes whose removal
// earns its evictions, and plans for all their pods together.
func (f *fleet) estimate(ctx context.Context) error {
	free := func(node *model.Node, _ int) bool { return len(f.held[node.Name]) == 0 }
	// A spot node can go, but no other spot node may take its place.
	fixed := func(node *model.Node, _ int) bool { return spot(node) && !f.rules.SpotToSpot }
	if err := f.squeeze(ctx, lo.Filter(lo.Filter(priced(f.Snapshot), free), fixed)); err != nil {
		return err
	}
	prices, byPool := listPrices(f.Snapshot), lo.GroupBy(priced(f.Snapshot), poolOf)
	var picked []*model.Node
	for _, pool := range f.Pools {
		if nodes := byPool[pool.Name]; len(nodes) > 0 {
			candidates := lo.Reject(lo.Filter(nodes, free), fixed)
			picked = append(picked, disruption.Wasteful(pool.NodePool, nodes, candidates, prices, f.gauge(pool, nodes), f.rules.EvictionCost)...)
		}
	}
	for try := 0; try < mostRepacks && len(picked) > 0; try++ {
		pods := movable(picked...)
		next, plan, err := f.rehouse(ctx, f.withNodes(f.without(picked)), pods)
		if err != nil {
			return err
		}
		if len(plan.Unplaced) > 0 {
			picked = f.withoutStuck(picked, plan, true)
			continue
		}
		if saving := bill(f.Snapshot) - bill(next); saving > 0 && saving >= f.rules.EvictionCost*float64(len(pods)) {
			f.Snapshot = next
			return nil
		}
		break
	}
	// The pods' constraints cost more than their size shows, so only try the room that there is.
	return f.squeeze(ctx, picked)
}

// gauge returns a quick bound on the price of new nodes for the pods of some of the pool's nodes.
func (f *fleet) gauge(pool *model.Pool, nodes []*model.Node) func([]*model.Node) float64 {
	bare := *f.Snapshot
	if bare.Nodes = nil; !closed(pool) {
		bare.Pools = []*model.Pool{pool}
	}
	// It needs only to know which resources count.
	classes := lo.UniqBy(movable(nodes...), func(pod *model.Pod) *model.Class { return pod.Class })
	probes := lo.UniqBy(classes, func(pod *model.Pod) string { return fmt.Sprint(slices.Sorted(maps.Keys(pod.Class.Requests))) })
	return scheduler.NewWhatIf(&bare, f.rules.Policy, nil, []*model.Node{{Pods: probes}}).Bound
}

// withoutStuck returns the nodes all of whose pods the plan has a place for.
func (f *fleet) withoutStuck(nodes []*model.Node, plan *scheduler.Plan, note bool) []*model.Node {
	left := lo.SliceToMap(plan.Unplaced, func(u scheduler.Unplaced) (*model.Pod, bool) { return u.Pod, true })
	return lo.Filter(nodes, func(node *model.Node, _ int) bool {
		pod, stuck := lo.Find(node.Pods, func(pod *model.Pod) bool { return left[pod] })
		if stuck && note {
			f.stuck[node.Name] = pod
		}
		return !stuck
	})
}

// squeeze removes the emptiest of the candidates, as far as their pools' other nodes have room.
func (f *fleet) squeeze(ctx context.Context, candidates []*model.Node) error {
	room := map[string]model.Resources{}
	for _, node := range priced(f.Snapshot) {
		room[node.Pool] = lo.ValueOr(room, node.Pool, model.Resources{})
		for name, amount := range node.Allocatable {
			room[node.Pool][name] += int64(fullest*float64(amount)) - node.Requested[name]
		}
	}
	use := lo.SliceToMap(candidates, func(node *model.Node) (*model.Node, float64) { return node, shareOf(node, node.Requested) })
	slices.SortStableFunc(candidates, func(a, b *model.Node) int { return cmp.Compare(use[a], use[b]) })
	picked := lo.Filter(candidates, func(node *model.Node, _ int) bool {
		fits := lo.EveryBy([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, func(name corev1.ResourceName) bool {
			return room[node.Pool][name] >= int64(fullest*float64(node.Allocatable[name]))
		})
		if fits = fits || len(movable(node)) == 0; fits {
			for name, amount := range node.Allocatable {
				room[node.Pool][name] -= int64(fullest * float64(amount))
			}
		}
		return fits
	})
	if len(picked) == 0 {
		return nil
	}
	rest := f.withNodes(f.without(picked))
	rest.Pools = nil
	plan, err := scheduler.Provision(ctx, rest, movable(picked...), f.rules.Policy)
	if err != nil {
		return err
	}
	gone := f.withoutStuck(picked, plan, false)
	moved := lo.Keyify(movable(gone...))
	f.Snapshot = f.withNodes(withGuests(f.without(gone), plan, func(pod *model.Pod) bool { return lo.HasKey(moved, pod) }))
	return nil
}

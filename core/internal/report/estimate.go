package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/whatif"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// maxRepacks bounds the tries, each without the nodes that the last found to be stuck.
	maxRepacks = 3
	// fullest is how full consolidation gets a pool by removing nodes alone.
	fullest = 0.85
)

// estimate does in two steps what the planner would do over hours. It removes the nodes whose pods
// fit on others, and then replaces, all together, those of the rest that would earn their evictions.
// Replacing first would come out far cheaper than the planner does, since many a node that has taken
// on pods is no longer worth replacing. The planner also stops once a move would not earn its
// evictions, so each new node carries the most that it could leave unsaved as a margin.
func (f *fleet) estimate(ctx context.Context) error {
	free := func(node *model.Node, _ int) bool { return len(f.pinned[node.Name]) == 0 }
	// A spot node can go, but no other spot node may take its place.
	fixed := func(node *model.Node, _ int) bool {
		return f.Labels.NodeTraits(node.Labels).Interruptible && f.settings.SpotToSpot == disruption.SpotGateOff
	}
	evictionCost := func(node *model.Node) float64 { return f.settings.EvictionCostOn(f.Snapshot, node) }
	if err := f.squeeze(ctx, lo.Filter(priced(f.Snapshot), free)); err != nil {
		return err
	}
	prices, byPool := listPrices(f.Snapshot), lo.GroupBy(priced(f.Snapshot), poolOf)
	var picked []*model.Node
	market := f.market(byPool, prices)
	for _, pool := range market.Pools {
		if nodes := byPool[pool.Name]; len(nodes) > 0 {
			candidates := lo.Reject(lo.Filter(nodes, free), fixed)
			picked = append(picked, disruption.Wasteful(pool.NodePool, nodes, candidates, prices, f.gauge(market, pool, nodes), evictionCost)...)
		}
	}
	for try := 0; try < maxRepacks && len(picked) > 0; try++ {
		pods := model.MovablePods(picked)
		rest := f.withNodes(f.without(picked))
		rest.Pools = market.Pools
		next, plan, err := f.rehouse(ctx, rest, pods)
		if err != nil {
			return err
		}
		if len(plan.Unplaced) > 0 {
			picked = f.withoutStuck(picked, plan, true)
			continue
		}
		prices = listPrices(next)
		for _, node := range next.Nodes {
			if f.Node(node.Name) == nil {
				f.margins[node.Name] = disruption.Slack(node, prices[node.Name], evictionCost(node))
			}
		}
		if f.costOf(next) < f.cost() && bill(f.Snapshot)-bill(next) >= f.settings.EvictionCost*float64(len(pods)) {
			f.Snapshot = next
			return nil
		}
		break
	}
	return nil
}

// market returns the snapshot with each pool's dearer offerings out of stock. A move takes away
// few nodes, so it never gets to the very large ones that one plan for all the pods would buy.
func (f *fleet) market(byPool map[string][]*model.Node, prices map[string]float64) *model.Snapshot {
	type key struct {
		catalog *cloudprovider.Catalog
		ceiling float64
	}
	capped := map[key]*cloudprovider.Catalog{}
	return withPools(f.Snapshot, func(pool *model.Pool) {
		if pool.Catalog == nil {
			return
		}
		nodes := lo.CoalesceSliceOrEmpty(byPool[pool.Name], f.Nodes)
		ceiling := lo.Max(lo.Map(nodes, func(node *model.Node, _ int) float64 { return prices[node.Name] }))
		alike := key{pool.Catalog, ceiling}
		if capped[alike] == nil {
			capped[alike] = withOfferings(pool.Catalog, func(o *cloudprovider.Offering) { o.Unavailable = o.Unavailable || o.Price > ceiling })
		}
		pool.Catalog = capped[alike]
	})
}

// gauge returns a quick bound on the price of new nodes for the pods of some of the pool's nodes.
func (f *fleet) gauge(market *model.Snapshot, pool *model.Pool, nodes []*model.Node) func([]*model.Node) float64 {
	bare := *market
	if bare.Nodes = nil; !closed(pool) {
		bare.Pools = []*model.Pool{pool}
	}
	// It needs only to know which resources count.
	onePerGroup := lo.UniqBy(model.MovablePods(nodes), func(pod *model.Pod) *model.PodGroup { return pod.Group })
	probes := lo.UniqBy(onePerGroup, func(pod *model.Pod) string { return fmt.Sprint(slices.Sorted(maps.Keys(pod.Group.Requests))) })
	return whatif.Gauge(&bare, f.settings.Policy, probes)
}

// withoutStuck returns the nodes all of whose pods the plan has a place for.
func (f *fleet) withoutStuck(nodes []*model.Node, plan *provision.Plan, note bool) []*model.Node {
	left := lo.SliceToMap(plan.Unplaced, func(u provision.Unplaced) (*model.Pod, bool) { return u.Pod, true })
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
	use := lo.SliceToMap(candidates, func(node *model.Node) (*model.Node, float64) { return node, cost.Fullness(node) })
	slices.SortStableFunc(candidates, func(a, b *model.Node) int { return cmp.Compare(use[a], use[b]) })
	prices := listPrices(f.Snapshot)
	picked := lo.Filter(candidates, func(node *model.Node, _ int) bool {
		if prices[node.Name] < f.settings.EvictionCost*float64(len(node.MovablePods())) {
			return false
		}
		fits := lo.EveryBy([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, func(name corev1.ResourceName) bool {
			return room[node.Pool][name] >= int64(fullest*float64(node.Allocatable[name]))
		})
		if fits = fits || len(node.MovablePods()) == 0; fits {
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
	plan, err := provision.Decide(ctx, rest, model.MovablePods(picked), f.settings.Policy)
	if err != nil {
		return err
	}
	gone := f.withoutStuck(picked, plan, false)
	moved := lo.Keyify(model.MovablePods(gone))
	next := f.withNodes(withGuests(f.without(gone), plan, func(pod *model.Pod) bool { return lo.HasKey(moved, pod) }))
	// A commitment goes on charging for a node that is gone.
	if bill(f.Snapshot)-bill(next) >= f.settings.EvictionCost*float64(len(moved)) {
		f.Snapshot = next
	}
	return nil
}

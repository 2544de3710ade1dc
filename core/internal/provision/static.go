package provision

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/explain"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
)

// balancePremium is how much dearer than the cheapest zone another may be, and still get its
// share of a static pool. Spot prices differ by zone, and would otherwise put the pool in one.
const balancePremium = 1.25

// Obstacle says why a static pool gets fewer nodes than were asked for. The zero value is none.
type Obstacle struct {
	Code   explain.Code
	Reason string
}

// Replicas plans count more nodes of a static pool: first what is paid for already, and then the
// cheapest offering in each zone, with the zones balanced. The pool's own limits are the caller's to keep.
func Replicas(ctx context.Context, snap *model.Snapshot, policy fit.Policy, pool *model.Pool, count int) ([]*nodeclaim.Planned, Obstacle, error) {
	anywhere, why, err := planNodes(ctx, snap, policy, pool, fit.NodeRequest{ByZone: map[string]int{"": count}})
	if len(anywhere) == 0 {
		return nil, why, err
	}
	paidFor := lo.Filter(anywhere, func(n *nodeclaim.Planned, _ int) bool { return n.Offering.Allotment != nil || n.Covered > 0 })
	wanted := lo.CountValuesBy(paidFor, func(n *nodeclaim.Planned) string { return n.Offering.Zone })
	zones, err := cheapZones(ctx, snap, policy, pool, wanted)
	if len(zones) == 0 {
		return anywhere, why, err
	}
	have := lo.CountValuesBy(snap.Nodes, func(n *model.Node) string {
		return lo.Ternary(n.Pool == pool.Name && !n.Departing, n.Labels[corev1.LabelTopologyZone], "")
	})
	for range len(anywhere) - len(paidFor) {
		wanted[slices.MinFunc(zones, func(a, b string) int { return have[a] + wanted[a] - have[b] - wanted[b] })]++
	}
	balanced, _, err := planNodes(ctx, snap, policy, pool, fit.NodeRequest{ByZone: wanted})
	return lo.Ternary(len(balanced) < len(anywhere), anywhere, balanced), why, err
}

// Successor plans the node that takes the place of one of a static pool's, which the snapshot
// shows as deleting. As far as the pool allows, it is in the same zone, where the pods' volumes
// are, and has room for the same pods.
func Successor(ctx context.Context, snap *model.Snapshot, policy fit.Policy, old *model.Node) (node *nodeclaim.Planned, why Obstacle, err error) {
	load := model.Resources{}
	for _, pod := range old.MovablePods() {
		load.Add(pod.Group.Requests, pod.Count)
	}
	zones := []string{old.Labels[corev1.LabelTopologyZone], ""}
	// A regional node has no zone to keep, and is bought again only if no zonal one serves.
	if model.IsRegional(snap.Labels, zones[0]) {
		zones = zones[1:]
	}
	for _, requests := range []model.Resources{load, nil} {
		for _, zone := range zones {
			var nodes []*nodeclaim.Planned
			nodes, why, err = planNodes(ctx, snap, policy, snap.Pool(old.Pool), fit.NodeRequest{ByZone: map[string]int{zone: 1}, Room: requests})
			if len(nodes) > 0 || err != nil {
				return lo.FirstOrEmpty(nodes), Obstacle{}, err
			}
		}
	}
	return nil, why, nil
}

// planNodes puts a request for nodes through the same search as pods, so that it keeps to minValues,
// alternative types, reservations, commitments and the cluster's limits.
func planNodes(ctx context.Context, snap *model.Snapshot, policy fit.Policy, pool *model.Pool, request fit.NodeRequest) ([]*nodeclaim.Planned, Obstacle, error) {
	p := request.Compile(snap, pool, policy)
	best := newOutcome(p).bestOverSpending(func(start *Outcome) *Outcome { return search(ctx, start) })
	if err := ctx.Err(); err != nil {
		return nil, Obstacle{}, err
	}
	var plan Plan
	var why Obstacle
	for _, n := range plan.addNodes(best) {
		// Equal nodes share their maps, and the caller adds the pods that it finds for each.
		n.Requested = maps.Clone(n.Requested)
	}
	if len(p.BarrenPools) > 0 {
		reason := explain.NewExplainer(best.State).BarrenPool(p.BarrenPools[0].Pool)
		why = Obstacle{reason.Code, reason.Text}
	} else if lo.Sum(best.Left) > 0 {
		why = Obstacle{explain.NoOffering, "nothing that it allows is in stock, has room for the DaemonSets, meets its minValues and fits the cluster's limits"}
	}
	return plan.Nodes, why, nil
}

// cheapZones returns, cheapest first, the zones in which one more node than is taken costs
// within balancePremium of the least.
func cheapZones(ctx context.Context, snap *model.Snapshot, policy fit.Policy, pool *model.Pool, taken map[string]int) ([]string, error) {
	counts := map[string]int{}
	for _, typ := range pool.Catalog.InstanceTypes {
		for i := range typ.Offerings {
			counts[typ.Offerings[i].Zone] = taken[typ.Offerings[i].Zone] + 1
		}
	}
	// These nodes are only priced, so the cluster's limits need not have room for them all.
	unlimited := *snap
	unlimited.Limits = nil
	nodes, _, err := planNodes(ctx, &unlimited, policy, pool, fit.NodeRequest{ByZone: counts})
	prices := map[string]float64{}
	for zone, own := range lo.GroupBy(nodes, func(n *nodeclaim.Planned) string { return n.Offering.Zone }) {
		if len(own) == counts[zone] {
			prices[zone] = lo.Max(lo.Map(own, func(n *nodeclaim.Planned, _ int) float64 {
				return cost.Quote{Type: n.Type, Offering: n.Offering}.Rank()
			}))
		}
	}
	// Regional nodes get no share of the pool. They are bought where no zone has any.
	maps.DeleteFunc(prices, func(zone string, _ float64) bool { return model.IsRegional(snap.Labels, zone) })
	maxPrice := balancePremium * lo.Min(lo.Values(prices))
	zones := lo.Filter(lo.Keys(prices), func(zone string, _ int) bool { return prices[zone] <= maxPrice })
	slices.SortFunc(zones, func(a, b string) int { return cmp.Or(cmp.Compare(prices[a], prices[b]), cmp.Compare(a, b)) })
	return zones, err
}

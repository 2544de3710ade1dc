package provision

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
)

// balancePremium is how much dearer than the cheapest zone another may be, and still get its
// share of a static pool. Spot prices differ by zone, and would otherwise put the pool in one.
const balancePremium = 1.25

// Replicas plans count more nodes of a static pool: first what is paid for already, and then the
// cheapest offering in each zone, with the zones balanced. The pool's own limits are the
// caller's to keep. If there are fewer nodes than asked for, why says so.
func Replicas(ctx context.Context, snap *model.Snapshot, policy fit.Policy, pool *model.Pool, count int) (nodes []*nodeclaim.Planned, why string, err error) {
	s := newStatic(snap, policy, pool)
	anywhere, why, err := s.plan(ctx, map[string]int{"": count}, nil)
	if len(anywhere) == 0 {
		return nil, why, err
	}
	paidFor := lo.Filter(anywhere, func(n *nodeclaim.Planned, _ int) bool { return n.Offering.Allotment != nil || n.Covered > 0 })
	wanted := lo.CountValuesBy(paidFor, func(n *nodeclaim.Planned) string { return n.Offering.Zone })
	zones, err := s.cheapZones(ctx, wanted)
	if len(zones) == 0 {
		return anywhere, why, err
	}
	have := lo.CountValuesBy(snap.Nodes, func(n *model.Node) string {
		return lo.Ternary(n.Pool == pool.Name && !n.Departing, n.Labels[corev1.LabelTopologyZone], "")
	})
	for range len(anywhere) - len(paidFor) {
		wanted[slices.MinFunc(zones, func(a, b string) int { return have[a] + wanted[a] - have[b] - wanted[b] })]++
	}
	balanced, _, err := s.plan(ctx, wanted, nil)
	return lo.Ternary(len(balanced) < len(anywhere), anywhere, balanced), why, err
}

// Successor plans the node that takes the place of one of a static pool's, which the snapshot
// shows as deleting. As far as the pool allows, it is in the same zone, where the pods' volumes
// are, and has room for the same pods. If there is none, why says so.
func Successor(ctx context.Context, snap *model.Snapshot, policy fit.Policy, old *model.Node) (node *nodeclaim.Planned, why string, err error) {
	s, load := newStatic(snap, policy, snap.Pool(old.Pool)), model.Resources{}
	for _, pod := range old.MovablePods() {
		load.Add(pod.Class.Requests, pod.Count)
	}
	for _, requests := range []model.Resources{load, nil} {
		for _, zone := range []string{old.Labels[corev1.LabelTopologyZone], ""} {
			var nodes []*nodeclaim.Planned
			if nodes, why, err = s.plan(ctx, map[string]int{zone: 1}, requests); len(nodes) > 0 || err != nil {
				return lo.FirstOrEmpty(nodes), "", err
			}
		}
	}
	return nil, why, nil
}

// static asks Provision for a static pool's nodes, each by a stand-in pod that shares no node.
// So they keep to minValues, spot variety, reservations and the cluster's limits as all others do.
type static struct {
	snap   model.Snapshot
	policy fit.Policy
	pool   *model.Pool
}

func newStatic(snap *model.Snapshot, policy fit.Policy, pool *model.Pool) *static {
	s := &static{snap: *snap, pool: pool, policy: fit.Policy{IgnorePreferences: true, RelaxMinValues: policy.RelaxMinValues}}
	s.snap.Pending = nil
	// The other pools and the nodes take no pod, and are kept for what they draw on shared limits and commitments.
	s.snap.Pools = lo.Map(snap.Pools, func(source *model.Pool, _ int) *model.Pool {
		shown, object := *source, *source.NodePool
		object.Spec.Replicas, object.Spec.Limits, shown.NodePool = lo.Ternary(source.Name == pool.Name, nil, new(int64)), nil, &object
		return &shown
	})
	s.snap.Nodes = lo.Map(snap.Nodes, func(node *model.Node, _ int) *model.Node {
		closed := *node
		closed.Broken, closed.Seats, closed.Repelling = true, nil, nil
		return &closed
	})
	return s
}

// plan buys nodes by zone, where "" is any, each with room for the requests.
func (s *static) plan(ctx context.Context, counts map[string]int, requests model.Resources) (nodes []*nodeclaim.Planned, why string, err error) {
	var pods []*model.Pod
	for zone, count := range counts {
		pods = append(pods, standIn(zone, count, requests))
	}
	plan, err := Provision(ctx, &s.snap, pods, s.policy)
	if err != nil {
		return nil, "", err
	}
	for _, n := range plan.Nodes {
		n.Pool, n.Pods, n.BindOrder, n.Requested = s.pool, nil, nil, maps.Clone(n.DaemonsRequested)
	}
	if len(plan.Barren) > 0 {
		return plan.Nodes, plan.Barren[0].Reason, nil
	}
	return plan.Nodes, lo.Ternary(len(plan.Unplaced) == 0, "",
		"nothing that it allows is in stock, has room for the DaemonSets, meets its minValues and fits the cluster's limits"), nil
}

func standIn(zone string, count int, requests model.Resources) *model.Pod {
	labels := map[string]string{"dovetail.sh/stand-in": "true"}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: labels},
		Spec: corev1.PodSpec{
			Containers:  []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests.List()}}},
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: labels}},
			}}},
		},
	}
	if zone != "" {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: zone}
	}
	class := model.ClassOf(pod)
	class.Requests[corev1.ResourcePods] = max(requests[corev1.ResourcePods], 1)
	return &model.Pod{Object: pod, Class: class, Count: count, Seat: class.Key}
}

// cheapZones returns, cheapest first, the zones in which one more node than is taken costs
// within balancePremium of the least.
func (s *static) cheapZones(ctx context.Context, taken map[string]int) ([]string, error) {
	counts := map[string]int{}
	for _, typ := range s.pool.Catalog.InstanceTypes {
		for i := range typ.Offerings {
			counts[typ.Offerings[i].Zone] = taken[typ.Offerings[i].Zone] + 1
		}
	}
	probe := *s
	probe.snap.Limits = nil
	nodes, _, err := probe.plan(ctx, counts, nil)
	prices := map[string]float64{}
	for zone, own := range lo.GroupBy(nodes, func(n *nodeclaim.Planned) string { return n.Offering.Zone }) {
		if len(own) == counts[zone] {
			prices[zone] = lo.Max(lo.Map(own, func(n *nodeclaim.Planned, _ int) float64 {
				return cost.Quote{Type: n.Type, Offering: n.Offering}.Rank()
			}))
		}
	}
	most := balancePremium * lo.Min(lo.Values(prices))
	zones := lo.Filter(lo.Keys(prices), func(zone string, _ int) bool { return prices[zone] <= most })
	slices.SortFunc(zones, func(a, b string) int { return cmp.Or(cmp.Compare(prices[a], prices[b]), cmp.Compare(a, b)) })
	return zones, err
}

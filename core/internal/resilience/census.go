package resilience

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/aims"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Census is the workloads of the pods that are being placed, and the nodes that run their other
// replicas. It belongs to one goroutine. A nil Census has no workloads.
type Census struct {
	snap   *model.Snapshot
	prices *cost.PriceList
	nodes  []*model.Node
	// Workloads are by index.
	Workloads []*Workload
	// byOwner has nil for a workload that is exempt.
	byOwner map[model.Owner]*Workload
	// running holds, for each node, the workload of each of its pods that has one.
	running [][]*Workload
	// domains numbers the zones and spot pools, from 1. A zone is a spot pool without a type.
	domains map[model.SpotPool]int32
	// zones has the numbers of the real zones.
	zones []int32
	// These are worked out when first wanted, by pool name.
	bills, spent map[string]float64
	spot         map[string]SpotUsage
}

// NewCensus returns nil if no pool has a budget. The nodes are those that count, by node index.
func NewCensus(snap *model.Snapshot, prices *cost.PriceList, pods []*model.Pod, nodes []*model.Node) *Census {
	if !slices.ContainsFunc(snap.Pools, func(pool *model.Pool) bool { return pool.Aims.Budget > 0 }) {
		return nil
	}
	c := &Census{snap: snap, prices: prices, nodes: nodes, byOwner: map[model.Owner]*Workload{}, running: make([][]*Workload, len(nodes)), domains: map[model.SpotPool]int32{}}
	var found []*Workload
	placing := map[*corev1.Pod]bool{}
	for _, pod := range pods {
		w, known := c.byOwner[pod.Workload]
		if !known {
			w = workloadOf(snap, pod)
			c.byOwner[pod.Workload] = w
			found = append(found, w)
		}
		if w != nil {
			w.present += pod.Count
			placing[pod.Object] = true
		}
	}
	found = lo.Compact(found)
	for i := 0; i < len(nodes) && len(found) > 0; i++ {
		for _, pod := range nodes[i].Pods {
			if w := c.byOwner[pod.Workload]; w != nil && !pod.Terminating() {
				w.present += lo.Ternary(placing[pod.Object], 0, pod.Count)
				for range pod.Count {
					c.running[i] = append(c.running[i], w)
				}
			}
		}
	}
	for _, w := range found {
		w.index, w.Replicas = int32(len(c.Workloads)), cmp.Or(w.Replicas, w.present)
		c.Workloads = append(c.Workloads, w)
	}
	return c
}

// WorkloadOf returns the workload of one of the census's pods, or nil if it has no other replica or is exempt.
func (c *Census) WorkloadOf(pod *model.Pod) *Workload {
	if c == nil {
		return nil
	}
	if w := c.byOwner[pod.Workload]; w != nil && w.present > 1 {
		return w
	}
	return nil
}

// site is where a node stands, as far as failures go.
type site struct {
	// zone and spotPool are 0 if the node has none.
	zone, spotPool int32
	// regional is set if its zone label names no real zone.
	regional bool
	// spareSlots is how many of its pod slots should stay free.
	spareSlots int64
}

// SpareSlots is how many pod slots should stay free on a node of the pool, for it to keep to [aims.MaxPods].
func SpareSlots(q cost.Quote, pool *model.Pool) int64 {
	if pool.Aims.Budget == 0 {
		return 0
	}
	return q.Type.Allocatable.Pods().Value() - aims.MaxPods(q.Type, q.Offering)
}

func (c *Census) siteAt(at model.SpotPool, capacityType string) (site site) {
	if at.Zone != "" {
		site.zone, site.regional = c.number(model.SpotPool{Zone: at.Zone}), model.IsRegional(c.snap.Labels, at.Zone)
		if !site.regional && !slices.Contains(c.zones, site.zone) {
			c.zones = append(c.zones, site.zone)
		}
	}
	if at.InstanceType != "" && c.snap.Labels.Traits(capacityType).Interruptible {
		site.spotPool = c.number(at)
	}
	return site
}

func (c *Census) number(domain model.SpotPool) int32 {
	if c.domains[domain] == 0 {
		c.domains[domain] = int32(len(c.domains) + 1)
	}
	return c.domains[domain]
}

func (c *Census) siteOf(node *model.Node) site {
	site := c.siteAt(placeOf(node))
	if quote, found := c.prices.Own(node); found {
		missing := quote.Type.Allocatable.Pods().Value() - node.Allocatable[corev1.ResourcePods]
		site.spareSlots = SpareSlots(quote, c.snap.Pool(node.Pool)) - max(missing, 0)
	}
	return site
}

// placeOf takes a NodeClaim that is not launched to be as it was planned.
func placeOf(node *model.Node) (at model.SpotPool, capacityType string) {
	if f := node.Forecast; !node.Launched && f.InstanceType != "" {
		return model.SpotPool{InstanceType: f.InstanceType, Zone: f.Zone}, f.CapacityType
	}
	return model.SpotPoolOf(node.Labels), node.Labels[v1.LabelCapacityType]
}

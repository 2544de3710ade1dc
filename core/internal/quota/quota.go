// Package quota measures usage against limits: a NodePool's spec.limits, the cluster's limits,
// which all pools share, and the room in a reservation. The package is pure.
//
// A node's draw is what it takes from one limit. Pool and cluster limits count it alike:
//
//	a node of no pool, or one that is being deleted    0; one that is only tainted for disruption may yet stay
//	the limit "nodes"                                  1
//	a launched node                                    its capacity; its instance type's where it reports none
//	a NodeClaim that is not launched                   the most of any offering that it may be launched as
//
// So a node with 4 GPUs draws 4 while its device plugin is down, and a NodeClaim that may become
// 4 or 16 CPUs draws 16 until the cloud has chosen. The cost limit goes by the billed price.
package quota

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Usage is how some nodes stand against some limits. Both have the same names.
type Usage struct{ Limits, Used model.Resources }

// Left returns what remains of each limit, which is 0 for one that is exceeded.
func (u Usage) Left() model.Resources {
	left := make(model.Resources, len(u.Limits))
	for name, limit := range u.Limits {
		left[name] = max(limit-u.Used[name], 0)
	}
	return left
}

// Excess returns how far usage is over the limit of that name, or 0.
func (u Usage) Excess(name corev1.ResourceName) int64 { return max(u.Used[name]-u.Limits[name], 0) }

// Exceeded reports whether usage is over any limit.
func (u Usage) Exceeded() bool {
	for name := range u.Limits {
		if u.Excess(name) > 0 {
			return true
		}
	}
	return false
}

// Meter measures nodes by a snapshot's catalogues. It belongs to one goroutine.
type Meter struct {
	snap    *model.Snapshot
	prices  *cost.PriceList
	options map[*model.Node][]cost.Quote
}

// NewMeter returns the snapshot's meter.
func NewMeter(snap *model.Snapshot) *Meter {
	return &Meter{snap, cost.NewPriceList(snap), map[*model.Node][]cost.Quote{}}
}

// Pool measures those of the nodes that are in the pool against its limits.
func (m *Meter) Pool(pool *v1.NodePool, nodes []*model.Node) Usage {
	return m.measure(model.ResourcesOf(pool.Spec.Limits), nodes, func(node *model.Node) bool { return node.Pool == pool.Name })
}

// Cluster measures the nodes against the cluster's limits.
func (m *Meter) Cluster(nodes []*model.Node) Usage {
	return m.measure(m.snap.Limits, nodes, func(node *model.Node) bool { return node.Pool != "" })
}

// Capacity is a NodePool's status.resources: the capacity and number of its nodes. Karpenter's API
// has it leave out those chosen for disruption, and what the cloud has yet to launch, so it can be
// less than what counts against the limits.
func (m *Meter) Capacity(pool *v1.NodePool) model.Resources {
	sum := model.Resources{corev1.ResourceCPU: 0, corev1.ResourceMemory: 0, corev1.ResourcePods: 0, corev1.ResourceEphemeralStorage: 0, v1.ResourceNodes: 0}
	var launched []*model.Node
	for _, node := range m.snap.Nodes {
		if node.Pool != pool.Name || node.Departing {
			continue
		}
		sum.Add(node.Capacity, 1)
		sum[v1.ResourceNodes]++
		if node.Launched {
			launched = append(launched, node)
		}
	}
	for name, used := range m.Pool(pool, launched).Used {
		if used > sum[name] {
			sum[name] = used
		}
	}
	return sum
}

func (m *Meter) measure(limits model.Resources, nodes []*model.Node, subject func(*model.Node) bool) Usage {
	used := make(model.Resources, len(limits))
	for name := range limits {
		sum := int64(0)
		for _, node := range nodes {
			if subject(node) && !node.Deleting {
				sum = min(sum+m.draw(name, node), model.MaxAmount)
			}
		}
		used[name] = sum
	}
	return Usage{limits, used}
}

func (m *Meter) draw(name corev1.ResourceName, node *model.Node) int64 {
	if name == v1.ResourceNodes {
		return 1
	}
	if reported := node.Capacity[name]; node.Launched && reported > 0 {
		return reported
	}
	quote, known := m.prices.Nearest(node)
	if name == model.ResourceCost && node.Claim != nil && (!known || !node.Launched) {
		// The launch keeps under the ceiling, whatever prices do meanwhile.
		if ceiling := model.ForecastOf(node.Claim).Ceiling; ceiling > 0 {
			return model.Millionths(ceiling)
		}
	}
	most := int64(0)
	if known {
		most = Draw(name, quote.Type, quote.Offering)
	}
	if !node.Launched {
		for _, option := range m.launchOptions(node) {
			most = max(most, Draw(name, option.Type, option.Offering))
		}
	}
	return most
}

// launchOptions returns the offerings that a NodeClaim may be launched as, in stock or not.
func (m *Meter) launchOptions(node *model.Node) []cost.Quote {
	options, known := m.options[node]
	if pool := m.snap.Pool(node.Pool); !known && pool != nil && pool.Catalog != nil {
		wanted := model.LaunchRequirements(node.Claim, pool.Catalog, m.snap.Labels)
		model.EachOffering(pool.Catalog, wanted, func(typ *cloudprovider.InstanceType, o *cloudprovider.Offering) {
			options = append(options, cost.Quote{Type: typ, Offering: o})
		})
		m.options[node] = options
	}
	return options
}

// Draw is what a node bought through the offering would take from the limit of that name.
func Draw(name corev1.ResourceName, typ *cloudprovider.InstanceType, o *cloudprovider.Offering) int64 {
	switch name {
	case v1.ResourceNodes:
		return 1
	case model.ResourceCost:
		return model.Millionths(cost.Quote{Type: typ, Offering: o}.Billed())
	}
	return model.Amount(name, typ.Capacity[name])
}

// MaxNodes is the pool's limits.nodes, or math.MaxInt32 if it has none.
func MaxNodes(pool *v1.NodePool) int {
	if limit, set := pool.Spec.Limits[v1.ResourceNodes]; set {
		return int(min(model.Amount(v1.ResourceNodes, limit), math.MaxInt32))
	}
	return math.MaxInt32
}

// Package exposure works out the worst that the loss of one node, zone or spot pool would do.
//
// It counts the pods that are on nodes, ready or not, but for daemon pods, static pods, placeholders
// and pods that are being deleted. A workload is [model.Pod.Workload], and is replicated if two or
// more of its pods are counted. Pods that run to completion or have no owner count only as pods.
//
// The package is pure: it has no client, clock, logger or I/O.
package exposure

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// maxExamples is how many workloads a Loss names.
const maxExamples = 5

// Kind is a kind of failure domain: nodes that may be lost together.
type Kind string

// Kinds of failure domain.
const (
	OneNode     Kind = "node"
	OneZone     Kind = "zone"
	OneSpotPool Kind = "spotPool"
)

// Kinds returns the kinds in the order in which they are shown.
func Kinds() []Kind { return []Kind{OneNode, OneZone, OneSpotPool} }

// Noun names the kind for people.
func (k Kind) Noun() string { return lo.Ternary(k == OneSpotPool, "spot pool", string(k)) }

// Exposure has the worst loss of each kind. A kind is absent if no pod is in a domain of that kind.
type Exposure map[Kind]Loss

// Loss is the worst that losing one domain would do. The domain that takes the most pods need not
// be the one that takes the most workloads. A spot pool is named "type/zone".
type Loss struct {
	// Pods is the most pods in one domain, and PodsIn names it.
	Pods   int    `json:"pods"`
	PodsIn string `json:"podsIn"`
	// Workloads is the most workloads that have all their pods in one domain, and WorkloadsIn names it.
	Workloads   int    `json:"workloads"`
	WorkloadsIn string `json:"workloadsIn,omitempty"`
	// Replicated counts those of Workloads that are. The others have one pod, which is always lost with its node.
	Replicated int `json:"replicated"`
	// Examples names some of Workloads as "namespace/name", those with the most pods first.
	Examples []string `json:"examples,omitempty"`
	// ReplicatedInAll counts the replicated workloads that have all their pods in some domain of the kind.
	ReplicatedInAll int `json:"replicatedInAll"`
}

// Of returns the exposure of a fleet, in time linear in its pods. Of equal losses it names the one
// whose first node comes first. A node that lacks the labels for a zone or a spot pool is in none.
// A regional node may be in any zone, so it is lost with each.
func Of(nodes []Node, keys cloudprovider.Labels) Exposure {
	c := newCensus(nodes)
	byKind := map[Kind][]*domain{
		OneNode: c.eachNode(),
		OneZone: c.eachZone(keys),
		OneSpotPool: c.groupedBy(func(node *Node) string {
			pool := model.SpotPoolOf(node.Labels)
			if !keys.NodeTraits(node.Labels).Interruptible || pool.InstanceType == "" || pool.Zone == "" {
				return ""
			}
			return pool.InstanceType + "/" + pool.Zone
		}),
	}
	exposure := Exposure{}
	for kind, domains := range byKind {
		if loss := worst(domains); loss.Pods > 0 {
			exposure[kind] = loss
		}
	}
	return exposure
}

// OnOneNode returns the replicated workloads that have all their pods on one node, as "namespace/name", sorted.
func OnOneNode(nodes []Node) []string {
	var names []string
	for _, d := range newCensus(nodes).eachNode() {
		for _, w := range d.whole {
			if w.replicated() {
				names = append(names, w.name())
			}
		}
	}
	slices.Sort(names)
	return names
}

func worst(domains []*domain) (loss Loss) {
	var lost []*workload
	// A workload that is wholly on regional nodes is in every zone.
	inAll := map[*workload]bool{}
	for _, d := range domains {
		if d.pods > loss.Pods {
			loss.Pods, loss.PodsIn = d.pods, d.name
		}
		replicated := 0
		for _, w := range d.whole {
			if w.replicated() {
				replicated++
				inAll[w] = true
			}
		}
		if cmp.Or(len(d.whole)-loss.Workloads, replicated-loss.Replicated) > 0 {
			loss.Workloads, loss.Replicated, loss.WorkloadsIn, lost = len(d.whole), replicated, d.name, d.whole
		}
	}
	loss.ReplicatedInAll = len(inAll)
	slices.SortFunc(lost, func(a, b *workload) int {
		return cmp.Or(b.pods-a.pods, cmp.Compare(a.owner.Namespace, b.owner.Namespace), cmp.Compare(a.owner.Name, b.owner.Name))
	})
	for _, w := range lo.Slice(lost, 0, maxExamples) {
		loss.Examples = append(loss.Examples, w.name())
	}
	return loss
}

package exposure

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// census says where a fleet's pods and workloads are.
type census struct {
	nodes []Node
	// pods has the count for each of nodes.
	pods      []int
	workloads map[model.Owner]*workload
}

type workload struct {
	owner model.Owner
	pods  int
	// nodes has indexes into census.nodes.
	nodes []int
}

func (w *workload) replicated() bool { return w.pods > 1 }

func (w *workload) name() string { return w.owner.Namespace + "/" + w.owner.Name }

// domain is some nodes that may be lost together.
type domain struct {
	name string
	pods int
	// whole are the workloads that have no pod elsewhere, in no order.
	whole []*workload
}

func newCensus(nodes []Node) *census {
	c := &census{nodes: nodes, pods: make([]int, len(nodes)), workloads: map[model.Owner]*workload{}}
	for i, node := range nodes {
		for _, share := range node.Pods {
			pod := share.Pod
			if pod.Daemon() || pod.Static() || pod.Placeholder() || pod.Terminating() {
				continue
			}
			c.pods[i] += share.Count
			if pod.Workload == (model.Owner{}) || model.RunsToCompletion(pod.Object, pod.Workload) {
				continue
			}
			w := c.workloads[pod.Workload]
			if w == nil {
				w = &workload{owner: pod.Workload}
				c.workloads[pod.Workload] = w
			}
			w.pods += share.Count
			w.nodes = append(w.nodes, i)
		}
	}
	return c
}

// eachNode returns a domain for each node.
func (c *census) eachNode() []*domain {
	domains := make([]*domain, len(c.nodes))
	for i, node := range c.nodes {
		domains[i] = &domain{name: node.Name}
	}
	c.fill(domains)
	return domains
}

// eachZone returns a domain for each real zone, with the regional nodes in every one. They are a
// domain of their own only if there is no other.
func (c *census) eachZone(keys cloudprovider.Labels) []*domain {
	zoneOf := func(node *Node) string { return node.Labels[corev1.LabelTopologyZone] }
	zones := c.groupedBy(zoneOf)
	at := slices.IndexFunc(zones, func(d *domain) bool { return model.IsRegional(keys, d.name) })
	if at < 0 || len(zones) == 1 {
		return zones
	}
	regional := zones[at]
	zones = slices.Delete(zones, at, at+1)
	for _, d := range zones {
		d.pods += regional.pods
		d.whole = nil
		survives := func(i int) bool { return zoneOf(&c.nodes[i]) != d.name && zoneOf(&c.nodes[i]) != regional.name }
		for _, w := range c.workloads {
			if !slices.ContainsFunc(w.nodes, survives) {
				d.whole = append(d.whole, w)
			}
		}
	}
	return zones
}

// groupedBy returns a domain for each name, in the order of their first nodes. A node whose name is "" is in none.
func (c *census) groupedBy(nameOf func(*Node) string) (domains []*domain) {
	byName, ofNode := map[string]*domain{}, make([]*domain, len(c.nodes))
	for i := range c.nodes {
		name := nameOf(&c.nodes[i])
		if name != "" && byName[name] == nil {
			byName[name] = &domain{name: name}
			domains = append(domains, byName[name])
		}
		ofNode[i] = byName[name]
	}
	c.fill(ofNode)
	return domains
}

// fill gives the domains their pods and workloads. ofNode has each node's domain, or nil.
func (c *census) fill(ofNode []*domain) {
	for i, d := range ofNode {
		if d != nil {
			d.pods += c.pods[i]
		}
	}
	for _, w := range c.workloads {
		d := ofNode[w.nodes[0]]
		if d != nil && !slices.ContainsFunc(w.nodes, func(i int) bool { return ofNode[i] != d }) {
			d.whole = append(d.whole, w)
		}
	}
}

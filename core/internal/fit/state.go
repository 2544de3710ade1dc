package fit

import (
	"maps"
	"slices"

	"github.com/sourcegraph/conc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// State is the nodes with the pods placed so far. It answers as kube-scheduler's filters do,
// and whatever the search proposes counts only once a board has admitted it.
type State struct {
	*Problem
	// Nodes start with problem.nodes, in order. New nodes follow.
	Nodes []Node
	// free holds each spot's free resources, end to end.
	free       []int64
	LimitsLeft []int64
	// Tally is what all the nodes would draw on the commitments.
	Tally    cost.Tally
	Spending Spending
	// counts holds every counter and census by domain, and totals each counter's sum.
	counts, totals []int32
	// Counts by node are sparse. Forks share settled, and write to added.
	settled, added map[nodeCounter]int32
	attached       map[nodePVC]bool
}

// Node is a node on a board.
type Node struct {
	// New is nil for an existing node.
	New *NewNode
	// Closed spots count for spreads, but take no pods.
	Closed bool
}

type nodeCounter struct{ node, counter int32 }

type nodePVC struct {
	node int
	pvc  types.NamespacedName
}

func NewState(p *Problem) *State {
	b := &State{
		Problem: p, Nodes: make([]Node, len(p.Existing)), free: make([]int64, len(p.Existing)*len(p.Dimensions)), LimitsLeft: slices.Clone(p.InitialLimits),
		counts: make([]int32, p.Topology.cells), totals: make([]int32, len(p.Topology.Counters)),
		added: map[nodeCounter]int32{}, attached: map[nodePVC]bool{}, Tally: p.InitialTally,
	}
	// On a large cluster both passes wait on memory, and they write to different fields.
	var measuring conc.WaitGroup
	measuring.Go(func() {
		for i := range p.Existing {
			b.measure(i)
		}
	})
	if slices.ContainsFunc(p.Topology.Counters, func(c *Counter) bool { return len(c.Constrained) > 0 }) {
		feeds := make(map[*model.Class][]*Counter, 2*len(p.Existing))
		for i := range p.Existing {
			b.countPods(i, feeds, 1)
		}
	}
	measuring.Wait()
	for i, node := range p.Existing {
		b.Nodes[i].Closed = node.Broken || node.Departing
		b.countEligible(i, 1)
		for _, d := range p.AbsentDaemons(i) {
			b.expect(i, d.size, d.CountedBy)
		}
	}
	for _, pod := range p.nominated {
		if i := slices.Index(p.Existing, p.Snapshot.Node(pod.Object.Status.NominatedNodeName)); i >= 0 {
			b.expect(i, p.Dimensions.Of(pod.Class.Requests), p.Topology.countersOf(pod.Class))
		}
	}
	b.settled, b.added = b.added, map[nodeCounter]int32{}
	return b
}

// measure fills in what is free on an existing node.
func (b *State) measure(i int) {
	node, free := b.Existing[i], b.FreeOf(i)
	var attached map[types.NamespacedName]string
	for d, name := range b.Dimensions {
		driver, counted := DriverOf(name)
		if !counted {
			free[d] = node.Allocatable[name] - node.Requested[name]
			if b.purpose == ForBinding && node.Devices[name] > 0 {
				// A pod that we bound would start without its device.
				free[d] = 0
			}
			continue
		}
		limit, reported := reportedLimit(node, driver)
		if !reported {
			limit = b.attachLimits[d](node.Labels[corev1.LabelInstanceTypeStable])
		}
		if attached == nil {
			attached = b.storage.attached(node)
		}
		for claim, attacher := range attached {
			if attacher == driver {
				limit--
				if b.storage.users[claim] > 1 {
					b.attached[nodePVC{i, claim}] = true
				}
			}
		}
		free[d] = limit
	}
}

// countPods counts each of the existing node's pods n times. known caches the counters of each class.
func (b *State) countPods(i int, known map[*model.Class][]*Counter, n int) {
	for k, class := range b.Existing[i].Classes {
		pod := b.Existing[i].Pods[k]
		feeds, ok := known[class]
		if !ok {
			feeds = b.Topology.countersOf(class)
			known[class] = feeds
		}
		for _, c := range feeds {
			if c.Kind != Spread || !pod.Terminating() {
				b.AddPods(c, i, n)
			}
		}
		if len(b.Topology.byPVC) > 0 {
			for _, c := range b.pvcCounters(pod) {
				b.AddPods(c, i, n)
			}
		}
	}
}

// expect keeps room for a pod that is on its way to the node. A binding cannot wait for it,
// so when seating it may repel others but not attract them.
func (b *State) expect(i int, size []int64, feeds []*Counter) {
	vector.AddTimes(b.FreeOf(i), size, -1)
	for _, c := range feeds {
		if b.purpose != ForBinding || c.Kind == AntiAffinity {
			b.AddPods(c, i, 1)
		}
	}
}

func (b *State) Fork() *State {
	fork := *b
	fork.Nodes, fork.free, fork.LimitsLeft = slices.Clone(b.Nodes), slices.Clone(b.free), slices.Clone(b.LimitsLeft)
	fork.counts, fork.totals = slices.Clone(b.counts), slices.Clone(b.totals)
	fork.added, fork.attached = maps.Clone(b.added), maps.Clone(b.attached)
	return &fork
}

// AddNode adds a new node with its daemon pods, and returns its spot.
func (b *State) AddNode(node *NewNode) int {
	i := len(b.Nodes)
	b.Nodes, b.free = append(b.Nodes, Node{New: node}), append(b.free, node.Room...)
	Spend(b.LimitsLeft, node.Draws, 1)
	b.Tally = b.Tally.Plus(b.UsageOf(node.Offering), 1)
	b.countEligible(i, 1)
	for _, d := range b.DaemonsOn(node.Offering).Daemons {
		for _, c := range d.CountedBy {
			b.AddPods(c, i, 1)
		}
	}
	return i
}

// RemoveNode closes an existing node, and stops counting its pods and its domains. What it draws
// on limits and commitments is the caller's to give back.
func (b *State) RemoveNode(i int) {
	b.Nodes[i].Closed = true
	b.countPods(i, b.classFeeds, -1)
	for _, d := range b.AbsentDaemons(i) {
		for _, c := range d.CountedBy {
			b.AddPods(c, i, -1)
		}
	}
	b.countEligible(i, -1)
}

// Flatten makes later forks cheaper. It spoils the earlier ones, so none may be in use any more.
func (b *State) Flatten() {
	for key, n := range b.added {
		b.settled[key] += n
	}
	clear(b.added)
}

// Total is the number of pods that the counter has in all domains.
func (b *State) Total(c *Counter) int { return int(b.totals[c.ID]) }

func (b *State) FreeOf(i int) []int64 { return b.free[i*len(b.Dimensions) : (i+1)*len(b.Dimensions)] }

func (b *State) DomainOf(a *TopologyKey, i int) int32 {
	if fresh := b.Nodes[i].New; fresh != nil {
		return a.DomainOfOffering[fresh.Offering.Index]
	}
	return a.domainOfNode[i]
}

func (b *State) AddPods(c *Counter, i, n int) {
	switch {
	case c.TopologyKey == nil:
		b.AddPodsOnNode(c, i, n)
	case c.Eligible == nil || b.InSet(c.Eligible.NodeSet, i):
		b.AddPodsInDomain(c, b.DomainOf(c.TopologyKey, i), n)
	}
}

func (b *State) AddPodsOnNode(c *Counter, i, n int) {
	b.added[nodeCounter{int32(i), int32(c.ID)}] += int32(n)
	b.totals[c.ID] += int32(n)
}

func (b *State) AddPodsInDomain(c *Counter, domain int32, n int) {
	if domain >= 0 {
		b.counts[c.offset+int(domain)] += int32(n)
		b.totals[c.ID] += int32(n)
	}
}

func (b *State) CountIn(c *Counter, domain int32) int { return int(b.counts[c.offset+int(domain)]) }

func (b *State) Place(g *Group, i, n int) {
	free := b.FreeOf(i)
	vector.AddTimes(free, g.Size, -n)
	for _, volume := range g.Shared {
		if key := (nodePVC{i, volume.PVC}); !b.attached[key] {
			b.attached[key] = true
			free[volume.Dimension]--
		}
	}
	for _, c := range g.CountedBy {
		b.AddPods(c, i, n)
	}
}

const NoNode = -1

// NewNode is a node that may be bought. Where its claim must list several instance types,
// it has companions, and counts only on the room that all of them have.
type NewNode struct {
	Offering     *offering.Offering
	Alternatives []*offering.Offering
	Room         []int64
	Draws        []packer.Draw
}

func (n *NewNode) AcceptedBy(m offering.Set) bool {
	return m.Test(uint(n.Offering.Index)) && !slices.ContainsFunc(n.Alternatives, func(o *offering.Offering) bool { return !m.Test(uint(o.Index)) })
}

// AlternativesSuit reports whether the variant's pods accept all of the node's companions, in the same domains.
func (n *NewNode) AlternativesSuit(v *Constraints) bool {
	return n == nil || n.AcceptedBy(v.NodeSet.Offerings) && !slices.ContainsFunc(v.TopologyKeys, func(a *TopologyKey) bool {
		return slices.ContainsFunc(n.Alternatives, func(o *offering.Offering) bool {
			return a.DomainOfOffering[o.Index] != a.DomainOfOffering[n.Offering.Index]
		})
	})
}

// Placement is pods of one variant on one node: a new one, or else the existing one at spot.
type Placement struct {
	*Constraints
	New       *NewNode
	NodeIndex int
	Count     int
}

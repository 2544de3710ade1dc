package fit

import (
	"encoding/binary"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
)

// Every rule between pods is stated the same way: pods feed counters, and a rule reads one.
// Spreads, affinity, anti-affinity in both directions, host ports and shared volumes differ
// only in who feeds the counter and in what the rule asks of its value.

type RuleKind int

const (
	// AntiAffinity demands that the counter be 0 in the node's domain.
	AntiAffinity RuleKind = iota
	// Affinity demands that it be positive there, unless the pod can be the first.
	Affinity
	// Spread demands that it stay within maxSkew of its value in the emptiest domain.
	Spread
)

type Rule struct {
	Kind    RuleKind
	Counter *Counter
	// SelfMatch is set if the pod feeds the counter.
	SelfMatch           bool
	MaxSkew, MinDomains int
	// peers are the counters that must all be empty for the pod to be the first.
	peers []*Counter
	// awaited, if set, are domains that a spread counts though they have no node.
	awaited []bool
}

// Counter counts some pods in each domain of an axis.
type Counter struct {
	ID   int
	Kind RuleKind
	// TopologyKey is nil where each node is a domain of its own.
	TopologyKey *TopologyKey
	// Eligible says which nodes' pods a spread counts. It is nil for other counters.
	Eligible *EligibleDomains
	// offset is where a board keeps its counts by domain.
	offset int
	// ExistingAntiAffinity is set if it counts the holders of an anti-affinity term.
	ExistingAntiAffinity bool
	// Describe names the rule for a pod that it stops.
	Describe func() string

	Counted, Constrained []*Group
	Daemons              []*Daemon
}

// TopologyKey is a topology key other than the hostname, with its values numbered as domains.
// A node without the label has domain -1.
type TopologyKey struct {
	id               int
	Label            string
	Domains          []string
	domainOfNode     []int32
	DomainOfOffering []int32
}

// WholeCluster is a topology key with one domain.
const WholeCluster = ""

type counterKey struct {
	matcher              *matcher
	name                 string
	kind                 RuleKind
	topologyKey          *TopologyKey
	eligible             *EligibleDomains
	existingAntiAffinity bool
}

type Topology struct {
	nodeSets *NodeSets
	matchers matchers
	keys     map[string]*TopologyKey
	eligible []*EligibleDomains
	Counters []*Counter
	byKey    map[counterKey]*Counter
	// byPVC holds the counters that the users of a volume claim feed.
	byPVC map[types.NamespacedName][]*Counter
	// cells is the length of a board's counts.
	cells int
	feeds map[*model.Class][]*Counter
}

func newTopology(snap *model.Snapshot, s *NodeSets) *Topology {
	return &Topology{
		nodeSets: s,
		matchers: matchers{namespaces: snap.Namespaces, byKey: map[string]*matcher{}, byLabel: map[[2]string][]*matcher{}},
		keys:     map[string]*TopologyKey{}, byKey: map[counterKey]*Counter{},
		byPVC: map[types.NamespacedName][]*Counter{}, feeds: map[*model.Class][]*Counter{},
	}
}

func (t *Topology) topologyKey(key string) *TopologyKey {
	if key == corev1.LabelHostname {
		return nil
	}
	if known, ok := t.keys[key]; ok {
		return known
	}
	a := &TopologyKey{id: len(t.keys), Label: t.nodeSets.keys.Canonical(key), domainOfNode: make([]int32, len(t.nodeSets.nodes))}
	t.keys[key] = a
	if key == WholeCluster {
		a.Domains, a.DomainOfOffering = []string{""}, make([]int32, len(t.nodeSets.offerings.List))
		return a
	}
	offered := t.nodeSets.offerings.Column(a.Label)
	a.Domains, a.DomainOfOffering = slices.Clone(offered.Values), offered.IDs
	ids := lo.SliceToMapI(a.Domains, func(value string, id int) (string, int32) { return value, int32(id) })
	for i, node := range t.nodeSets.nodes {
		value, present := node.labels[key]
		if _, known := ids[value]; present && !known {
			ids[value], a.Domains = int32(len(a.Domains)), append(a.Domains, value)
		}
		a.domainOfNode[i] = lo.Ternary(present, ids[value], -1)
	}
	return a
}

func (t *Topology) reserve(a *TopologyKey) (offset int) {
	if a == nil {
		return 0
	}
	t.cells += len(a.Domains)
	return t.cells - len(a.Domains)
}

func (t *Topology) counter(key counterKey, describe func() string) *Counter {
	if known, ok := t.byKey[key]; ok {
		return known
	}
	c := &Counter{
		ID: len(t.Counters), Kind: key.kind, TopologyKey: key.topologyKey, Eligible: key.eligible, ExistingAntiAffinity: key.existingAntiAffinity,
		offset: t.reserve(key.topologyKey), Describe: describe,
	}
	t.byKey[key], t.Counters = c, append(t.Counters, c)
	if key.matcher != nil && !key.existingAntiAffinity {
		key.matcher.counters = append(key.matcher.counters, c)
	}
	return c
}

// countersOf returns the counters that pods of the class feed, among those that some rule reads.
// Call it once every rule has its readers.
func (t *Topology) countersOf(class *model.Class) []*Counter {
	feeds := slices.Clone(t.feeds[class])
	for _, m := range t.matchers.selecting(class) {
		feeds = append(feeds, m.counters...)
	}
	for _, port := range class.HostPorts {
		keys, _ := portKeys(port)
		for _, key := range keys {
			feeds = append(feeds, t.byKey[key])
		}
	}
	feeds = slices.DeleteFunc(feeds, func(c *Counter) bool { return c == nil || len(c.Constrained) == 0 })
	slices.SortFunc(feeds, func(a, b *Counter) int { return a.ID - b.ID })
	return slices.Compact(feeds)
}

// DomainOfferings is the offerings that share a domain on each of some axes.
type DomainOfferings struct {
	Domains   []int32
	Offerings offering.Set
}

type splitKey struct {
	offerings offering.Set
	axes      string
}

// SplitByDomain splits the offerings by their domains.
func (p *Problem) SplitByDomain(m offering.Set, axes []*TopologyKey) []DomainOfferings {
	if len(axes) == 0 {
		return []DomainOfferings{{Offerings: m}}
	}
	key := splitKey{m, KeyOfDomains(lo.Map(axes, func(a *TopologyKey, _ int) int32 { return int32(a.id) }))}
	if known, ok := p.splits[key]; ok {
		return known
	}
	var cells []DomainOfferings
	index, domains := map[string]int{}, make([]int32, len(axes))
	for i := range m.EachSet() {
		for k, a := range axes {
			domains[k] = a.DomainOfOffering[i]
		}
		at, known := index[KeyOfDomains(domains)]
		if !known {
			at = len(cells)
			index[KeyOfDomains(domains)] = at
			cells = append(cells, DomainOfferings{slices.Clone(domains), bitset.New(m.Len())})
		}
		cells[at].Offerings.Set(i)
	}
	for i := range cells {
		cells[i].Offerings = p.Offerings.Intern(cells[i].Offerings)
	}
	p.splits[key] = cells
	return cells
}

func KeyOfDomains(domains []int32) string {
	key := make([]byte, 0, 16)
	for _, domain := range domains {
		key = binary.AppendVarint(key, int64(domain))
	}
	return string(key)
}

package scheduler

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Every rule between pods is stated the same way: pods feed counters, and a rule reads one.
// Spreads, affinity, anti-affinity in both directions, host ports and shared volumes differ
// only in who feeds the counter and in what the rule asks of its value.

type ruleKind int

const (
	// repel demands that the counter be 0 in the node's domain.
	repel ruleKind = iota
	// attract demands that it be positive there, unless the pod can be the first.
	attract
	// spread demands that it stay within maxSkew of its value in the emptiest domain.
	spread
)

type rule struct {
	kind    ruleKind
	counter *counter
	// self is set if the pod feeds the counter.
	self                bool
	maxSkew, minDomains int
	// peers are the counters that must all be empty for the pod to be the first.
	peers []*counter
	// awaited, if set, are domains that a spread counts though they have no node.
	awaited []bool
}

// counter counts some pods in each domain of an axis.
type counter struct {
	id   int
	kind ruleKind
	// axis is nil where each node is a domain of its own.
	axis *axis
	// census says which nodes' pods a spread counts. It is nil for other counters.
	census *census
	// offset is where a board keeps its counts by domain.
	offset int
	// mirror is set if it counts the holders of an anti-affinity term.
	mirror bool
	// describe names the rule for a pod that it stops.
	describe func() string

	feeders, readers []*group
	daemons          []*daemon
}

// axis is a topology key other than the hostname, with its values numbered as domains.
// A node without the label has domain -1.
type axis struct {
	id         int
	key        string
	values     []string
	ofNode     []int32
	ofOffering []int32
}

// census is the nodes whose domains a spread compares.
type census struct {
	axis  *axis
	scope *scope
	// offset is where a board counts those nodes by domain.
	offset int
}

// wholeCluster is a topology key with one domain.
const wholeCluster = ""

type counterKey struct {
	matcher *matcher
	name    string
	kind    ruleKind
	axis    *axis
	census  *census
	mirror  bool
}

type topology struct {
	scopes   *scopes
	matchers matchers
	axes     map[string]*axis
	censuses []*census
	counters []*counter
	byKey    map[counterKey]*counter
	// byClaim holds the counters that the users of a volume claim feed.
	byClaim map[types.NamespacedName][]*counter
	// cells is the length of a board's counts.
	cells int
	feeds map[*model.Class][]*counter
}

func newTopology(snap *model.Snapshot, s *scopes) *topology {
	return &topology{
		scopes:   s,
		matchers: matchers{namespaces: snap.Namespaces, byKey: map[string]*matcher{}, byLabel: map[[2]string][]*matcher{}},
		axes:     map[string]*axis{}, byKey: map[counterKey]*counter{},
		byClaim: map[types.NamespacedName][]*counter{}, feeds: map[*model.Class][]*counter{},
	}
}

func (t *topology) axis(key string) *axis {
	if key == corev1.LabelHostname {
		return nil
	}
	if known, ok := t.axes[key]; ok {
		return known
	}
	a := &axis{id: len(t.axes), key: t.scopes.keys.Canonical(key), ofNode: make([]int32, len(t.scopes.nodes))}
	t.axes[key] = a
	if key == wholeCluster {
		a.values, a.ofOffering = []string{""}, make([]int32, len(t.scopes.stock.offerings))
		return a
	}
	offered := t.scopes.stock.column(a.key)
	a.values, a.ofOffering = slices.Clone(offered.values), offered.ids
	ids := lo.SliceToMapI(a.values, func(value string, id int) (string, int32) { return value, int32(id) })
	for i, node := range t.scopes.nodes {
		value, present := node.labels[key]
		if _, known := ids[value]; present && !known {
			ids[value], a.values = int32(len(a.values)), append(a.values, value)
		}
		a.ofNode[i] = lo.Ternary(present, ids[value], -1)
	}
	return a
}

func (t *topology) reserve(a *axis) (offset int) {
	if a == nil {
		return 0
	}
	t.cells += len(a.values)
	return t.cells - len(a.values)
}

func (t *topology) census(a *axis, s *scope) *census {
	if a == nil {
		return nil
	}
	for _, c := range t.censuses {
		if c.axis == a && c.scope == s {
			return c
		}
	}
	t.censuses = append(t.censuses, &census{axis: a, scope: s, offset: t.reserve(a)})
	return t.censuses[len(t.censuses)-1]
}

func (t *topology) counter(key counterKey, describe func() string) *counter {
	if known, ok := t.byKey[key]; ok {
		return known
	}
	c := &counter{
		id: len(t.counters), kind: key.kind, axis: key.axis, census: key.census, mirror: key.mirror,
		offset: t.reserve(key.axis), describe: describe,
	}
	t.byKey[key], t.counters = c, append(t.counters, c)
	if key.matcher != nil && !key.mirror {
		key.matcher.counters = append(key.matcher.counters, c)
	}
	return c
}

func (t *topology) spreadRule(class *model.Class, constraint corev1.TopologySpreadConstraint, eligible *scope) (rule, bool) {
	m := t.matchers.of(class, corev1.PodAffinityTerm{LabelSelector: constraint.LabelSelector, MatchLabelKeys: constraint.MatchLabelKeys})
	// kube-scheduler counts no pod for an empty selector.
	if constraint.LabelSelector == nil || m.terms[0].labels.Empty() {
		return rule{}, false
	}
	a := t.axis(constraint.TopologyKey)
	c := t.counter(counterKey{matcher: m, kind: spread, axis: a, census: t.census(a, eligible)}, func() string {
		return fmt.Sprintf("its spread over `%s`", constraint.TopologyKey)
	})
	return rule{
		kind: spread, counter: c, self: t.matchers.matches(m, class),
		maxSkew: max(int(constraint.MaxSkew), 1), minDomains: int(lo.FromPtr(constraint.MinDomains)),
	}, true
}

func (t *topology) repelRule(class *model.Class, term corev1.PodAffinityTerm) rule {
	m := t.matchers.of(class, term)
	c := t.counter(counterKey{matcher: m, kind: repel, axis: t.axis(term.TopologyKey)}, func() string {
		return fmt.Sprintf("its anti-affinity to pods with `%s` over `%s`", m.terms[0].labels, term.TopologyKey)
	})
	return rule{kind: repel, counter: c, self: t.matchers.matches(m, class)}
}

// attractRules counts, as kube-scheduler does, only pods that match all of the terms.
func (t *topology) attractRules(class *model.Class, terms ...corev1.PodAffinityTerm) []rule {
	if len(terms) == 0 {
		return nil
	}
	m := t.matchers.of(class, terms...)
	peers := lo.Uniq(lo.Map(terms, func(term corev1.PodAffinityTerm, i int) *counter {
		return t.counter(counterKey{matcher: m, kind: attract, axis: t.axis(term.TopologyKey)}, func() string {
			return fmt.Sprintf("its affinity to pods with `%s` over `%s`", m.terms[i].labels, term.TopologyKey)
		})
	}))
	return lo.Map(peers, func(c *counter, _ int) rule {
		return rule{kind: attract, counter: c, self: t.matchers.matches(m, class), peers: peers}
	})
}

// portKeys names the counters that a host port feeds, and those that must be empty for it.
func portKeys(port corev1.ContainerPort) (feeds, reads []counterKey) {
	key := func(address string) counterKey {
		return counterKey{kind: repel, name: fmt.Sprintf("port %d/%s %s", port.HostPort, port.Protocol, address)}
	}
	some, every := key("some"), key("every")
	if port.HostIP == "" || port.HostIP == "0.0.0.0" {
		return []counterKey{some, every}, []counterKey{some}
	}
	return []counterKey{some, key(port.HostIP)}, []counterKey{every, key(port.HostIP)}
}

func (t *topology) portRules(class *model.Class) []rule {
	var rules []rule
	for _, port := range class.HostPorts {
		feeds, reads := portKeys(port)
		for _, key := range reads {
			c := t.counter(key, func() string { return fmt.Sprintf("its host port %d/%s", port.HostPort, port.Protocol) })
			rules = append(rules, rule{kind: repel, counter: c, self: slices.Contains(feeds, key)})
		}
	}
	return rules
}

func (t *topology) volumeRules(v *volumes) []rule {
	var rules []rule
	add := func(claim types.NamespacedName, kind ruleKind, topologyKey, format string) {
		c := t.counter(counterKey{name: claim.String(), kind: kind, axis: t.axis(topologyKey)}, func() string { return fmt.Sprintf(format, claim.Name) })
		t.byClaim[claim] = lo.Uniq(append(t.byClaim[claim], c))
		rules = append(rules, rule{kind: kind, counter: c, self: true, peers: []*counter{c}})
	}
	for _, claim := range v.exclusive {
		add(claim, repel, wholeCluster, "its claim `%s`, which is ReadWriteOncePod and has another user,")
	}
	for _, claim := range v.unmade {
		add(claim, attract, corev1.LabelTopologyZone, "its claim `%s`, whose volume will be made in the zone of its first user,")
	}
	return rules
}

// hold notes a class's required anti-affinity, which binds the pods that it selects too.
// It passes over terms that need a label that no pending pod has, which is nearly all of them.
func (t *topology) hold(class *model.Class, pending map[[2]string]bool) {
	terms, _ := podTerms(class, repel)
	for _, term := range terms {
		if lo.SomeBy(lo.Entries(lo.FromPtr(term.LabelSelector).MatchLabels), func(e lo.Entry[string, string]) bool { return !pending[[2]string{e.Key, e.Value}] }) {
			continue
		}
		m := t.matchers.of(class, term)
		c := t.counter(counterKey{matcher: m, kind: repel, axis: t.axis(term.TopologyKey), mirror: true}, func() string {
			return fmt.Sprintf("other pods' anti-affinity to `%s` over `%s`", m.terms[0].labels, term.TopologyKey)
		})
		if !slices.Contains(m.holders, c) {
			m.holders = append(m.holders, c)
		}
		t.feeds[class] = append(t.feeds[class], c)
	}
}

// mirrorRules returns what other pods' anti-affinity demands of the class. Call it after
// every hold.
func (t *topology) mirrorRules(class *model.Class) []rule {
	var rules []rule
	for _, m := range t.matchers.selecting(class) {
		for _, c := range m.holders {
			rules = append(rules, rule{kind: repel, counter: c, self: slices.Contains(t.feeds[class], c)})
		}
	}
	return rules
}

// feedsOf returns the counters that pods of the class feed, among those that some rule reads.
// Call it once every rule has its readers.
func (t *topology) feedsOf(class *model.Class) []*counter {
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
	feeds = slices.DeleteFunc(feeds, func(c *counter) bool { return c == nil || len(c.readers) == 0 })
	slices.SortFunc(feeds, func(a, b *counter) int { return a.id - b.id })
	return slices.Compact(feeds)
}

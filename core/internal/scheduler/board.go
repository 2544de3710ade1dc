package scheduler

import (
	"maps"
	"math"
	"slices"

	"github.com/sourcegraph/conc"
	"k8s.io/apimachinery/pkg/types"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// board is the nodes with the pods placed so far. It answers as kube-scheduler's filters do,
// and whatever the search proposes counts only once a board has admitted it.
type board struct {
	*problem
	// spots start with problem.nodes, in order. New nodes follow.
	spots []spot
	// free holds each spot's free resources, end to end.
	free   []int64
	limits []int64
	// tally is what all the nodes would draw on the commitments.
	tally    cost.Tally
	spending spending
	// counts holds every counter and census by domain, and totals each counter's sum.
	counts, totals []int32
	// Counts by node are sparse. Forks share settled, and write to added.
	settled, added map[nodeCounter]int32
	attached       map[nodeClaim]bool
}

// spot is a node on a board.
type spot struct {
	// fresh is nil for an existing node.
	fresh *freshNode
	// closed spots count for spreads, but take no pods.
	closed bool
}

type nodeCounter struct{ spot, counter int32 }

type nodeClaim struct {
	spot  int
	claim types.NamespacedName
}

func newBoard(p *problem) *board {
	b := &board{
		problem: p, spots: make([]spot, len(p.nodes)), free: make([]int64, len(p.nodes)*len(p.dims)), limits: slices.Clone(p.limits),
		counts: make([]int32, p.topology.cells), totals: make([]int32, len(p.topology.counters)),
		added: map[nodeCounter]int32{}, attached: map[nodeClaim]bool{}, tally: p.standingTally,
	}
	// On a large cluster both passes wait on memory, and they write to different fields.
	var measuring conc.WaitGroup
	measuring.Go(func() {
		for i := range p.nodes {
			b.measure(i)
		}
	})
	if slices.ContainsFunc(p.topology.counters, func(c *counter) bool { return len(c.readers) > 0 }) {
		feeds := make(map[*model.Class][]*counter, 2*len(p.nodes))
		for i := range p.nodes {
			b.countPods(i, feeds, 1)
		}
	}
	measuring.Wait()
	for i, node := range p.nodes {
		b.spots[i].closed = node.Broken || node.Departing
		b.enlist(i, 1)
		for _, d := range p.absentDaemons(i) {
			b.expect(i, d.size, d.feeds)
		}
	}
	for _, pod := range p.nominated {
		if i := slices.Index(p.nodes, p.snap.Node(pod.Object.Status.NominatedNodeName)); i >= 0 {
			b.expect(i, p.dims.vector(pod.Class.Requests), p.topology.feedsOf(pod.Class))
		}
	}
	b.settled, b.added = b.added, map[nodeCounter]int32{}
	return b
}

// measure fills in what is free on an existing node.
func (b *board) measure(i int) {
	node, free := b.nodes[i], b.freeOf(i)
	var attached map[types.NamespacedName]string
	for d, name := range b.dims {
		driver, counted := driverOf(name)
		if !counted {
			free[d] = node.Allocatable[name] - node.Requested[name]
			if b.purpose == seating && node.Devices[name] > 0 {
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
					b.attached[nodeClaim{i, claim}] = true
				}
			}
		}
		free[d] = limit
	}
}

// countPods counts each of the existing node's pods n times. known caches the counters of each class.
func (b *board) countPods(i int, known map[*model.Class][]*counter, n int) {
	for k, class := range b.nodes[i].Classes {
		pod := b.nodes[i].Pods[k]
		feeds, ok := known[class]
		if !ok {
			feeds = b.topology.feedsOf(class)
			known[class] = feeds
		}
		for _, c := range feeds {
			if c.kind != spread || !pod.Terminating() {
				b.feed(c, i, n)
			}
		}
		if len(b.topology.byClaim) > 0 {
			for _, c := range b.claimFeeds(pod) {
				b.feed(c, i, n)
			}
		}
	}
}

// expect keeps room for a pod that is on its way to the node. A binding cannot wait for it,
// so when seating it may repel others but not attract them.
func (b *board) expect(i int, size []int64, feeds []*counter) {
	addTimes(b.freeOf(i), size, -1)
	for _, c := range feeds {
		if b.purpose != seating || c.kind == repel {
			b.feed(c, i, 1)
		}
	}
}

func (b *board) fork() *board {
	fork := *b
	fork.spots, fork.free, fork.limits = slices.Clone(b.spots), slices.Clone(b.free), slices.Clone(b.limits)
	fork.counts, fork.totals = slices.Clone(b.counts), slices.Clone(b.totals)
	fork.added, fork.attached = maps.Clone(b.added), maps.Clone(b.attached)
	return &fork
}

// open adds a new node with its daemon pods, and returns its spot.
func (b *board) open(node *freshNode) int {
	i := len(b.spots)
	b.spots, b.free = append(b.spots, spot{fresh: node}), append(b.free, node.room...)
	spend(b.limits, node.draws, 1)
	b.tally = b.tally.Plus(b.usageOf(node.offering), 1)
	b.enlist(i, 1)
	for _, d := range b.daemonsOn(node.offering).daemons {
		for _, c := range d.feeds {
			b.feed(c, i, 1)
		}
	}
	return i
}

// RemoveNode closes an existing node, and stops counting its pods and its domains. What it draws
// on limits and commitments is the caller's to give back.
func (b *board) RemoveNode(i int) {
	b.spots[i].closed = true
	b.countPods(i, b.classFeeds, -1)
	for _, d := range b.absentDaemons(i) {
		for _, c := range d.feeds {
			b.feed(c, i, -1)
		}
	}
	b.enlist(i, -1)
}

// Flatten makes later forks cheaper. It spoils the earlier ones, so none may be in use any more.
func (b *board) Flatten() {
	for key, n := range b.added {
		b.settled[key] += n
	}
	clear(b.added)
}

// HasAttached reports whether the node has the volume of a PVC that several pods use.
func (b *board) HasAttached(i int, pvc types.NamespacedName) bool {
	return b.attached[nodeClaim{i, pvc}]
}

// HasNode reports whether the domain has a node that is eligible for the spread.
func (b *board) HasNode(c *census, domain int) bool { return b.counts[c.offset+domain] > 0 }

// Total is the number of pods that the counter has in all domains.
func (b *board) Total(c *counter) int { return int(b.totals[c.id]) }

// enlist makes the node's domains count for the spreads that it is eligible for. An n of -1 undoes that.
func (b *board) enlist(i int, n int32) {
	for _, c := range b.topology.censuses {
		if domain := b.domain(c.axis, i); domain >= 0 && b.covers(c.scope, i) {
			b.counts[c.offset+int(domain)] += n
		}
	}
}

func (b *board) freeOf(i int) []int64 { return b.free[i*len(b.dims) : (i+1)*len(b.dims)] }

func (b *board) domain(a *axis, i int) int32 {
	if fresh := b.spots[i].fresh; fresh != nil {
		return a.ofOffering[fresh.offering.index]
	}
	return a.ofNode[i]
}

func (b *board) covers(s *scope, i int) bool {
	if fresh := b.spots[i].fresh; fresh != nil {
		return s.offerings.Test(uint(fresh.offering.index))
	}
	return s.nodes.Test(uint(i))
}

func (b *board) feed(c *counter, i, n int) {
	switch {
	case c.axis == nil:
		b.feedNode(c, i, n)
	case c.census == nil || b.covers(c.census.scope, i):
		b.feedDomain(c, b.domain(c.axis, i), n)
	}
}

func (b *board) feedNode(c *counter, i, n int) {
	b.added[nodeCounter{int32(i), int32(c.id)}] += int32(n)
	b.totals[c.id] += int32(n)
}

func (b *board) feedDomain(c *counter, domain int32, n int) {
	if domain >= 0 {
		b.counts[c.offset+int(domain)] += int32(n)
		b.totals[c.id] += int32(n)
	}
}

func (b *board) countIn(c *counter, domain int32) int { return int(b.counts[c.offset+int(domain)]) }

// Filter is what a group's pods ask of a node.
type Filter struct {
	group *group
	scope *scope
	rules []rule
	// GlobalMins, if set, has the global minimum for each of the rules. Without it, Admit works
	// each out from the domains that have a node.
	GlobalMins []int
}

// WithGlobalMins returns a copy of the filter with GlobalMins for the caller to fill in.
func (f Filter) WithGlobalMins() Filter {
	f.GlobalMins = make([]int, len(f.rules))
	return f
}

// Admit reports how many pods, up to limit, node i takes one after another. Once they are placed
// it may take more. It stands for kube-scheduler's filters:
//
//   - NodeAffinity, TaintToleration and VolumeZone, which the filter's node set has resolved;
//   - NodeResourcesFit and NodeVolumeLimits;
//   - PodTopologySpread, InterPodAffinity, NodePorts and VolumeRestrictions, which are its rules.
func (b *board) Admit(f *Filter, i, limit int) int {
	if !b.covers(f.scope, i) {
		return 0
	}
	n := b.fits(f.group, i, limit)
	for k := 0; k < len(f.rules) && n > 0; k++ {
		r := &f.rules[k]
		switch key := r.counter.axis; {
		case key == nil:
			n = min(n, b.allowedOnNode(r, i))
		case f.GlobalMins != nil:
			n = min(n, b.allowedInDomain(r, b.domain(key, i), f.GlobalMins[k]))
		default:
			n = min(n, b.allowedInDomain(r, b.domain(key, i), b.floor(r, nil)))
		}
	}
	return n
}

// keeps is Admit without the rules that wait on other pods, which have seats of their own.
func (b *board) keeps(g *group, i, limit int) int {
	if g.refusal != "" {
		return 0
	}
	return b.Admit(&g.onSeat, i, limit)
}

// setFilters states the group's hard constraints for Admit. Call it once its rules are complete.
func (g *group) setFilters() {
	g.Required = Filter{group: g, scope: g.scope, rules: g.rules}
	g.onSeat = Filter{group: g, scope: g.scope}
	for _, r := range g.rules {
		if r.kind == repel || r.kind == spread && r.counter.axis == nil {
			g.onSeat.rules = append(g.onSeat.rules, r)
		}
	}
}

// fits reports how many of the group's pods the node has room for, up to limit.
func (b *board) fits(g *group, i, limit int) int {
	if b.spots[i].closed {
		return 0
	}
	free := b.freeOf(i)
	if len(g.shared) > 0 {
		free = slices.Clone(free)
		for _, volume := range g.shared {
			if !b.attached[nodeClaim{i, volume.claim}] {
				if free[volume.dimension]--; free[volume.dimension] < 0 {
					return 0
				}
			}
		}
	}
	return copies(g.size, free, limit)
}

func (b *board) place(g *group, i, n int) {
	free := b.freeOf(i)
	addTimes(free, g.size, -n)
	for _, volume := range g.shared {
		if key := (nodeClaim{i, volume.claim}); !b.attached[key] {
			b.attached[key] = true
			free[volume.dimension]--
		}
	}
	for _, c := range g.feeds {
		b.feed(c, i, n)
	}
}

const unlimited = math.MaxInt32

// allowedOnNode applies a rule on the hostname. Some other node is taken to hold none of the pods.
func (b *board) allowedOnNode(r *rule, i int) int {
	key := nodeCounter{int32(i), int32(r.counter.id)}
	return b.allowed(r, int(b.settled[key]+b.added[key]), 0)
}

func (b *board) allowedInDomain(r *rule, domain int32, floor int) int {
	switch {
	case domain >= 0:
		return b.allowed(r, b.countIn(r.counter, domain), floor)
	case r.kind == repel:
		return unlimited
	}
	return 0
}

// allowed reports how many pods the rule lets into a domain whose counter stands at count.
func (b *board) allowed(r *rule, count, globalMin int) int {
	switch r.kind {
	case spread:
		return allowedBySpread(r, count, globalMin)
	case attract:
		return b.allowedByAffinity(r, count)
	}
	return allowedByAntiAffinity(r, count)
}

// allowedBySpread returns how many more pods a topology spread constraint admits to one domain.
// kube-scheduler admits a pod while
//
//	matching + (1 if the pod matches its own selector) - globalMin <= maxSkew
//
// So with zones at 3, 1 and 1 and a maxSkew of 2, the first takes none and the others two each.
func allowedBySpread(r *rule, matching, globalMin int) int {
	spare := r.maxSkew + globalMin - matching
	if !r.self && spare >= 0 {
		return unlimited
	}
	return max(spare, 0)
}

// allowedByAffinity admits pods to a domain that has a matching pod, or to any if theirs may be the first.
func (b *board) allowedByAffinity(r *rule, matching int) int {
	if matching > 0 || b.mayStart(r) {
		return unlimited
	}
	return 0
}

// allowedByAntiAffinity admits pods to a domain that has no matching pod: only one, if it matches itself.
func allowedByAntiAffinity(r *rule, matching int) int {
	switch {
	case matching > 0:
		return 0
	case r.self:
		return 1 - matching
	}
	return unlimited
}

// mayStart reports whether the pod matches its own affinity, and no other pod does.
func (b *board) mayStart(r *rule) bool {
	return r.self && !slices.ContainsFunc(r.peers, func(c *counter) bool { return b.totals[c.id] > 0 })
}

// floor is the count in a spread's emptiest domain, among those with an eligible node, those
// awaited and those promised. It is 0 for other rules, and on the hostname.
func (b *board) floor(r *rule, promised []bool) int {
	if r.kind != spread || r.counter.axis == nil {
		return 0
	}
	c, domains, least := r.counter, 0, unlimited
	for domain := range c.axis.values {
		if b.HasNode(c.census, domain) || promised != nil && promised[domain] || r.awaited != nil && r.awaited[domain] {
			domains, least = domains+1, min(least, int(b.counts[c.offset+domain]))
		}
	}
	if domains < max(r.minDomains, 1) {
		return 0
	}
	return least
}

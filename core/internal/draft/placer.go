package draft

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// placer drafts the pods of one group, under one choice of preferences.
type placer struct {
	*draft
	*fit.Constraints
	// domainSets are sorted by score.
	domainSets []*domainSet
	// byDaemons has the rules that any new node meets through its daemon pods, and onNew the others.
	byDaemons, onNew fit.Filter
	// onNode is what a node must meet once its domains have met the rest.
	onNode   fit.Filter
	promised fit.PromisedDomains
	// bundled is set if affinity on the hostname ties the pods to others.
	bundled bool
	// reserve is how many of the pods it leaves to the next placer.
	reserve int
}

func (d *draft) newPlacer(c *fit.Constraints) *placer {
	pl := &placer{draft: d, Constraints: c, onNode: fit.Filter{Group: c.Group, NodeSet: c.NodeSet}, promised: d.PromisedDomains(c, d.buyable)}
	launchable := d.LaunchableNow(c, d.buyable)
	for _, r := range c.Rules {
		if r.Counter.TopologyKey == nil {
			pl.onNode.Rules = append(pl.onNode.Rules, r)
		}
		if d.MetByDaemons(&r, launchable) {
			pl.byDaemons.Rules = append(pl.byDaemons.Rules, r)
		} else {
			pl.onNew.Rules = append(pl.onNew.Rules, r)
		}
	}
	pl.onNew = pl.onNew.WithGlobalMins()
	follows := slices.ContainsFunc(pl.onNew.Rules, func(r fit.Rule) bool { return r.Kind == fit.Affinity && r.Counter.TopologyKey == nil })
	pl.bundled = follows || slices.ContainsFunc(c.Group.CountedBy, func(counter *fit.Counter) bool {
		return counter.Kind == fit.Affinity && counter.TopologyKey == nil && !onlyGroup(counter.Constrained, c.Group)
	})
	pl.findDomainSets(launchable)
	return pl
}

// onlyGroup reports whether groups has no other than g.
func onlyGroup(groups []*fit.Group, g *fit.Group) bool {
	return !slices.ContainsFunc(groups, func(other *fit.Group) bool { return other != g })
}

// choice is where the next pods go: to a node, to an open bundle, or else to the domain set's batch.
type choice struct {
	set    *domainSet
	node   int
	bundle *openBundle
	// count is 0 if no pod can go there.
	count int
	score choiceScore
}

// choiceScore orders choices: the lower first, by each field in turn. Ties go by domainScore.
type choiceScore struct {
	room roomKind
	// matching counts the pods in the domains that spreads count with these.
	matching int
}

type roomKind int

const (
	existingRoom roomKind = iota
	newRoom
	// regionalRoom is on a new regional node, which a spread gets only when it admits no pod to a zone.
	regionalRoom
	// crampedRoom exists, but is too small for pods that must stay together.
	crampedRoom
)

// run places as many pods as it can, and reports whether it placed any.
func (pl *placer) run() bool {
	before := pl.left[pl.Group.Index]
	for pl.left[pl.Group.Index] > pl.reserve {
		next := pl.next()
		next.count = min(next.count, pl.left[pl.Group.Index]-pl.reserve)
		if next.count == 0 {
			break
		}
		pl.apply(next)
	}
	pl.loosen()
	return pl.left[pl.Group.Index] < before
}

// next returns the best choice.
func (pl *placer) next() (best choice) {
	pl.SetGlobalMins(&pl.onNew, pl.promised)
	for _, set := range pl.domainSets {
		c := pl.chooseIn(set)
		if c.count > 0 && (best.count == 0 || cmp.Or(int(c.score.room-best.score.room), c.score.matching-best.score.matching) < 0) {
			best = c
		}
	}
	return best
}

func (pl *placer) chooseIn(set *domainSet) choice {
	left, matching, room := pl.left[pl.Group.Index], 0, newRoom
	toBuy := pl.AdmitToDomains(&pl.onNew, pl.TopologyKeys, set.domains, left)
	if toBuy == 0 {
		return choice{}
	}
	// Pods that some spread counts go one at a time, each to the emptiest domain.
	for _, c := range pl.Group.CountedBy {
		if c.Eligible != nil && pl.domainOf(set, c.TopologyKey) >= 0 {
			matching, toBuy = matching+pl.CountIn(c, pl.domainOf(set, c.TopologyKey)), 1
			if set.regional {
				room = regionalRoom
			}
		}
	}
	bought := pl.chooseNew(set, toBuy)
	bought.score = choiceScore{room, matching}
	for len(set.nodes) > 0 && pl.roomOn(set, set.nodes[0], 1) == 0 {
		set.nodes = set.nodes[1:]
		if len(set.nodes) == 0 && !set.stacking {
			set.nodes, set.stacking = set.ready, true
		}
	}
	onExisting := pl.AdmitToDomains(&pl.byDaemons, pl.TopologyKeys, set.domains, toBuy)
	if len(set.nodes) == 0 || onExisting == 0 {
		return bought
	}
	existing := choice{set: set, node: set.nodes[0], score: choiceScore{existingRoom, matching}}
	// The first of pods that must stay together decides for them all, so it needs room for all.
	if slices.ContainsFunc(pl.Rules, func(r fit.Rule) bool { return r.Kind == fit.Affinity && pl.MayBeFirst(&r) }) {
		existing.node = lo.MaxBy(set.nodes, func(a, b int) bool { return pl.roomOn(set, a, left) > pl.roomOn(set, b, left) })
		switch cramped := pl.roomOn(set, existing.node, left) < left; {
		case cramped && bought.count == 0:
			existing.score.room = crampedRoom
		case cramped && pl.bundled:
			return bought
		}
	}
	existing.count = pl.roomOn(set, existing.node, onExisting)
	return existing
}

func (pl *placer) roomOn(set *domainSet, node, limit int) int {
	if !set.stacking {
		limit = min(limit, pl.spareOn(pl.Group, node))
	}
	return pl.Admit(&pl.onNode, node, limit)
}

func (pl *placer) chooseNew(set *domainSet, count int) choice {
	switch {
	case set.offerings == nil:
		return choice{}
	case !pl.bundled:
		return choice{set: set, node: fit.NoNode, count: count}
	case pl.AdmitsByHostname(&pl.onNew, len(pl.Nodes)+len(pl.openBundles)):
		// A pod that others follow gets a bundle of its own, which leaves the most room for them.
		return choice{set: set, node: fit.NoNode, count: 1}
	}
	for ; len(set.openBundles) > 0; set.openBundles = set.openBundles[1:] {
		b := set.openBundles[0]
		size := slices.Clone(b.size)
		vector.AddTimes(size, pl.Group.FullSize, 1)
		if pl.AdmitsByHostname(&pl.onNew, b.nodeIndex) && pl.Offerings.AnyFits(pl.Offerings.And(b.offerings, set.offerings), size) {
			return choice{set: set, node: fit.NoNode, bundle: b, count: 1}
		}
	}
	return choice{}
}

func (pl *placer) apply(c choice) {
	g, set := pl.Group, c.set
	pl.left[g.Index] -= c.count
	s := step{Placement: fit.Placement{Constraints: pl.Constraints, Count: c.count}}
	switch {
	case c.node != fit.NoNode:
		pl.Place(g, c.node, c.count)
		set.used, s.NodeIndex, s.New = true, c.node, pl.Nodes[c.node].New
	case pl.bundled:
		s.member = pl.join(c.bundle, set)
		pl.countIn(set, 1)
	default:
		if set.batch == nil {
			set.batch = singles(pl.Constraints, 0, set.offerings)
			pl.batches = append(pl.batches, set.batch)
		}
		set.batch.count += c.count
		s.member = set.batch.members[0]
		pl.countIn(set, c.count)
	}
	pl.steps = append(pl.steps, s)
}

// join adds a pod to the bundle, or to a new one if it is nil. Bundles take turns.
func (pl *placer) join(b *openBundle, set *domainSet) *member {
	if b == nil {
		b = &openBundle{batch: &batch{count: 1, offerings: set.offerings}, nodeIndex: len(pl.Nodes) + len(pl.openBundles), size: make([]int64, len(pl.Dimensions))}
		pl.batches, pl.openBundles = append(pl.batches, b.batch), append(pl.openBundles, b)
	} else {
		set.openBundles = set.openBundles[1:]
	}
	set.openBundles, b.offerings = append(set.openBundles, b), pl.Offerings.And(b.offerings, set.offerings)
	vector.AddTimes(b.size, pl.Group.FullSize, 1)
	pl.AddPodsOnNode(pl.Group.CountedBy, b.nodeIndex, 1)
	m, found := lo.Find(b.members, func(m *member) bool { return m.Constraints == pl.Constraints })
	if !found {
		m = &member{Constraints: pl.Constraints}
		b.members = append(b.members, m)
	}
	m.perBundle++
	return m
}

// countIn counts pods that will be on new nodes in the domains, or with n < 0 takes them back.
func (pl *placer) countIn(set *domainSet, n int) {
	for _, c := range pl.Group.CountedBy {
		if c.TopologyKey != nil && (c.Eligible == nil || pl.Offerings.And(c.Eligible.NodeSet.Offerings, set.offerings) != pl.Offerings.None) {
			pl.AddPodsInDomain(c, pl.domainOf(set, c.TopologyKey), n)
		}
	}
	for k, key := range pl.TopologyKeys {
		pl.drafted[domainKey{key, set.domains[k]}] += n
	}
}

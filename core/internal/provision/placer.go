package provision

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// placer drafts the pods of one variant.
type placer struct {
	*draft
	*fit.Constraints
	// regions are sorted by preference.
	regions []*region
	// nodeRules and domainRules split the variant's rules by whether they are on the hostname.
	nodeRules, domainRules []*fit.Rule
	// onNode is what a node must meet once its region has met the rest.
	onNode fit.Filter
	// promised holds, for each of domainRules, the domains in which the pods could get a node.
	promised [][]bool
	floors   []int
	// byDaemons marks the rules that any new node meets through its daemon pods.
	byDaemons map[*fit.Rule]bool
	// bundled is set if affinity on the hostname ties the pods to others.
	bundled bool
}

// region is the places, existing and possible, that share a domain on each of a variant's axes.
type region struct {
	domains []int32
	// spots and hosts are those that may still have room.
	spots []int
	hosts []*host
	// offerings is nil if no node that holds a pod can be launched here.
	offerings offering.Set
	// member stands for the pods drafted for new nodes here, and lot holds it.
	member *member
	lot    *lot
	// used is set once a pod is on one of spots.
	used bool
	// merit orders regions, the lowest first.
	merit [4]float64
}

func (d *draft) newPlacer(v *fit.Constraints) *placer {
	pl := &placer{draft: d, Constraints: v, onNode: fit.Filter{Group: v.Group, NodeSet: v.NodeSet}}
	launchable := d.Launchable(v, d.buyable)
	for i := range v.Rules {
		r := &v.Rules[i]
		if r.Counter.TopologyKey == nil {
			pl.nodeRules = append(pl.nodeRules, r)
			pl.onNode.Rules = append(pl.onNode.Rules, *r)
		} else {
			pl.domainRules = append(pl.domainRules, r)
		}
		if d.MetByDaemons(r, launchable) {
			pl.byDaemons = lo.Assign(pl.byDaemons, map[*fit.Rule]bool{r: true})
		}
	}
	pl.bundled = slices.ContainsFunc(pl.nodeRules, func(r *fit.Rule) bool { return r.Kind == fit.Affinity && !pl.byDaemons[r] }) ||
		slices.ContainsFunc(v.Group.CountedBy, func(c *fit.Counter) bool {
			return c.Kind == fit.Affinity && c.TopologyKey == nil && slices.ContainsFunc(c.Constrained, func(g *fit.Group) bool { return g != v.Group })
		})
	pl.floors = make([]int, len(pl.domainRules))
	pl.findRegions(launchable)
	pl.promise()
	return pl
}

func (pl *placer) findRegions(launchable offering.Set) {
	g, index := pl.Group, map[string]*region{}
	for _, c := range pl.SplitByDomain(launchable, pl.TopologyKeys) {
		if pl.CanLaunch(c.Offerings, g.FullSize) {
			r := &region{domains: c.Domains, offerings: c.Offerings}
			if pl.bundled {
				r.hosts = slices.Clone(pl.hosts)
			}
			index[fit.KeyOfDomains(c.Domains)], pl.regions = r, append(pl.regions, r)
		}
	}
	domains := make([]int32, len(pl.TopologyKeys))
	avoid := pl.tactic.avoidExisting && len(pl.regions) > 0 && len(g.CountedBy) > 0
	for i := 0; i < len(pl.Nodes) && !avoid; i++ {
		if !pl.InSet(pl.NodeSet, i) || pl.RoomFor(g, i, 1) == 0 || !pl.Nodes[i].New.AlternativesSuit(pl.Constraints) {
			continue
		}
		for k, a := range pl.TopologyKeys {
			domains[k] = pl.DomainOf(a, i)
		}
		r := index[fit.KeyOfDomains(domains)]
		if r == nil {
			r = &region{domains: slices.Clone(domains)}
			index[fit.KeyOfDomains(domains)], pl.regions = r, append(pl.regions, r)
		}
		r.spots = append(r.spots, i)
	}
	if len(pl.regions) > 1 {
		for _, r := range pl.regions {
			r.merit = pl.meritOf(r)
		}
		slices.SortStableFunc(pl.regions, func(a, b *region) int { return slices.Compare(a.merit[:], b.merit[:]) })
	}
}

// meritOf prefers a region in which the pods that follow these can run, then the heavier
// pool, then the cheaper node, then the domain with the fewest pods drafted.
func (pl *placer) meritOf(r *region) (merit [4]float64) {
	for _, c := range pl.Group.CountedBy {
		for _, follower := range lo.Ternary(c.Kind == fit.Affinity && c.TopologyKey != nil, c.Constrained, nil) {
			if !slices.ContainsFunc(pl.SplitByDomain(follower.NodeSet.Offerings, []*fit.TopologyKey{c.TopologyKey}), func(other fit.DomainOfferings) bool {
				return other.Domains[0] == pl.domainOf(r, c.TopologyKey)
			}) {
				merit[0]++
			}
		}
	}
	merit[1] = math.Inf(1)
	if r.offerings != nil {
		o := pl.Offerings.Cheapest(pl.FallbackTiers(pl.Group, r.offerings, pl.Group.FullSize)[0], pl.Group.FullSize)
		merit[1], merit[2] = float64(pl.TierOf(pl.Group, o)), o.Rank
	}
	for k, a := range pl.TopologyKeys {
		merit[3] += float64(pl.drafted[domainKey{a, r.domains[k]}])
	}
	if luck := pl.tactic.luck(); luck != 0 {
		return [4]float64{luck}
	}
	return merit
}

// promise finds the domains that a spread should wait for. One in which the pods can have no
// node is left out: unless it has a node already, kube-scheduler will never hear of it.
func (pl *placer) promise() {
	pl.promised = make([][]bool, len(pl.domainRules))
	if !slices.ContainsFunc(pl.domainRules, func(r *fit.Rule) bool { return r.Kind == fit.Spread }) {
		return
	}
	for _, c := range pl.SplitByDomain(pl.Launchable(pl.Problem.ConstraintsOf(pl.Group, nil), pl.buyable), pl.TopologyKeys) {
		here := &region{domains: c.Domains}
		if !pl.CanLaunch(c.Offerings, pl.Group.FullSize) || slices.ContainsFunc(pl.domainRules, func(r *fit.Rule) bool {
			return r.Kind != fit.Spread && !pl.byDaemons[r] && pl.AllowedInDomain(r, pl.domainOf(here, r.Counter.TopologyKey), 0) == 0
		}) {
			continue
		}
		for k, r := range pl.domainRules {
			if domain := pl.domainOf(here, r.Counter.TopologyKey); r.Kind == fit.Spread && domain >= 0 {
				if pl.promised[k] == nil {
					pl.promised[k] = make([]bool, len(r.Counter.TopologyKey.Domains))
				}
				pl.promised[k][domain] = true
			}
		}
	}
}

func (pl *placer) domainOf(r *region, a *fit.TopologyKey) int32 {
	return r.domains[slices.Index(pl.TopologyKeys, a)]
}

// move is where the next pods go: to a spot, to a host, or else to the region's lot.
type move struct {
	region *region
	spot   int
	host   *host
	count  int
	// cost orders moves: room that exists before room to buy, then the emptiest domains.
	cost [2]int
}

// run places as many pods as it can, and reports whether it placed any.
func (pl *placer) run() bool {
	before := pl.left[pl.Group.Index]
	for pl.left[pl.Group.Index] > 0 {
		next := pl.next()
		if next == nil {
			break
		}
		pl.apply(next)
	}
	pl.loosen()
	return pl.left[pl.Group.Index] < before
}

// next returns the best move, or nil if the pods can go nowhere.
func (pl *placer) next() *move {
	for k, r := range pl.domainRules {
		pl.floors[k] = pl.GlobalMin(r, pl.promised[k])
	}
	var best move
	for _, r := range pl.regions {
		if m := pl.moveIn(r); m.count > 0 && (best.count == 0 || cmp.Or(m.cost[0]-best.cost[0], m.cost[1]-best.cost[1]) < 0) {
			best = m
		}
	}
	if best.count == 0 {
		return nil
	}
	return &best
}

func (pl *placer) moveIn(r *region) move {
	left := pl.left[pl.Group.Index]
	onSpot, toBuy, crowd := left, left, 0
	for k, rule := range pl.domainRules {
		n := pl.AllowedInDomain(rule, pl.domainOf(r, rule.Counter.TopologyKey), pl.floors[k])
		if onSpot = min(onSpot, n); !pl.byDaemons[rule] {
			toBuy = min(toBuy, n)
		}
	}
	if toBuy == 0 {
		return move{}
	}
	for _, c := range pl.Group.CountedBy {
		if c.Eligible != nil && pl.domainOf(r, c.TopologyKey) >= 0 {
			crowd += pl.CountIn(c, pl.domainOf(r, c.TopologyKey))
			onSpot, toBuy = min(onSpot, 1), 1
		}
	}

	bought := pl.moveToBuy(r, toBuy)
	bought.cost = [2]int{1, crowd}
	for len(r.spots) > 0 && pl.roomOn(r.spots[0], 1) == 0 {
		r.spots = r.spots[1:]
	}
	if len(r.spots) == 0 || onSpot == 0 {
		return bought
	}
	existing := move{region: r, spot: r.spots[0], cost: [2]int{0, crowd}}
	// The first of pods that must stay together decides for them all, so it needs room for all.
	if slices.ContainsFunc(pl.Rules, func(rule fit.Rule) bool { return rule.Kind == fit.Affinity && pl.MayBeFirst(&rule) }) {
		existing.spot = lo.MaxBy(r.spots, func(a, b int) bool { return pl.roomOn(a, left) > pl.roomOn(b, left) })
		if pl.roomOn(existing.spot, left) < left && (pl.bundled || bought.count == 0) {
			if existing.cost[0] = 2; bought.count > 0 {
				return bought
			}
		}
	}
	existing.count = pl.roomOn(existing.spot, onSpot)
	return existing
}

func (pl *placer) roomOn(spot, limit int) int { return pl.Admit(&pl.onNode, spot, limit) }

func (pl *placer) moveToBuy(r *region, count int) move {
	switch {
	case r.offerings == nil:
		return move{}
	case !pl.bundled:
		return move{region: r, spot: fit.NoNode, count: count}
	}
	// A pod that others follow gets a bundle of its own, which leaves the most room for them.
	if pl.allowedOnHost(len(pl.Nodes) + len(pl.hosts)) {
		return move{region: r, spot: fit.NoNode, count: 1}
	}
	for ; len(r.hosts) > 0; r.hosts = r.hosts[1:] {
		h := r.hosts[0]
		size := slices.Clone(h.size)
		if vector.AddTimes(size, pl.Group.FullSize, 1); pl.allowedOnHost(h.spot) && pl.Offerings.AnyFits(pl.Offerings.And(h.offerings, r.offerings), size) {
			return move{region: r, spot: fit.NoNode, host: h, count: 1}
		}
	}
	return move{}
}

func (pl *placer) allowedOnHost(spot int) bool {
	return !slices.ContainsFunc(pl.nodeRules, func(r *fit.Rule) bool { return !pl.byDaemons[r] && pl.AllowedOnNode(r, spot) == 0 })
}

func (pl *placer) apply(m *move) {
	g, r := pl.Group, m.region
	pl.left[g.Index] -= m.count
	s := step{Placement: fit.Placement{Constraints: pl.Constraints, Count: m.count}}
	switch {
	case m.spot != fit.NoNode:
		pl.Place(g, m.spot, m.count)
		r.used, s.NodeIndex, s.New = true, m.spot, pl.Nodes[m.spot].New
	case pl.bundled:
		s.member = pl.join(m.host, r)
		pl.feedRegion(r, 1)
	default:
		if r.lot == nil {
			r.lot = pl.newLot(r.offerings)
			r.member = r.lot.memberFor(pl.Constraints)
			r.member.perBundle = 1
		}
		r.lot.count, s.member = r.lot.count+m.count, r.member
		pl.feedRegion(r, m.count)
	}
	pl.steps = append(pl.steps, s)
}

// join adds a pod to the host, or to a new one if it is nil. Hosts take turns.
func (pl *placer) join(h *host, r *region) *member {
	if h == nil {
		h = &host{lot: pl.newLot(r.offerings), spot: len(pl.Nodes) + len(pl.hosts), size: make([]int64, len(pl.Dimensions))}
		h.count, pl.hosts = 1, append(pl.hosts, h)
	} else {
		r.hosts = r.hosts[1:]
	}
	r.hosts, h.offerings = append(r.hosts, h), pl.Offerings.And(h.offerings, r.offerings)
	vector.AddTimes(h.size, pl.Group.FullSize, 1)
	for _, c := range pl.Group.CountedBy {
		if c.TopologyKey == nil {
			pl.AddPodsOnNode(c, h.spot, 1)
		}
	}
	m := h.memberFor(pl.Constraints)
	m.perBundle++
	return m
}

// feedRegion counts pods that will be on new nodes in the region, or with n < 0 takes them back.
func (pl *placer) feedRegion(r *region, n int) {
	for _, c := range pl.Group.CountedBy {
		if c.TopologyKey != nil && (c.Eligible == nil || pl.Offerings.And(c.Eligible.NodeSet.Offerings, r.offerings) != pl.Offerings.None) {
			pl.AddPodsInDomain(c, pl.domainOf(r, c.TopologyKey), n)
		}
	}
	for k, a := range pl.TopologyKeys {
		pl.drafted[domainKey{a, r.domains[k]}] += n
	}
}

// PromisedDomains returns, for each of the rules that is a spread, the domains that a plan would
// count although they have no node yet.
func PromisedDomains(state *fit.State, v *fit.Constraints) [][]bool {
	// With no nodes, a placer costs nothing to make however large the cluster is.
	empty := *state
	empty.Nodes = nil
	d := &draft{State: &empty, buyable: state.Offerings.Usable}
	pl := d.newPlacer(v)
	promised := make([][]bool, len(v.Rules))
	for i := range v.Rules {
		if k := slices.Index(pl.domainRules, &v.Rules[i]); k >= 0 {
			promised[i] = pl.promised[k]
		}
	}
	return promised
}

package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
)

// placer drafts the pods of one variant.
type placer struct {
	*draft
	*variant
	// regions are sorted by preference.
	regions []*region
	// nodeRules and domainRules split the variant's rules by whether they are on the hostname.
	nodeRules, domainRules []*rule
	// onNode is what a node must meet once its region has met the rest.
	onNode Filter
	// promised holds, for each of domainRules, the domains in which the pods could get a node.
	promised [][]bool
	floors   []int
	// byDaemons marks the rules that any new node meets through its daemon pods.
	byDaemons map[*rule]bool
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
	offerings mask
	// member stands for the pods drafted for new nodes here, and lot holds it.
	member *member
	lot    *lot
	// used is set once a pod is on one of spots.
	used bool
	// merit orders regions, the lowest first.
	merit [4]float64
}

func (d *draft) newPlacer(v *variant) *placer {
	pl := &placer{draft: d, variant: v, onNode: Filter{group: v.group, scope: v.scope}}
	launchable := d.launchable(v, d.buyable)
	for i := range v.rules {
		r := &v.rules[i]
		if r.counter.axis == nil {
			pl.nodeRules = append(pl.nodeRules, r)
			pl.onNode.rules = append(pl.onNode.rules, *r)
		} else {
			pl.domainRules = append(pl.domainRules, r)
		}
		if d.metByDaemons(r, launchable) {
			pl.byDaemons = lo.Assign(pl.byDaemons, map[*rule]bool{r: true})
		}
	}
	pl.bundled = slices.ContainsFunc(pl.nodeRules, func(r *rule) bool { return r.kind == attract && !pl.byDaemons[r] }) ||
		slices.ContainsFunc(v.group.feeds, func(c *counter) bool {
			return c.kind == attract && c.axis == nil && slices.ContainsFunc(c.readers, func(g *group) bool { return g != v.group })
		})
	pl.floors = make([]int, len(pl.domainRules))
	pl.findRegions(launchable)
	pl.promise()
	return pl
}

func (pl *placer) findRegions(launchable mask) {
	g, index := pl.group, map[string]*region{}
	for _, c := range pl.cellsOf(launchable, pl.axes) {
		if pl.sells(c.offerings, g.fullSize) {
			r := &region{domains: c.domains, offerings: c.offerings}
			if pl.bundled {
				r.hosts = slices.Clone(pl.hosts)
			}
			index[keyOfDomains(c.domains)], pl.regions = r, append(pl.regions, r)
		}
	}
	domains := make([]int32, len(pl.axes))
	avoid := pl.tactic.avoidExisting && len(pl.regions) > 0 && len(g.feeds) > 0
	for i := 0; i < len(pl.spots) && !avoid; i++ {
		if !pl.covers(pl.scope, i) || pl.fits(g, i, 1) == 0 || !pl.spots[i].fresh.keepsVariety(pl.variant) {
			continue
		}
		for k, a := range pl.axes {
			domains[k] = pl.domain(a, i)
		}
		r := index[keyOfDomains(domains)]
		if r == nil {
			r = &region{domains: slices.Clone(domains)}
			index[keyOfDomains(domains)], pl.regions = r, append(pl.regions, r)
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
	for _, c := range pl.group.feeds {
		for _, follower := range lo.Ternary(c.kind == attract && c.axis != nil, c.readers, nil) {
			if !slices.ContainsFunc(pl.cellsOf(follower.scope.offerings, []*axis{c.axis}), func(other cell) bool {
				return other.domains[0] == pl.domainOf(r, c.axis)
			}) {
				merit[0]++
			}
		}
	}
	merit[1] = math.Inf(1)
	if r.offerings != nil {
		o := pl.stock.cheapest(pl.ladder(pl.group, r.offerings, pl.group.fullSize)[0], pl.group.fullSize)
		merit[1], merit[2] = float64(pl.standing(pl.group, o)), o.rank
	}
	for k, a := range pl.axes {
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
	if !slices.ContainsFunc(pl.domainRules, func(r *rule) bool { return r.kind == spread }) {
		return
	}
	for _, c := range pl.cellsOf(pl.launchable(pl.problem.variant(pl.group, nil), pl.buyable), pl.axes) {
		here := &region{domains: c.domains}
		if !pl.sells(c.offerings, pl.group.fullSize) || slices.ContainsFunc(pl.domainRules, func(r *rule) bool {
			return r.kind != spread && !pl.byDaemons[r] && pl.allowedInDomain(r, pl.domainOf(here, r.counter.axis), 0) == 0
		}) {
			continue
		}
		for k, r := range pl.domainRules {
			if domain := pl.domainOf(here, r.counter.axis); r.kind == spread && domain >= 0 {
				if pl.promised[k] == nil {
					pl.promised[k] = make([]bool, len(r.counter.axis.values))
				}
				pl.promised[k][domain] = true
			}
		}
	}
}

func (pl *placer) domainOf(r *region, a *axis) int32 { return r.domains[slices.Index(pl.axes, a)] }

// move is where the next pods go: to a spot, to a host, or else to the region's lot.
type move struct {
	region *region
	spot   int
	host   *host
	count  int
	// cost orders moves: room that exists before room to buy, then the emptiest domains.
	cost [2]int
}

const noSpot = -1

// run places as many pods as it can, and reports whether it placed any.
func (pl *placer) run() bool {
	before := pl.left[pl.group.index]
	for pl.left[pl.group.index] > 0 {
		next := pl.next()
		if next == nil {
			break
		}
		pl.apply(next)
	}
	pl.loosen()
	return pl.left[pl.group.index] < before
}

// next returns the best move, or nil if the pods can go nowhere.
func (pl *placer) next() *move {
	for k, r := range pl.domainRules {
		pl.floors[k] = pl.floor(r, pl.promised[k])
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
	left := pl.left[pl.group.index]
	onSpot, toBuy, crowd := left, left, 0
	for k, rule := range pl.domainRules {
		n := pl.allowedInDomain(rule, pl.domainOf(r, rule.counter.axis), pl.floors[k])
		if onSpot = min(onSpot, n); !pl.byDaemons[rule] {
			toBuy = min(toBuy, n)
		}
	}
	if toBuy == 0 {
		return move{}
	}
	for _, c := range pl.group.feeds {
		if c.census != nil && pl.domainOf(r, c.axis) >= 0 {
			crowd += pl.countIn(c, pl.domainOf(r, c.axis))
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
	if slices.ContainsFunc(pl.rules, func(rule rule) bool { return rule.kind == attract && pl.mayStart(&rule) }) {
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
		return move{region: r, spot: noSpot, count: count}
	}
	// A pod that others follow gets a bundle of its own, which leaves the most room for them.
	if pl.allowedOnHost(len(pl.spots) + len(pl.hosts)) {
		return move{region: r, spot: noSpot, count: 1}
	}
	for ; len(r.hosts) > 0; r.hosts = r.hosts[1:] {
		h := r.hosts[0]
		size := slices.Clone(h.size)
		if addTimes(size, pl.group.fullSize, 1); pl.allowedOnHost(h.spot) && pl.stock.holds(pl.stock.and(h.offerings, r.offerings), size) {
			return move{region: r, spot: noSpot, host: h, count: 1}
		}
	}
	return move{}
}

func (pl *placer) allowedOnHost(spot int) bool {
	return !slices.ContainsFunc(pl.nodeRules, func(r *rule) bool { return !pl.byDaemons[r] && pl.allowedOnNode(r, spot) == 0 })
}

func (pl *placer) apply(m *move) {
	g, r := pl.group, m.region
	pl.left[g.index] -= m.count
	s := step{placement: placement{variant: pl.variant, count: m.count}}
	switch {
	case m.spot != noSpot:
		pl.place(g, m.spot, m.count)
		r.used, s.spot, s.fresh = true, m.spot, pl.spots[m.spot].fresh
	case pl.bundled:
		s.member = pl.join(m.host, r)
		pl.feedRegion(r, 1)
	default:
		if r.lot == nil {
			r.lot = pl.newLot(r.offerings)
			r.member = r.lot.memberFor(pl.variant)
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
		h = &host{lot: pl.newLot(r.offerings), spot: len(pl.spots) + len(pl.hosts), size: make([]int64, len(pl.dims))}
		h.count, pl.hosts = 1, append(pl.hosts, h)
	} else {
		r.hosts = r.hosts[1:]
	}
	r.hosts, h.offerings = append(r.hosts, h), pl.stock.and(h.offerings, r.offerings)
	addTimes(h.size, pl.group.fullSize, 1)
	for _, c := range pl.group.feeds {
		if c.axis == nil {
			pl.feedNode(c, h.spot, 1)
		}
	}
	m := h.memberFor(pl.variant)
	m.perBundle++
	return m
}

// feedRegion counts pods that will be on new nodes in the region, or with n < 0 takes them back.
func (pl *placer) feedRegion(r *region, n int) {
	for _, c := range pl.group.feeds {
		if c.axis != nil && (c.census == nil || pl.stock.and(c.census.scope.offerings, r.offerings) != pl.stock.none) {
			pl.feedDomain(c, pl.domainOf(r, c.axis), n)
		}
	}
	for k, a := range pl.axes {
		pl.drafted[domainKey{a, r.domains[k]}] += n
	}
}

// PromisedDomains returns, for each of the rules that is a spread, the domains that a plan would
// count although they have no node yet.
func PromisedDomains(state *board, v *variant) [][]bool {
	// With no nodes, a placer costs nothing to make however large the cluster is.
	empty := *state
	empty.spots = nil
	d := &draft{board: &empty, buyable: state.stock.usable}
	pl := d.newPlacer(v)
	promised := make([][]bool, len(v.rules))
	for i := range v.rules {
		if k := slices.Index(pl.domainRules, &v.rules[i]); k >= 0 {
			promised[i] = pl.promised[k]
		}
	}
	return promised
}

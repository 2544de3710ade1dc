package scheduler

import (
	"math"
	"math/bits"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// aim is what an arrangement must achieve.
type aim struct {
	// It costs less than cost, takes no more than lapses steps down the pods' ladders, and has
	// at least onExisting pods on existing nodes.
	cost               float64
	lapses, onExisting int
	// plain gives up spot variety.
	plain bool
}

// arranger tries every way to share pods among nodes, every kind of node that the pods' rules
// can tell apart, and every order. A set of pods is a bit for each.
type arranger struct {
	*shelf
	aim
	start *outcome
	steps *int

	pods []*variant
	// filters, items, spots and promised are by pod. The last has the domains that each rule waits for.
	filters  []Filter
	items    []packer.Item
	spots    [][]int
	promised [][][]bool

	counters []*counter
	looks    []string
	picks    map[uint][]pick
	zones    map[string]int

	bins  []bin
	found *outcome
}

// bin is a set of pods on the existing node at spot or, with noSpot, on a new one.
type bin struct {
	pods uint
	spot int
	node *freshNode
}

// pick is nodes that serve a set of pods alike, at one price.
type pick struct {
	nodes  []*freshNode
	look   string
	lapses int
}

func (k pick) price() float64 { return k.nodes[0].offering.rank }

// arrange returns the cheapest outcome that places all the pods and meets the aim, or nil.
func arrange(start, known *outcome, pods []*variant, goal aim, steps *int) *outcome {
	b := start.board
	slices.SortStableFunc(pods, func(x, y *variant) int { return x.group.index - y.group.index })
	a := &arranger{shelf: newShelf(b.problem, !goal.plain), aim: goal, start: start, steps: steps, pods: pods, picks: map[uint][]pick{}}
	buyable := a.stock.and(a.stock.usable, a.stock.where(func(o *offering) bool { return packer.Affordable(o.draws, b.limits) }))
	a.items = a.problemFor(lo.Map(pods, func(v *variant, _ int) *lot {
		return &lot{members: []*member{{variant: v, perBundle: 1}}, count: 1, offerings: a.launchable(v, buyable)}
	})).Items
	a.counters = lo.Uniq(lo.FlatMap(pods, func(v *variant, _ int) []*counter { return v.counters() }))
	a.looks = make([]string, len(a.stock.offerings))
	a.zones = lo.CountValues(lo.Times(len(b.nodes), func(i int) string { return b.nodes[i].Labels[corev1.LabelTopologyZone] }))
	for _, v := range pods {
		var spots []int
		for i := range v.scope.nodes.EachSet() {
			used := slices.ContainsFunc(known.placements, func(placed placement) bool { return placed.spot == int(i) })
			if (used || len(spots) < fewSpots) && b.keeps(v.group, int(i), 1) > 0 {
				spots = append(spots, int(i))
			}
		}
		a.spots = append(a.spots, spots)
		a.filters = append(a.filters, v.WithGlobalMins())
		a.promised = append(a.promised, lo.Map(v.rules, func(r rule, _ int) []bool { return a.launchableDomains(v.group, r, buyable) }))
	}
	a.share(0, 0)
	return a.found
}

// launchableDomains returns the domains of a spread in which the group's pods could have a node.
func (p *problem) launchableDomains(g *group, r rule, buyable mask) []bool {
	if r.kind != spread || r.counter.axis == nil {
		return nil
	}
	domains := make([]bool, len(r.counter.axis.values))
	for _, c := range p.cellsOf(p.launchable(p.variant(g, nil), buyable), []*axis{r.counter.axis}) {
		if c.domains[0] >= 0 {
			domains[c.domains[0]] = p.sells(c.offerings, g.fullSize)
		}
	}
	return domains
}

// share puts pod i, and those after it, in bins. Equal pods take bins in order.
func (a *arranger) share(i, previous int) {
	onExisting := len(a.pods) - i
	for _, b := range a.bins {
		onExisting += lo.Ternary(b.spot == noSpot, 0, bits.OnesCount(b.pods))
	}
	if *a.steps--; *a.steps < 0 || onExisting < a.onExisting || a.least(0) >= a.cost {
		return
	}
	if i == len(a.pods) {
		a.buy(0, 0, 0, slices.Clone(a.start.board.limits))
		return
	}
	if i == 0 || a.pods[i].group != a.pods[i-1].group || a.pods[i].givenUp+a.pods[i-1].givenUp > 0 {
		previous = 0
	}
	try := func(k int) {
		a.bins[k].pods |= 1 << i
		if b := a.bins[k]; b.spot == noSpot || slices.Contains(a.spots[i], b.spot) && within(a.sizeOf(b), a.start.board.freeOf(b.spot)) {
			a.share(i+1, k)
		}
		a.bins[k].pods &^= 1 << i
	}
	for k := previous; k < len(a.bins); k++ {
		if !a.clashes(i, a.bins[k].pods) {
			try(k)
		}
	}
	for _, spot := range append(slices.Clip(a.spots[i]), noSpot) {
		if spot == noSpot || !slices.ContainsFunc(a.bins, func(b bin) bool { return b.spot == spot }) {
			a.bins = append(a.bins, bin{spot: spot})
			try(len(a.bins) - 1)
			a.bins = a.bins[:len(a.bins)-1]
		}
	}
}

func (a *arranger) among(set uint) []int {
	return lo.Filter(lo.Range(len(a.pods)), func(i, _ int) bool { return set&(1<<i) != 0 })
}

// clashes reports whether a hard rule keeps the pod off any node that holds the set.
func (a *arranger) clashes(i int, set uint) bool {
	return slices.ContainsFunc(a.pods[i].group.rules, func(r rule) bool {
		return r.kind == repel && r.counter.axis == nil &&
			slices.ContainsFunc(a.among(set), func(j int) bool { return slices.Contains(a.pods[j].group.feeds, r.counter) })
	})
}

func (a *arranger) sizeOf(b bin) []int64 {
	size := make([]int64, len(a.dims))
	var shared []sharedVolume
	for _, i := range a.among(b.pods) {
		addTimes(size, a.pods[i].group.size, 1)
		shared = append(shared, a.pods[i].group.shared...)
	}
	for _, volume := range lo.Uniq(shared) {
		if !a.start.board.HasAttached(b.spot, volume.claim) {
			size[volume.dimension]++
		}
	}
	return size
}

// least is the least that the bins from k on can cost.
func (a *arranger) least(k int) (cost float64) {
	for _, b := range a.bins[k:] {
		if b.spot != noSpot {
			continue
		}
		picks := a.picksFor(b)
		if len(picks) == 0 {
			return math.Inf(1)
		}
		cost += picks[0].price()
	}
	return cost
}

// look is equal for offerings that no rule can tell apart.
func (a *arranger) look(o *offering) string {
	if a.looks[o.index] == "" {
		var look []int32
		for _, c := range a.counters {
			if c.axis != nil {
				look = append(look, c.axis.ofOffering[o.index], lo.Ternary[int32](c.census == nil || c.census.scope.offerings.Test(uint(o.index)), 1, 0))
			}
			look = append(look, int32(lo.CountBy(c.daemons, func(d *daemon) bool { return d.scope.offerings.Test(uint(o.index)) })))
		}
		a.looks[o.index] = "." + keyOfDomains(look)
	}
	return a.looks[o.index]
}

// picksFor lists the nodes that hold the bin, cheapest first, without those that only cost more.
func (a *arranger) picksFor(b bin) []pick {
	if known, ok := a.picks[b.pods]; ok {
		return known
	}
	pods, size := a.among(b.pods), a.sizeOf(b)
	// As in the packer, a node is bought for some pod, and the others ride.
	serving := bitset.New(uint(len(a.nodes)))
	for _, i := range pods {
		for _, rung := range lo.Compact(a.items[i].Ladder) {
			serving.InPlaceUnion(rung)
		}
	}
	for _, i := range pods {
		serving.InPlaceIntersection(a.items[i].Rides)
	}
	var nodes []*freshNode
	for n := range serving.EachSet() {
		if node := a.nodes[n]; within(size, node.room) {
			nodes = append(nodes, node)
		}
	}
	slices.SortStableFunc(nodes, func(x, y *freshNode) int { return x.offering.index - y.offering.index })
	if len(nodes) == 0 {
		a.picks[b.pods] = nil
		return nil
	}
	tops := lo.Map(pods, func(i, _ int) int { return a.topStanding(a.pods[i]) })

	var picks []pick
	for _, node := range nodes {
		if node.offering.rank >= a.cost {
			break
		}
		next := pick{nodes: []*freshNode{node}, look: a.look(node.offering)}
		for k, i := range pods {
			next.lapses += a.standing(a.pods[i].group, node.offering) - tops[k]
		}
		k := slices.IndexFunc(picks, func(old pick) bool {
			return old.look == next.look && old.lapses <= next.lapses && packer.DrawsNoMore(old.nodes[0].draws, node.draws)
		})
		switch {
		case k >= 0 && (picks[k].price() < next.price() || picks[k].lapses < next.lapses || !slices.Equal(picks[k].nodes[0].draws, node.draws)):
		case slices.ContainsFunc(node.companions, func(o *offering) bool { return a.look(o) != next.look }):
		case k >= 0:
			picks[k].nodes = append(picks[k].nodes, node)
		default:
			picks = append(picks, next)
		}
	}
	a.picks[b.pods] = picks
	return picks
}

// buy picks a node for each new bin from k on. Equal prices balance zones.
func (a *arranger) buy(k int, cost float64, lapses int, limits []int64) {
	switch {
	case k == len(a.bins):
		a.judge(cost)
		return
	case a.bins[k].spot != noSpot:
		a.buy(k+1, cost, lapses, limits)
		return
	}
	rest := a.least(k + 1)
	for _, next := range a.picksFor(a.bins[k]) {
		if *a.steps--; *a.steps < 0 || cost+next.price()+rest >= a.cost {
			return
		}
		node := slices.MinFunc(next.nodes, func(x, y *freshNode) int { return a.zones[x.offering.Zone] - a.zones[y.offering.Zone] })
		if lapses+next.lapses > a.lapses || !packer.Affordable(node.draws, limits) {
			continue
		}
		a.bins[k].node = new(*node)
		a.zones[node.offering.Zone]++
		spend(limits, node.draws, 1)
		a.buy(k+1, cost+next.price(), lapses+next.lapses, limits)
		spend(limits, node.draws, -1)
		a.zones[node.offering.Zone]--
	}
}

// judge keeps the bins if there is an order in which their pods are admitted.
func (a *arranger) judge(cost float64) {
	board, places := a.start.board.fork(), make([]placement, len(a.pods))
	for _, b := range a.bins {
		if b.spot == noSpot {
			b.spot = board.open(b.node)
		}
		for _, i := range a.among(b.pods) {
			places[i] = placement{variant: a.pods[i], fresh: b.node, spot: b.spot, count: 1}
		}
	}
	order, ok := a.order(board, places, 0, make([]bool, 1<<len(a.pods)))
	if !ok {
		return
	}
	if o := replay(a.start, order); !o.straddles() {
		o.tactic.plain = a.plain
		a.found, a.cost = o, cost*worthwhile
	}
}

// order returns the places that are not done, in an order that keeps every rule.
func (a *arranger) order(b *board, places []placement, done uint, failed []bool) ([]placement, bool) {
	for i, placed := range places {
		if next := done | 1<<i; next != done && !failed[next] && a.keepsRules(b, i, placed.spot) {
			feed := func(n int) {
				for _, c := range placed.group.feeds {
					b.feed(c, placed.spot, n)
				}
			}
			feed(1)
			if rest, ok := a.order(b, places, next, failed); ok {
				return append([]placement{placed}, rest...), true
			}
			feed(-1)
		}
	}
	failed[done] = true
	return nil, bits.OnesCount(done) == len(places)
}

// keepsRules reports whether the node admits pod i, whether or not the promised domains get a node.
func (a *arranger) keepsRules(b *board, i, spot int) bool {
	f := &a.filters[i]
	for k := range f.rules {
		r := &f.rules[k]
		f.GlobalMins[k] = min(b.floor(r, nil), b.floor(r, a.promised[i][k]))
	}
	return b.Admit(f, spot, 1) > 0
}

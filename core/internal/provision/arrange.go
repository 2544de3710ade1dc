package provision

import (
	"math"
	"math/bits"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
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
	start *Outcome
	steps *int

	pods []*fit.Constraints
	// filters, items, spots and promised are by pod. The last has the domains that each rule waits for.
	filters  []fit.Filter
	items    []packer.Item
	spots    [][]int
	promised [][][]bool

	counters []*fit.Counter
	looks    []string
	picks    map[uint][]pick
	zones    map[string]int

	bins  []bin
	found *Outcome
}

// bin is a set of pods on the existing node at spot or, with noSpot, on a new one.
type bin struct {
	pods uint
	spot int
	node *fit.NewNode
}

// pick is nodes that serve a set of pods alike, at one price.
type pick struct {
	nodes  []*fit.NewNode
	look   string
	lapses int
}

func (k pick) price() float64 { return k.nodes[0].Offering.Rank }

// arrange returns the cheapest outcome that places all the pods and meets the aim, or nil.
func arrange(start, known *Outcome, pods []*fit.Constraints, goal aim, steps *int) *Outcome {
	b := start.State
	slices.SortStableFunc(pods, func(x, y *fit.Constraints) int { return x.Group.Index - y.Group.Index })
	a := &arranger{shelf: newShelf(b.Problem, !goal.plain), aim: goal, start: start, steps: steps, pods: pods, picks: map[uint][]pick{}}
	buyable := a.Offerings.And(a.Offerings.Usable, a.Offerings.Where(func(o *offering.Offering) bool { return packer.Affordable(o.Draws, b.LimitsLeft) }))
	a.items = a.problemFor(lo.Map(pods, func(v *fit.Constraints, _ int) *lot {
		return &lot{members: []*member{{Constraints: v, perBundle: 1}}, count: 1, offerings: a.Launchable(v, buyable)}
	})).Items
	a.counters = lo.Uniq(lo.FlatMap(pods, func(v *fit.Constraints, _ int) []*fit.Counter { return v.Counters() }))
	a.looks = make([]string, len(a.Offerings.List))
	a.zones = lo.CountValues(lo.Times(len(b.Existing), func(i int) string { return b.Existing[i].Labels[corev1.LabelTopologyZone] }))
	for _, v := range pods {
		var spots []int
		for i := range v.NodeSet.Nodes.EachSet() {
			used := slices.ContainsFunc(known.placements, func(placed fit.Placement) bool { return placed.NodeIndex == int(i) })
			if (used || len(spots) < fewSpots) && b.AdmitToSeat(v.Group, int(i), 1) > 0 {
				spots = append(spots, int(i))
			}
		}
		a.spots = append(a.spots, spots)
		a.filters = append(a.filters, v.WithGlobalMins())
		a.promised = append(a.promised, lo.Map(v.Rules, func(r fit.Rule, _ int) []bool { return launchableDomains(a.Problem, v.Group, r, buyable) }))
	}
	a.share(0, 0)
	return a.found
}

// launchableDomains returns the domains of a spread in which the group's pods could have a node.
func launchableDomains(p *fit.Problem, g *fit.Group, r fit.Rule, buyable offering.Set) []bool {
	if r.Kind != fit.Spread || r.Counter.TopologyKey == nil {
		return nil
	}
	domains := make([]bool, len(r.Counter.TopologyKey.Domains))
	for _, c := range p.SplitByDomain(p.Launchable(p.ConstraintsOf(g, nil), buyable), []*fit.TopologyKey{r.Counter.TopologyKey}) {
		if c.Domains[0] >= 0 {
			domains[c.Domains[0]] = p.CanLaunch(c.Offerings, g.FullSize)
		}
	}
	return domains
}

// share puts pod i, and those after it, in bins. Equal pods take bins in order.
func (a *arranger) share(i, previous int) {
	onExisting := len(a.pods) - i
	for _, b := range a.bins {
		onExisting += lo.Ternary(b.spot == fit.NoNode, 0, bits.OnesCount(b.pods))
	}
	if *a.steps--; *a.steps < 0 || onExisting < a.onExisting || a.least(0) >= a.cost {
		return
	}
	if i == len(a.pods) {
		a.buy(0, 0, 0, slices.Clone(a.start.State.LimitsLeft))
		return
	}
	if i == 0 || a.pods[i].Group != a.pods[i-1].Group || a.pods[i].GivenUp+a.pods[i-1].GivenUp > 0 {
		previous = 0
	}
	try := func(k int) {
		a.bins[k].pods |= 1 << i
		if b := a.bins[k]; b.spot == fit.NoNode || slices.Contains(a.spots[i], b.spot) && vector.Fits(a.sizeOf(b), a.start.State.FreeOf(b.spot)) {
			a.share(i+1, k)
		}
		a.bins[k].pods &^= 1 << i
	}
	for k := previous; k < len(a.bins); k++ {
		if !a.clashes(i, a.bins[k].pods) {
			try(k)
		}
	}
	for _, spot := range append(slices.Clip(a.spots[i]), fit.NoNode) {
		if spot == fit.NoNode || !slices.ContainsFunc(a.bins, func(b bin) bool { return b.spot == spot }) {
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
	return slices.ContainsFunc(a.pods[i].Group.Rules, func(r fit.Rule) bool {
		return r.Kind == fit.AntiAffinity && r.Counter.TopologyKey == nil &&
			slices.ContainsFunc(a.among(set), func(j int) bool { return slices.Contains(a.pods[j].Group.CountedBy, r.Counter) })
	})
}

func (a *arranger) sizeOf(b bin) []int64 {
	size := make([]int64, len(a.Dimensions))
	var shared []fit.SharedVolume
	for _, i := range a.among(b.pods) {
		vector.AddTimes(size, a.pods[i].Group.Size, 1)
		shared = append(shared, a.pods[i].Group.Shared...)
	}
	for _, volume := range lo.Uniq(shared) {
		if !a.start.State.HasAttached(b.spot, volume.PVC) {
			size[volume.Dimension]++
		}
	}
	return size
}

// least is the least that the bins from k on can cost.
func (a *arranger) least(k int) (cost float64) {
	for _, b := range a.bins[k:] {
		if b.spot != fit.NoNode {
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
func (a *arranger) look(o *offering.Offering) string {
	if a.looks[o.Index] == "" {
		var look []int32
		for _, c := range a.counters {
			if c.TopologyKey != nil {
				look = append(look, c.TopologyKey.DomainOfOffering[o.Index], lo.Ternary[int32](c.Eligible == nil || c.Eligible.NodeSet.Offerings.Test(uint(o.Index)), 1, 0))
			}
			look = append(look, int32(lo.CountBy(c.Daemons, func(d *fit.Daemon) bool { return d.NodeSet.Offerings.Test(uint(o.Index)) })))
		}
		a.looks[o.Index] = "." + fit.KeyOfDomains(look)
	}
	return a.looks[o.Index]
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
		for _, rung := range lo.Compact(a.items[i].Tiers) {
			serving.InPlaceUnion(rung)
		}
	}
	for _, i := range pods {
		serving.InPlaceIntersection(a.items[i].Accepts)
	}
	var nodes []*fit.NewNode
	for n := range serving.EachSet() {
		if node := a.nodes[n]; vector.Fits(size, node.Room) {
			nodes = append(nodes, node)
		}
	}
	slices.SortStableFunc(nodes, func(x, y *fit.NewNode) int { return x.Offering.Index - y.Offering.Index })
	if len(nodes) == 0 {
		a.picks[b.pods] = nil
		return nil
	}
	tops := lo.Map(pods, func(i, _ int) int { return a.BestTier(a.pods[i]) })

	var picks []pick
	for _, node := range nodes {
		if node.Offering.Rank >= a.cost {
			break
		}
		next := pick{nodes: []*fit.NewNode{node}, look: a.look(node.Offering)}
		for k, i := range pods {
			next.lapses += a.TierOf(a.pods[i].Group, node.Offering) - tops[k]
		}
		k := slices.IndexFunc(picks, func(old pick) bool {
			return old.look == next.look && old.lapses <= next.lapses && packer.DrawsNoMore(old.nodes[0].Draws, node.Draws)
		})
		switch {
		case k >= 0 && (picks[k].price() < next.price() || picks[k].lapses < next.lapses || !slices.Equal(picks[k].nodes[0].Draws, node.Draws)):
		case slices.ContainsFunc(node.Alternatives, func(o *offering.Offering) bool { return a.look(o) != next.look }):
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
	case a.bins[k].spot != fit.NoNode:
		a.buy(k+1, cost, lapses, limits)
		return
	}
	rest := a.least(k + 1)
	for _, next := range a.picksFor(a.bins[k]) {
		if *a.steps--; *a.steps < 0 || cost+next.price()+rest >= a.cost {
			return
		}
		node := slices.MinFunc(next.nodes, func(x, y *fit.NewNode) int { return a.zones[x.Offering.Zone] - a.zones[y.Offering.Zone] })
		if lapses+next.lapses > a.lapses || !packer.Affordable(node.Draws, limits) {
			continue
		}
		a.bins[k].node = new(*node)
		a.zones[node.Offering.Zone]++
		fit.Spend(limits, node.Draws, 1)
		a.buy(k+1, cost+next.price(), lapses+next.lapses, limits)
		fit.Spend(limits, node.Draws, -1)
		a.zones[node.Offering.Zone]--
	}
}

// judge keeps the bins if there is an order in which their pods are admitted.
func (a *arranger) judge(cost float64) {
	board, places := a.start.State.Fork(), make([]fit.Placement, len(a.pods))
	for _, b := range a.bins {
		if b.spot == fit.NoNode {
			b.spot = board.AddNode(b.node)
		}
		for _, i := range a.among(b.pods) {
			places[i] = fit.Placement{Constraints: a.pods[i], New: b.node, NodeIndex: b.spot, Count: 1}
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
func (a *arranger) order(b *fit.State, places []fit.Placement, done uint, failed []bool) ([]fit.Placement, bool) {
	for i, placed := range places {
		if next := done | 1<<i; next != done && !failed[next] && a.keepsRules(b, i, placed.NodeIndex) {
			feed := func(n int) {
				for _, c := range placed.Group.CountedBy {
					b.AddPods(c, placed.NodeIndex, n)
				}
			}
			feed(1)
			if rest, ok := a.order(b, places, next, failed); ok {
				return append([]fit.Placement{placed}, rest...), true
			}
			feed(-1)
		}
	}
	failed[done] = true
	return nil, bits.OnesCount(done) == len(places)
}

// keepsRules reports whether the node admits pod i, whether or not the promised domains get a node.
func (a *arranger) keepsRules(b *fit.State, i, spot int) bool {
	f := &a.filters[i]
	for k := range f.Rules {
		r := &f.Rules[k]
		f.GlobalMins[k] = min(b.GlobalMin(r, nil), b.GlobalMin(r, a.promised[i][k]))
	}
	return b.Admit(f, spot, 1) > 0
}

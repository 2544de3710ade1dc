package scheduler

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// spotTypes is how many instance types a spot claim keeps, so that it outlasts a shortage.
const spotTypes = 15

// variety demands that a claim's instance types have that many values of a label.
type variety struct {
	key   string
	count int
}

func distinct(offerings []*offering, key string) int {
	values := map[string]bool{}
	for _, o := range offerings {
		if value, ok := o.label(key); ok {
			values[value] = true
		}
	}
	return len(values)
}

// freshNode is a node that may be bought. Where its claim must list several instance types,
// it has companions, and counts only on the room that all of them have.
type freshNode struct {
	offering   *offering
	companions []*offering
	room       []int64
	draws      []packer.Draw
}

// keepsVariety reports whether the variant's pods accept all of the node's companions, in the same domains.
func (n *freshNode) keepsVariety(v *variant) bool {
	return n == nil || n.acceptedBy(v.scope.offerings) && !slices.ContainsFunc(v.axes, func(a *axis) bool {
		return slices.ContainsFunc(n.companions, func(o *offering) bool { return a.ofOffering[o.index] != a.ofOffering[n.offering.index] })
	})
}

// insists reports whether some pool refuses claims that miss its minValues.
func (p *problem) insists() bool {
	return !p.policy.RelaxMinValues && slices.ContainsFunc(p.pools, func(pl *pool) bool { return len(pl.minValues) > 0 })
}

// sells reports whether a claim with room for size can be made of the offerings, minValues and all.
func (p *problem) sells(m mask, size []int64) bool {
	if !p.insists() {
		return p.stock.holds(m, size)
	}
	holding := map[site][]*offering{}
	for i := range m.EachSet() {
		if o := p.stock.offerings[i]; within(size, o.room) {
			peers := holding[o.site()]
			peers = append(peers, o)
			if lo.EveryBy(o.pool.minValues, func(v variety) bool { return len(peers) >= v.count && distinct(peers, v.key) >= v.count }) {
				return true
			}
			holding[o.site()] = peers
		}
	}
	return false
}

func (n *freshNode) acceptedBy(m mask) bool {
	return m.Test(uint(n.offering.index)) && !slices.ContainsFunc(n.companions, func(o *offering) bool { return !m.Test(uint(o.index)) })
}

// strictness is how much of the variety that is asked for a node has.
type strictness int

const (
	bare strictness = iota
	// minValuesMet is enough for pods that too few spot types can hold.
	minValuesMet
	allMet
)

// shelf is what the packer may buy: every offering bare, at its own index, and after them
// offerings with companions.
type shelf struct {
	*problem
	nodes      []*freshNode
	strictness []strictness
	// demanding are the offerings that need companions.
	demanding mask
	sites     map[site][]*offering
	// backed lists the nodes with companions made for each offering.
	backed map[*offering][]int
	// waived holds, for each mask, the spot offerings whose site has too few types in it.
	waived map[mask]mask
	fits   map[fitKey]*bitset.BitSet
	// dividers is nil until divided needs it.
	dividers []mask
}

type fitKey struct {
	offerings  mask
	strictness strictness
}

func newShelf(p *problem, spotVariety bool) *shelf {
	s := &shelf{
		problem: p, sites: map[site][]*offering{}, backed: map[*offering][]int{},
		waived: map[mask]mask{}, fits: map[fitKey]*bitset.BitSet{},
	}
	nodes := make([]freshNode, len(p.stock.offerings))
	for i, o := range p.stock.offerings {
		nodes[i] = freshNode{offering: o, room: o.room, draws: o.draws}
		level := allMet
		if len(o.pool.minValues) > 0 {
			level = bare
		} else if spotVariety && o.CapacityType == v1.CapacityTypeSpot {
			level = minValuesMet
		}
		if level != allMet {
			s.sites[o.site()] = append(s.sites[o.site()], o)
		}
		s.nodes, s.strictness = append(s.nodes, &nodes[i]), append(s.strictness, level)
	}
	s.demanding = p.stock.where(func(o *offering) bool { return s.strictness[o.index] != allMet })
	if !spotVariety {
		s.waived = nil
	}
	return s
}

// waivedIn returns the offerings in m that need no spot variety, since m does not have it.
func (s *shelf) waivedIn(m mask) mask {
	if s.waived == nil {
		return s.stock.all
	}
	if s.waived[m] == nil {
		counts := map[site]int{}
		for i := range s.stock.and(m, s.demanding).EachSet() {
			counts[s.stock.offerings[i].site()]++
		}
		s.waived[m] = s.stock.where(func(o *offering) bool { return o.CapacityType == v1.CapacityTypeSpot && counts[o.site()] < spotTypes })
	}
	return s.waived[m]
}

// needed is the strictness that the offering must have for pods that accept m.
func (s *shelf) needed(o *offering, m mask, asked strictness) strictness {
	if asked == allMet && s.waivedIn(m).Test(uint(o.index)) {
		return minValuesMet
	}
	return asked
}

// stockUp makes nodes for pods of that size that accept m, and returns the most that they can insist on.
func (s *shelf) stockUp(m mask, size []int64) strictness {
	demanding := s.stock.and(m, s.demanding)
	if !s.stock.holds(demanding, size) {
		s.backAll(m, allMet)
		return allMet
	}
	for _, asked := range []strictness{allMet, minValuesMet} {
		if s.backAll(m, asked); s.offersRoom(m, demanding, size, asked) {
			return asked
		}
		// No type has enough others as large as itself, but enough may still hold this pod.
		made, seen := false, map[site]bool{}
		for i := range demanding.EachSet() {
			if o := s.stock.offerings[i]; within(size, o.room) && !seen[o.site()] {
				seen[o.site()] = true
				made = s.back(o, m, size, s.needed(o, m, asked)) || made
			}
		}
		if made {
			return asked
		}
	}
	return lo.Ternary(s.policy.RelaxMinValues, bare, minValuesMet)
}

func (s *shelf) backAll(m mask, asked strictness) {
	if _, done := s.fits[fitKey{m, asked}]; done {
		return
	}
	s.fits[fitKey{m, asked}] = nil
	for i := range s.stock.and(m, s.demanding).EachSet() {
		o := s.stock.offerings[i]
		if needed := s.needed(o, m, asked); !s.serves(o, m, o.room, needed) {
			s.back(o, m, o.room, needed)
		}
	}
}

// serves reports whether some node made from the offering is strict enough, and has the room.
func (s *shelf) serves(o *offering, m mask, size []int64, needed strictness) bool {
	if s.strictness[o.index] >= needed {
		return within(size, o.room)
	}
	return slices.ContainsFunc(s.backed[o], func(i int) bool {
		return s.strictness[i] >= needed && within(size, s.nodes[i].room) && s.nodes[i].acceptedBy(m)
	})
}

func (s *shelf) offersRoom(m, among mask, size []int64, asked strictness) bool {
	for i := range among.EachSet() {
		if o := s.stock.offerings[i]; within(size, o.room) && s.serves(o, m, size, s.needed(o, m, asked)) {
			return true
		}
	}
	return false
}

// back adds a node whose companions, the next cheapest in m that hold size, give it the variety.
func (s *shelf) back(o *offering, m mask, size []int64, level strictness) bool {
	wanted := slices.Clip(o.pool.minValues)
	if o.CapacityType != v1.CapacityTypeSpot {
		level = allMet
	} else if level == allMet {
		wanted = append(wanted, variety{corev1.LabelInstanceTypeStable, spotTypes})
	}
	node := &freshNode{offering: o, room: slices.Clone(o.room), draws: o.draws}
	columns := lo.Map(wanted, func(v variety, _ int) *column { return s.stock.column(v.key) })
	values, unmet := make([][]int32, len(wanted)), len(wanted)
	neighbours := s.sites[o.site()]
	from, _ := slices.BinarySearchFunc(neighbours, o.index, func(other *offering, index int) int { return other.index - index })
	for k := 0; k < len(neighbours) && unmet > 0; k++ {
		other, useful := neighbours[(from+k)%len(neighbours)], false
		if !m.Test(uint(other.index)) || !within(size, other.room) || len(o.pool.minValues) > 0 && s.divided(o, other) {
			continue
		}
		for w, v := range wanted {
			if id := columns[w].ids[other.index]; id >= 0 && len(values[w]) < v.count && !slices.Contains(values[w], id) {
				if values[w], useful = append(values[w], id), true; len(values[w]) == v.count {
					unmet--
				}
			}
		}
		if useful {
			node.companions = append(node.companions, other)
			for d := range node.room {
				node.room[d] = min(node.room[d], other.room[d])
			}
		}
	}
	if unmet > 0 {
		return false
	}
	// Spot variety gives way to a limit, and minValues does not.
	if len(o.pool.minValues) > 0 {
		node.draws = largestDraws(append(slices.Clip(node.companions), o))
	}
	s.backed[o] = append(s.backed[o], len(s.nodes))
	s.nodes, s.strictness = append(s.nodes, node), append(s.strictness, level)
	return true
}

// divided reports whether a rule could count one offering's pods and not the other's. A claim
// cannot list both.
func (s *shelf) divided(a, b *offering) bool {
	if s.dividers == nil {
		s.dividers = []mask{}
		for _, c := range s.topology.counters {
			for _, d := range c.daemons {
				s.dividers = append(s.dividers, d.scope.offerings)
			}
			if c.census != nil && slices.ContainsFunc(c.feeders, func(g *group) bool { return !c.census.scope.offerings.IsSuperSet(g.scope.offerings) }) {
				s.dividers = append(s.dividers, c.census.scope.offerings)
			}
		}
		s.dividers = lo.Uniq(s.dividers)
	}
	return slices.ContainsFunc(s.dividers, func(m mask) bool { return m.Test(uint(a.index)) != m.Test(uint(b.index)) })
}

// fit returns the nodes for pods that accept m. Call it after every stockUp.
func (s *shelf) fit(m mask, asked strictness) *bitset.BitSet {
	if s.stock.and(m, s.demanding) == s.stock.none {
		return m
	}
	key := fitKey{m, asked}
	if s.fits[key] == nil {
		s.fits[key] = bitset.New(uint(len(s.nodes)))
		for i, node := range s.nodes {
			s.fits[key].SetTo(uint(i), node.acceptedBy(m) && s.strictness[i] >= s.needed(node.offering, m, asked))
		}
	}
	return s.fits[key]
}

// narrow reports whether pods that accept m may get a node with less than the full variety.
func (s *shelf) narrow(m mask, asked strictness) bool {
	demanding := s.stock.and(m, s.demanding)
	return demanding != s.stock.none && (asked != allMet || s.stock.and(demanding, s.waivedIn(m)) != s.stock.none)
}

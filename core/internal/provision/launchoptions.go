package provision

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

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
	*fit.Problem
	nodes      []*fit.NewNode
	strictness []strictness
	// demanding are the offerings that need companions.
	demanding offering.Set
	sites     map[offering.Location][]*offering.Offering
	// backed lists the nodes with companions made for each offering.
	backed map[*offering.Offering][]int
	// waived holds, for each mask, the spot offerings whose site has too few types in it.
	waived map[offering.Set]offering.Set
	fits   map[fitKey]*bitset.BitSet
	// dividers is nil until divided needs it.
	dividers []offering.Set
}

type fitKey struct {
	offerings  offering.Set
	strictness strictness
}

func newShelf(p *fit.Problem, spotVariety bool) *shelf {
	s := &shelf{
		Problem: p, sites: map[offering.Location][]*offering.Offering{}, backed: map[*offering.Offering][]int{},
		waived: map[offering.Set]offering.Set{}, fits: map[fitKey]*bitset.BitSet{},
	}
	nodes := make([]fit.NewNode, len(p.Offerings.List))
	for i, o := range p.Offerings.List {
		nodes[i] = fit.NewNode{Offering: o, Room: o.Room, Draws: o.Draws}
		level := allMet
		if len(o.Pool.MinValues) > 0 {
			level = bare
		} else if spotVariety && o.CapacityType == v1.CapacityTypeSpot {
			level = minValuesMet
		}
		if level != allMet {
			s.sites[o.Location()] = append(s.sites[o.Location()], o)
		}
		s.nodes, s.strictness = append(s.nodes, &nodes[i]), append(s.strictness, level)
	}
	s.demanding = p.Offerings.Where(func(o *offering.Offering) bool { return s.strictness[o.Index] != allMet })
	if !spotVariety {
		s.waived = nil
	}
	return s
}

// waivedIn returns the offerings in m that need no spot variety, since m does not have it.
func (s *shelf) waivedIn(m offering.Set) offering.Set {
	if s.waived == nil {
		return s.Offerings.All
	}
	if s.waived[m] == nil {
		counts := map[offering.Location]int{}
		for i := range s.Offerings.And(m, s.demanding).EachSet() {
			counts[s.Offerings.List[i].Location()]++
		}
		s.waived[m] = s.Offerings.Where(func(o *offering.Offering) bool {
			return o.Traits.MinInstanceTypes > 0 && counts[o.Location()] < o.Traits.MinInstanceTypes
		})
	}
	return s.waived[m]
}

// needed is the strictness that the offering must have for pods that accept m.
func (s *shelf) needed(o *offering.Offering, m offering.Set, asked strictness) strictness {
	if asked == allMet && s.waivedIn(m).Test(uint(o.Index)) {
		return minValuesMet
	}
	return asked
}

// stockUp makes nodes for pods of that size that accept m, and returns the most that they can insist on.
func (s *shelf) stockUp(m offering.Set, size []int64) strictness {
	demanding := s.Offerings.And(m, s.demanding)
	if !s.Offerings.AnyFits(demanding, size) {
		s.backAll(m, allMet)
		return allMet
	}
	for _, asked := range []strictness{allMet, minValuesMet} {
		if s.backAll(m, asked); s.offersRoom(m, demanding, size, asked) {
			return asked
		}
		// No type has enough others as large as itself, but enough may still hold this pod.
		made, seen := false, map[offering.Location]bool{}
		for i := range demanding.EachSet() {
			if o := s.Offerings.List[i]; vector.Fits(size, o.Room) && !seen[o.Location()] {
				seen[o.Location()] = true
				made = s.back(o, m, size, s.needed(o, m, asked)) || made
			}
		}
		if made {
			return asked
		}
	}
	return lo.Ternary(s.Policy.RelaxMinValues, bare, minValuesMet)
}

func (s *shelf) backAll(m offering.Set, asked strictness) {
	if _, done := s.fits[fitKey{m, asked}]; done {
		return
	}
	s.fits[fitKey{m, asked}] = nil
	for i := range s.Offerings.And(m, s.demanding).EachSet() {
		o := s.Offerings.List[i]
		if needed := s.needed(o, m, asked); !s.serves(o, m, o.Room, needed) {
			s.back(o, m, o.Room, needed)
		}
	}
}

// serves reports whether some node made from the offering is strict enough, and has the room.
func (s *shelf) serves(o *offering.Offering, m offering.Set, size []int64, needed strictness) bool {
	if s.strictness[o.Index] >= needed {
		return vector.Fits(size, o.Room)
	}
	return slices.ContainsFunc(s.backed[o], func(i int) bool {
		return s.strictness[i] >= needed && vector.Fits(size, s.nodes[i].Room) && s.nodes[i].AcceptedBy(m)
	})
}

func (s *shelf) offersRoom(m, among offering.Set, size []int64, asked strictness) bool {
	for i := range among.EachSet() {
		if o := s.Offerings.List[i]; vector.Fits(size, o.Room) && s.serves(o, m, size, s.needed(o, m, asked)) {
			return true
		}
	}
	return false
}

// back adds a node whose companions, the next cheapest in m that hold size, give it the variety.
func (s *shelf) back(o *offering.Offering, m offering.Set, size []int64, level strictness) bool {
	wanted := slices.Clip(o.Pool.MinValues)
	if o.Traits.MinInstanceTypes == 0 {
		level = allMet
	} else if level == allMet {
		wanted = append(wanted, offering.MinValues{Key: corev1.LabelInstanceTypeStable, Count: o.Traits.MinInstanceTypes})
	}
	node := &fit.NewNode{Offering: o, Room: slices.Clone(o.Room), Draws: o.Draws}
	columns := lo.Map(wanted, func(v offering.MinValues, _ int) *offering.LabelColumn { return s.Offerings.Column(v.Key) })
	values, unmet := make([][]int32, len(wanted)), len(wanted)
	neighbours := s.sites[o.Location()]
	from, _ := slices.BinarySearchFunc(neighbours, o.Index, func(other *offering.Offering, index int) int { return other.Index - index })
	for k := 0; k < len(neighbours) && unmet > 0; k++ {
		other, useful := neighbours[(from+k)%len(neighbours)], false
		if !m.Test(uint(other.Index)) || !vector.Fits(size, other.Room) || len(o.Pool.MinValues) > 0 && s.divided(o, other) {
			continue
		}
		for w, v := range wanted {
			if id := columns[w].IDs[other.Index]; id >= 0 && len(values[w]) < v.Count && !slices.Contains(values[w], id) {
				if values[w], useful = append(values[w], id), true; len(values[w]) == v.Count {
					unmet--
				}
			}
		}
		if useful {
			node.Alternatives = append(node.Alternatives, other)
			for d := range node.Room {
				node.Room[d] = min(node.Room[d], other.Room[d])
			}
		}
	}
	if unmet > 0 {
		return false
	}
	// Spot variety gives way to a limit, and minValues does not.
	if len(o.Pool.MinValues) > 0 {
		node.Draws = largestDraws(append(slices.Clip(node.Alternatives), o))
	}
	s.backed[o] = append(s.backed[o], len(s.nodes))
	s.nodes, s.strictness = append(s.nodes, node), append(s.strictness, level)
	return true
}

// divided reports whether a rule could count one offering's pods and not the other's. A claim
// cannot list both.
func (s *shelf) divided(a, b *offering.Offering) bool {
	if s.dividers == nil {
		s.dividers = []offering.Set{}
		for _, c := range s.Topology.Counters {
			for _, d := range c.Daemons {
				s.dividers = append(s.dividers, d.NodeSet.Offerings)
			}
			if c.Eligible != nil && slices.ContainsFunc(c.Counted, func(g *fit.Group) bool { return !c.Eligible.NodeSet.Offerings.IsSuperSet(g.NodeSet.Offerings) }) {
				s.dividers = append(s.dividers, c.Eligible.NodeSet.Offerings)
			}
		}
		s.dividers = lo.Uniq(s.dividers)
	}
	return slices.ContainsFunc(s.dividers, func(m offering.Set) bool { return m.Test(uint(a.Index)) != m.Test(uint(b.Index)) })
}

// fit returns the nodes for pods that accept m. Call it after every stockUp.
func (s *shelf) fit(m offering.Set, asked strictness) *bitset.BitSet {
	if s.Offerings.And(m, s.demanding) == s.Offerings.None {
		return m
	}
	key := fitKey{m, asked}
	if s.fits[key] == nil {
		s.fits[key] = bitset.New(uint(len(s.nodes)))
		for i, node := range s.nodes {
			s.fits[key].SetTo(uint(i), node.AcceptedBy(m) && s.strictness[i] >= s.needed(node.Offering, m, asked))
		}
	}
	return s.fits[key]
}

// narrow reports whether pods that accept m may get a node with less than the full variety.
func (s *shelf) narrow(m offering.Set, asked strictness) bool {
	demanding := s.Offerings.And(m, s.demanding)
	return demanding != s.Offerings.None && (asked != allMet || s.Offerings.And(demanding, s.waivedIn(m)) != s.Offerings.None)
}

// largestDraws returns, for each limit, the most that any of the offerings draws.
func largestDraws(offerings []*offering.Offering) []packer.Draw {
	var most []packer.Draw
	for _, o := range offerings {
		for _, draw := range o.Draws {
			if i := slices.IndexFunc(most, func(d packer.Draw) bool { return d.Limit == draw.Limit }); i >= 0 {
				most[i].Amount = max(most[i].Amount, draw.Amount)
			} else {
				most = append(most, draw)
			}
		}
	}
	return most
}

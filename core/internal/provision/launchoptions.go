package provision

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// flexibility says which of the demands for alternative instance types a launch option meets.
type flexibility int

const (
	plannedOnly flexibility = iota
	// minValuesMet meets its pool's minValues. It is enough for pods that few instance types can hold.
	minValuesMet
	// fullyFlexible meets its capacity type's MinInstanceTypes too.
	fullyFlexible
)

// launchOptions is what the packer may buy: every offering alone, at its own index, and after them
// offerings with alternatives. An option has only the room that all its instance types have.
type launchOptions struct {
	*fit.Problem
	nodes       []*fit.NewNode
	flexibility []flexibility
	// needAlternatives are the offerings that are not fully flexible alone, and byLocation lists them.
	needAlternatives offering.Set
	byLocation       map[offering.Location][]*offering.Offering
	// withAlternatives lists the options made from each offering.
	withAlternatives map[*offering.Offering][]int
	// waived caches waivedIn. It is nil if MinInstanceTypes is waived everywhere.
	waived map[offering.Set]offering.Set
	// byTier caches optionsFor, and has a key for each call of addAllFor.
	byTier map[tierKey]*bitset.BitSet
	// dividers is nil until divided needs it.
	dividers []offering.Set
}

// tierKey is the offerings that some pods accept, and the flexibility that they insist on.
type tierKey struct {
	offerings   offering.Set
	flexibility flexibility
}

// newLaunchOptions has each offering alone. Without minTypes, MinInstanceTypes is given up.
func newLaunchOptions(p *fit.Problem, minTypes bool) *launchOptions {
	s := &launchOptions{
		Problem: p, byLocation: map[offering.Location][]*offering.Offering{}, withAlternatives: map[*offering.Offering][]int{},
		byTier: map[tierKey]*bitset.BitSet{},
	}
	nodes := make([]fit.NewNode, len(p.Offerings.List))
	s.nodes, s.flexibility = make([]*fit.NewNode, 0, len(nodes)), make([]flexibility, 0, len(nodes))
	for i, o := range p.Offerings.List {
		nodes[i] = fit.NewNode{Offering: o, Room: o.Room, Draws: o.Draws}
		level := fullyFlexible
		if len(o.Pool.MinValues) > 0 {
			level = plannedOnly
		} else if minTypes && o.Traits.MinInstanceTypes > 0 {
			level = minValuesMet
		}
		if level != fullyFlexible {
			s.byLocation[o.Location()] = append(s.byLocation[o.Location()], o)
		}
		s.nodes, s.flexibility = append(s.nodes, &nodes[i]), append(s.flexibility, level)
	}
	s.needAlternatives = p.Offerings.Where(func(o *offering.Offering) bool { return s.flexibility[o.Index] != fullyFlexible })
	if minTypes {
		s.waived = map[offering.Set]offering.Set{}
	}
	return s
}

// waivedIn returns the offerings whose location has fewer than MinInstanceTypes accepted, and so need not list them.
func (s *launchOptions) waivedIn(accepted offering.Set) offering.Set {
	if s.waived == nil {
		return s.Offerings.All
	}
	if s.waived[accepted] == nil {
		counts := map[offering.Location]int{}
		for i := range s.Offerings.And(accepted, s.needAlternatives).EachSet() {
			counts[s.Offerings.List[i].Location()]++
		}
		s.waived[accepted] = s.Offerings.Where(func(o *offering.Offering) bool {
			return o.Traits.MinInstanceTypes > 0 && counts[o.Location()] < o.Traits.MinInstanceTypes
		})
	}
	return s.waived[accepted]
}

// needed is the flexibility that the offering must have for pods that accept those offerings.
func (s *launchOptions) needed(o *offering.Offering, accepted offering.Set, asked flexibility) flexibility {
	if asked == fullyFlexible && s.waivedIn(accepted).Test(uint(o.Index)) {
		return minValuesMet
	}
	return asked
}

// addFor makes options for pods of that size that accept those offerings, and returns the most that they can insist on.
func (s *launchOptions) addFor(accepted offering.Set, size []int64) flexibility {
	needAlternatives := s.Offerings.And(accepted, s.needAlternatives)
	if !s.Offerings.AnyFits(needAlternatives, size) {
		s.addAllFor(accepted, fullyFlexible)
		return fullyFlexible
	}
	for _, asked := range []flexibility{fullyFlexible, minValuesMet} {
		s.addAllFor(accepted, asked)
		if s.offersRoom(accepted, needAlternatives, size, asked) {
			return asked
		}
		// No type has enough others as large as itself, but enough may still hold this pod.
		made, seen := false, map[offering.Location]bool{}
		for i := range needAlternatives.EachSet() {
			if o := s.Offerings.List[i]; vector.Fits(size, o.Room) && !seen[o.Location()] {
				seen[o.Location()] = true
				made = s.add(o, accepted, size, s.needed(o, accepted, asked)) || made
			}
		}
		if made {
			return asked
		}
	}
	return lo.Ternary(s.Policy.RelaxMinValues, plannedOnly, minValuesMet)
}

// addAllFor gives each accepted offering an option with all its room, where enough others are as large.
func (s *launchOptions) addAllFor(accepted offering.Set, asked flexibility) {
	if _, done := s.byTier[tierKey{accepted, asked}]; done {
		return
	}
	s.byTier[tierKey{accepted, asked}] = nil
	for i := range s.Offerings.And(accepted, s.needAlternatives).EachSet() {
		o := s.Offerings.List[i]
		if needed := s.needed(o, accepted, asked); !s.serves(o, accepted, o.Room, needed) {
			s.add(o, accepted, o.Room, needed)
		}
	}
}

// serves reports whether some option made from the offering is flexible enough, and has the room.
func (s *launchOptions) serves(o *offering.Offering, accepted offering.Set, size []int64, needed flexibility) bool {
	if s.flexibility[o.Index] >= needed {
		return vector.Fits(size, o.Room)
	}
	return slices.ContainsFunc(s.withAlternatives[o], func(i int) bool {
		return s.flexibility[i] >= needed && vector.Fits(size, s.nodes[i].Room) && s.nodes[i].AcceptedBy(accepted)
	})
}

func (s *launchOptions) offersRoom(accepted, among offering.Set, size []int64, asked flexibility) bool {
	for i := range among.EachSet() {
		if o := s.Offerings.List[i]; vector.Fits(size, o.Room) && s.serves(o, accepted, size, s.needed(o, accepted, asked)) {
			return true
		}
	}
	return false
}

// add makes an option of that flexibility, whose alternatives are the next cheapest accepted ones that hold
// size. It reports false if there are too few.
func (s *launchOptions) add(o *offering.Offering, accepted offering.Set, size []int64, level flexibility) bool {
	wanted := slices.Clip(o.Pool.MinValues)
	if o.Traits.MinInstanceTypes == 0 {
		level = fullyFlexible
	} else if level == fullyFlexible {
		wanted = append(wanted, offering.MinValues{Key: corev1.LabelInstanceTypeStable, Count: o.Traits.MinInstanceTypes})
	}
	node := &fit.NewNode{Offering: o, Room: slices.Clone(o.Room), Draws: o.Draws}
	columns := lo.Map(wanted, func(v offering.MinValues, _ int) *offering.LabelColumn { return s.Offerings.Column(v.Key) })
	values, unmet := make([][]int32, len(wanted)), len(wanted)
	neighbours := s.byLocation[o.Location()]
	from, _ := slices.BinarySearchFunc(neighbours, o.Index, func(other *offering.Offering, index int) int { return other.Index - index })
	for k := 0; k < len(neighbours) && unmet > 0; k++ {
		other, useful := neighbours[(from+k)%len(neighbours)], false
		if !accepted.Test(uint(other.Index)) || !vector.Fits(size, other.Room) || len(o.Pool.MinValues) > 0 && s.divided(o, other) {
			continue
		}
		for w, v := range wanted {
			if id := columns[w].IDs[other.Index]; id >= 0 && len(values[w]) < v.Count && !slices.Contains(values[w], id) {
				values[w], useful = append(values[w], id), true
				if len(values[w]) == v.Count {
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
	// MinInstanceTypes gives way to a limit, and minValues does not.
	if len(o.Pool.MinValues) > 0 {
		node.Draws = nil
		for _, listed := range append(slices.Clip(node.Alternatives), o) {
			for _, draw := range listed.Draws {
				node.Draws = packer.Raise(node.Draws, draw)
			}
		}
	}
	s.withAlternatives[o] = append(s.withAlternatives[o], len(s.nodes))
	s.nodes, s.flexibility = append(s.nodes, node), append(s.flexibility, level)
	return true
}

// divided reports whether a rule could count one offering's pods and not the other's. A NodeClaim
// cannot list both.
func (s *launchOptions) divided(a, b *offering.Offering) bool {
	if s.dividers == nil {
		s.dividers = []offering.Set{}
		for _, c := range s.Counters() {
			for _, d := range c.Daemons {
				s.dividers = append(s.dividers, d.NodeSet.Offerings)
			}
			if c.Eligible != nil && slices.ContainsFunc(c.Counted, func(g *fit.Group) bool { return !c.Eligible.NodeSet.Offerings.IsSuperSet(g.NodeSet.Offerings) }) {
				s.dividers = append(s.dividers, c.Eligible.NodeSet.Offerings)
			}
		}
		s.dividers = lo.Uniq(s.dividers)
	}
	return slices.ContainsFunc(s.dividers, func(accepted offering.Set) bool { return accepted.Test(uint(a.Index)) != accepted.Test(uint(b.Index)) })
}

// optionsFor returns the options for pods that accept those offerings. Call it after every addFor.
func (s *launchOptions) optionsFor(accepted offering.Set, asked flexibility) *bitset.BitSet {
	if s.Offerings.And(accepted, s.needAlternatives) == s.Offerings.None {
		return accepted
	}
	key := tierKey{accepted, asked}
	if s.byTier[key] == nil {
		s.byTier[key] = bitset.New(uint(len(s.nodes)))
		for i, node := range s.nodes {
			s.byTier[key].SetTo(uint(i), node.AcceptedBy(accepted) && s.flexibility[i] >= s.needed(node.Offering, accepted, asked))
		}
	}
	return s.byTier[key]
}

// narrow reports whether pods that accept those offerings may get a node with less than full flexibility.
func (s *launchOptions) narrow(accepted offering.Set, asked flexibility) bool {
	needAlternatives := s.Offerings.And(accepted, s.needAlternatives)
	return needAlternatives != s.Offerings.None && (asked != fullyFlexible || s.Offerings.And(needAlternatives, s.waivedIn(accepted)) != s.Offerings.None)
}

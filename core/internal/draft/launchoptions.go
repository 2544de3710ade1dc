package draft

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

// launchOptions is what the packer may buy: the offerings that some pod accepts, each alone, and after
// them offerings with alternatives. An option has only the room that all its instance types have.
type launchOptions struct {
	*fit.Problem
	// minTypes is unset if MinInstanceTypes is waived everywhere.
	minTypes    bool
	nodes       []*fit.NewNode
	flexibility []flexibility
	// byLocation lists the options of each location.
	byLocation map[offering.Location][]int
	// needAlternatives are the accepted offerings that are not fully flexible alone.
	needAlternatives offering.Set
	// peers is set past maxOfferings. An option then stands in for its dearer peers too.
	peers  *offering.Peers
	demand offering.Demand
	seen   distinctions
	// shortlist may be nil.
	shortlist *Shortlist
	// withAlternatives lists the options made from each offering, by classOf.
	withAlternatives map[int][]int
	// byTier caches optionsFor, and has a key for each call of addAllFor.
	byTier map[tierKey]*bitset.BitSet
	// dividers is nil until ruleDividers is called.
	dividers []offering.Set
}

// tierKey is the offerings that some pods accept, and the flexibility that they insist on.
type tierKey struct {
	offerings   offering.Set
	flexibility flexibility
}

// LaunchOptions states each of the pods as an item, for a caller that packs them itself. The items' sets
// of offers index the nodes. With relaxed, MinInstanceTypes is given up.
func LaunchOptions(p *fit.Problem, pods []*fit.Constraints, buyable offering.Set, relaxed bool) ([]packer.Item, []*fit.NewNode) {
	s := newLaunchOptions(p, !relaxed)
	problem := s.problemFor(lo.Map(pods, func(c *fit.Constraints, _ int) *batch { return singles(c, 1, p.Launchable(c, buyable)) }))
	return problem.Items, s.nodes
}

// newLaunchOptions has no option until addAlone is called. Without minTypes, MinInstanceTypes is given up.
func newLaunchOptions(p *fit.Problem, minTypes bool) *launchOptions {
	return &launchOptions{
		Problem: p, minTypes: minTypes, byLocation: map[offering.Location][]int{}, withAlternatives: map[int][]int{},
		byTier: map[tierKey]*bitset.BitSet{},
	}
}

// addAlone makes an option of each offering that one of the batches accepts. Call it once, before addFor.
func (s *launchOptions) addAlone(batches []*batch) {
	accepted := s.Offerings.Or(lo.Uniq(lo.Map(batches, func(b *batch, _ int) offering.Set { return b.offerings }))...)
	s.needAlternatives = s.Offerings.WhereLocation(accepted, func(o *offering.Offering) bool { return s.flexibilityAlone(o) != fullyFlexible })
	if accepted.Count() > maxOfferings {
		seen := s.distinctionsOf(batches, accepted)
		if s.shortlist.restore(s, seen) {
			return
		}
		s.seen, s.peers, s.demand = seen, seen.peers(s.Offerings, accepted), demandOf(s.Problem)
		accepted = s.Offerings.Front(accepted, s.peers, s.demand, offering.AsRanked)
	}
	nodes := make([]fit.NewNode, accepted.Count())
	s.nodes, s.flexibility = make([]*fit.NewNode, 0, len(nodes)), make([]flexibility, 0, len(nodes))
	for i := range accepted.EachSet() {
		o := s.Offerings.List[i]
		nodes[0] = fit.NewNode{Offering: o, Room: o.Room, Draws: o.Draws}
		s.list(&nodes[0], s.flexibilityAlone(o))
		nodes = nodes[1:]
	}
}

func (s *launchOptions) list(node *fit.NewNode, level flexibility) {
	location := node.Offering.Location()
	s.byLocation[location] = append(s.byLocation[location], len(s.nodes))
	s.nodes, s.flexibility = append(s.nodes, node), append(s.flexibility, level)
}

func (s *launchOptions) flexibilityAlone(o *offering.Offering) flexibility {
	switch {
	case len(o.Pool.MinValues) > 0:
		return plannedOnly
	case s.minTypes && o.Traits.MinInstanceTypes > 0:
		return minValuesMet
	}
	return fullyFlexible
}

// waived reports whether the offering need not list MinInstanceTypes, as where its location has fewer accepted.
func (s *launchOptions) waived(o *offering.Offering, accepted offering.Set) bool {
	return !s.minTypes || o.Traits.MinInstanceTypes > 0 && s.Offerings.CountByLocation(accepted)[o.Location()] < o.Traits.MinInstanceTypes
}

// needed is the flexibility that the offering must have for pods that accept those offerings.
func (s *launchOptions) needed(o *offering.Offering, accepted offering.Set, asked flexibility) flexibility {
	if asked == fullyFlexible && s.waived(o, accepted) {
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
	var room []int64
	for i := range s.Offerings.And(accepted, s.needAlternatives).EachSet() {
		o := s.Offerings.List[i]
		room = s.demand.Useful(o, room[:0])
		if needed := s.needed(o, accepted, asked); !s.serves(o, accepted, room, needed) {
			s.add(o, accepted, o.Room, needed)
		}
	}
}

// serves reports whether some option made from the offering, or from a peer that dominates it, is
// flexible enough, and has the room.
func (s *launchOptions) serves(o *offering.Offering, accepted offering.Set, size []int64, needed flexibility) bool {
	if s.flexibilityAlone(o) >= needed {
		return vector.Fits(size, o.Room)
	}
	// The last are the largest.
	for _, i := range slices.Backward(s.withAlternatives[s.classOf(o)]) {
		node := s.nodes[i]
		if s.flexibility[i] >= needed && vector.Fits(size, node.Room) && node.Offering.Rank <= o.Rank &&
			packer.DrawsNoMore(node.Offering.Draws, o.Draws) && node.AcceptedBy(accepted) {
			return true
		}
	}
	return false
}

func (s *launchOptions) offersRoom(accepted, among offering.Set, size []int64, asked flexibility) bool {
	for i := range among.EachSet() {
		if o := s.Offerings.List[i]; vector.Fits(size, o.Room) && s.serves(o, accepted, size, s.needed(o, accepted, asked)) {
			return true
		}
	}
	return false
}

// add makes an option of that flexibility for pods of that size, and reports false if it cannot.
func (s *launchOptions) add(o *offering.Offering, accepted offering.Set, size []int64, level flexibility) bool {
	if o.Traits.MinInstanceTypes == 0 {
		level = fullyFlexible
	}
	node := s.nodeFor(o, accepted, size, level)
	if node != nil {
		s.withAlternatives[s.classOf(o)] = append(s.withAlternatives[s.classOf(o)], len(s.nodes))
		s.list(node, level)
	}
	return node != nil
}

// nodeFor is withEnoughAlternatives, with the commonest case cached: an offering with all its room, in a pool without minValues.
func (s *launchOptions) nodeFor(o *offering.Offering, accepted offering.Set, size []int64, level flexibility) *fit.NewNode {
	if level != fullyFlexible || len(o.Pool.MinValues) > 0 || !slices.Equal(size, o.Room) {
		return s.withEnoughAlternatives(o, accepted, size, level)
	}
	if s.FlexibleNodes == nil {
		s.FlexibleNodes = map[offering.Set]map[int]*fit.NewNode{}
	}
	if s.FlexibleNodes[accepted] == nil {
		s.FlexibleNodes[accepted] = map[int]*fit.NewNode{}
	}
	node, known := s.FlexibleNodes[accepted][o.Index]
	if !known {
		node = s.withEnoughAlternatives(o, accepted, size, level)
		s.FlexibleNodes[accepted][o.Index] = node
	}
	return node
}

// withEnoughAlternatives returns a node of that flexibility, whose alternatives are the next cheapest
// accepted offerings that hold size. It returns nil if there are too few.
func (s *launchOptions) withEnoughAlternatives(o *offering.Offering, accepted offering.Set, size []int64, level flexibility) *fit.NewNode {
	wanted := slices.Clip(o.Pool.MinValues)
	if o.Traits.MinInstanceTypes > 0 && level == fullyFlexible {
		wanted = append(wanted, offering.MinValues{Key: corev1.LabelInstanceTypeStable, Count: o.Traits.MinInstanceTypes})
	}
	node := &fit.NewNode{Offering: o, Room: o.Room, Draws: o.Draws}
	node.Alternatives = make([]*offering.Offering, 0, o.Traits.MinInstanceTypes)
	columns := lo.Map(wanted, func(v offering.MinValues, _ int) *offering.LabelColumn { return s.Offerings.Column(v.Key) })
	values, unmet := lo.Map(wanted, func(v offering.MinValues, _ int) []int32 { return make([]int32, 0, v.Count) }), len(wanted)
	neighbours := s.Offerings.At(o.Location())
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
			if !vector.Fits(node.Room, other.Room) {
				node.Room = lo.ZipBy2(node.Room, other.Room, func(a, b int64) int64 { return min(a, b) })
			}
		}
	}
	if unmet > 0 {
		return nil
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
	return node
}

// divided reports whether a rule could count one offering's pods and not the other's. A NodeClaim
// cannot list both.
func (s *launchOptions) divided(a, b *offering.Offering) bool {
	return slices.ContainsFunc(s.ruleDividers(), func(set offering.Set) bool { return set.Test(uint(a.Index)) != set.Test(uint(b.Index)) })
}

// ruleDividers returns the sets of offerings whose pods some rule counts, where it may not count all.
func (s *launchOptions) ruleDividers() []offering.Set {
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
	return s.dividers
}

// optionsFor returns the options for pods that accept those offerings. Call it after every addFor.
func (s *launchOptions) optionsFor(accepted offering.Set, asked flexibility) *bitset.BitSet {
	if s.Offerings.And(accepted, s.needAlternatives) == s.Offerings.None {
		asked = fullyFlexible
	}
	key := tierKey{accepted, asked}
	if s.byTier[key] == nil {
		options := bitset.New(uint(len(s.nodes)))
		for location := range s.Offerings.CountByLocation(accepted) {
			needed := s.needed(s.Offerings.At(location)[0], accepted, asked)
			for _, i := range s.byLocation[location] {
				options.SetTo(uint(i), s.flexibility[i] >= needed && s.nodes[i].AcceptedBy(accepted))
			}
		}
		s.byTier[key] = options
	}
	return s.byTier[key]
}

// narrow reports whether pods that accept those offerings may get a node with less than full flexibility.
func (s *launchOptions) narrow(accepted offering.Set, asked flexibility) bool {
	for location := range s.Offerings.CountByLocation(s.Offerings.And(accepted, s.needAlternatives)) {
		if s.needed(s.Offerings.At(location)[0], accepted, asked) != fullyFlexible {
			return true
		}
	}
	return false
}

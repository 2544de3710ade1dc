package offering

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// Set is a set of offerings. Masks from one stock are interned: equal sets are equal
// pointers, and must not be changed.
type Set = *bitset.BitSet

// Index is everything that the pools could launch. A requirement is resolved against all of
// it once, and from then on compatibility is an AND.
type Index struct {
	// List are sorted by rank.
	List      []*Offering
	None, All Set
	// Usable offerings are in stock, and have room for their daemon pods.
	Usable Set

	columns      map[string]*LabelColumn
	interned     map[string]Set
	ands         map[[2]Set]Set
	requirements map[string]Set
}

// LabelColumn is one label's value on every offering.
type LabelColumn struct {
	// IDs index values, and are -1 where the label is absent.
	IDs    []int32
	Values []string
}

func NewIndex(offerings []*Offering) *Index {
	slices.SortStableFunc(offerings, func(a, b *Offering) int {
		if a.Rank != b.Rank {
			return cmp.Compare(a.Rank, b.Rank)
		}
		return cmp.Or(
			cmp.Compare(CapacityTypeOrder(a.Traits), CapacityTypeOrder(b.Traits)),
			cmp.Compare(a.Pool.Index, b.Pool.Index),
			cmp.Compare(a.Type.Name, b.Type.Name),
			cmp.Compare(a.Zone, b.Zone))
	})
	for i, o := range offerings {
		o.Index = i
	}
	s := &Index{
		List: offerings, columns: map[string]*LabelColumn{}, interned: map[string]Set{},
		ands: map[[2]Set]Set{}, requirements: map[string]Set{},
	}
	s.None = s.Where(func(*Offering) bool { return false })
	s.All = s.Where(func(*Offering) bool { return true })
	return s
}

func (s *Index) Where(keep func(*Offering) bool) Set {
	m := bitset.New(uint(len(s.List)))
	for i, o := range s.List {
		if keep(o) {
			m.Set(uint(i))
		}
	}
	return s.Intern(m)
}

func (s *Index) Intern(m *bitset.BitSet) Set {
	key := make([]byte, 0, 8*len(m.Words()))
	for _, word := range m.Words() {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	if known, ok := s.interned[string(key)]; ok {
		return known
	}
	s.interned[string(key)] = m
	return m
}

func (s *Index) And(a, b Set) Set {
	if a == b || b == s.All {
		return a
	}
	if a == s.All {
		return b
	}
	both, known := s.ands[[2]Set{a, b}]
	if !known {
		both = s.Intern(a.Intersection(b))
		s.ands[[2]Set{a, b}] = both
	}
	return both
}

func (s *Index) Or(a, b Set) Set { return s.Intern(a.Union(b)) }

func (s *Index) Without(a, b Set) Set { return s.Intern(a.Difference(b)) }

func (s *Index) Column(key string) *LabelColumn {
	if c, known := s.columns[key]; known {
		return c
	}
	c, ids := &LabelColumn{IDs: make([]int32, len(s.List))}, map[string]int32{}
	for i, o := range s.List {
		value, present := o.Label(key)
		id, known := ids[value]
		if !present {
			id = -1
		} else if !known {
			id = int32(len(c.Values))
			ids[value], c.Values = id, append(c.Values, value)
		}
		c.IDs[i] = id
	}
	s.columns[key] = c
	return c
}

// Meeting returns the offerings whose labels meet every requirement.
func (s *Index) Meeting(set requirements.Set) Set {
	m := s.All
	for key, r := range set {
		name := requirements.Set{key: r}.String()
		one, known := s.requirements[name]
		if !known {
			c := s.Column(key)
			allowed := make([]bool, len(c.Values)+1)
			allowed[0] = r.AllowsAbsence()
			for id, value := range c.Values {
				allowed[id+1] = r.Allows(value)
			}
			one = s.Where(func(o *Offering) bool { return allowed[c.IDs[o.Index]+1] })
			s.requirements[name] = one
		}
		m = s.And(m, one)
	}
	return m
}

// Cheapest returns the first offering in the mask with room for size, or nil.
func (s *Index) Cheapest(m Set, size []int64) *Offering {
	for i := range m.EachSet() {
		if o := s.List[i]; vector.Fits(size, o.Room) {
			return o
		}
	}
	return nil
}

// AnyFits reports whether any offering in the mask has room for size. It looks at the dearest
// first, since they tend to be the largest.
func (s *Index) AnyFits(m Set, size []int64) bool {
	for i, ok := m.PreviousSet(uint(len(s.List)) - 1); ok; i, ok = m.PreviousSet(i - 1) {
		if vector.Fits(size, s.List[i].Room) {
			return true
		}
		if i == 0 {
			break
		}
	}
	return false
}

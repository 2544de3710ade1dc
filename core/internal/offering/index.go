package offering

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// Set is a set of offerings. The sets of one Index are interned: equal sets are equal
// pointers, and must not be changed.
type Set = *bitset.BitSet

// Index is everything that the pools could launch. A requirement is resolved against all of
// it once, and from then on compatibility is an AND.
type Index struct {
	// List is sorted by rank.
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
	// IDs index Values, and are -1 where the label is absent.
	IDs    []int32
	Values []string
}

// NewIndex sorts and numbers the offerings.
func NewIndex(offerings []*Offering) *Index {
	number := func() {
		for i, o := range offerings {
			o.Index = i
		}
	}
	// With the given order as the last key, this is a stable sort, and much faster than the library's.
	number()
	slices.SortFunc(offerings, func(a, b *Offering) int {
		if a.Rank != b.Rank {
			return cmp.Compare(a.Rank, b.Rank)
		}
		return cmp.Or(
			CapacityTypeOrder(a.Traits)-CapacityTypeOrder(b.Traits), a.Pool.Index-b.Pool.Index,
			strings.Compare(a.Type.Name, b.Type.Name), strings.Compare(a.Zone, b.Zone), a.Index-b.Index)
	})
	number()
	x := &Index{
		List: offerings, columns: map[string]*LabelColumn{}, interned: map[string]Set{},
		ands: map[[2]Set]Set{}, requirements: map[string]Set{},
	}
	x.None = x.Where(func(*Offering) bool { return false })
	x.All = x.Where(func(*Offering) bool { return true })
	return x
}

// Where returns the offerings that keep accepts.
func (x *Index) Where(keep func(*Offering) bool) Set {
	set := bitset.New(uint(len(x.List)))
	for i, o := range x.List {
		if keep(o) {
			set.Set(uint(i))
		}
	}
	return x.Intern(set)
}

// Intern returns the index's own set with those members. The caller gives up the argument.
func (x *Index) Intern(set *bitset.BitSet) Set {
	key := make([]byte, 0, 8*len(set.Words()))
	for _, word := range set.Words() {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	if known, ok := x.interned[string(key)]; ok {
		return known
	}
	x.interned[string(key)] = set
	return set
}

// And returns the intersection, which it caches.
func (x *Index) And(a, b Set) Set {
	if a == b || b == x.All {
		return a
	}
	if a == x.All {
		return b
	}
	both, known := x.ands[[2]Set{a, b}]
	if !known {
		both = x.Intern(a.Intersection(b))
		x.ands[[2]Set{a, b}] = both
	}
	return both
}

// Or returns the union.
func (x *Index) Or(a, b Set) Set { return x.Intern(a.Union(b)) }

// Without returns the offerings of a that are not in b.
func (x *Index) Without(a, b Set) Set { return x.Intern(a.Difference(b)) }

// Column returns the label's values, which it caches.
func (x *Index) Column(key string) *LabelColumn {
	if c, known := x.columns[key]; known {
		return c
	}
	c, ids := &LabelColumn{IDs: make([]int32, len(x.List))}, map[string]int32{}
	for i, o := range x.List {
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
	x.columns[key] = c
	return c
}

// Meeting returns the offerings whose labels meet every requirement.
func (x *Index) Meeting(wanted requirements.Set) Set {
	set := x.All
	for key, r := range wanted {
		name := requirements.Set{key: r}.String()
		one, known := x.requirements[name]
		if !known {
			c := x.Column(key)
			allowed := make([]bool, len(c.Values)+1)
			allowed[0] = r.AllowsAbsence()
			for id, value := range c.Values {
				allowed[id+1] = r.Allows(value)
			}
			one = x.Where(func(o *Offering) bool { return allowed[c.IDs[o.Index]+1] })
			x.requirements[name] = one
		}
		set = x.And(set, one)
	}
	return set
}

// Cheapest returns the first offering in the set with room for size, or nil.
func (x *Index) Cheapest(set Set, size []int64) *Offering {
	for i := range set.EachSet() {
		if o := x.List[i]; vector.Fits(size, o.Room) {
			return o
		}
	}
	return nil
}

// AnyFits reports whether any offering in the set has room for size. It looks at the dearest
// first, since they tend to be the largest.
func (x *Index) AnyFits(set Set, size []int64) bool {
	for i, ok := set.PreviousSet(uint(len(x.List)) - 1); ok; i, ok = set.PreviousSet(i - 1) {
		if vector.Fits(size, x.List[i].Room) {
			return true
		}
		if i == 0 {
			break
		}
	}
	return false
}

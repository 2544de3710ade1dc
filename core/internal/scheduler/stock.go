package scheduler

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// mask is a set of offerings. Masks from one stock are interned: equal sets are equal
// pointers, and must not be changed.
type mask = *bitset.BitSet

// stock is everything that the pools could launch. A requirement is resolved against all of
// it once, and from then on compatibility is an AND.
type stock struct {
	// offerings are sorted by rank.
	offerings []*offering
	none, all mask
	// usable offerings are in stock, and have room for their daemon pods.
	usable mask

	columns      map[string]*column
	interned     map[string]mask
	ands         map[[2]mask]mask
	requirements map[string]mask
}

// offering is one kind of node that a pool could launch.
type offering struct {
	*cloudprovider.Offering
	index int
	pool  *pool
	typ   *cloudprovider.InstanceType
	// custom holds a value for each label that the pool leaves a choice of.
	custom *customLabels
	rank   float64

	// room is what is left for pods once the daemons have theirs.
	room  []int64
	draws []packer.Draw
}

// column is one label's value on every offering.
type column struct {
	// ids index values, and are -1 where the label is absent.
	ids    []int32
	values []string
}

// unknownHostname stands for a name that no pod can have asked for.
const unknownHostname = "(a new node)"

func (o *offering) label(key string) (string, bool) {
	if value, ok := model.OfferingLabel(o.typ, o.Offering, key); ok {
		return value, true
	}
	if key == corev1.LabelHostname {
		return unknownHostname, true
	}
	if value, ok := o.pool.labels[key]; ok {
		return value, true
	}
	value, ok := o.custom.values[key]
	return value, ok
}

// site is the same for offerings that differ only in instance type.
type site struct {
	custom             *customLabels
	zone, capacityType string
}

func (o *offering) site() site { return site{o.custom, o.Zone, o.CapacityType} }

// quote is the offering for package cost.
func (o *offering) quote() cost.Quote { return cost.Quote{Type: o.typ, Offering: o.Offering} }

// price is what a node adds to the hourly bill, disks included.
func (o *offering) price() float64 { return o.quote().Billed() }

func newStock(offerings []*offering) *stock {
	slices.SortStableFunc(offerings, func(a, b *offering) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return cmp.Or(
			cmp.Compare(capacityOrder(a.CapacityType), capacityOrder(b.CapacityType)),
			cmp.Compare(a.pool.index, b.pool.index),
			cmp.Compare(a.typ.Name, b.typ.Name),
			cmp.Compare(a.Zone, b.Zone))
	})
	for i, o := range offerings {
		o.index = i
	}
	s := &stock{
		offerings: offerings, columns: map[string]*column{}, interned: map[string]mask{},
		ands: map[[2]mask]mask{}, requirements: map[string]mask{},
	}
	s.none = s.where(func(*offering) bool { return false })
	s.all = s.where(func(*offering) bool { return true })
	return s
}

func (s *stock) where(keep func(*offering) bool) mask {
	m := bitset.New(uint(len(s.offerings)))
	for i, o := range s.offerings {
		if keep(o) {
			m.Set(uint(i))
		}
	}
	return s.intern(m)
}

func (s *stock) intern(m *bitset.BitSet) mask {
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

func (s *stock) and(a, b mask) mask {
	if a == b || b == s.all {
		return a
	}
	if a == s.all {
		return b
	}
	both, known := s.ands[[2]mask{a, b}]
	if !known {
		both = s.intern(a.Intersection(b))
		s.ands[[2]mask{a, b}] = both
	}
	return both
}

func (s *stock) or(a, b mask) mask { return s.intern(a.Union(b)) }

func (s *stock) without(a, b mask) mask { return s.intern(a.Difference(b)) }

func (s *stock) column(key string) *column {
	if c, known := s.columns[key]; known {
		return c
	}
	c, ids := &column{ids: make([]int32, len(s.offerings))}, map[string]int32{}
	for i, o := range s.offerings {
		value, present := o.label(key)
		id, known := ids[value]
		if !present {
			id = -1
		} else if !known {
			id = int32(len(c.values))
			ids[value], c.values = id, append(c.values, value)
		}
		c.ids[i] = id
	}
	s.columns[key] = c
	return c
}

// meeting returns the offerings whose labels meet every requirement.
func (s *stock) meeting(set requirements.Set) mask {
	m := s.all
	for key, r := range set {
		name := requirements.Set{key: r}.String()
		one, known := s.requirements[name]
		if !known {
			c := s.column(key)
			allowed := make([]bool, len(c.values)+1)
			allowed[0] = r.AllowsAbsence()
			for id, value := range c.values {
				allowed[id+1] = r.Allows(value)
			}
			one = s.where(func(o *offering) bool { return allowed[c.ids[o.index]+1] })
			s.requirements[name] = one
		}
		m = s.and(m, one)
	}
	return m
}

// cheapest returns the first offering in the mask with room for size, or nil.
func (s *stock) cheapest(m mask, size []int64) *offering {
	for i := range m.EachSet() {
		if o := s.offerings[i]; within(size, o.room) {
			return o
		}
	}
	return nil
}

// holds reports whether any offering in the mask has room for size. It looks at the dearest
// first, since they tend to be the largest.
func (s *stock) holds(m mask, size []int64) bool {
	for i, ok := m.PreviousSet(uint(len(s.offerings)) - 1); ok; i, ok = m.PreviousSet(i - 1) {
		if within(size, s.offerings[i].room) {
			return true
		}
		if i == 0 {
			break
		}
	}
	return false
}

package scheduler

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// options returns the requirements that a node with that load must meet, and the offerings,
// cheapest first, that could stand in for it while drawing no more than allowance.
//
// A claim's requirements are a cross product, so a type is listed only if it serves in every
// zone and capacity type that they allow.
func (p *problem) options(node *freshNode, load []placement, bounds *fence, allowance []packer.Draw) (requirements.Set, []*offering) {
	planned := node.offering
	set := intersect(p.requirementsFor(planned, load, true), bounds.confined)
	accepted := bounds.offerings
	for _, placed := range load {
		accepted = p.stock.and(accepted, placed.scope.offerings)
	}
	serves := p.servesLike(planned, load, accepted, allowance)
	offerings := p.servingTypes(set, planned, serves)
	loses := func() bool {
		return !slices.Contains(offerings, planned) ||
			slices.ContainsFunc(node.companions, func(o *offering) bool { return serves(o) && !slices.Contains(offerings, o) })
	}
	// The companions may meet other alternatives than the planned type does. Then the list of
	// types alone keeps the pods' demands.
	for _, withAlternatives := range []bool{true, false} {
		if loses() {
			set = intersect(p.requirementsFor(planned, load, withAlternatives), bounds.confined)
			pin(set, planned, corev1.LabelTopologyZone)
			pin(set, planned, v1.LabelCapacityType)
			offerings = p.servingTypes(set, planned, serves)
		}
	}
	return set, offerings
}

// requirementsFor merges the pool's requirements with the pods' demands, taking of several
// alternatives the one that the offering meets, or none. It pins the domains that rules between
// pods count on.
func (p *problem) requirementsFor(o *offering, load []placement, withAlternatives bool) requirements.Set {
	set := maps.Clone(o.pool.requirements)
	for key := range o.pool.choices {
		pin(set, o, key)
	}
	if o.Allotment != nil {
		pin(set, o, o.Allotment.Label)
	}
	for _, s := range lo.Uniq(lo.Map(load, func(placed placement, _ int) *scope { return placed.scope })) {
		for _, terms := range s.demands {
			if len(terms) > 1 && !withAlternatives {
				continue
			}
			term, _ := lo.Find(terms, func(term requirements.Set) bool { return meets(o, term) })
			for key, r := range term {
				set.Add(key, r)
			}
		}
	}
	for _, a := range lo.Uniq(lo.FlatMap(load, func(placed placement, _ int) []*axis { return placed.axes })) {
		if a.key != wholeCluster {
			pin(set, o, a.key)
		}
	}
	// A provider takes the first capacity type that it can get, so none may come before the planned one.
	set.Add(v1.LabelCapacityType, requirements.New(corev1.NodeSelectorOpIn, lo.Filter(p.stock.column(v1.LabelCapacityType).values,
		func(value string, _ int) bool {
			return value == o.CapacityType || capacityOrder(value) > capacityOrder(o.CapacityType)
		})...))
	return set
}

func meets(o *offering, set requirements.Set) bool {
	for key, r := range set {
		if !allows(r)(o.label(key)) {
			return false
		}
	}
	return true
}

func pin(set requirements.Set, o *offering, key string) {
	if value, present := o.label(key); present {
		set.Add(key, requirements.New(corev1.NodeSelectorOpIn, value))
	} else {
		set.Add(key, requirements.New(corev1.NodeSelectorOpDoesNotExist))
	}
}

// servesLike returns a test for all that requirements cannot say: room, limits, and that the
// node and its daemons count for the same rules as the planned one.
func (p *problem) servesLike(planned *offering, load []placement, accepted mask, allowance []packer.Draw) func(*offering) bool {
	size, shared := make([]int64, len(p.dims)), map[sharedVolume]bool{}
	var censuses []*census
	for _, placed := range load {
		addTimes(size, placed.group.size, placed.count)
		for _, volume := range placed.group.shared {
			shared[volume] = true
		}
		for _, c := range placed.group.feeds {
			if c.census != nil && !slices.Contains(censuses, c.census) {
				censuses = append(censuses, c.census)
			}
		}
	}
	for volume := range shared {
		size[volume.dimension]++
	}
	limits := make([]int64, len(p.limits))
	spend(limits, allowance, -1)
	feeding := func(set *daemonSet) []*daemon {
		return lo.Filter(set.daemons, func(d *daemon, _ int) bool { return len(d.feeds) > 0 })
	}
	return func(o *offering) bool {
		return accepted.Test(uint(o.index)) && within(size, o.room) && slices.Min(o.room) >= 0 && packer.Affordable(o.draws, limits) &&
			(p.daemonsOn(o) == p.daemonsOn(planned) || slices.Equal(feeding(p.daemonsOn(o)), feeding(p.daemonsOn(planned)))) &&
			!slices.ContainsFunc(censuses, func(c *census) bool {
				return c.scope.offerings.Test(uint(o.index)) != c.scope.offerings.Test(uint(planned.index))
			})
	}
}

func (p *problem) servingTypes(set requirements.Set, planned *offering, serves func(*offering) bool) []*offering {
	types := p.stock.column(corev1.LabelInstanceTypeStable)
	failed := make([]bool, len(types.values))
	meeting := p.stock.meeting(set)
	offerings := make([]*offering, 0, meeting.Count())
	for i := range meeting.EachSet() {
		if o := p.stock.offerings[i]; o.custom != planned.custom || failed[types.ids[i]] {
			continue
		} else if serves(o) {
			offerings = append(offerings, o)
		} else {
			failed[types.ids[i]] = true
		}
	}
	return slices.DeleteFunc(offerings, func(o *offering) bool { return failed[types.ids[o.index]] })
}

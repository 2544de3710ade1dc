package nodeclaim

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
	"github.com/dovetail-autoscaler/dovetail/core/internal/resilience"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// Restrictions is what every new node of an outcome must keep to, whatever its own pods.
type Restrictions struct {
	// Confined are further requirements for every NodeClaim.
	Confined requirements.Set
	// Offerings add no empty domain to a spread that counts on there being none. KnownDomains rules
	// those domains out.
	Offerings    offering.Set
	KnownDomains requirements.Set
	// ZoneMatters, if set, has the workloads that count on new nodes for a second zone.
	ZoneMatters map[*resilience.Workload]bool
	// SpotHazards has an entry for each pool whose interruptible nodes should not be left to the cloud's
	// choice: the plan has several, or some spot pools are crowded or have had interruptions. It holds those.
	SpotHazards map[*offering.Pool]map[model.SpotPool]bool
}

// keepsZone reports whether a node with that load should be launched in its planned zone.
func (r *Restrictions) keepsZone(load []fit.Placement) bool {
	return slices.ContainsFunc(load, func(placed fit.Placement) bool { return r.ZoneMatters[placed.Group.Workload] })
}

// Options returns the requirements that a node with that load must meet, and the offerings,
// cheapest first, that could stand in for it while drawing no more than allowance.
//
// A NodeClaim's requirements are a cross product, so a type is listed only if it serves in every
// zone and capacity type that they allow.
func Options(p *fit.Problem, node *fit.NewNode, load []fit.Placement, restrictions *Restrictions, allowance []packer.Draw) (requirements.Set, []*offering.Offering) {
	planned := node.Offering
	set := offering.Intersect(requirementsFor(p, planned, load, true), restrictions.Confined)
	accepted := restrictions.Offerings
	for _, placed := range load {
		accepted = p.Offerings.And(accepted, placed.NodeSet.Offerings)
	}
	// A cloud makes its own choice among interruptible offerings, so the aims can only leave some
	// out. The alternatives keep enough types for a shortage.
	if hazards, steered := restrictions.SpotHazards[planned.Pool]; planned.Traits.Interruptible && len(node.Alternatives) > 0 && planned.Pool.Aims.Budget > 0 &&
		(steered || node.Diversified || restrictions.keepsZone(load)) {
		offering.Pin(set, planned, corev1.LabelTopologyZone)
		accepted = p.Offerings.Without(accepted, p.Offerings.Filter(accepted, func(o *offering.Offering) bool {
			passedOver := node.Diversified && o.Index < planned.Index || hazards[model.SpotPool{InstanceType: o.Type.Name, Zone: o.Zone}]
			return o.Location() == planned.Location() && passedOver && o != planned && !slices.Contains(node.Alternatives, o)
		}))
	}
	serves := servesLike(p, node, load, accepted, allowance)
	offerings := servingTypes(p, set, planned, serves)
	loses := func() bool {
		return !slices.Contains(offerings, planned) ||
			slices.ContainsFunc(node.Alternatives, func(o *offering.Offering) bool { return serves(o) && !slices.Contains(offerings, o) })
	}
	// The alternative types may meet other node selector terms than the planned type does. Then the list of
	// types alone keeps the pods' demands.
	for _, withTerms := range []bool{true, false} {
		if loses() {
			set = offering.Intersect(requirementsFor(p, planned, load, withTerms), restrictions.Confined)
			offering.Pin(set, planned, corev1.LabelTopologyZone)
			offering.Pin(set, planned, v1.LabelCapacityType)
			offerings = servingTypes(p, set, planned, serves)
		}
	}
	return set, offerings
}

// requirementsFor merges the NodePool's requirements with the pods' demands, taking of several
// node selector terms the one that the offering meets, or none. It pins the domains that rules between
// pods count on.
func requirementsFor(p *fit.Problem, o *offering.Offering, load []fit.Placement, withTerms bool) requirements.Set {
	set := maps.Clone(o.Pool.Requirements)
	for key := range o.Pool.CustomRequirements {
		offering.Pin(set, o, key)
	}
	if o.Allotment != nil {
		offering.Pin(set, o, o.Allotment.Label)
	}
	for _, s := range lo.Uniq(lo.Map(load, func(placed fit.Placement, _ int) *fit.NodeSet { return placed.NodeSet })) {
		for _, terms := range s.Selectors {
			if len(terms) > 1 && !withTerms {
				continue
			}
			term, _ := lo.Find(terms, func(term requirements.Set) bool { return offering.Meets(o, term) })
			for key, r := range term {
				set.Add(key, r)
			}
		}
	}
	for _, key := range lo.Uniq(lo.FlatMap(load, func(placed fit.Placement, _ int) []*fit.TopologyKey { return placed.TopologyKeys })) {
		if key.Label != fit.WholeCluster {
			offering.Pin(set, o, key.Label)
		}
	}
	// A provider takes the first capacity type that it can get, so none may come before the planned one.
	set.Add(v1.LabelCapacityType, requirements.New(corev1.NodeSelectorOpIn, lo.Filter(p.Offerings.Column(v1.LabelCapacityType).Values,
		func(value string, _ int) bool {
			return value == o.CapacityType || offering.CapacityTypeOrder(p.Snapshot.Labels.Traits(value)) > offering.CapacityTypeOrder(o.Traits)
		})...))
	return set
}

// servesLike returns a test for all that requirements cannot say: room, limits, and that the
// node and its daemons count for the same rules as the planned one.
func servesLike(p *fit.Problem, node *fit.NewNode, load []fit.Placement, accepted offering.Set, allowance []packer.Draw) func(*offering.Offering) bool {
	planned, size, shared := node.Offering, make([]int64, len(p.Dimensions)), map[fit.SharedVolume]bool{}
	copy(size, node.Spare)
	var eligible []*fit.EligibleDomains
	for _, placed := range load {
		vector.AddTimes(size, placed.Group.Size, placed.Count)
		for _, volume := range placed.Group.Shared {
			shared[volume] = true
		}
		for _, c := range placed.Group.CountedBy {
			if c.Eligible != nil && !slices.Contains(eligible, c.Eligible) {
				eligible = append(eligible, c.Eligible)
			}
		}
	}
	for volume := range shared {
		size[volume.Dimension]++
	}
	limits := make([]int64, len(p.InitialLimits))
	fit.Spend(limits, allowance, -1)
	counted := func(set *fit.DaemonOverhead) []*fit.Daemon {
		return lo.Filter(set.Daemons, func(d *fit.Daemon, _ int) bool { return len(d.CountedBy) > 0 })
	}
	drivers, _ := p.DriversFor(planned, load)
	hasDevices := func(o *offering.Offering) bool {
		own, ok := p.DriversFor(o, load)
		return o == planned || ok && slices.Equal(own, drivers)
	}
	return func(o *offering.Offering) bool {
		return accepted.Test(uint(o.Index)) && vector.Fits(size, o.Room) && slices.Min(o.Room) >= 0 && packer.Affordable(o.Draws, limits) && hasDevices(o) &&
			(p.DaemonsOn(o) == p.DaemonsOn(planned) || slices.Equal(counted(p.DaemonsOn(o)), counted(p.DaemonsOn(planned)))) &&
			!slices.ContainsFunc(eligible, func(c *fit.EligibleDomains) bool {
				return c.NodeSet.Offerings.Test(uint(o.Index)) != c.NodeSet.Offerings.Test(uint(planned.Index))
			})
	}
}

// servingTypes returns the offerings that meet the requirements, of the types that serve wherever they do.
func servingTypes(p *fit.Problem, set requirements.Set, planned *offering.Offering, serves func(*offering.Offering) bool) []*offering.Offering {
	types := p.Offerings.Column(corev1.LabelInstanceTypeStable)
	failed := make([]bool, len(types.Values))
	meeting := p.Offerings.Meeting(set)
	offerings := make([]*offering.Offering, 0, meeting.Count())
	for i := range meeting.EachSet() {
		o := p.Offerings.List[i]
		if o.CustomLabels != planned.CustomLabels || failed[types.IDs[i]] {
			continue
		}
		if serves(o) {
			offerings = append(offerings, o)
		} else {
			failed[types.IDs[i]] = true
		}
	}
	return slices.DeleteFunc(offerings, func(o *offering.Offering) bool { return failed[types.IDs[o.Index]] })
}

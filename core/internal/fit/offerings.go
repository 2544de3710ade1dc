package fit

import (
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// addOfferings lists what the pools could launch, and notes the pools that can launch nothing.
func (p *Problem) addOfferings(requests []*request) {
	var demands *offering.LabelDemands
	var lists [][]*offering.Offering
	wanted := p.poolsWanted(requests)
	for _, pool := range p.Pools {
		if len(pool.CustomRequirements) > 0 && demands == nil {
			demands = labelDemandsOf(requests, p.Snapshot.Daemons, p.Snapshot.Labels)
		}
		customs := pool.CustomLabelChoices(demands)
		if !wanted(pool) && !pool.HasMinValues() && len(customs) > 0 && pool.HasOfferings() {
			continue
		}
		own := pool.Offerings(lo.Ternary(p.purpose == ForExplaining, requirements.Set{}, pool.CatalogRequirements), customs)
		if _, lacking := pool.UnmetMinValues(own); len(own) == 0 || lacking && !p.Policy.RelaxMinValues && p.purpose == ForPlanning {
			p.BarrenPools = append(p.BarrenPools, pool)
		} else if wanted(pool) {
			lists = append(lists, own)
		}
	}
	x := offering.NewIndex(slices.Concat(lists...))
	p.Offerings = x
	allotted := x.Where(func(o *offering.Offering) bool { return o.Allotment != nil })
	p.regional = x.WhereLocation(x.All, func(o *offering.Offering) bool { return model.IsRegional(p.Snapshot.Labels, o.Zone) })
	for _, weight := range lo.Uniq(lo.Map(p.Pools, func(pool *offering.Pool, _ int) int32 { return pool.Weight() })) {
		tier := x.OfPools(func(pool *offering.Pool) bool { return pool.Weight() == weight })
		for _, part := range []offering.Set{x.And(tier, allotted), x.Without(tier, allotted)} {
			p.WeightTiers = append(p.WeightTiers, x.Without(part, p.regional), x.And(part, p.regional))
		}
	}
	p.WeightTiers = lo.Without(p.WeightTiers, x.None)
}

// poolsWanted returns a test for the pools whose offerings are to be listed.
func (p *Problem) poolsWanted(requests []*request) func(*offering.Pool) bool {
	if !p.Scope.OnlyForPods {
		return func(*offering.Pool) bool { return true }
	}
	podGroups := lo.UniqBy(requests, func(r *request) string { return r.PodGroup.Hash })
	selectors := lo.Map(podGroups, func(r *request, _ int) []requirements.Set { return RequiredLabels(r.PodGroup, p.Snapshot.Labels) })
	return func(pool *offering.Pool) bool {
		for i, r := range podGroups {
			if slices.ContainsFunc(selectors[i], pool.MayMeet) && Tolerates(r.PodGroup, pool) {
				return true
			}
		}
		return false
	}
}

// Tolerates reports whether the pool's taints let the pods onto its nodes.
func Tolerates(podGroup *model.PodGroup, pool *offering.Pool) bool {
	_, untolerated := Untolerated(pool.Spec.Template.Spec.Taints, podGroup.Tolerations, BlockingEffects)
	return !untolerated
}

package fit

import (
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// Constraints is a group with some of its wishes made hard.
type Constraints struct {
	Filter
	// GivenUp counts the wishes left out.
	GivenUp int
	// TopologyKeys are the topology keys on which its place matters to some pending pod.
	TopologyKeys []*TopologyKey
}

func (p *Problem) ConstraintsOf(g *Group, kept []Preference) *Constraints {
	v := &Constraints{Filter: Filter{Group: g, NodeSet: g.NodeSet, Rules: slices.Clip(g.Rules)}, GivenUp: len(g.Preferences) - len(kept)}
	for _, w := range kept {
		v.NodeSet, v.Rules = p.NodeSets.and(v.NodeSet, w.nodeSet), append(v.Rules, w.rules...)
	}
	for _, c := range v.Counters() {
		if c.TopologyKey != nil && !slices.Contains(v.TopologyKeys, c.TopologyKey) {
			v.TopologyKeys = append(v.TopologyKeys, c.TopologyKey)
		}
	}
	return v
}

// Counters returns those that the variant reads or feeds.
func (v *Constraints) Counters() []*Counter {
	counters := slices.Clone(v.Group.CountedBy)
	for _, r := range v.Rules {
		counters = append(counters, r.Counter)
	}
	return counters
}

// Launchable returns the offerings on which the variant's pods could run beside the daemons.
func (p *Problem) Launchable(v *Constraints, buyable offering.Set) offering.Set {
	m := p.Offerings.And(v.NodeSet.Offerings, buyable)
	for _, r := range v.Rules {
		if len(r.Counter.Daemons) == 0 {
			continue
		}
		switch running := p.running(r.Counter); {
		case r.Kind == AntiAffinity:
			m = p.Offerings.Without(m, running)
		case r.Kind == Affinity && p.Offerings.And(m, running) != p.Offerings.None:
			m = p.Offerings.And(m, running)
		}
	}
	return m
}

// running returns the offerings with a daemon that feeds the counter.
func (p *Problem) running(c *Counter) offering.Set {
	m := p.Offerings.None
	for _, d := range c.Daemons {
		m = p.Offerings.Or(m, d.NodeSet.Offerings)
	}
	return m
}

// MetByDaemons reports whether every one of the offerings brings a pod that the rule wants.
func (p *Problem) MetByDaemons(r *Rule, m offering.Set) bool {
	return r.Kind == Affinity && len(r.Counter.Daemons) > 0 && p.running(r.Counter).IsSuperSet(m)
}

// FallbackTiers splits the offerings into the sets to try in turn: by the group's affinity terms in
// the order written, and within each by pool weight. Only sets that hold size are kept.
func (p *Problem) FallbackTiers(g *Group, m offering.Set, size []int64) []offering.Set {
	var rungs []offering.Set
	for _, term := range lo.Ternary(len(g.terms) > 0, g.terms, []*NodeSet{p.NodeSets.everything}) {
		for _, tier := range p.WeightTiers {
			if rung := p.Offerings.And(p.Offerings.And(m, term.Offerings), tier); !slices.Contains(rungs, rung) && p.Offerings.AnyFits(rung, size) {
				rungs = append(rungs, rung)
			}
		}
	}
	return rungs
}

// TierOf is how far down the group's ladder the offering is.
func (p *Problem) TierOf(g *Group, o *offering.Offering) int {
	term := slices.IndexFunc(g.terms, func(s *NodeSet) bool { return s.Offerings.Test(uint(o.Index)) })
	return max(term, 0)*len(p.WeightTiers) + slices.IndexFunc(p.WeightTiers, func(m offering.Set) bool { return m.Test(uint(o.Index)) })
}

// BestTier is the best standing of any node that holds one of the variant's pods. There must be one.
func (p *Problem) BestTier(v *Constraints) int {
	g := v.Group
	return p.TierOf(g, p.Offerings.Cheapest(p.FallbackTiers(g, p.Offerings.And(v.NodeSet.Offerings, p.Offerings.Usable), g.Size)[0], g.Size))
}

// EnforcesMinValues reports whether some pool refuses claims that miss its minValues.
func (p *Problem) EnforcesMinValues() bool {
	return !p.Policy.RelaxMinValues && slices.ContainsFunc(p.Pools, func(pl *offering.Pool) bool { return len(pl.MinValues) > 0 })
}

// CanLaunch reports whether a claim with room for size can be made of the offerings, minValues and all.
func (p *Problem) CanLaunch(m offering.Set, size []int64) bool {
	if !p.EnforcesMinValues() {
		return p.Offerings.AnyFits(m, size)
	}
	holding := map[offering.Location][]*offering.Offering{}
	for i := range m.EachSet() {
		if o := p.Offerings.List[i]; vector.Fits(size, o.Room) {
			peers := holding[o.Location()]
			peers = append(peers, o)
			if lo.EveryBy(o.Pool.MinValues, func(v offering.MinValues) bool {
				return len(peers) >= v.Count && offering.CountValues(peers, v.Key) >= v.Count
			}) {
				return true
			}
			holding[o.Location()] = peers
		}
	}
	return false
}

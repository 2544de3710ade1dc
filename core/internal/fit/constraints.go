package fit

import (
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// Constraints are a group's hard constraints, with some of its preferences made hard too.
type Constraints struct {
	Filter
	// GivenUp counts the preferences left out.
	GivenUp int
	// TopologyKeys are the topology keys on which its place matters to some pending pod.
	TopologyKeys []*TopologyKey
}

// ConstraintsOf returns the group's constraints with the kept preferences among them.
func (p *Problem) ConstraintsOf(g *Group, kept []Preference) *Constraints {
	c := &Constraints{Filter: Filter{Group: g, NodeSet: g.NodeSet, Rules: slices.Clip(g.Rules)}, GivenUp: len(g.Preferences) - len(kept)}
	for _, preference := range kept {
		c.NodeSet, c.Rules = p.nodeSets.and(c.NodeSet, preference.nodeSet), append(c.Rules, preference.rules...)
	}
	note := func(counter *Counter) {
		if counter.TopologyKey != nil && !slices.Contains(c.TopologyKeys, counter.TopologyKey) {
			c.TopologyKeys = append(c.TopologyKeys, counter.TopologyKey)
		}
	}
	for _, counter := range g.CountedBy {
		note(counter)
	}
	for _, r := range c.Rules {
		note(r.Counter)
	}
	return c
}

// Counters returns those that count the pods, and those that their rules read.
func (c *Constraints) Counters() []*Counter {
	counters := slices.Clone(c.Group.CountedBy)
	for _, r := range c.Rules {
		counters = append(counters, r.Counter)
	}
	return counters
}

// Launchable returns those of the buyable offerings on which the pods could run beside the daemon pods.
// It leaves out regional ones that would serve only as one more domain to spread over.
func (p *Problem) Launchable(c *Constraints, buyable offering.Set) offering.Set {
	return p.withoutRegionalDomains(c.Group, p.besideDaemons(c, buyable))
}

func (p *Problem) besideDaemons(c *Constraints, buyable offering.Set) offering.Set {
	set := p.Offerings.And(c.NodeSet.Offerings, buyable)
	for _, r := range c.Rules {
		if len(r.Counter.Daemons) == 0 {
			continue
		}
		switch running := p.running(r.Counter); {
		case r.Kind == AntiAffinity:
			set = p.Offerings.Without(set, running)
		case r.Kind == Affinity && p.Offerings.And(set, running) != p.Offerings.None:
			set = p.Offerings.And(set, running)
		}
	}
	return set
}

// running returns the offerings that run a daemon pod which the counter counts.
func (p *Problem) running(counter *Counter) offering.Set {
	set := p.Offerings.None
	for _, d := range counter.Daemons {
		set = p.Offerings.Or(set, d.NodeSet.Offerings)
	}
	return set
}

// MetByDaemons reports whether every one of the offerings brings a pod that the rule wants.
func (p *Problem) MetByDaemons(r *Rule, set offering.Set) bool {
	return r.Kind == Affinity && len(r.Counter.Daemons) > 0 && p.running(r.Counter).IsSuperSet(set)
}

// FallbackTiers splits the offerings into the sets to try in turn: by the group's affinity terms in
// the order written, and within each by pool weight. Only sets that hold size are kept.
func (p *Problem) FallbackTiers(g *Group, set offering.Set, size []int64) []offering.Set {
	var tiers []offering.Set
	for _, term := range lo.Ternary(len(g.terms) > 0, g.terms, []*NodeSet{p.nodeSets.everything}) {
		for _, weight := range p.WeightTiers {
			tier := p.Offerings.And(p.Offerings.And(set, term.Offerings), weight)
			if !slices.Contains(tiers, tier) && p.Offerings.AnyFits(tier, size) {
				tiers = append(tiers, tier)
			}
		}
	}
	return tiers
}

// TierOf ranks the offering among the group's fallback tiers, from 0 for the first:
//
//	(first affinity term that it meets) × (number of weight tiers) + (its weight tier)
func (p *Problem) TierOf(g *Group, o *offering.Offering) int {
	term := slices.IndexFunc(g.terms, func(s *NodeSet) bool { return s.Offerings.Test(uint(o.Index)) })
	return max(term, 0)*len(p.WeightTiers) + slices.IndexFunc(p.WeightTiers, func(set offering.Set) bool { return set.Test(uint(o.Index)) })
}

// BestTier is the first fallback tier with a node that holds one of the pods. There must be one.
func (p *Problem) BestTier(c *Constraints) int {
	g := c.Group
	return p.TierOf(g, p.Offerings.Cheapest(p.FallbackTiers(g, p.Offerings.And(c.NodeSet.Offerings, p.Offerings.Usable), g.Size)[0], g.Size))
}

// EnforcesMinValues reports whether some pool refuses NodeClaims that miss its minValues.
func (p *Problem) EnforcesMinValues() bool {
	return !p.Policy.RelaxMinValues && slices.ContainsFunc(p.Pools, func(pl *offering.Pool) bool { return len(pl.MinValues) > 0 })
}

// CanLaunch reports whether a NodeClaim with room for size can be made of the offerings, minValues and all.
func (p *Problem) CanLaunch(set offering.Set, size []int64) bool {
	if !p.EnforcesMinValues() {
		return p.Offerings.AnyFits(set, size)
	}
	holding := map[offering.Location][]*offering.Offering{}
	for i := range set.EachSet() {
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

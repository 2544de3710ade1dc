package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
)

// A regional node is in a zone that the cloud does not name, so it may fail together with any other.
// Its zone label is a domain to kube-scheduler all the same, and so it is to Admit. This file only
// narrows what a plan sets out to buy.

// AllRegional reports whether the set has offerings, and only regional ones.
func (p *Problem) AllRegional(set offering.Set) bool {
	return set != p.Offerings.None && p.Offerings.And(set, p.regional) == set
}

// withoutRegionalDomains takes from the set the domains that have only regional offerings, on each
// topology key that keeps the group's pods apart. Those stay if the pods' first choice is regional:
// no zonal offering holds one, or a heavier pool or an earlier affinity term asks for none.
func (p *Problem) withoutRegionalDomains(g *Group, set offering.Set) offering.Set {
	if p.regional == p.Offerings.None {
		return set
	}
	kept := set
	counters := slices.Clone(g.CountedBy)
	for _, r := range g.AllRules() {
		counters = append(counters, r.Counter)
	}
	for _, c := range counters {
		if c.Kind == Affinity {
			continue
		}
		for _, part := range p.regionalDomains(set, c.TopologyKey) {
			kept = p.Offerings.Without(kept, part.Offerings)
		}
	}
	if kept == set || !p.CanLaunch(kept, g.FullSize) || p.AllRegional(p.FallbackTiers(g, set, g.FullSize)[0]) {
		return set
	}
	return kept
}

// regionalDomains returns the domains in which the set has only regional offerings. The hostname, a nil key, has none.
func (p *Problem) regionalDomains(set offering.Set, key *TopologyKey) (parts []DomainOfferings) {
	if key == nil {
		return nil
	}
	for _, part := range p.SplitByDomain(set, []*TopologyKey{key}) {
		if p.AllRegional(part.Offerings) {
			parts = append(parts, part)
		}
	}
	return parts
}

// LaunchableNow is [Problem.Launchable] with the regional domains that the state's nodes may force on the pods:
//
//   - one that a hard spread counts, since it has a node. With zones at 1, 1 and 1, the regional
//     domain at 0 and a maxSkew of 1, kube-scheduler admits the next pod nowhere else.
//   - one with pods that they want to be near.
func (s *State) LaunchableNow(c *Constraints, buyable offering.Set) offering.Set {
	all := s.besideDaemons(c, buyable)
	set := s.withoutRegionalDomains(c.Group, all)
	if set == all {
		return set
	}
	for i, r := range c.Rules {
		hard := i < len(c.Group.Rules)
		for _, part := range s.regionalDomains(all, r.Counter.TopologyKey) {
			domain := part.Domains[0]
			if domain < 0 {
				continue
			}
			counted := r.Kind == Spread && hard && s.HasNode(r.Counter.Eligible, int(domain))
			near := r.Kind == Affinity && s.CountIn(r.Counter, domain) > 0
			if counted || near {
				set = s.Offerings.Or(set, part.Offerings)
			}
		}
	}
	return set
}

// ShunsRegional reports whether a plan would pass over regional offerings that the pods could run on.
func (s *State) ShunsRegional(c *Constraints) bool {
	if s.regional == s.Offerings.None {
		return false
	}
	buyable := s.BuyableWithin(s.LimitsLeft)
	return s.LaunchableNow(c, buyable) != s.besideDaemons(c, buyable)
}

// inRealZones takes the regional nodes out of the set, if the topology key is the zone.
func (p *Problem) inRealZones(set *NodeSet, topologyKey string) *NodeSet {
	keys := p.Snapshot.Labels
	if keys.RegionalZone == "" || keys.Canonical(topologyKey) != corev1.LabelTopologyZone {
		return set
	}
	zonal := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpNotIn, Values: []string{keys.RegionalZone}}
	return p.nodeSets.and(set, p.nodeSets.selecting(SelectorOf(zonal)))
}

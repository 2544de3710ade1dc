package fit

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// A plan places pods before it has chosen their nodes. This file applies Admit's rules to such a
// node, of which only the domains, or only the other pods, are known.

// AdmitToDomains reports how many pods, up to limit, the filter's rules let into domains, which has
// one for each of keys. It leaves out the rules on the hostname.
func (s *State) AdmitToDomains(f *Filter, keys []*TopologyKey, domains []int32, limit int) int {
	for k := range f.Rules {
		if key := f.Rules[k].Counter.TopologyKey; key != nil {
			limit = min(limit, s.AllowedInDomain(&f.Rules[k], domains[slices.Index(keys, key)], s.globalMinOf(f, k)))
		}
	}
	return limit
}

func (s *State) globalMinOf(f *Filter, k int) int {
	if f.GlobalMins != nil {
		return f.GlobalMins[k]
	}
	return s.GlobalMin(&f.Rules[k], nil)
}

// AdmitsByHostname reports whether the filter's rules on the hostname let a pod onto node i. That
// may be past the state's nodes, and then has only the pods given to AddPodsOnNode.
func (s *State) AdmitsByHostname(f *Filter, i int) bool {
	return !slices.ContainsFunc(f.Rules, func(r Rule) bool { return r.Counter.TopologyKey == nil && s.allowedOnNode(&r, i) == 0 })
}

// KeepsOffNodeOf reports whether no node that has a pod of other admits one of g, whatever else it has.
func (g *Group) KeepsOffNodeOf(other *Group) bool {
	return slices.ContainsFunc(g.Rules, func(r Rule) bool {
		return r.Kind == AntiAffinity && r.Counter.TopologyKey == nil && slices.Contains(other.CountedBy, r.Counter)
	})
}

// PromisedDomains marks, for each topology key, the domains that a spread is to count though they have no node yet.
type PromisedDomains map[*TopologyKey][]bool

// PromisedDomains returns the domains in which the pods could get a node. No other is waited for:
// unless it has a node already, kube-scheduler will never hear of it.
func (s *State) PromisedDomains(c *Constraints, buyable offering.Set) PromisedDomains {
	if !slices.ContainsFunc(c.Rules, func(r Rule) bool { return r.Kind == Spread && r.Counter.TopologyKey != nil }) {
		return nil
	}
	promised, launchable := PromisedDomains{}, s.Launchable(c, buyable)
	for _, key := range c.TopologyKeys {
		promised[key] = make([]bool, len(key.Domains))
	}
	others := Filter{Rules: lo.Filter(c.Rules, func(r Rule, _ int) bool { return r.Kind != Spread && !s.MetByDaemons(&r, launchable) })}
	for _, part := range s.SplitByDomain(s.Launchable(s.ConstraintsOf(c.Group, nil), buyable), c.TopologyKeys) {
		if !s.CanLaunch(part.Offerings, c.Group.FullSize) || s.AdmitToDomains(&others, c.TopologyKeys, part.Domains, 1) == 0 {
			continue
		}
		for k, domain := range part.Domains {
			if domain >= 0 {
				promised[c.TopologyKeys[k]][domain] = true
			}
		}
	}
	return promised
}

// SetGlobalMins fills in the filter's GlobalMins, with the promised domains counted.
func (s *State) SetGlobalMins(f *Filter, promised PromisedDomains) {
	for k := range f.Rules {
		f.GlobalMins[k] = s.GlobalMin(&f.Rules[k], promised[f.Rules[k].Counter.TopologyKey])
	}
}

// RuleDomains is where a rule admits one more pod. Open and Closed are empty on the hostname.
type RuleDomains struct {
	Open, Closed []string
	// Others is set if it admits one to a domain, or a node, that has no pod yet.
	Others bool
}

// DomainsFor sorts the rule's domains by whether it admits a pod to them.
func (s *State) DomainsFor(r *Rule) RuleDomains {
	d := RuleDomains{Others: s.allowed(r, 0, 0) > 0}
	d.Open, d.Closed = lo.FilterReject(lo.FromPtr(r.Counter.TopologyKey).Domains, func(_ string, domain int) bool {
		return s.AllowedInDomain(r, int32(domain), s.GlobalMin(r, nil)) > 0
	})
	return d
}

// Requirement is what a new node's label must meet.
func (d RuleDomains) Requirement() requirements.Requirement {
	if d.Others {
		return requirements.New(corev1.NodeSelectorOpNotIn, d.Closed...)
	}
	return requirements.New(corev1.NodeSelectorOpIn, d.Open...)
}

package fit

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// allowedByAffinity admits pods to a domain that has a matching pod, or to any if theirs may be the first.
func (s *State) allowedByAffinity(r *Rule, matching int) int {
	if matching > 0 || s.MayBeFirst(r) {
		return Unlimited
	}
	return 0
}

// MayBeFirst reports whether the pod matches its own affinity, and no other pod does.
func (s *State) MayBeFirst(r *Rule) bool {
	return r.SelfMatch && !slices.ContainsFunc(r.peers, func(c *Counter) bool { return s.totals[c.ID] > 0 })
}

// allowedByAntiAffinity admits pods to a domain that has no matching pod: only one, if it matches itself.
func allowedByAntiAffinity(r *Rule, matching int) int {
	switch {
	case matching > 0:
		return 0
	case r.SelfMatch:
		return 1 - matching
	}
	return Unlimited
}

// PodAffinityTerms returns the pods' required and preferred terms of pod affinity, or of anti-affinity.
func PodAffinityTerms(podGroup *model.PodGroup, kind RuleKind) ([]corev1.PodAffinityTerm, []corev1.WeightedPodAffinityTerm) {
	if kind == Affinity {
		terms := lo.FromPtr(podGroup.Affinity.PodAffinity)
		return terms.RequiredDuringSchedulingIgnoredDuringExecution, terms.PreferredDuringSchedulingIgnoredDuringExecution
	}
	terms := lo.FromPtr(podGroup.Affinity.PodAntiAffinity)
	return terms.RequiredDuringSchedulingIgnoredDuringExecution, terms.PreferredDuringSchedulingIgnoredDuringExecution
}

// affinityRules counts, as kube-scheduler does, only pods that match all of the terms.
func (t *topology) affinityRules(podGroup *model.PodGroup, terms ...corev1.PodAffinityTerm) []Rule {
	if len(terms) == 0 {
		return nil
	}
	m := t.matchers.of(podGroup, terms...)
	peers := lo.Uniq(lo.Map(terms, func(term corev1.PodAffinityTerm, i int) *Counter {
		return t.counter(counterKey{matcher: m, kind: Affinity, topologyKey: t.topologyKey(term.TopologyKey)}, func() string {
			return fmt.Sprintf("its affinity to pods with `%s` over `%s`", m.terms[i].labels, term.TopologyKey)
		})
	}))
	return lo.Map(peers, func(c *Counter, _ int) Rule {
		return Rule{Kind: Affinity, Counter: c, SelfMatch: t.matchers.matches(m, podGroup), peers: peers}
	})
}

func (t *topology) antiAffinityRule(podGroup *model.PodGroup, term corev1.PodAffinityTerm) Rule {
	m := t.matchers.of(podGroup, term)
	c := t.counter(counterKey{matcher: m, kind: AntiAffinity, topologyKey: t.topologyKey(term.TopologyKey)}, func() string {
		return fmt.Sprintf("its anti-affinity to pods with `%s` over `%s`", m.terms[0].labels, term.TopologyKey)
	})
	return Rule{Kind: AntiAffinity, Counter: c, SelfMatch: t.matchers.matches(m, podGroup)}
}

// noteAntiAffinities notes the anti-affinity of every pod that is or may be on a node.
func (p *Problem) noteAntiAffinities(groups []*Group) {
	noted, pendingLabels := map[*model.PodGroup]bool{}, map[[2]string]bool{}
	note := func(podGroup *model.PodGroup) {
		if !noted[podGroup] {
			noted[podGroup] = true
			p.topology.noteAntiAffinity(podGroup, pendingLabels)
		}
	}
	for _, g := range groups {
		for name, value := range g.PodGroup.Labels {
			pendingLabels[[2]string{name, value}] = true
		}
	}
	for _, g := range groups {
		note(g.PodGroup)
	}
	for _, d := range p.Daemons {
		note(d.Group)
	}
	for _, pod := range p.nominated {
		note(pod.Group)
	}
	for _, node := range p.Existing {
		for _, podGroup := range node.AntiAffinityGroups {
			note(podGroup)
		}
	}
}

// noteAntiAffinity notes a pod group's required anti-affinity, which binds the pods that it selects too.
// It passes over terms that need a label that no pending pod has, which is nearly all of them.
func (t *topology) noteAntiAffinity(podGroup *model.PodGroup, pendingLabels map[[2]string]bool) {
	terms, _ := PodAffinityTerms(podGroup, AntiAffinity)
terms:
	for _, term := range terms {
		for name, value := range lo.FromPtr(term.LabelSelector).MatchLabels {
			if !pendingLabels[[2]string{name, value}] {
				continue terms
			}
		}
		m := t.matchers.of(podGroup, term)
		c := t.counter(counterKey{matcher: m, kind: AntiAffinity, topologyKey: t.topologyKey(term.TopologyKey), existingAntiAffinity: true}, func() string {
			return fmt.Sprintf("other pods' anti-affinity to `%s` over `%s`", m.terms[0].labels, term.TopologyKey)
		})
		if !slices.Contains(m.ownerCounters, c) {
			m.ownerCounters = append(m.ownerCounters, c)
		}
		t.countedAsOwner[podGroup] = append(t.countedAsOwner[podGroup], c)
	}
}

// existingAntiAffinityRules returns what other pods' anti-affinity demands of the pod group. Call it
// after the last noteAntiAffinity.
func (t *topology) existingAntiAffinityRules(podGroup *model.PodGroup) []Rule {
	var rules []Rule
	for _, m := range t.matchers.selecting(podGroup) {
		for _, c := range m.ownerCounters {
			rules = append(rules, Rule{Kind: AntiAffinity, Counter: c, SelfMatch: slices.Contains(t.countedAsOwner[podGroup], c)})
		}
	}
	return rules
}

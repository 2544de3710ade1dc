package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// allowedBySpread is where skew is checked. It returns how many more pods a topology spread
// constraint admits to one domain.
// kube-scheduler admits a pod while
//
//	matching + (1 if the pod matches its own selector) - globalMin <= maxSkew
//
// So with zones at 3, 1 and 1 and a maxSkew of 2, the first takes none and the others two each.
func allowedBySpread(r *Rule, matching, globalMin int) int {
	spare := r.MaxSkew + globalMin - matching
	if !r.SelfMatch && spare >= 0 {
		return Unlimited
	}
	return max(spare, 0)
}

// GlobalMin is the count in a spread's emptiest domain, among those with an eligible node, those
// that reserveDomains has reserved and those that the caller has promised a node.
// With fewer domains than minDomains it is 0, as it is for other rules and on the hostname.
func (s *State) GlobalMin(r *Rule, promised []bool) int {
	if r.Kind != Spread || r.Counter.TopologyKey == nil {
		return 0
	}
	c, domains, globalMin := r.Counter, 0, Unlimited
	for domain := range c.TopologyKey.Domains {
		if s.HasNode(c.Eligible, domain) || promised != nil && promised[domain] || r.reserved != nil && r.reserved[domain] {
			domains, globalMin = domains+1, min(globalMin, int(s.counts[c.offset+domain]))
		}
	}
	if domains < max(r.MinDomains, 1) {
		return 0
	}
	return globalMin
}

// EligibleDomains is the nodes whose domains a spread compares.
type EligibleDomains struct {
	TopologyKey *TopologyKey
	NodeSet     *NodeSet
	// offset is where a State counts those nodes by domain.
	offset int
}

func (t *topology) eligibleDomains(key *TopologyKey, set *NodeSet) *EligibleDomains {
	if key == nil {
		return nil
	}
	for _, c := range t.eligible {
		if c.TopologyKey == key && c.NodeSet == set {
			return c
		}
	}
	t.eligible = append(t.eligible, &EligibleDomains{TopologyKey: key, NodeSet: set, offset: t.allocate(key)})
	return t.eligible[len(t.eligible)-1]
}

// countEligible makes the node's domains count for the spreads that it is eligible for. An n of -1 undoes that.
func (s *State) countEligible(i int, n int32) {
	for _, c := range s.topology.eligible {
		if domain := s.DomainOf(c.TopologyKey, i); domain >= 0 && s.InSet(c.NodeSet, i) {
			s.counts[c.offset+int(domain)] += n
		}
	}
}

// HasNode reports whether the domain has a node that is eligible for the spread.
func (s *State) HasNode(c *EligibleDomains, domain int) bool { return s.counts[c.offset+domain] > 0 }

// spreadRule returns the rule for a constraint, and false if that counts no pod.
func (t *topology) spreadRule(podGroup *model.PodGroup, constraint corev1.TopologySpreadConstraint, eligible *NodeSet) (Rule, bool) {
	m := t.matchers.Of(podGroup, corev1.PodAffinityTerm{LabelSelector: constraint.LabelSelector, MatchLabelKeys: constraint.MatchLabelKeys})
	// kube-scheduler counts no pod for an empty selector.
	if constraint.LabelSelector == nil || m.Labels(0).Empty() {
		return Rule{}, false
	}
	key := t.topologyKey(constraint.TopologyKey)
	c := t.counter(counterKey{matcher: m, kind: Spread, topologyKey: key, eligible: t.eligibleDomains(key, eligible)}, func() string {
		return fmt.Sprintf("its spread over `%s`", constraint.TopologyKey)
	})
	return Rule{
		Kind: Spread, Counter: c, SelfMatch: t.matchers.Matches(m, podGroup),
		MaxSkew: max(int(constraint.MaxSkew), 1), MinDomains: int(lo.FromPtr(constraint.MinDomains)),
	}, true
}

// spreadsOf states the request's spread constraints that have the action. selected and tolerated are
// the nodes that its node affinity and its tolerations allow.
func (p *Problem) spreadsOf(r *request, action corev1.UnsatisfiableConstraintAction, selected, tolerated *NodeSet) []Preference {
	constraints := lo.Filter(r.Spreads, func(c corev1.TopologySpreadConstraint, _ int) bool {
		return cmp.Or(c.WhenUnsatisfiable, corev1.DoNotSchedule) == action
	})
	// A node counts for a hard spread only if it has the keys of them all.
	keyed := p.nodeSets.everything
	for _, c := range constraints {
		keyed = p.nodeSets.and(keyed, p.nodeSets.having(c.TopologyKey))
	}
	var preferences []Preference
	for _, c := range constraints {
		preference := Preference{nodeSet: lo.Ternary(action == corev1.DoNotSchedule, keyed, p.nodeSets.having(c.TopologyKey))}
		eligible := preference.nodeSet
		if lo.FromPtr(c.NodeAffinityPolicy) != corev1.NodeInclusionPolicyIgnore {
			eligible = p.nodeSets.and(eligible, selected)
		}
		if lo.FromPtr(c.NodeTaintsPolicy) == corev1.NodeInclusionPolicyHonor {
			eligible = p.nodeSets.and(eligible, tolerated)
		}
		// kube-scheduler enforces no soft spread, so that need not wait for the regional nodes to catch up.
		if action == corev1.ScheduleAnyway {
			eligible = p.inRealZones(eligible, c.TopologyKey)
		}
		if rule, counts := p.topology.spreadRule(r.PodGroup, c, eligible); counts {
			preference.rules = []Rule{rule}
		}
		preferences = append(preferences, preference)
	}
	return preferences
}

// defaultSpreads gives the defaults the selectors of the pod's Services and of its owner.
// A pod with neither gets none.
func defaultSpreads(snap *model.Snapshot, pod *model.Pod, defaults []corev1.TopologySpreadConstraint) []corev1.TopologySpreadConstraint {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, service := range snap.Services {
		if key.Namespace == pod.Group.Namespace && labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(pod.Group.Labels)) {
			maps.Copy(selector.MatchLabels, service.Spec.Selector)
		}
	}
	if owner := snap.Selectors[pod.Owner]; owner != nil {
		maps.Copy(selector.MatchLabels, owner.MatchLabels)
		selector.MatchExpressions = owner.MatchExpressions
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return nil
	}
	spreads := slices.Clone(defaults)
	for i := range spreads {
		spreads[i].LabelSelector = selector
	}
	return spreads
}

// reserveDomains keeps a limit from collapsing a spread. If the limit were spent on one domain,
// kube-scheduler would know of no other and accept every pod there, and the workload would
// have lost its redundancy to fit a few more pods.
func (p *Problem) reserveDomains() {
	if len(p.InitialLimits) == 0 || p.purpose != ForPlanning {
		return
	}
	buyable := p.BuyableWithin(p.InitialLimits)
	for _, g := range p.Groups {
		// Where else such a pod can go depends on the other pods.
		if slices.ContainsFunc(g.Rules, func(r Rule) bool { return r.Kind == Affinity || r.Kind == AntiAffinity && r.Counter.TopologyKey != nil }) {
			continue
		}
		for i := range g.Rules {
			if r := &g.Rules[i]; r.Counter.Eligible != nil {
				r.reserved = make([]bool, len(r.Counter.TopologyKey.Domains))
				for _, c := range p.SplitByDomain(p.Launchable(p.ConstraintsOf(g, nil), buyable), []*TopologyKey{r.Counter.TopologyKey}) {
					r.reserved[c.Domains[0]] = p.Offerings.AnyFits(c.Offerings, g.FullSize)
				}
			}
		}
	}
}

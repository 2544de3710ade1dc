package scheduler

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// group is pods that can take each other's place in a plan.
type group struct {
	index int
	// request is the first pods'. The others differ from them in nothing that matters.
	*request
	// members hold the pods, one list for each class.
	members [][]*model.Pod
	count   int

	// size leaves out shared volumes, which a node may have attached already. fullSize counts them.
	size, fullSize []int64
	shared         []sharedVolume

	// scope and rules are the hard constraints.
	scope *scope
	rules []rule
	// Required states them for Admit, and onSeat is the part of them that AdmitToSeat checks.
	Required, onSeat Filter
	// terms are the alternatives of its required node affinity, in the order written.
	terms []*scope
	// wishes are the preferences, the most important first.
	wishes []wish
	feeds  []*counter

	// refusal is why no node can help, if that is known from the pod alone.
	refusal string
}

type sharedVolume struct {
	attachment
	dimension int
}

// wish is a preference, stated as a constraint that may be given up.
type wish struct {
	scope *scope
	rules []rule
}

func (p *problem) newGroup(r *request) *group {
	class, scopes := r.class, p.scopes
	g := &group{request: r, members: [][]*model.Pod{r.pods}, size: p.dims.vector(class.Requests), refusal: r.volumes.refusal}
	g.count = lo.SumBy(r.pods, func(pod *model.Pod) int { return pod.Count })
	if class.ClaimsDevices {
		g.refusal = "it has resource claims, and Dovetail does not launch nodes for dynamic resource allocation"
	}
	if class.Fault != "" {
		g.refusal = "kube-scheduler cannot read its " + class.Fault
	}
	g.fullSize = slices.Clone(g.size)
	for _, a := range r.volumes.attachments {
		d := slices.Index(p.dims, attachResource(a.driver))
		if g.fullSize[d]++; a.shared {
			g.shared = append(g.shared, sharedVolume{a, d})
		} else {
			g.size[d]++
		}
	}

	selected, tolerated := p.selected(class), scopes.tolerating(class.Tolerations, repelling...)
	g.scope = scopes.and(selected, tolerated)
	for _, place := range r.volumes.places {
		g.scope = scopes.and(g.scope, scopes.selecting(place.selector))
	}
	if required := requiredAffinity(class); required != nil && len(required.NodeSelectorTerms) > 1 {
		for _, term := range required.NodeSelectorTerms {
			g.terms = append(g.terms, scopes.selecting(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}))
		}
	}

	spreads := p.spreadsOf(r, corev1.DoNotSchedule, selected, tolerated)
	for _, s := range spreads {
		g.scope, g.rules = scopes.and(g.scope, s.scope), append(g.rules, s.rules...)
	}
	attracting, _ := podTerms(class, attract)
	repelled, _ := podTerms(class, repel)
	g.rules = slices.Concat(g.rules, p.topology.attractRules(class, attracting...), p.topology.portRules(class), p.topology.volumeRules(&r.volumes))
	for _, term := range repelled {
		g.rules = append(g.rules, p.topology.repelRule(class, term))
	}

	if calm := scopes.tolerating(class.Tolerations, corev1.TaintEffectPreferNoSchedule); calm != scopes.everything {
		g.wishes = append(g.wishes, wish{scope: calm})
	}
	if !p.policy.IgnorePreferences {
		g.wishes = slices.Concat(g.wishes, p.spreadsOf(r, corev1.ScheduleAnyway, selected, tolerated), p.preferencesOf(class))
	}
	return g
}

// selected returns the nodes that the class's node selector and required node affinity match.
func (p *problem) selected(class *model.Class) *scope {
	return p.scopes.and(p.scopes.selecting(selectorOfLabels(class.NodeSelector)), p.scopes.selecting(requiredAffinity(class)))
}

func (p *problem) spreadsOf(r *request, action corev1.UnsatisfiableConstraintAction, selected, tolerated *scope) []wish {
	constraints := lo.Filter(r.spreads, func(c corev1.TopologySpreadConstraint, _ int) bool {
		return cmp.Or(c.WhenUnsatisfiable, corev1.DoNotSchedule) == action
	})
	// A node counts for a hard spread only if it has the keys of them all.
	keyed := p.scopes.everything
	for _, c := range constraints {
		keyed = p.scopes.and(keyed, p.scopes.having(c.TopologyKey))
	}
	var out []wish
	for _, c := range constraints {
		w := wish{scope: lo.Ternary(action == corev1.DoNotSchedule, keyed, p.scopes.having(c.TopologyKey))}
		eligible := w.scope
		if lo.FromPtr(c.NodeAffinityPolicy) != corev1.NodeInclusionPolicyIgnore {
			eligible = p.scopes.and(eligible, selected)
		}
		if lo.FromPtr(c.NodeTaintsPolicy) == corev1.NodeInclusionPolicyHonor {
			eligible = p.scopes.and(eligible, tolerated)
		}
		if made, counts := p.topology.spreadRule(r.class, c, eligible); counts {
			w.rules = []rule{made}
		}
		out = append(out, w)
	}
	return out
}

// preferencesOf lists preferred node affinity, then anti-affinity, then pod affinity, each
// by descending weight.
func (p *problem) preferencesOf(class *model.Class) []wish {
	var wishes []wish
	byWeight := func(a, b corev1.PreferredSchedulingTerm) int { return cmp.Compare(b.Weight, a.Weight) }
	for _, term := range slices.SortedStableFunc(slices.Values(preferredAffinity(class)), byWeight) {
		wishes = append(wishes, wish{scope: p.scopes.selecting(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term.Preference}})})
	}
	for _, kind := range []ruleKind{repel, attract} {
		_, terms := podTerms(class, kind)
		byWeight := func(a, b corev1.WeightedPodAffinityTerm) int { return cmp.Compare(b.Weight, a.Weight) }
		for _, term := range slices.SortedStableFunc(slices.Values(terms), byWeight) {
			w := wish{scope: p.scopes.everything}
			if kind == repel {
				w.rules = []rule{p.topology.repelRule(class, term.PodAffinityTerm)}
			} else {
				w.rules = p.topology.attractRules(class, term.PodAffinityTerm)
			}
			wishes = append(wishes, w)
		}
	}
	return wishes
}

// allRules returns the hard rules and those of the wishes.
func (g *group) allRules() []rule {
	rules := slices.Clip(g.rules)
	for _, w := range g.wishes {
		rules = append(rules, w.rules...)
	}
	return rules
}

// key is equal for groups that differ only in labels that no rule reads.
func (g *group) key() string {
	key := []byte(g.class.Hash + g.volumes.key())
	for _, r := range g.allRules() {
		key = binary.AppendUvarint(key, uint64(2*r.counter.id+lo.Ternary(r.self, 1, 0)+1))
	}
	key = binary.AppendUvarint(append(key, 0), uint64(len(g.wishes)))
	for _, c := range g.feeds {
		key = binary.AppendUvarint(key, uint64(c.id))
	}
	return string(binary.AppendUvarint(key, uint64(g.scope.id)))
}

// mergeGroups joins the groups with equal keys, and tells each counter who feeds and reads it.
func mergeGroups(groups []*group, counters []*counter) []*group {
	var merged []*group
	byKey := map[string]*group{}
	for _, g := range groups {
		key := g.key()
		if first := byKey[key]; first != nil {
			first.members, first.count = append(first.members, g.pods), first.count+g.count
			continue
		}
		g.index, byKey[key], merged = len(merged), g, append(merged, g)
	}
	for _, c := range counters {
		c.readers = nil
	}
	for _, g := range merged {
		g.setFilters()
		g.read()
		for _, c := range g.feeds {
			c.feeders = append(c.feeders, g)
		}
	}
	return merged
}

// read adds the group to the readers of its rules' counters.
func (g *group) read() {
	for _, r := range g.allRules() {
		if readers := r.counter.readers; len(readers) == 0 || readers[len(readers)-1] != g {
			r.counter.readers = append(r.counter.readers, g)
		}
	}
}

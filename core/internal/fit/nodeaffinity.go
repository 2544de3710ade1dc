package fit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// RequiredNodeAffinity returns the pods' required node affinity, or nil.
func RequiredNodeAffinity(podGroup *model.PodGroup) *corev1.NodeSelector {
	return lo.FromPtr(podGroup.Affinity.NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution
}

func preferredNodeAffinity(podGroup *model.PodGroup) []corev1.PreferredSchedulingTerm {
	return lo.FromPtr(podGroup.Affinity.NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution
}

// Require narrows the pod's required node affinity, in place, to nodes that match the added term too.
// Its requirements join each of the pod's terms, since any one of those may admit a node.
func Require(spec *corev1.PodSpec, added corev1.NodeSelectorTerm) {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = selectorOfTerm(added)
		return
	}
	for i := range required.NodeSelectorTerms {
		// An empty term matches no node, and must not begin to.
		if term := &required.NodeSelectorTerms[i]; len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			term.MatchExpressions = append(term.MatchExpressions, added.MatchExpressions...)
			term.MatchFields = append(term.MatchFields, added.MatchFields...)
		}
	}
}

// selected returns the nodes that the pods' node selector and required node affinity match.
func (p *Problem) selected(podGroup *model.PodGroup) *NodeSet {
	return p.nodeSets.and(p.nodeSets.selecting(SelectorOfLabels(podGroup.NodeSelector)), p.nodeSets.selecting(RequiredNodeAffinity(podGroup)))
}

// Selecting returns the offerings that the selector matches.
func (p *Problem) Selecting(selector *corev1.NodeSelector) offering.Set {
	return p.nodeSets.selecting(selector).Offerings
}

// selecting returns the nodes that the selector matches. A nil selector matches all.
func (s *nodeSets) selecting(selector *corev1.NodeSelector) *NodeSet {
	if selector == nil {
		return s.everything
	}
	key := "s" + string(lo.Must(selector.Marshal()))
	if known, ok := s.byKey[key]; ok {
		return known
	}
	terms, offerings := TermsOf(selector, s.keys), s.offerings.None
	for _, term := range terms {
		offerings = s.offerings.Or(offerings, s.offerings.Meeting(term))
	}
	matcher, node := nodeaffinity.NewLazyErrorNodeSelector(selector), &corev1.Node{}
	s.byKey[key] = s.add(offerings, s.nodesWhere(func(view nodeView) bool {
		node.Name, node.Labels = view.name, view.labels
		// kube-scheduler too takes a term that it cannot parse for one that does not match.
		matches, _ := matcher.Match(node)
		return matches
	}), [][]requirements.Set{terms})
	return s.byKey[key]
}

// having returns the nodes that carry the label.
func (s *nodeSets) having(key string) *NodeSet {
	if key == corev1.LabelHostname {
		return s.everything
	}
	if known, ok := s.byKey["h"+key]; ok {
		return known
	}
	term := requirements.Set{s.keys.Canonical(key): requirements.New(corev1.NodeSelectorOpExists)}
	s.byKey["h"+key] = s.add(s.offerings.Meeting(term), s.nodesWhere(func(view nodeView) bool { return lo.HasKey(view.labels, key) }), [][]requirements.Set{{term}})
	return s.byKey["h"+key]
}

// SelectorOf returns a selector of one term, or nil for no requirements.
func SelectorOf(expressions ...corev1.NodeSelectorRequirement) *corev1.NodeSelector {
	if len(expressions) == 0 {
		return nil
	}
	return selectorOfTerm(corev1.NodeSelectorTerm{MatchExpressions: expressions})
}

func selectorOfTerm(term corev1.NodeSelectorTerm) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
}

// SelectorOfLabels restates a pod's nodeSelector as node affinity, or as nil if it is empty.
func SelectorOfLabels(labels map[string]string) *corev1.NodeSelector {
	if len(labels) == 0 {
		return nil
	}
	var expressions []corev1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		expressions = append(expressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{labels[key]}})
	}
	return SelectorOf(expressions...)
}

// TermsOf restates a selector for nodes that do not exist yet. An empty term matches nothing.
func TermsOf(selector *corev1.NodeSelector, keys cloudprovider.Labels) []requirements.Set {
	var terms []requirements.Set
	for _, term := range selector.NodeSelectorTerms {
		set := requirements.Set{}
		for _, e := range term.MatchExpressions {
			set.Add(keys.Canonical(e.Key), requirements.New(e.Operator, e.Values...))
		}
		for _, e := range term.MatchFields {
			// A new node's name, like its hostname, is one that nobody has asked for.
			set.Add(lo.Ternary(e.Key == metav1.ObjectNameField, corev1.LabelHostname, e.Key), requirements.New(e.Operator, e.Values...))
		}
		if len(set) > 0 {
			terms = append(terms, set)
		}
	}
	return terms
}

// labelDemandsOf collects what the pods ask of node labels, from which pools choose their custom labels.
func labelDemandsOf(requests []*request, daemons []*model.Daemon, keys cloudprovider.Labels) *offering.LabelDemands {
	demands := &offering.LabelDemands{TopologyKeys: map[string]bool{}}
	for _, r := range lo.UniqBy(requests, func(r *request) string { return r.PodGroup.Hash }) {
		demands.Alternatives = append(demands.Alternatives, alternativesOf(r.PodGroup, keys)...)
		for _, spread := range r.Spreads {
			demands.TopologyKeys[spread.TopologyKey] = true
		}
		for _, kind := range []RuleKind{Affinity, AntiAffinity} {
			required, preferred := PodAffinityTerms(r.PodGroup, kind)
			for _, term := range required {
				demands.TopologyKeys[term.TopologyKey] = true
			}
			for _, term := range preferred {
				demands.TopologyKeys[term.PodAffinityTerm.TopologyKey] = true
			}
		}
	}
	// A label's value also decides which daemons take room on the node.
	for _, d := range daemons {
		demands.Alternatives = append(demands.Alternatives, alternativesOf(d.Group, keys)...)
	}
	demands.Alternatives = lo.UniqBy(demands.Alternatives, requirements.Set.String)
	return demands
}

// RequiredLabels lists the sets of node labels that would satisfy the pods' node selector and required node affinity.
func RequiredLabels(podGroup *model.PodGroup, keys cloudprovider.Labels) []requirements.Set {
	sets := []requirements.Set{{}}
	for _, selector := range lo.Compact([]*corev1.NodeSelector{SelectorOfLabels(podGroup.NodeSelector), RequiredNodeAffinity(podGroup)}) {
		sets = lo.CrossJoinBy2(sets, TermsOf(selector, keys), offering.Intersect)
	}
	return sets
}

// alternativesOf is RequiredLabels, without and with each of the pods' preferences.
func alternativesOf(podGroup *model.PodGroup, keys cloudprovider.Labels) []requirements.Set {
	sets, preferred := RequiredLabels(podGroup, keys), &corev1.NodeSelector{}
	for _, term := range preferredNodeAffinity(podGroup) {
		preferred.NodeSelectorTerms = append(preferred.NodeSelectorTerms, term.Preference)
	}
	return append(sets, lo.CrossJoinBy2(sets, TermsOf(preferred, keys), offering.Intersect)...)
}

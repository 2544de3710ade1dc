package scheduler

import (
	"maps"
	"slices"
	"strconv"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2" //nolint:depguard // Only for the empty logger that the taint helper demands.

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// scope is the nodes, existing and possible, that meet some demands on labels and taints.
// Scopes are interned, so pods that ask the same share the work.
type scope struct {
	id        int
	offerings mask
	// nodes index problem.nodes.
	nodes *bitset.BitSet
	// demands each list alternatives, of which a node meets at least one.
	demands [][]requirements.Set
}

// nodeView is the name, labels and taints that scheduling goes by.
type nodeView struct {
	name   string
	labels map[string]string
	taints []corev1.Taint
}

type scopes struct {
	stock      *stock
	pools      []*pool
	nodes      []nodeView
	keys       cloudprovider.Labels
	everything *scope
	byKey      map[string]*scope
	ands       map[[2]*scope]*scope
	count      int
}

func newScopes(stock *stock, pools []*pool, nodes []nodeView, keys cloudprovider.Labels) *scopes {
	s := &scopes{stock: stock, pools: pools, nodes: nodes, keys: keys, byKey: map[string]*scope{}, ands: map[[2]*scope]*scope{}}
	s.everything = &scope{offerings: stock.all, nodes: s.nodesWhere(func(nodeView) bool { return true })}
	return s
}

func (s *scopes) nodesWhere(keep func(nodeView) bool) *bitset.BitSet {
	set := bitset.New(uint(len(s.nodes)))
	for i, node := range s.nodes {
		set.SetTo(uint(i), keep(node))
	}
	return set
}

func (s *scopes) add(offerings mask, nodes *bitset.BitSet, demands [][]requirements.Set) *scope {
	if len(demands) == 0 && offerings == s.stock.all && nodes.All() {
		return s.everything
	}
	s.count++
	return &scope{id: s.count, offerings: offerings, nodes: nodes, demands: demands}
}

// selecting returns the nodes that the selector matches. A nil selector matches all.
func (s *scopes) selecting(selector *corev1.NodeSelector) *scope {
	if selector == nil {
		return s.everything
	}
	key := "s" + string(lo.Must(selector.Marshal()))
	if known, ok := s.byKey[key]; ok {
		return known
	}
	terms, offerings := termsOf(selector, s.keys), s.stock.none
	for _, term := range terms {
		offerings = s.stock.or(offerings, s.stock.meeting(term))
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

// tolerating returns the nodes with no taint of those effects that is not tolerated.
func (s *scopes) tolerating(tolerations []corev1.Toleration, effects ...corev1.TaintEffect) *scope {
	key := []byte("t" + effects[0])
	for _, t := range tolerations {
		for _, text := range []string{t.Key, string(t.Operator), t.Value, string(t.Effect)} {
			key = strconv.AppendQuote(key, text)
		}
	}
	if known, ok := s.byKey[string(key)]; ok {
		return known
	}
	tolerated := func(taints []corev1.Taint) bool {
		_, found := untolerated(taints, tolerations, effects)
		return !found
	}
	pools := lo.Map(s.pools, func(p *pool, _ int) bool { return tolerated(p.Spec.Template.Spec.Taints) })
	result := s.add(
		s.stock.where(func(o *offering) bool { return pools[o.pool.index] }),
		s.nodesWhere(func(view nodeView) bool { return tolerated(view.taints) }), nil)
	s.byKey[string(key)] = result
	return result
}

var repelling = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute}

func untolerated(taints []corev1.Taint, tolerations []corev1.Toleration, effects []corev1.TaintEffect) (corev1.Taint, bool) {
	if len(taints) == 0 {
		return corev1.Taint{}, false
	}
	// The API server admits the numeric operators only where the scheduler honours them.
	return corehelpers.FindMatchingUntoleratedTaint(klog.Logger{}, taints, tolerations,
		func(t *corev1.Taint) bool { return slices.Contains(effects, t.Effect) }, true)
}

// having returns the nodes that carry the label.
func (s *scopes) having(key string) *scope {
	if key == corev1.LabelHostname {
		return s.everything
	}
	if known, ok := s.byKey["h"+key]; ok {
		return known
	}
	term := requirements.Set{s.keys.Canonical(key): requirements.New(corev1.NodeSelectorOpExists)}
	s.byKey["h"+key] = s.add(s.stock.meeting(term), s.nodesWhere(func(view nodeView) bool { return lo.HasKey(view.labels, key) }), [][]requirements.Set{{term}})
	return s.byKey["h"+key]
}

func (s *scopes) and(parts ...*scope) *scope {
	result := s.everything
	for _, part := range parts {
		if part == result || part == s.everything {
			continue
		}
		if result == s.everything {
			result = part
			continue
		}
		pair := [2]*scope{result, part}
		if s.ands[pair] == nil {
			s.ands[pair] = s.add(s.stock.and(result.offerings, part.offerings), result.nodes.Intersection(part.nodes),
				slices.Concat(result.demands, part.demands))
		}
		result = s.ands[pair]
	}
	return result
}

// selectorOf returns a selector of one term, or nil for no requirements.
func selectorOf(expressions ...corev1.NodeSelectorRequirement) *corev1.NodeSelector {
	if len(expressions) == 0 {
		return nil
	}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: expressions}}}
}

func selectorOfLabels(labels map[string]string) *corev1.NodeSelector {
	if len(labels) == 0 {
		return nil
	}
	var expressions []corev1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		expressions = append(expressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{labels[key]}})
	}
	return selectorOf(expressions...)
}

// termsOf restates a selector for nodes that do not exist yet. An empty term matches nothing.
func termsOf(selector *corev1.NodeSelector, keys cloudprovider.Labels) []requirements.Set {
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

package fit

import (
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// matcher selects pods by namespace and labels. A pod must meet all of its terms.
type matcher struct {
	id    int
	terms []podSelector
	// counters count the pods that it selects.
	counters []*Counter
	// ownerCounters count the pods whose anti-affinity selects by it.
	ownerCounters []*Counter
}

type podSelector struct {
	namespaces        []string
	namespaceSelector labels.Selector
	labels            labels.Selector
}

// matchers interns matchers, and finds those that select a pod without trying them all.
type matchers struct {
	namespaces map[string]*corev1.Namespace
	byKey      map[string]*matcher
	// byLabel holds a matcher under one label that it requires. The rest are in unindexed.
	byLabel   map[[2]string][]*matcher
	unindexed []*matcher
	// names are the keys in byLabel, of which there are few.
	names []string
}

// of returns the matcher for terms written on a pod of that group.
func (ms *matchers) of(podGroup *model.PodGroup, terms ...corev1.PodAffinityTerm) *matcher {
	var key []byte
	resolved := make([]corev1.PodAffinityTerm, len(terms))
	for i, term := range terms {
		resolved[i] = corev1.PodAffinityTerm{
			LabelSelector:     withOwnLabels(term, podGroup.Labels),
			Namespaces:        term.Namespaces,
			NamespaceSelector: term.NamespaceSelector,
		}
		if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			resolved[i].Namespaces = []string{podGroup.Namespace}
		}
		encoded := lo.Must(resolved[i].Marshal())
		key = append(strconv.AppendInt(key, int64(len(encoded)), 10), encoded...)
	}
	if known, ok := ms.byKey[string(key)]; ok {
		return known
	}
	m := &matcher{id: len(ms.byKey)}
	for _, term := range resolved {
		m.terms = append(m.terms, podSelector{term.Namespaces, parse(term.NamespaceSelector), parse(term.LabelSelector)})
	}
	ms.byKey[string(key)] = m
	ms.index(m, lo.FromPtr(resolved[0].LabelSelector))
	return m
}

// index picks the required label with the fewest matchers, since many share their first.
func (ms *matchers) index(m *matcher, selector metav1.LabelSelector) {
	var required [][2]string
	for _, name := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		required = append(required, [2]string{name, selector.MatchLabels[name]})
	}
	for _, e := range selector.MatchExpressions {
		if e.Operator == metav1.LabelSelectorOpIn && len(e.Values) == 1 {
			required = append(required, [2]string{e.Key, e.Values[0]})
		}
	}
	if len(required) == 0 {
		ms.unindexed = append(ms.unindexed, m)
		return
	}
	label := lo.MinBy(required, func(a, b [2]string) bool { return len(ms.byLabel[a]) < len(ms.byLabel[b]) })
	ms.byLabel[label] = append(ms.byLabel[label], m)
	if !slices.Contains(ms.names, label[0]) {
		ms.names = append(ms.names, label[0])
	}
}

// withOwnLabels merges matchLabelKeys and mismatchLabelKeys into the selector. The API server
// has done so for a pod that exists, and doing it again changes nothing.
func withOwnLabels(term corev1.PodAffinityTerm, own map[string]string) *metav1.LabelSelector {
	if term.LabelSelector == nil || len(term.MatchLabelKeys)+len(term.MismatchLabelKeys) == 0 {
		return term.LabelSelector
	}
	selector := term.LabelSelector.DeepCopy()
	merge := func(keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, ok := own[key]; ok {
				selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	merge(term.MatchLabelKeys, metav1.LabelSelectorOpIn)
	merge(term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	return selector
}

// parse lets a selector that the API server would refuse match nothing.
func parse(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func (ms *matchers) matches(m *matcher, podGroup *model.PodGroup) bool {
	for _, term := range m.terms {
		if !term.labels.Matches(labels.Set(podGroup.Labels)) ||
			!slices.Contains(term.namespaces, podGroup.Namespace) && !term.namespaceSelector.Matches(ms.labelsOf(podGroup.Namespace)) {
			return false
		}
	}
	return true
}

func (ms *matchers) labelsOf(namespace string) labels.Set {
	set := labels.Set{corev1.LabelMetadataName: namespace}
	if object := ms.namespaces[namespace]; object != nil {
		maps.Copy(set, object.Labels)
	}
	return set
}

// selecting returns the matchers that select the pod group, in the order they were made.
func (ms *matchers) selecting(podGroup *model.PodGroup) []*matcher {
	var found []*matcher
	try := func(candidates []*matcher) {
		for _, m := range candidates {
			if ms.matches(m, podGroup) {
				found = append(found, m)
			}
		}
	}
	try(ms.unindexed)
	for _, name := range ms.names {
		if value, ok := podGroup.Labels[name]; ok {
			try(ms.byLabel[[2]string{name, value}])
		}
	}
	slices.SortFunc(found, func(a, b *matcher) int { return a.id - b.id })
	return found
}

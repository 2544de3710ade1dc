package scheduler

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// request is pods of one class whose volumes ask the same, before the stock is known.
type request struct {
	class   *model.Class
	pods    []*model.Pod
	volumes volumes
	spreads []corev1.TopologySpreadConstraint
}

func requestsOf(pods []*model.Pod, store *storage, policy Policy) []*request {
	type key struct {
		class   *model.Class
		volumes string
		owner   model.Owner
	}
	var requests []*request
	known := map[key]*request{}
	for _, pod := range pods {
		v := store.resolve(pod)
		k := key{class: pod.Class, volumes: v.key()}
		defaulted := len(policy.DefaultSpreads) > 0 && len(pod.Class.Spreads) == 0
		if defaulted {
			k.owner = pod.Owner
		}
		if known[k] == nil {
			known[k] = &request{class: pod.Class, volumes: v, spreads: pod.Class.Spreads}
			if defaulted {
				known[k].spreads = defaultSpreads(store.snap, pod, policy.DefaultSpreads)
			}
			requests = append(requests, known[k])
		}
		known[k].pods = append(known[k].pods, pod)
	}
	return requests
}

// defaultSpreads gives the defaults the selectors of the pod's Services and of its owner.
// A pod with neither gets none.
func defaultSpreads(snap *model.Snapshot, pod *model.Pod, defaults []corev1.TopologySpreadConstraint) []corev1.TopologySpreadConstraint {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, service := range snap.Services {
		if key.Namespace == pod.Class.Namespace && labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(pod.Class.Labels)) {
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

func requiredAffinity(class *model.Class) *corev1.NodeSelector {
	return lo.FromPtr(class.Affinity.NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution
}

func preferredAffinity(class *model.Class) []corev1.PreferredSchedulingTerm {
	return lo.FromPtr(class.Affinity.NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution
}

// podTerms returns the class's terms of pod affinity, or of anti-affinity.
func podTerms(class *model.Class, kind ruleKind) ([]corev1.PodAffinityTerm, []corev1.WeightedPodAffinityTerm) {
	if kind == attract {
		terms := lo.FromPtr(class.Affinity.PodAffinity)
		return terms.RequiredDuringSchedulingIgnoredDuringExecution, terms.PreferredDuringSchedulingIgnoredDuringExecution
	}
	terms := lo.FromPtr(class.Affinity.PodAntiAffinity)
	return terms.RequiredDuringSchedulingIgnoredDuringExecution, terms.PreferredDuringSchedulingIgnoredDuringExecution
}

func labelDemandsOf(requests []*request, daemons []*model.Daemon, keys cloudprovider.Labels) *labelDemands {
	demands := &labelDemands{topologyKeys: map[string]bool{}}
	for _, r := range lo.UniqBy(requests, func(r *request) string { return r.class.Hash }) {
		demands.alternatives = append(demands.alternatives, alternativesOf(r.class, keys)...)
		for _, spread := range r.spreads {
			demands.topologyKeys[spread.TopologyKey] = true
		}
		for _, kind := range []ruleKind{attract, repel} {
			required, preferred := podTerms(r.class, kind)
			for _, term := range required {
				demands.topologyKeys[term.TopologyKey] = true
			}
			for _, term := range preferred {
				demands.topologyKeys[term.PodAffinityTerm.TopologyKey] = true
			}
		}
	}
	// A label's value also decides which daemons take room on the node.
	for _, d := range daemons {
		demands.alternatives = append(demands.alternatives, alternativesOf(d.Class, keys)...)
	}
	demands.alternatives = lo.UniqBy(demands.alternatives, requirements.Set.String)
	return demands
}

// alternativesOf lists the sets of node labels that would satisfy the class, without and with
// each of its preferences.
func alternativesOf(class *model.Class, keys cloudprovider.Labels) []requirements.Set {
	sets := []requirements.Set{{}}
	for _, selector := range lo.Compact([]*corev1.NodeSelector{selectorOfLabels(class.NodeSelector), requiredAffinity(class)}) {
		sets = lo.CrossJoinBy2(sets, termsOf(selector, keys), intersect)
	}
	preferred := &corev1.NodeSelector{}
	for _, term := range preferredAffinity(class) {
		preferred.NodeSelectorTerms = append(preferred.NodeSelectorTerms, term.Preference)
	}
	return append(sets, lo.CrossJoinBy2(sets, termsOf(preferred, keys), intersect)...)
}

func intersect(a, b requirements.Set) requirements.Set {
	both := maps.Clone(a)
	for key, r := range b {
		both.Add(key, r)
	}
	return both
}

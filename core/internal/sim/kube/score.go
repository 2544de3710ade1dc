package kube

import (
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// candidate is a node in one round of scheduling.
type candidate struct {
	*model.Node
	// cpu and memory are what its pods request, those bound in this round included.
	cpu, memory int64
}

// scoring rates the nodes that a pod fits on. Each method is one of kube-scheduler's default
// plugins, and gives each node from 0 to 1.
type scoring struct {
	pod            *model.Pod
	nodes          []*candidate
	siblings       *siblings
	defaultSpreads []corev1.TopologySpreadConstraint
}

// siblings are the bound pods of a workload, the only ones that its pods' preferences are taken to select.
type siblings struct {
	bound  []sibling
	counts map[countKey]*domainCounts
}

type sibling struct {
	labels labels.Set
	node   *corev1.Node
}

type countKey struct{ topologyKey, selector string }

// domainCounts has counted the first few siblings, so that each is looked at once.
type domainCounts struct {
	seen     int
	byDomain map[string]float64
}

func (s *siblings) add(pod *corev1.Pod, node *corev1.Node) {
	s.bound = append(s.bound, sibling{pod.Labels, node})
}

// countBy counts the siblings that the selector matches, by their node's value of the topology key.
func (s *siblings) countBy(topologyKey string, source *metav1.LabelSelector) map[string]float64 {
	selector, err := metav1.LabelSelectorAsSelector(source)
	if err != nil || source == nil {
		return nil
	}
	key := countKey{topologyKey, selector.String()}
	if s.counts[key] == nil {
		s.counts[key] = &domainCounts{byDomain: map[string]float64{}}
	}
	counts := s.counts[key]
	for _, sibling := range s.bound[counts.seen:] {
		if domain, labelled := sibling.node.Labels[topologyKey]; labelled && selector.Matches(sibling.labels) {
			counts.byDomain[domain]++
		}
	}
	counts.seen = len(s.bound)
	return counts.byDomain
}

// totals returns each node's score, by the plugins' default weights.
func (s scoring) totals() []float64 {
	totals := make([]float64, len(s.nodes))
	add := func(weight float64, scores []float64) {
		for i, score := range scores {
			totals[i] += weight * math.Floor(100*score)
		}
	}
	add(3, s.taintToleration())
	add(2, s.nodeAffinity())
	add(2, s.podTopologySpread())
	add(2, s.interPodAffinity())
	add(1, s.each(s.leastAllocated))
	add(1, s.each(s.balancedAllocation))
	return totals
}

func (s scoring) each(score func(*candidate) float64) []float64 {
	return lo.Map(s.nodes, func(node *candidate, _ int) float64 { return score(node) })
}

// shares returns how much of the node's CPU and memory would be requested with that many more of the pod.
func (s scoring) shares(node *candidate, more int64) (cpu, memory float64) {
	share := func(name corev1.ResourceName, requested int64) float64 {
		return min(float64(requested+more*s.pod.Group.Requests[name])/float64(max(node.Allocatable[name], 1)), 1)
	}
	return share(corev1.ResourceCPU, node.cpu), share(corev1.ResourceMemory, node.memory)
}

func (s scoring) leastAllocated(node *candidate) float64 {
	cpu, memory := s.shares(node, 1)
	return 1 - (cpu+memory)/2
}

// balancedAllocation scores what the pod does to the node's balance, which is 1 - |cpu - memory| / 2.
// A pod that leaves it as it is gets 0.75.
func (s scoring) balancedAllocation(node *candidate) float64 {
	balance := func(cpu, memory float64) float64 { return 1 - math.Abs(cpu-memory)/2 }
	return 0.75 + (balance(s.shares(node, 1))-balance(s.shares(node, 0)))/2
}

func (s scoring) taintToleration() []float64 {
	untolerated := normalized(s.each(func(node *candidate) float64 {
		return float64(lo.CountBy(node.Object.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect == corev1.TaintEffectPreferNoSchedule && !model.Tolerates(s.pod.Group.Tolerations, &taint)
		}))
	}), 0)
	return lo.Map(untolerated, func(share float64, _ int) float64 { return 1 - share })
}

func (s scoring) nodeAffinity() []float64 {
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(lo.FromPtr(s.pod.Group.Affinity.NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		return nil
	}
	return normalized(s.each(func(node *candidate) float64 { return float64(terms.Score(node.Object)) }), 0)
}

func (s scoring) interPodAffinity() []float64 {
	scores := make([]float64, len(s.nodes))
	add := func(sign int32, terms []corev1.WeightedPodAffinityTerm) {
		for _, term := range terms {
			counts := s.siblings.countBy(term.PodAffinityTerm.TopologyKey, term.PodAffinityTerm.LabelSelector)
			for i, node := range s.nodes {
				scores[i] += float64(sign*term.Weight) * counts[node.Labels[term.PodAffinityTerm.TopologyKey]]
			}
		}
	}
	add(1, lo.FromPtr(s.pod.Group.Affinity.PodAffinity).PreferredDuringSchedulingIgnoredDuringExecution)
	add(-1, lo.FromPtr(s.pod.Group.Affinity.PodAntiAffinity).PreferredDuringSchedulingIgnoredDuringExecution)
	return normalized(scores, slices.Min(scores))
}

// systemSpreads are kube-scheduler's defaults.
var systemSpreads = []corev1.TopologySpreadConstraint{
	{TopologyKey: corev1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: corev1.ScheduleAnyway},
	{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: corev1.ScheduleAnyway},
}

// podTopologySpread scores by the ScheduleAnyway constraints, or for a pod with no constraint of any
// kind by the defaults, which select the pods of its revision. With max and min taken over the nodes,
//
//	crowding = sum over constraints of (matching pods in the domain * ln(domains + 2) + maxSkew - 1)
//	score    = (max + min - crowding) / max
func (s scoring) podTopologySpread() []float64 {
	constraints := s.pod.Object.Spec.TopologySpreadConstraints
	if len(constraints) == 0 {
		constraints = slices.Clone(lo.CoalesceSliceOrEmpty(s.defaultSpreads, systemSpreads))
		for i := range constraints {
			constraints[i].LabelSelector = &metav1.LabelSelector{MatchLabels: lo.PickByKeys(s.pod.Object.Labels, []string{hashLabel})}
		}
	}
	crowding := make([]float64, len(s.nodes))
	for _, constraint := range constraints {
		if constraint.WhenUnsatisfiable != corev1.ScheduleAnyway {
			continue
		}
		domains := lo.Map(s.nodes, func(node *candidate, _ int) string { return node.Labels[constraint.TopologyKey] })
		counts, weight := s.siblings.countBy(constraint.TopologyKey, constraint.LabelSelector), math.Log(float64(len(lo.Uniq(domains))+2))
		for i, domain := range domains {
			crowding[i] += counts[domain]*weight + float64(constraint.MaxSkew-1)
		}
	}
	least, most := math.Round(slices.Min(crowding)), math.Round(slices.Max(crowding))
	if most == 0 {
		return nil
	}
	return lo.Map(crowding, func(own float64, _ int) float64 { return (most + least - math.Round(own)) / most })
}

// normalized maps least to 0 and the highest score to 1. It returns nil if they are equal.
func normalized(scores []float64, least float64) []float64 {
	most := slices.Max(scores)
	if least == most {
		return nil
	}
	return lo.Map(scores, func(score float64, _ int) float64 { return (score - least) / (most - least) })
}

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
	pod   *model.Pod
	nodes []*candidate
	// siblings are the bound pods of its workload, the only ones that its preferences are taken to select.
	siblings []sibling
}

type sibling struct {
	labels labels.Set
	node   *corev1.Node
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
	add(1, s.byResources(func(cpu, memory float64) float64 { return 1 - (cpu+memory)/2 }))         // LeastAllocated
	add(1, s.byResources(func(cpu, memory float64) float64 { return 1 - math.Abs(cpu-memory)/2 })) // BalancedAllocation
	return totals
}

func (s scoring) each(score func(*candidate) float64) []float64 {
	return lo.Map(s.nodes, func(node *candidate, _ int) float64 { return score(node) })
}

// byResources scores by the shares of a node's CPU and memory that would be requested.
func (s scoring) byResources(score func(cpu, memory float64) float64) []float64 {
	share := func(node *candidate, name corev1.ResourceName, requested int64) float64 {
		return float64(requested+s.pod.Class.Requests[name]) / float64(max(node.Allocatable[name], 1))
	}
	return s.each(func(node *candidate) float64 {
		return score(share(node, corev1.ResourceCPU, node.cpu), share(node, corev1.ResourceMemory, node.memory))
	})
}

func (s scoring) taintToleration() []float64 {
	return normalized(s.each(func(node *candidate) float64 {
		return -float64(lo.CountBy(node.Object.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect == corev1.TaintEffectPreferNoSchedule && !model.Tolerates(s.pod.Class.Tolerations, &taint)
		}))
	}))
}

func (s scoring) nodeAffinity() []float64 {
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(lo.FromPtr(s.pod.Class.Affinity.NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		return nil
	}
	return normalized(s.each(func(node *candidate) float64 { return float64(terms.Score(node.Object)) }))
}

func (s scoring) interPodAffinity() []float64 {
	scores := make([]float64, len(s.nodes))
	add := func(sign int32, terms []corev1.WeightedPodAffinityTerm) {
		for _, term := range terms {
			counts := s.countBy(term.PodAffinityTerm.TopologyKey, term.PodAffinityTerm.LabelSelector)
			for i, node := range s.nodes {
				scores[i] += float64(sign*term.Weight) * counts[node.Labels[term.PodAffinityTerm.TopologyKey]]
			}
		}
	}
	add(1, lo.FromPtr(s.pod.Class.Affinity.PodAffinity).PreferredDuringSchedulingIgnoredDuringExecution)
	add(-1, lo.FromPtr(s.pod.Class.Affinity.PodAntiAffinity).PreferredDuringSchedulingIgnoredDuringExecution)
	return normalized(scores)
}

// podTopologySpread scores by the ScheduleAnyway constraints, or for a pod with no constraint of any
// kind by the system's defaults. With max and min taken over the nodes,
//
//	crowding = sum over constraints of (matching pods in the domain * ln(domains + 2) + maxSkew - 1)
//	score    = (max + min - crowding) / max
func (s scoring) podTopologySpread() []float64 {
	constraints := s.pod.Object.Spec.TopologySpreadConstraints
	if len(constraints) == 0 {
		revision := &metav1.LabelSelector{MatchLabels: lo.PickByKeys(s.pod.Object.Labels, []string{hashLabel})}
		constraints = []corev1.TopologySpreadConstraint{
			{TopologyKey: corev1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: revision},
			{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: revision},
		}
	}
	crowding := make([]float64, len(s.nodes))
	for _, constraint := range constraints {
		if constraint.WhenUnsatisfiable != corev1.ScheduleAnyway {
			continue
		}
		domains := lo.Map(s.nodes, func(node *candidate, _ int) string { return node.Labels[constraint.TopologyKey] })
		counts, weight := s.countBy(constraint.TopologyKey, constraint.LabelSelector), math.Log(float64(len(lo.Uniq(domains))+2))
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

// countBy counts the siblings that the selector matches, by their node's value of the topology key.
func (s scoring) countBy(topologyKey string, source *metav1.LabelSelector) map[string]float64 {
	counts := map[string]float64{}
	selector, err := metav1.LabelSelectorAsSelector(source)
	for _, sibling := range s.siblings {
		if err == nil && selector.Matches(sibling.labels) {
			counts[sibling.node.Labels[topologyKey]]++
		}
	}
	return counts
}

// normalized maps the lowest score to 0 and the highest to 1.
func normalized(scores []float64) []float64 {
	least, most := slices.Min(scores), slices.Max(scores)
	if least == most {
		return nil
	}
	return lo.Map(scores, func(score float64, _ int) float64 { return (score - least) / (most - least) })
}

package disruption

import (
	"slices"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Hold is an annotation, a PDB or a pod that keeps a node from consolidation.
type Hold struct {
	// Pod is nil if the node's own annotation holds it.
	Pod *model.Pod
	// One of Annotation, PDBs and Harm is set. Several PDBs refuse an eviction whatever they allow.
	Annotation string
	PDBs       []*policyv1.PodDisruptionBudget
	// Harm is LosesWork or SingleReplica.
	Harm Code
}

// Holds returns all that protects each node, where Plan names only the first.
func Holds(in Input) map[*model.Node][]Hold {
	r, autoscaler, holds := newReview(in), !in.IgnoreAutoscalerAnnotations, map[*model.Node][]Hold{}
	prices := newAppraiser(in.Snapshot)
	for _, node := range in.Snapshot.Nodes {
		h := r.harmOf(node)
		if stay := r.tooHarmful(h, prices.costOf(node).price); stay != nil {
			for _, pod := range lo.Ternary(stay.Code == LosesWork, []*model.Pod{h.job}, h.singles) {
				holds[node] = append(holds[node], Hold{Pod: pod, Harm: stay.Code})
			}
		}
		for _, key := range []string{v1.AnnotationDoNotDisrupt, AnnotationScaleDownDisabled} {
			if node.Object != nil && node.Object.Annotations[key] == "true" && (autoscaler || key == v1.AnnotationDoNotDisrupt) {
				holds[node] = append(holds[node], Hold{Annotation: key})
			}
		}
		for _, pod := range node.Pods {
			switch stay := r.protects(node, pod, autoscaler); {
			case stay == nil || pod.Terminating():
			case stay.Code == LosesWork:
				holds[node] = append(holds[node], Hold{Pod: pod, Harm: LosesWork})
			case stay.Code == PDB:
				budgets := lo.Map(r.covering(pod), func(b model.PDB, _ int) *policyv1.PodDisruptionBudget { return b.PodDisruptionBudget })
				holds[node] = append(holds[node], Hold{Pod: pod, PDBs: budgets})
			default:
				key := lo.Ternary(model.ProtectionOf(pod.Object, r.now).Active, v1.AnnotationDoNotDisrupt, lifecycle.AnnotationSafeToEvict)
				holds[node] = append(holds[node], Hold{Pod: pod, Annotation: key})
			}
		}
	}
	return holds
}

// coarseness is about how far above the bound a node or two for the pods of one move come.
const coarseness = 0.15

// Wasteful picks the nodes of one pool that consolidation would come to replace, the most
// wasteful first, by its rule of earning evictions. least bounds the price of new nodes for the
// pods of some nodes. candidates are those of the pool's nodes that nothing holds.
func Wasteful(
	pool *v1.NodePool, nodes, candidates []*model.Node, prices map[string]float64, least func([]*model.Node) float64, evictionCost float64,
) []*model.Node {
	price := lo.SumBy(nodes, func(node *model.Node) float64 { return prices[node.Name] })
	bound, goingRate := least(nodes), price/lo.SumBy(nodes, func(node *model.Node) float64 { return 1 + disturbance(node, 0) })
	type option struct {
		*model.Node
		saving, gain, disturbance float64
	}
	options := lo.Map(candidates, func(node *model.Node, _ int) option {
		fair := least([]*model.Node{node}) * (1 + coarseness)
		return option{node, prices[node.Name] - fair, prices[node.Name] - fair*(1+overlap), disturbance(node, leastPodCost)}
	})
	slices.SortStableFunc(options, func(a, b option) int {
		return descending(a.gain/max(a.disturbance, leastPodCost), b.gain/max(b.disturbance, leastPodCost))
	})
	var picked []*model.Node
	for _, o := range options {
		worthIt := o.gain > evictionCost*o.disturbance*patienceAt(price, bound)
		if pool.Spec.Disruption.ConsolidationPolicy == v1.ConsolidationPolicyBalanced {
			worthIt = worthIt && o.saving >= balance*(1+o.disturbance)*goingRate
		}
		if worthIt || o.disturbance == 0 {
			picked, price = append(picked, o.Node), price-o.saving
		}
	}
	return picked
}

// patienceAt is the patience of a pool at that price, whose pods could cost as little as least.
func patienceAt(price, least float64) float64 {
	if least <= 0 {
		return 1
	}
	return 1 + (mostPatience-1)*lo.Clamp((wideGap-(price/least-1))/(wideGap-narrowGap), 0, 1)
}

package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Kinds of Pin.
const (
	kindPDB        = "PodDisruptionBudget"
	kindAnnotation = "Annotation"
	kindPolicy     = "Policy"
	kindConstraint = "Constraint"
	kindUnmanaged  = "Unmanaged"
)

// minCrowding is the share of its pools' nodes from which a workload with one pod to a node is taken
// to be what sets their number.
const minCrowding = 0.8

// cause is a Pin without its figures.
type cause struct {
	kind, subject, reason string
	remedy                remedy
}

// remedy is the what-if that would free a pinned node.
type remedy int

const (
	byUnpinning remedy = iota
	byAdopting
	byNothing
)

// pinned returns, by node name, all that keeps today's nodes from consolidation.
func (c *cluster) pinned() map[string][]cause {
	in := c.rules
	in.Snapshot = c.today
	pinned := map[string][]cause{}
	for node, protections := range disruption.Protections(in) {
		pinned[node.Name] = lo.Uniq(lo.FlatMap(protections, func(protection disruption.Protection, _ int) []cause { return causesOf(node, protection) }))
	}
	byPool := lo.GroupBy(priced(c.today), poolOf)
	for _, pool := range c.today.Pools {
		bars := map[v1.DisruptionReason]poolBar{
			v1.DisruptionReasonEmpty:         barOf(pool.NodePool, v1.DisruptionReasonEmpty),
			v1.DisruptionReasonUnderutilized: barOf(pool.NodePool, v1.DisruptionReasonUnderutilized),
		}
		for _, node := range byPool[pool.Name] {
			reason := lo.Ternary(disruption.Empty(node), v1.DisruptionReasonEmpty, v1.DisruptionReasonUnderutilized)
			switch {
			case controlPlane(node.Labels):
				pinned[node.Name] = []cause{{kindUnmanaged, "control plane", "its nodes are never removed", byNothing}}
			case c.mixed && c.inferred[pool.Name]:
				pinned[node.Name] = append(pinned[node.Name], cause{kindUnmanaged, pool.Name, "its nodes are in no NodePool", byAdopting})
			case pool.Spec.Replicas != nil:
				pinned[node.Name] = append(pinned[node.Name], cause{kindPolicy, "NodePool " + pool.Name, "it is static", byNothing})
			case bars[reason] != noBar:
				pinned[node.Name] = append(pinned[node.Name], cause{kindPolicy, "NodePool " + pool.Name, bars[reason].describe(reason), byUnpinning})
			}
		}
	}
	return pinned
}

func causesOf(node *model.Node, protection disruption.Protection) []cause {
	switch {
	case protection.Pod == nil:
		return []cause{{kindAnnotation, "node " + node.Name, "it has " + protection.Annotation, byUnpinning}}
	case protection.Harm == disruption.SingleReplica:
		return []cause{{kindConstraint, workloadOf(protection.Pod), "its only replica cannot run twice, so moving it is an outage", byUnpinning}}
	case protection.Harm == disruption.LosesWork:
		return []cause{{kindConstraint, workloadOf(protection.Pod), "evicting its pods would lose their work", byUnpinning}}
	case protection.Annotation != "":
		return []cause{{kindAnnotation, workloadOf(protection.Pod), "its pods have " + protection.Annotation, byUnpinning}}
	}
	reason := lo.Ternary(len(protection.PDBs) > 1, "it shares pods with another, so they cannot be evicted", "it allows no eviction")
	causes := make([]cause, len(protection.PDBs))
	for i, budget := range protection.PDBs {
		causes[i] = cause{kindPDB, budget.Namespace + "/" + budget.Name, reason, byUnpinning}
	}
	return causes
}

// poolBar is what in a dynamic pool rules out consolidation at every hour.
type poolBar int

const (
	noBar poolBar = iota
	barNever
	barWhenEmpty
	barBudgets
)

func barOf(pool *v1.NodePool, reason v1.DisruptionReason) poolBar {
	switch settings := pool.Spec.Disruption; {
	case settings.ConsolidateAfter == v1.Never:
		return barNever
	case reason == v1.DisruptionReasonUnderutilized && settings.ConsolidationPolicy == v1.ConsolidationPolicyWhenEmpty:
		return barWhenEmpty
	case bestAllowance(pool, reason, 1) == 0:
		return barBudgets
	}
	return noBar
}

func (b poolBar) describe(reason v1.DisruptionReason) string {
	switch b {
	case barNever:
		return "it has consolidateAfter: Never"
	case barWhenEmpty:
		return "it has consolidationPolicy: WhenEmpty"
	default:
		return "its budgets never let a node go as " + string(reason)
	}
}

// pins ranks what keeps the settled fleet's nodes, by the idle room on them.
func (f *fleet) pins() []Pin {
	nodes, hostsOf, alone := map[cause][]*model.Node{}, map[string][]*model.Node{}, map[*model.PodGroup]bool{}
	for _, node := range priced(f.Snapshot) {
		causes := slices.Clip(f.pinned[node.Name])
		if pod := f.stuck[node.Name]; pod != nil {
			causes = append(causes, cause{kindConstraint, workloadOf(pod), "no other node, old or new, can take its pods", byNothing})
		}
		for _, pod := range node.MovablePods() {
			if !lo.HasKey(alone, pod.Group) {
				alone[pod.Group] = onePerNode(pod.Group)
			}
			if alone[pod.Group] {
				hostsOf[workloadOf(pod)] = append(hostsOf[workloadOf(pod)], node)
			}
			if pod.Group.NodeSelector[corev1.LabelInstanceTypeStable] != "" {
				causes = append(causes, cause{kindConstraint, workloadOf(pod), "its pods select one instance type", byNothing})
			}
		}
		for _, why := range lo.Uniq(causes) {
			nodes[why] = append(nodes[why], node)
		}
	}
	sizes := lo.CountValuesBy(priced(f.Snapshot), poolOf)
	for workload, hosts := range hostsOf {
		hosts = lo.Uniq(hosts)
		around := lo.SumBy(lo.UniqBy(hosts, poolOf), func(node *model.Node) int { return sizes[node.Pool] })
		if len(hosts) > 1 && float64(len(hosts)) >= minCrowding*float64(around) {
			nodes[cause{kindConstraint, workload, "its anti-affinity or host port needs a node for each pod", byNothing}] = hosts
		}
	}
	statement := statementOf(f.Snapshot)
	pins := lo.MapToSlice(nodes, func(why cause, pinned []*model.Node) Pin {
		usage := usageOf("", pinned, statement)
		return Pin{Kind: why.kind, Subject: why.subject, Reason: why.reason, Nodes: len(pinned), Cost: usage.Cost, IdleCost: usage.IdleCost}
	})
	slices.SortFunc(pins, func(a, b Pin) int {
		return cmp.Or(cmp.Compare(b.IdleCost, a.IdleCost), strings.Compare(a.Subject, b.Subject), strings.Compare(a.Reason, b.Reason))
	})
	return pins
}

func onePerNode(group *model.PodGroup) bool {
	terms, _ := fit.PodAffinityTerms(group, fit.AntiAffinity)
	return len(group.HostPorts) > 0 || slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
		return term.TopologyKey == corev1.LabelHostname && model.SelectsOwnKind(term, group.Namespace, group.Labels)
	})
}

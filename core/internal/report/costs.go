package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// gpuWeight is how much a node's GPUs count for in its price, where CPU and memory count 1 each.
	// The GPUs, which such a node is bought for, then bear three quarters of it.
	gpuWeight = 6
	// noWorkload bears the cost of the nodes that run nothing but daemons.
	noWorkload = "(empty nodes)"
	// noNode bears the part of commitments that no priced node uses.
	noNode = "(unused commitments)"
)

// shareOf returns the part of the node, and so of its price, that the requests take up:
// the weighted mean of their part of each resource. Half the CPU and a quarter of the memory is 0.375.
func shareOf(node *model.Node, requests model.Resources) float64 {
	var sum, weights float64
	add := func(name corev1.ResourceName, weight float64) {
		if whole := max(node.Allocatable[name], node.Requested[name]); whole > 0 {
			sum, weights = sum+weight*float64(requests[name])/float64(whole), weights+weight
		}
	}
	add(corev1.ResourceCPU, 1)
	add(corev1.ResourceMemory, 1)
	for name := range node.Allocatable {
		if strings.HasSuffix(string(name), "/gpu") {
			add(name, gpuWeight)
		}
	}
	return sum / max(weights, 1)
}

func usageOf(name string, nodes []*model.Node, statement cost.Statement) Usage {
	u := Usage{Name: name, Nodes: len(nodes)}
	for _, node := range nodes {
		amounts := func(name corev1.ResourceName, unit float64) (whole, idle float64) {
			return float64(node.Allocatable[name]) / unit, float64(max(node.Allocatable[name]-node.Requested[name], 0)) / unit
		}
		cpu, idleCPU := amounts(corev1.ResourceCPU, 1000)
		memory, idleMemory := amounts(corev1.ResourceMemory, 1<<30)
		u.CPU, u.IdleCPU, u.Memory, u.IdleMemory = u.CPU+cpu, u.IdleCPU+idleCPU, u.Memory+memory, u.IdleMemory+idleMemory
		u.Cost, u.IdleCost = u.Cost+statement.Share(node), u.IdleCost+statement.Share(node)*(1-shareOf(node, node.Requested))
	}
	return u
}

// usageBy sums up the nodes in groups, the most idle first.
func usageBy(nodes []*model.Node, statement cost.Statement, key func(*model.Node) string) []Usage {
	usage := lo.MapToSlice(lo.GroupBy(nodes, key), func(name string, group []*model.Node) Usage { return usageOf(name, group, statement) })
	slices.SortFunc(usage, func(a, b Usage) int {
		return cmp.Or(cmp.Compare(b.IdleCost, a.IdleCost), strings.Compare(a.Name, b.Name))
	})
	return usage
}

// sharesBy divides the nodes' whole price among their pods, the dearest first. A node's idle
// room falls to the pods that it runs for, in proportion, and not to its daemons.
func sharesBy(snap *model.Snapshot, key func(*model.Pod) string) []Share {
	nodes, statement, shares := priced(snap), statementOf(snap), map[string]Share{}
	charge := func(name string, pods int, used, idle float64) {
		s := shares[name]
		shares[name] = Share{name, s.Pods + pods, s.Cost + used + idle, s.IdleCost + idle}
	}
	for _, node := range nodes {
		price, tenants := statement.Share(node), node.MovablePods()
		idle := price * (1 - shareOf(node, node.Requested))
		total := lo.SumBy(tenants, func(pod *model.Pod) float64 { return shareOf(node, pod.Group.Requests) })
		for _, pod := range node.Pods {
			share, part := shareOf(node, pod.Group.Requests), 0.0
			if pod.Movable() {
				part = lo.Ternary(total > 0, share/total, 1/float64(len(tenants)))
			}
			charge(key(pod), 1, price*share, idle*part)
		}
		if len(tenants) == 0 {
			charge(noWorkload, 0, 0, idle)
		}
	}
	if unused := statement.Total(nodes) - lo.SumBy(nodes, statement.Share); unused > 1e-6 {
		charge(noNode, 0, 0, unused)
	}
	list := lo.Values(shares)
	slices.SortFunc(list, func(a, b Share) int { return cmp.Or(cmp.Compare(b.Cost, a.Cost), strings.Compare(a.Name, b.Name)) })
	return list
}

// workloadOf names the pod's Deployment or other controller, or else the pod.
func workloadOf(pod *model.Pod) string {
	owner := lo.Ternary(pod.Static(), strings.TrimSuffix(pod.Object.Name, "-"+pod.Owner.Name), pod.Owner.Name)
	return pod.Object.Namespace + "/" + cmp.Or(pod.Workload.Name, owner, pod.Object.Name)
}

// drawn returns the snapshot's priced nodes, marking those that the other one lacks.
func drawn(snap, other *model.Snapshot, mark func(node *Node, only bool)) []Node {
	statement := statementOf(snap)
	return lo.Map(priced(snap), func(source *model.Node, _ int) Node {
		node := Node{Name: source.Name, Pool: source.Pool, InstanceType: typeOf(source), Price: statement.Share(source)}
		node.Pods = lo.Map(source.Pods, func(pod *model.Pod, _ int) Pod {
			return Pod{pod.Object.Namespace, strings.TrimPrefix(workloadOf(pod), "/"), shareOf(source, pod.Group.Requests), pod.Daemon() || pod.Static()}
		})
		mark(&node, other.Node(source.Name) == nil)
		return node
	})
}

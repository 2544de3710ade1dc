package disruption

import (
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// overlap is the time, in hours, for which both sets of nodes are paid for. A consolidation
	// must earn that back within an hour, and its evictions too.
	overlap = 3.0 / 60
	// leastPodCost keeps any eviction from being free.
	leastPodCost = 0.1
	// balance is the least that the Balanced policy accepts of a move's share in a pool's
	// price, over its share in the pool's disruption.
	balance = 0.5
)

// podCost is how much an eviction disturbs: 1 for an ordinary pod, and from -10 to 10 by its
// deletion cost and priority.
func podCost(pod *model.Pod) float64 {
	cost := 1 + float64(pod.Class.Priority)/(1<<25)
	if text, set := pod.Object.Annotations[corev1.PodDeletionCost]; set {
		if deletionCost, err := strconv.ParseInt(text, 10, 32); err == nil {
			cost += float64(deletionCost) / (1 << 27)
		}
	}
	return lo.Clamp(cost, -10, 10)
}

// disturbance sums the costs of the node's movable pods, each taken as at least floor.
func disturbance(node *model.Node, floor float64) float64 {
	// Whole millionths add up the same in any order.
	var sum int64
	for _, pod := range node.Pods {
		if pod.Movable() {
			sum += int64(max(podCost(pod), floor)*1e6) * int64(pod.Count)
		}
	}
	return float64(sum) / 1e6
}

// Empty reports whether no pod on the node minds being moved, and no buffer counts on it.
func Empty(node *model.Node) bool {
	return !lo.SomeBy(node.Pods, func(pod *model.Pod) bool { return pod.Movable() && podCost(pod) > 0 || pod.Placeholder() })
}

func evictions(node *model.Node) int {
	return lo.SumBy(node.Pods, func(pod *model.Pod) int { return lo.Ternary(pod.Movable() && !pod.Placeholder(), pod.Count, 0) })
}

// freed is how far the bill would fall without the nodes: their price, less what commitments
// would go on charging for them.
func (p *pass) freed(set []*candidate) cost {
	price, rank := p.whatIf.Covered(nodesOf(set))
	return cost{max(priceOf(set)-price, 0), lo.SumBy(set, func(c *candidate) float64 { return c.rank }) - rank, true}
}

// idle is the part of the node's resource that nothing requests.
func idle(node *model.Node, name corev1.ResourceName) float64 {
	return max(1-float64(node.Requested[name])/float64(max(node.Allocatable[name], 1)), 0)
}

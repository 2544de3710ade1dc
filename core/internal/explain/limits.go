package explain

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

// within returns the offerings that draw no more than is left of a limit on the resource.
func (q *inquiry) within(name corev1.ResourceName, left int64) offering.Set {
	return q.where(setKey{NodePoolLimit, name, left}, func(o *offering.Offering) bool { return quota.Draw(name, o.Type, o.Offering) <= left })
}

// minDraw is the least that one of the offerings draws on a limit on the resource.
func (q *inquiry) minDraw(name corev1.ResourceName, among offering.Set) int64 {
	return lo.Min(lo.Map(q.members(among), func(o *offering.Offering, _ int) int64 { return quota.Draw(name, o.Type, o.Offering) }))
}

func (q *inquiry) addPoolLimits(indexes map[corev1.ResourceName]int, limitsLeft []int64) {
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		limit, left := q.pool.Spec.Limits[name], limitsLeft[indexes[name]]
		q.demands = append(q.demands, demand{
			text: fmt.Sprintf("the pool's limit `%s: %s`", name, limit.String()), allows: q.within(name, left),
			blame: func(among offering.Set) (Code, string) {
				return NodePoolLimit, fmt.Sprintf("pool `%s` is at its limit `%s: %s`, with %s left and %s needed for the smallest node that holds it",
					q.pool.Name, name, limit.String(), atMost(name, left), atLeast(name, q.minDraw(name, among)))
			},
			fix: func(others offering.Set) string {
				return "raise the limit; one more node needs it to be " + atLeast(name, model.Amount(name, limit)+q.minDraw(name, others)-left)
			},
		})
	}
}

func (q *inquiry) addClusterLimits(state *fit.State) {
	for _, name := range slices.Sorted(maps.Keys(state.ClusterLimits)) {
		limit, left := q.Snapshot.Limits[name], state.LimitsLeft[state.ClusterLimits[name]]
		// Over the limit, nothing is left and the plan adds nothing.
		used := max(limit-left, state.ClusterUsed[name])
		amount := func(n int64) string { return atLeast(name, n) }
		flag, text := "--cluster-limits", fmt.Sprintf("limit `%s: %s`", name, new(model.Quantity(name, limit)))
		if name == model.ResourceCost {
			amount = func(n int64) string { return "$" + strconv.FormatFloat(float64(n)/1e6, 'f', -1, 64) }
			flag, text = "--cost-limit", "cost limit of "+amount(limit)+" an hour"
		}
		q.demands = append(q.demands, demand{
			text: "the cluster's " + text, allows: q.within(name, left),
			blame: func(among offering.Set) (Code, string) {
				return ClusterLimit, fmt.Sprintf("the cluster is at its %s, with %s left and %s needed for the smallest node of pool `%s` that holds it",
					text, amount(left), amount(q.minDraw(name, among)), q.pool.Name)
			},
			fix: func(others offering.Set) string {
				return fmt.Sprintf("raise %s; one more node needs it to be %s", flag, amount(used+q.minDraw(name, others)))
			},
		})
	}
}

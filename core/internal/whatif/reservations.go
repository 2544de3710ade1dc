package whatif

import (
	"slices"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// An allotment, such as a capacity reservation, is billed whether or not an instance runs in it.
// So a replacement that is launched into one adds only its disks to the bill.

// fillsAllotments reports whether replacing the nodes can put an idle allotment to use. A move
// that takes a node out of one only trades it for another, and is weighed at list prices.
func fillsAllotments(removed []*model.Node) bool {
	return !slices.ContainsFunc(removed, func(node *model.Node) bool { return node.Labels[v1.LabelCapacityType] == v1.CapacityTypeReserved })
}

// idlePrice is at least the hourly price of the instances that the offerings' allotments have room for.
func idlePrice(b *fit.State, allotted []*offering.Offering) float64 {
	return lo.SumBy(allotted, func(o *offering.Offering) float64 {
		if !b.Offerings.Usable.Test(uint(o.Index)) || !packer.Affordable(o.Draws, b.LimitsLeft) {
			return 0
		}
		return o.Price * float64(o.Allotment.Left)
	})
}

// IdleAllotments is the hourly price of the nodes that the pool could launch into allotments.
func (w *Cluster) IdleAllotments(pool string) float64 {
	return idlePrice(w.base, lo.Filter(w.allotted, func(o *offering.Offering, _ int) bool { return o.Pool.Name == pool }))
}

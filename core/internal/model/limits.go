package model

import (
	"math"

	corev1 "k8s.io/api/core/v1"
)

// ResourceCost stands, among the cluster's limits, for the nodes' hourly price in millionths.
const ResourceCost corev1.ResourceName = "hourly cost"

// Millionths returns a price as an amount of ResourceCost, rounded up.
func Millionths(price float64) int64 {
	return int64(min(max(math.Ceil(price*1e6-1e-4), 0), float64(MaxAmount)))
}

// SetLimits caps what the nodes of all pools may add up to. A cost of 0 is no limit.
func (s *State) SetLimits(resources corev1.ResourceList, hourlyCost float64) {
	s.limits = ResourcesOf(resources)
	if hourlyCost > 0 {
		s.limits[ResourceCost] = int64(min(hourlyCost*1e6+1e-4, float64(MaxAmount)))
	}
}

package cloudprovider

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Repairer is a [Provider] that knows the signs of a broken node. It is optional, and is asked
// once, if the NodeRepair feature gate is on.
type Repairer interface {
	RepairPolicies() []RepairPolicy
}

// RepairPolicy has a node removed once it has shown a condition for some time.
type RepairPolicy struct {
	Condition corev1.NodeConditionType
	Status    corev1.ConditionStatus
	// After counts from the condition's last transition.
	After time.Duration
}

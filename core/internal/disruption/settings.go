package disruption

import (
	"fmt"
	"math"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

// DefaultEvictionCost is the default of Settings.EvictionCost.
const DefaultEvictionCost = 0.002

// Settings are the operator's choices. Costs are in the catalogue's currency.
type Settings struct {
	lifecycle.Pacing
	Policy fit.Policy
	// EvictionCost is what evicting one ordinary pod is taken to cost. With 0, a move need only
	// pay for the time that both sets of nodes run.
	EvictionCost float64
	// OutageCost is the hourly saving for which a single replica that cannot surge is evicted.
	OutageCost float64
	// ForcefulExpiry has overdue nodes deleted at once, and not replaced by moves.
	ForcefulExpiry bool
	// SpotToSpot lets consolidation replace spot nodes with spot nodes.
	SpotToSpot bool
	// StaticCapacity lets the drifted nodes of static pools be replaced.
	StaticCapacity bool
	// IgnoreAutoscalerAnnotations stops Cluster Autoscaler's annotations from blocking consolidation.
	IgnoreAutoscalerAnnotations bool
}

// Choices are Settings as a command or a library's user gives them, with the zero value for the
// default. engine.DisruptionSettings converts to it, and explains the fields.
type Choices struct {
	EvictionCost                *float64
	SpotToSpot                  bool
	IgnoreAutoscalerAnnotations bool
	SurgeSingleReplicas         bool
	SurgeOnlyIfAsked            bool
	OutageCost                  *float64
}

// Settings fills in the defaults, and refuses a cost that is none.
func (c Choices) Settings(policy fit.Policy) (Settings, error) {
	s := Settings{
		Policy: policy, EvictionCost: lo.FromPtrOr(c.EvictionCost, DefaultEvictionCost), OutageCost: lo.FromPtrOr(c.OutageCost, DefaultOutageCost),
		Pacing:     lifecycle.Pacing{SuccessorTimeout: lifecycle.DefaultSuccessorTimeout, SurgeOnlyIfAsked: c.SurgeOnlyIfAsked && !c.SurgeSingleReplicas},
		SpotToSpot: c.SpotToSpot, IgnoreAutoscalerAnnotations: c.IgnoreAutoscalerAnnotations,
	}
	for _, given := range []lo.Entry[string, float64]{{Key: "eviction", Value: s.EvictionCost}, {Key: "outage", Value: s.OutageCost}} {
		if !(given.Value >= 0) || math.IsInf(given.Value, 1) {
			return Settings{}, fmt.Errorf("the %s cost is %v; it must be a number of 0 or more", given.Key, given.Value)
		}
	}
	return s, nil
}

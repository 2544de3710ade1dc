package disruption

import (
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

// DefaultEvictionCost is the default of Settings.EvictionCost. Moving a node's 30 pods must then
// save $0.06 an hour, which is less than the price of a small node.
const DefaultEvictionCost = 0.002

// DefaultOutageCost is the default of Settings.OutageCost. It comes to 730 a month.
const DefaultOutageCost = 1.0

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

package disruption

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

// Annotations that the planner reads.
const (
	// AnnotationTimeZone, on a pool, names the IANA time zone of its budgets' schedules.
	AnnotationTimeZone = "dovetail.sh/budget-time-zone"
	// AnnotationSafeToEvict is Cluster Autoscaler's. "false" on a pod blocks consolidation.
	AnnotationSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// AnnotationScaleDownDisabled is Cluster Autoscaler's. "true" on a node blocks consolidation.
	AnnotationScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// DefaultEvictionCost is the default of Settings.EvictionCost.
const DefaultEvictionCost = 0.002

// Settings are the operator's choices.
type Settings struct {
	Policy scheduler.Policy
	// EvictionCost is what evicting one ordinary pod is taken to cost, in the catalogue's
	// currency. With 0, a move need only pay for the time that both sets of nodes run.
	EvictionCost float64
	// SpotToSpot lets consolidation replace spot nodes with spot nodes.
	SpotToSpot bool
	// StaticCapacity lets the drifted nodes of static pools be replaced.
	StaticCapacity bool
	// IgnoreAutoscalerAnnotations stops Cluster Autoscaler's annotations from blocking consolidation.
	IgnoreAutoscalerAnnotations bool
}

// Input is all that a pass goes by. Any of the maps may be nil.
type Input struct {
	Snapshot *model.Snapshot
	PDBs     PDBs
	Settings

	// Paused names the pools in which nothing may be removed.
	Paused map[string]bool
	// Shielded names the claims that a provisioning pass expects pods on.
	Shielded map[string]bool
	// PodEvents holds, by claim name, pod events that the claim may not record yet.
	PodEvents map[string]time.Time
	// Resting holds, by claim name, the time until which a node whose move failed is left alone.
	Resting map[string]time.Time
	// Rolls says, by pool name, how the replacement of drifted nodes is going.
	Rolls map[string]Roll
	// Surges reports whether the pod's successor would be ready before the pod is evicted. It may be nil.
	Surges func(*corev1.Pod) bool
	// Underway are the moves that have started and not ended.
	Underway []Underway
	// Focus names a node that is to be weighed however many others come before it.
	Focus string

	// repacking plans as if no inherited node had to wait.
	repacking bool
}

// Roll is the state of a pool's drift. The zero value replaces one node at a time.
type Roll struct {
	// Proven is set once a replacement and its pods have become ready. Budgets alone then set the pace.
	Proven bool
	// Elsewhere is set if that replacement is in another pool, and so says nothing of this one's new nodes.
	Elsewhere bool
	// BackOffUntil is the time before which no drifted node with pods is replaced.
	BackOffUntil time.Time
}

// Cause is why a move is made.
type Cause string

// Causes of moves.
const (
	CauseEmpty         Cause = "Empty"
	CauseUnderutilized Cause = "Underutilized"
	CauseDrifted       Cause = "Drifted"
	// CauseOutgrown is a node that has no room for one of its DaemonSets.
	CauseOutgrown Cause = "Outgrown"
)

// Reason is the reason whose budgets the cause draws on.
func (c Cause) Reason() v1.DisruptionReason {
	if c == CauseOutgrown {
		return v1.DisruptionReasonDrifted
	}
	return v1.DisruptionReason(c)
}

// Overrides reports whether the claim's grace period lets the cause go ahead of its pods'
// protection. Nothing goes ahead of the node's own.
func (c Cause) Overrides(claim *v1.NodeClaim) bool {
	_, bounded := claim.Spec.TerminationGracePeriod.Duration()
	return bounded && c == CauseDrifted
}

func (c Cause) consolidates() bool { return c == CauseEmpty || c == CauseUnderutilized }

// Move removes some nodes, once it has added others.
type Move struct {
	Cause Cause
	// Remove are sorted by name. Each has a Claim and an Object.
	Remove []*model.Node
	// Add have seats for the pods. For consolidation, their claims admit no offering above
	// their Ceiling, and the ceilings sum to less than the price of Remove.
	Add []*scheduler.NewNode
	// Saving is the hourly price of Remove less that of Add. It may be negative unless the
	// move is a consolidation.
	Saving float64
	// Evictions counts the pods that will need another node.
	Evictions int
}

// Underway is a move that has started, as its claims record it.
type Underway struct {
	ID    string
	Cause Cause
	// Remove and Add are names of claims.
	Remove, Add []string
	// Surging is set while the successors of some of its pods run beside them.
	Surging bool
}

// Result is what a pass decided.
type Result struct {
	// Moves share no node, and fit the budgets and the cluster's room all together.
	Moves []*Move
	// Stays has an entry, by node name, for every node that is in none of Moves.
	Stays map[string]Stay
	// Verdicts are those of the Balanced policy, on Moves and on what it alone kept out of them.
	Verdicts []Verdict
}

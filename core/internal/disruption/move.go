package disruption

import (
	"time"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fade"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// AnnotationScaleDownDisabled is Cluster Autoscaler's. "true" on a node blocks consolidation.
const AnnotationScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// Input is all that a pass goes by. Any of the maps may be nil.
type Input struct {
	Snapshot *model.Snapshot
	Settings
	// Exempt holds, by NodeClaim name, the caller's own reasons why a node may not go for any cause.
	Exempt map[string]Stay
	// Deferred is Exempt for a short while. No move starts on such a node, and one that has started goes on.
	Deferred map[string]Stay
	// BackOff holds, by NodeClaim name, the time until which a node whose move failed is left alone.
	BackOff map[string]time.Time
	// Rolls says, by pool name, how the replacement of drifted nodes is going.
	Rolls map[string]Roll
	// Underway are the moves that have started and not ended.
	Underway []Underway
	// Cursor numbers the pass. It says whose turn it is at the budgets, and which nodes are weighed
	// if there are too many for one pass. A caller that plans again and again counts it up by one.
	Cursor uint64
	// Focus names a node that is to be weighed however many others come before it.
	Focus string
	// ExactSavings is for a caller that shows Stays to someone. It works out what a move that is not worth its evictions would save.
	ExactSavings bool
	// MovesOnly is for a caller that reads neither Stays nor Verdicts. It gets the same moves, much sooner.
	MovesOnly bool
	// PackCache, if set, saves a caller that plans again and again most of the work. It changes no result.
	PackCache *packer.Cache

	// repacking plans as if no inherited node had to wait, and there were no budget, pause or nomination.
	repacking bool
}

// Roll is the state of a pool's drift. The zero value replaces one node at a time.
type Roll struct {
	// Proven is set once a replacement and its pods have become ready. Budgets alone then set the pace.
	Proven bool
	// Elsewhere is set if that replacement is in another pool, and so says nothing of this one's new nodes.
	Elsewhere bool
	// Trying is set while a move has yet to show whether the new nodes work.
	Trying bool
	// BackOffUntil is the time before which no drifted node with pods is replaced.
	BackOffUntil time.Time
	// Stopped is a back-off whose end the caller does not know.
	Stopped bool
}

func (r Roll) backsOff(now time.Time) bool { return r.Stopped || r.BackOffUntil.After(now) }

// Cause is why a move is made.
type Cause string

// Causes of moves.
const (
	CauseEmpty         Cause = "Empty"
	CauseUnderutilized Cause = "Underutilized"
	CauseDrifted       Cause = "Drifted"
	// CauseOutgrown is a node that has no room for one of its DaemonSets.
	CauseOutgrown Cause = "Outgrown"
	// CauseExpired is a node that is past its expireAfter, or would otherwise miss its deadline.
	CauseExpired Cause = lifecycle.CauseExpired
	// CauseScaledDown is a node that a static pool has too many. No budget or protection applies.
	CauseScaledDown Cause = "ScaledDown"
)

// Reason is the reason whose budgets the cause draws on.
func (c Cause) Reason() v1.DisruptionReason {
	if c == CauseOutgrown || c == CauseExpired {
		return v1.DisruptionReasonDrifted
	}
	return v1.DisruptionReason(c)
}

// Label is the cause as conditions and metrics give it.
func (c Cause) Label() string {
	if c == CauseExpired {
		return string(c)
	}
	return string(c.Reason())
}

// Overrides reports whether the cause goes ahead of the protection of the NodeClaim's pods, which then
// only delays the drain. Expiry does, and so does drift where a grace period bounds that delay. A
// NodeClaim that has merely come near its expiry still owes its pods their time.
func (c Cause) Overrides(claim *v1.NodeClaim) bool {
	_, bounded := claim.Spec.TerminationGracePeriod.Duration()
	return c == CauseExpired || bounded && c == CauseDrifted && !lifecycle.Expiring(claim)
}

// Saves reports whether the move is made for a saving. For any other cause, its nodes have to go.
func (c Cause) Saves() bool { return c == CauseEmpty || c == CauseUnderutilized }

// Rolls reports whether the cause comes to each of a pool's nodes in turn, so that its first
// replacement must prove itself.
func (c Cause) Rolls() bool { return c == CauseDrifted || c == CauseExpired }

// Move removes some nodes, once it has added others.
type Move struct {
	Cause Cause
	// Remove are sorted by name. Each has its Claim and Object set.
	Remove []*model.Node
	// Add have seats for the pods. For consolidation, their NodeClaims admit no offering above
	// their Ceiling, and the ceilings sum to less than the price of Remove, but for replacements
	// in an idle reservation.
	Add []*nodeclaim.Planned
	// Saving is the hourly price of Remove less that of Add. It may be negative unless the
	// move is a consolidation.
	Saving float64
	// Evictions counts the pods that will need another node.
	Evictions int
}

// Underway is a move that has started, as its NodeClaims record it.
type Underway struct {
	ID    string
	Cause Cause
	// Remove and Add are names of NodeClaims.
	Remove, Add []string
	// Saving is by the hour, as it was planned.
	Saving float64
	// HandingOver is set once it has begun to surge or evict its pods.
	HandingOver bool
}

// Result is what a pass decided.
type Result struct {
	// Moves share no node, and fit the budgets and the cluster's room all together.
	Moves []*Move
	// Stays has an entry, by node name, for every node that is in none of Moves.
	Stays map[string]Stay
	// Verdicts are those of the Balanced policy, on Moves and on what it alone kept out of them.
	Verdicts []Verdict
	// Close names the nodes that are to take no new pods.
	Close map[string]bool
	// Fade has the nodes that are to empty by themselves.
	Fade fade.Plan
	// Turns is in how many passes, with the cursor counted up, every node is weighed for consolidation.
	Turns int
	// ExpiryHeld says, by pool name, why overdue nodes cannot safely go.
	ExpiryHeld map[string]Stay
}

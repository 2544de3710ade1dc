package move

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// View is all that Next goes by.
type View struct {
	// Input is the cluster as the tick found it, and Now the present, which may be a little later.
	Input  disruption.Input
	Now    time.Time
	Timing Timing
	// Pacer and NextAttempt are the Evictor's.
	Pacer       lifecycle.Pacer
	NextAttempt func(*corev1.Pod) time.Duration
	// AwaitsDaemons is set if a replacement is held for a daemon pod.
	AwaitsDaemons bool
	// Progress is what this leader has done for the move.
	Progress Progress
	// SurgeFailed reports whether a surge of the pod has failed before.
	SurgeFailed func(*corev1.Pod) bool

	// The rest is nil as a tick begins, and is filled in by the actions of that tick.
	Confirmation *Confirmation
	Live         *Live
	Turn         *Turn
	Failure      *Failure
}

// Confirmation is the planner's answer to Confirm. Stay is nil if the move may go on.
type Confirmation struct{ Stay *disruption.Stay }

// Live is what LookLive found. Its maps are by node name, and leave out the nodes that are deleting.
type Live struct {
	Pauses model.Pauses
	Nodes  map[string]*corev1.Node
	Pods   map[string][]*corev1.Pod
}

// Turn is what came of a HandOver.
type Turn struct {
	HandOver HandOver
	// FailedSurge is a pod that could not be released, or whose successor was not ready in time.
	FailedSurge *corev1.Pod
	// EvictedAt is zero if no pod was evicted.
	EvictedAt time.Time
}

// Failure is an action that ended in an error.
type Failure struct {
	Action Action
	Err    error
	// Deadline is the move's as the tick began.
	Deadline time.Time
}

// Action is one of the types below. apply.go has the reads and writes of each.
type Action interface {
	// apply reports whether it has added to the view, so that Next must be asked again.
	apply(ctx context.Context, t *tick) (again bool, err error)
}

// Wait does nothing until the next tick.
type Wait struct{}

// AwaitReplacement is Wait for a replacement that is not ready, and says what it lacks.
type AwaitReplacement struct {
	Node  *model.Node
	Lacks string
}

// Taint marks the old nodes, so that they get no new pods.
type Taint struct{}

// Confirm asks the planner whether protections, budgets and room still allow the move.
type Confirm struct{}

// TaintDrifted makes kube-scheduler prefer other nodes to these, and with Open ends the replacements' holds.
type TaintDrifted struct {
	Nodes []*model.Node
	Open  bool
}

// LookLive is the last look: it reads the pauses, pools, old nodes and their pods past every cache.
type LookLive struct{}

// Enter records a step and its deadline on every member.
type Enter struct {
	Step     Step
	Deadline time.Time
}

// HandOver does these in order, and stops at a surge that has failed.
type HandOver struct {
	// Enter, unless it is zero, is recorded before the first pod is touched.
	Enter Enter
	// Surge are released from their ReplicaSets, or have been and are checked on.
	Surge []*corev1.Pod
	// Open ends the replacements' holds.
	Open bool
	// Evict are evicted as far as their workloads can spare them.
	Evict []*corev1.Pod

	survey survey
}

// Drain records the step Draining, and then deletes the NodeClaims of these old nodes.
type Drain struct {
	Nodes    []*model.Node
	Deadline time.Time
}

// Judge notes how a move is doing whose old NodeClaims are all deleted. With Done, the move ends.
type Judge struct {
	Done bool

	verdict verdict
}

// Spare takes old nodes out of a move that has deleted others, and so cannot be rolled back.
type Spare struct {
	Nodes  []*model.Node
	Reason Reason
	Detail string
}

// RollBack calls the move off: the old nodes stay, and the replacements that are not in use go.
type RollBack struct {
	Reason Reason
	// Detail is the reason in words, for people.
	Detail string
	// Fault is set if the new nodes are to blame, and stops the roll.
	Fault Fault
}

// Blameless reports whether a user asked for the rollback, so that no back-off follows.
func (r RollBack) Blameless() bool { return r.Reason == Paused || r.Reason == ConsolidationOff }

// costly reports whether the move took replicas down, as another attempt would.
func (r RollBack) costly() bool { return r.Reason == SuccessorTimedOut }

// Reason is why a move is rolled back. next.go says when each is given.
type Reason string

// The reasons.
const (
	NodeLost            Reason = "NodeLost"
	ReplacementLost     Reason = "ReplacementLost"
	ReplacementDrifted  Reason = "ReplacementDrifted"
	ReplacementTimedOut Reason = "ReplacementTimedOut"
	Paused              Reason = "Paused"
	PausedAtLastLook    Reason = "PausedAtLastLook"
	ConsolidationOff    Reason = "ConsolidationOff"
	NotConfirmed        Reason = "NotConfirmed"
	TaintRemoved        Reason = "TaintRemoved"
	PodLanded           Reason = "PodLanded"
	DoNotDisrupt        Reason = "DoNotDisrupt"
	EvictionRefused     Reason = "EvictionRefused"
	PodReturned         Reason = "PodReturned"
	OutageNotWorthIt    Reason = "OutageNotWorthIt"
	SurgeFailed         Reason = "SurgeFailed"
	SuccessorTimedOut   Reason = "SuccessorTimedOut"
	RequestsFailed      Reason = "RequestsFailed"
)

// Fault is the reason of a pool's False ReplacementsHealthy condition.
type Fault string

// The faults.
const (
	ReplacementNotReady Fault = "ReplacementNotReady"
	PodsNotReady        Fault = "PodsNotReady"
)

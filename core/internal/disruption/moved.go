package disruption

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// These have moved to lifecycle and model.
const (
	AnnotationInherited          = lifecycle.AnnotationInherited
	AnnotationRepack             = lifecycle.AnnotationRepack
	AnnotationSafeToEvict        = lifecycle.AnnotationSafeToEvict
	AnnotationSurge              = lifecycle.AnnotationSurge
	ConditionExpiryHeld          = lifecycle.ConditionExpiryHeld
	ConditionReplacementsHealthy = lifecycle.ConditionReplacementsHealthy
	ConditionReplicasMet         = lifecycle.ConditionReplicasMet
	DefaultSuccessorTimeout      = lifecycle.DefaultSuccessorTimeout
	HashVersion                  = lifecycle.HashVersion
	InheritedWait                = lifecycle.InheritedWait
	NeverMatched                 = lifecycle.NeverMatched
	ReasonGateOff                = lifecycle.ReasonGateOff
)

var (
	Deadline         = lifecycle.Deadline
	Drainable        = lifecycle.Drainable
	Edited           = lifecycle.Edited
	ExpiresAt        = lifecycle.ExpiresAt
	Foreign          = lifecycle.Foreign
	GateOff          = lifecycle.GateOff
	GivesUpAt        = lifecycle.GivesUpAt
	OutOfTime        = lifecycle.OutOfTime
	Overdue          = lifecycle.Overdue
	Proof            = lifecycle.Proof
	Proves           = lifecycle.Proves
	Restamp          = lifecycle.Restamp
	Stamp            = lifecycle.Stamp
	Superseded       = lifecycle.Superseded
	WaitsUntil       = lifecycle.WaitsUntil
	Finished         = model.Finished
	Movable          = model.Movable
	NewPDBs          = model.NewPDBs
	OwnedByDaemonSet = model.OwnedByDaemonSet
	PodReady         = model.PodReady
	ProtectionOf     = model.ProtectionOf
	Tainted          = model.Tainted
	Ready            = model.NodeReady
	Taint            = model.DisruptedTaint
)

type (
	PDBs     = model.PDBs
	Handover = lifecycle.Handover
	Standing = lifecycle.Standing
)

func Blocker(node *corev1.Node, pods []*corev1.Pod, pdbs PDBs, now time.Time) string {
	return lifecycle.Blocker(node, pods, pdbs, now).String()
}

func Stopped(pool *v1.NodePool) string { return lifecycle.Stopped(pool).String() }

func (in Input) NewNodesBroken(pool string) string {
	return lifecycle.NewNodesBrokenIn(in.Snapshot, pool).String()
}

func (in Input) NeedsRoom(node *model.Node, pod *model.Pod) bool {
	return lifecycle.NeedsRoom(in.withPDBs(), node, pod)
}

func (in Input) LosesWork(node *model.Node) bool { return lifecycle.LosesWork(in.Snapshot, node) }

func (in Input) StuckDraining(node *model.Node) bool {
	return lifecycle.StuckDraining(in.withPDBs(), node)
}

func (in Input) HandOver(pods []*corev1.Pod, started time.Time, standingOf func(*corev1.Pod) Standing) Handover {
	return in.Pacing.HandOver(in.withPDBs(), pods, started, standingOf)
}

func (in Input) withPDBs() *model.Snapshot {
	snap := *in.Snapshot
	if in.PDBs != nil {
		snap.PDBs = in.PDBs
	}
	return &snap
}

const Resting = BackOff

type Hold = Protection

var Holds = Protections

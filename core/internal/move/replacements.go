package move

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

// fate is what becomes of a replacement when its move is rolled back.
type fate int

const (
	stays fate = iota
	goes
	goesUnlessPaused
)

// fateOf keeps a replacement for a protected pod, and for one that is serving unless the pool cannot
// afford the node. Even then, what would stop a move stops its removal; so does a handover, since a
// successor may be its workload's only ready pod. The pods are live, and fresh is later than in.
func fateOf(m *Move, in disruption.Input, fresh *model.Snapshot, node *model.Node, pods []*corev1.Pod) fate {
	movable := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return model.Movable(pod) })
	switch {
	case lifecycle.LosesWork(in.Snapshot, node) || slices.ContainsFunc(movable, func(pod *corev1.Pod) bool { return model.ProtectionOf(pod, fresh.Now).Active }):
		return stays
	case !slices.ContainsFunc(movable, model.PodReady):
		return goes
	case m.Step != Waiting || !exceedsLimits(fresh, m, node.Pool) || lifecycle.Blocker(node.Object, pods, fresh.PDBs, fresh.Now) != nil:
		return stays
	}
	return goesUnlessPaused
}

// exceedsLimits reports whether the move's replacements take the pool past its limits. It leaves out
// its own that have no instance, which the rollback deletes, and those of later moves that may yet be
// rolled back, since each of those answers for its own.
func exceedsLimits(snap *model.Snapshot, m *Move, poolName string) bool {
	pool := snap.Pool(poolName)
	counted := lo.Reject(snap.Nodes, func(node *model.Node, _ int) bool {
		other, found := Of(node.Claim)
		if !found || other.Step == Draining || slices.Contains(other.Remove, node.Claim.Name) {
			return false
		}
		if other.ID == m.ID {
			return !node.Launched
		}
		return cmp.Or(other.Started.Compare(m.Started), cmp.Compare(other.ID, m.ID)) > 0
	})
	return pool != nil && quota.NewMeter(snap).Pool(pool.NodePool, counted).Exceeded()
}

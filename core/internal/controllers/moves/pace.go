package moves

import (
	"maps"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// restFactor keeps planning to a fifth of one core, however large the cluster.
	restFactor = 4
	// idleFactor keeps it to half a percent while nothing changes. Time, prices and PDBs can still
	// make a move possible, so that rest is bounded, and more tightly for a small cluster.
	idleFactor  = 200
	idlePerNode = 200 * time.Millisecond
	longestIdle = time.Minute
)

// pace says when the loop has work to do. Only notice may be called from other goroutines.
type pace struct {
	// unticked and unplanned are set by a change that no tick, and no plan, has seen.
	unticked, unplanned atomic.Bool
	// nextTick and idleUntil are the longest to wait without a change. No plan is made before nextPlan.
	nextTick, nextPlan, idleUntil time.Time
}

func (p *pace) notice(change cluster.Change) {
	if before, after, _ := cluster.As[*corev1.Node](change); before == nil || after == nil || !heartbeat(before, after) {
		p.unticked.Store(true)
		p.unplanned.Store(true)
	}
}

// heartbeat reports whether nothing that disruption reads has changed in the node.
func heartbeat(before, after *corev1.Node) bool {
	return before.UID == after.UID && before.DeletionTimestamp.Equal(after.DeletionTimestamp) && disruption.Ready(before) == disruption.Ready(after) &&
		maps.Equal(before.Labels, after.Labels) && maps.Equal(before.Annotations, after.Annotations) &&
		equality.Semantic.DeepEqual(before.Spec, after.Spec) && equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable)
}

func (p *pace) tickDue(now time.Time) bool {
	return p.unticked.Swap(false) || !now.Before(p.nextTick) || p.planDue(now)
}

func (p *pace) ticked(now time.Time, rest time.Duration) { p.nextTick = now.Add(rest) }

func (p *pace) planDue(now time.Time) bool {
	return !now.Before(p.nextPlan) && (p.unplanned.Load() || !now.Before(p.idleUntil))
}

// planning comes before the plan's snapshot, so that no change falls between the two.
func (p *pace) planning() {
	p.unplanned.Store(false)
	p.idleUntil = time.Time{}
}

// planned sets the rest after a plan of the snapshot that ended now.
func (p *pace) planned(snap *model.Snapshot, now time.Time, least time.Duration, fruitless bool) {
	took := now.Sub(snap.Now)
	p.planAt(now.Add(max(least, restFactor*took)))
	if fruitless {
		p.idleUntil = now.Add(min(idleFactor*took, idlePerNode*time.Duration(len(snap.Nodes)), longestIdle))
	}
}

func (p *pace) planAt(at time.Time) { p.nextPlan = at }

// Package scaleup decides when provisioning plans and for which pods, and remembers what it found.
//
// A batch gathers the changes that call for a plan. A pass is the plan that follows one. A
// nomination says that pods are expected on a node, which keeps it from being removed.
//
// The caller's duties, in order:
//
//  1. Tell [Provisioner.Notice] of every change.
//  2. When [Provisioner.Due] says so, [Provisioner.Begin] a pass, and plan its pods.
//  3. Give the plan to [Pass.Planned], and each NodeClaim made for it to [Pass.Created].
//  4. Call [Pass.Finish] before the next pass, unless planning failed.
//
// The package is pure: it has no client, clock, logger or I/O.
package scaleup

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// refillGap bounds how often pods that bind have the buffers planned again. A rollout binds tens
// of pods a second, and each may take a placeholder's room.
const refillGap = 3 * time.Second

// Config is what a Provisioner is built from.
type Config struct {
	Settings view.Settings
	// Replan is the longest time between passes.
	Replan time.Duration
	// MinNomination is the least time for which a nomination lasts.
	MinNomination time.Duration
	// NodeClaim returns the NodeClaim of that name, or nil.
	NodeClaim func(name string) *v1.NodeClaim
	// Nominate records a nomination. It is called from the goroutines that call Pass's methods.
	Nominate func(Nomination)
}

// Provisioner is safe for concurrent use. After a restart, drains wait for its first pass.
type Provisioner struct {
	config Config

	mu      sync.Mutex
	batch   *batch
	refills *rate.Limiter
	// replanAt is zero from the start of a pass until Due is next called.
	replanAt time.Time
	// buffered is set while there are placeholders.
	buffered bool

	room atomic.Pointer[room]
}

// New returns a provisioner with no batch open.
func New(config Config) *Provisioner {
	return &Provisioner{
		config:  config,
		batch:   newBatch(config.Settings.BatchIdleDuration, config.Settings.BatchMaxDuration),
		refills: rate.NewLimiter(rate.Every(refillGap), 1),
	}
}

// Nudge opens a batch, if none is open.
func (p *Provisioner) Nudge(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.batch.nudge(now)
}

// Notice takes in a change of a pod, node, NodeClaim, NodePool or node class. before is nil for an
// object that is new, and after for one that has gone. It reports whether Due's answer may have changed.
func (p *Provisioner) Notice(before, after model.Object, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	closes := p.batch.closes
	startedToGo := before != nil && before.GetDeletionTimestamp() == nil && (after == nil || after.GetDeletionTimestamp() != nil)
	switch object := cmp.Or(after, before).(type) {
	case *corev1.Pod:
		old, _ := before.(*corev1.Pod)
		if after != nil {
			p.noticePod(old, object, now)
		}
	case *v1.NodeClaim:
		if startedToGo {
			p.noticeLoss(object, now)
		}
	case *corev1.Node:
		if startedToGo {
			p.batch.nudge(now)
		}
	case *v1.NodePool:
		if before == nil || before.GetGeneration() != object.Generation {
			p.batch.trigger(now)
		}
	case cloudprovider.NodeClass:
		p.batch.nudge(now)
	}
	return !p.batch.closes.Equal(closes)
}

func (p *Provisioner) noticePod(before, after *corev1.Pod, now time.Time) {
	bound := after.Spec.NodeName != "" && (before == nil || before.Spec.NodeName == "")
	switch {
	case waitsForCapacity(after) && (!waitsForCapacity(before) || before.UID != after.UID):
		p.batch.trigger(now)
	case bound && p.buffered && p.refills.AllowN(now, 1):
		p.batch.nudge(now)
	}
}

func waitsForCapacity(pod *corev1.Pod) bool {
	return pod != nil && model.WaitsForNode(pod)
}

func (p *Provisioner) noticeLoss(claim *v1.NodeClaim, now time.Time) {
	if claim.Status.NodeName != "" {
		p.batch.nudge(now)
	}
	// Unless we chose to remove it, nothing has replaced it yet, and it may have two minutes to live.
	if claim.Status.NodeName == "" || !meta.IsStatusConditionTrue(claim.Status.Conditions, v1.ConditionDisruptionReason) {
		p.batch.hurry(now)
	}
}

// Due reports whether to make a pass now: a batch has closed, or none is open and Replan has
// passed since the first call after the last pass. Otherwise next is when to ask again.
func (p *Provisioner) Due(now time.Time) (next time.Time, due bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replanAt.IsZero() {
		p.replanAt = now.Add(p.config.Replan)
	}
	next, due = p.batch.take(now)
	if next.IsZero() {
		next, due = p.replanAt, !now.Before(p.replanAt)
	}
	if due {
		p.replanAt = time.Time{}
	}
	return next, due
}

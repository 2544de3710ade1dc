package move

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cordon"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// tick is the work on one move in one call of Advance.
type tick struct {
	*Driver
	move *Move
	view View
	// progress belongs to this tick's goroutine.
	progress *Progress
}

// maxActions is the longest chain of actions: Confirm, LookLive, HandOver, Enter and a RollBack.
const maxActions = 5

// errPoolEdited puts a move off to the next tick, which judges it by the pool as it is now.
var errPoolEdited = errors.New("its NodePool was edited a moment ago")

// advance does what Next says until the move has to wait.
func (d *Driver) advance(ctx context.Context, in disruption.Input, m *Move) (err error) {
	c, deadline := d.config.Cluster, m.Deadline
	t := &tick{Driver: d, move: m, progress: d.memory.progressOf(m.ID), view: View{
		Input: in, Timing: d.config.Timing, NextAttempt: d.config.Evictor.NextAttempt, SurgeFailed: d.memory.surgeFailed,
		AwaitsDaemons: slices.ContainsFunc(m.New, c.AwaitsDaemons),
	}}
	for range maxActions {
		t.view.Now, t.view.Progress, t.view.Pacer = c.Now(), *t.progress, d.config.Evictor.Pacer(m.mustGoSince())
		action := Next(m, t.view)
		if _, waits := action.(Wait); waits {
			break
		}
		var again bool
		again, err = action.apply(ctx, t)
		if err != nil && ctx.Err() == nil {
			t.view.Failure = &Failure{Action: action, Err: err, Deadline: deadline}
		} else if err != nil || !again {
			break
		}
	}
	return err
}

func (Wait) apply(context.Context, *tick) (bool, error) { return false, nil }

func (a AwaitReplacement) apply(ctx context.Context, t *tick) (bool, error) {
	t.config.Observer.Awaiting(ctx, t.move, a)
	return false, nil
}

func (Taint) apply(ctx context.Context, t *tick) (bool, error) { return false, t.mark(ctx, t.move) }

func (Confirm) apply(ctx context.Context, t *tick) (bool, error) {
	stay, err := disruption.Confirm(ctx, t.config.Screen(t.view.Input), t.move.ID)
	if err != nil {
		return false, err
	}
	t.view.Confirmation = &Confirmation{Stay: stay}
	return true, nil
}

// A write that fails holds nothing up. The move then waits for kube-scheduler to see the others.
func (a TaintDrifted) apply(ctx context.Context, t *tick) (bool, error) {
	t.progress.DriftedChecked = true
	t.editNodes(ctx, a.Nodes, "tainting a drifted node", func(node *corev1.Node) { addTaint(node, model.DriftedTaint) })
	if a.Open {
		t.openReplacements(ctx)
	}
	t.progress.TaintedAt = t.config.Cluster.Now()
	return false, nil
}

func (t *tick) openReplacements(ctx context.Context) {
	t.editNodes(ctx, t.move.New, "opening a replacement", func(node *corev1.Node) { cordon.Lift(node, model.AnnotationHeldUntil) })
}

func (LookLive) apply(ctx context.Context, t *tick) (bool, error) {
	t.progress.DriftedChecked = true
	c := t.config.Cluster
	pauses, err := c.LivePauses(ctx)
	if err != nil {
		return false, err
	}
	// The budgets and policies that the move was judged by must still stand.
	for _, judged := range t.view.Input.Snapshot.Pools {
		if !slices.Contains(t.move.Pools, judged.Name) {
			continue
		}
		if pool, err := c.LivePool(ctx, judged.NodePool); err != nil {
			return false, err
		} else if pool.Generation != judged.Generation {
			return false, errPoolEdited
		}
	}
	live := &Live{Pauses: pauses, Nodes: map[string]*corev1.Node{}, Pods: map[string][]*corev1.Pod{}}
	for _, node := range t.move.Old {
		if node.Deleting || node.Object == nil {
			continue
		}
		object, nodeErr := c.LiveNode(ctx, node.Object)
		pods, podsErr := c.LivePods(ctx, node.Name)
		if err := errors.Join(nodeErr, podsErr); err != nil {
			return false, err
		}
		live.Nodes[node.Name], live.Pods[node.Name] = object, pods
	}
	t.view.Live = live
	return true, nil
}

// The move counts as at the step from before the first write, since a write that fails may have been made.
func (a Enter) apply(ctx context.Context, t *tick) (bool, error) {
	t.move.Step, t.move.Deadline = a.Step, a.Deadline
	return false, t.record(ctx, t.move.ID, a, slices.Concat(t.move.New, t.move.Old))
}

func (a HandOver) apply(ctx context.Context, t *tick) (bool, error) {
	if a.Enter.Step != "" {
		if _, err := a.Enter.apply(ctx, t); err != nil {
			return false, err
		}
	}
	turn := &Turn{HandOver: a}
	t.view.Turn = turn
	for _, pod := range a.Surge {
		if failed, err := t.config.Evictor.Surge(ctx, pod); err != nil {
			return false, err
		} else if failed {
			t.memory.noteFailedSurge(pod, t.config.Cluster.Now())
			turn.FailedSurge = pod
			return true, nil
		}
	}
	if a.Open {
		t.openReplacements(ctx)
	}
	// A workload cannot have recovered before its pod was evicted, and the API keeps whole seconds.
	now := t.config.Cluster.Now().Truncate(time.Second)
	for _, pod := range t.config.Evictor.EvictChosen(ctx, a.Evict, t.move.mustGoSince()) {
		t.progress.noteEviction(pod, now)
		turn.EvictedAt = now
	}
	return true, nil
}

// The step comes first, even if it seems to be on record: a NodeClaim that is deleted at an earlier
// step drops out of its move, which would then seem over.
func (a Drain) apply(ctx context.Context, t *tick) (bool, error) {
	if _, err := (Enter{Step: Draining, Deadline: a.Deadline}).apply(ctx, t); err != nil {
		return false, err
	}
	t.memory.watch(t.move.Record)
	var errs []error
	for _, node := range a.Nodes {
		errs = append(errs, t.config.Cluster.Delete(ctx, node.Claim, t.move.Record))
	}
	err := errors.Join(errs...)
	if err == nil && t.progress.firstEnd() {
		t.config.Observer.Removed(ctx, t.move, false)
	}
	return false, err
}

func (a Judge) apply(ctx context.Context, t *tick) (bool, error) {
	m := t.move
	// An earlier leader may have been stopped before it could tell.
	if len(m.Old) == len(m.Remove) && t.progress.firstEnd() {
		t.config.Observer.Removed(ctx, m, true)
	}
	if m.Roll {
		t.memory.judgeRoll(t.view.Input.Snapshot, m, a)
	}
	if !a.Done {
		return false, nil
	}
	t.memory.judgeUse(m, t.view.Now)
	if len(m.Old) == 0 {
		t.config.Observer.Finished(ctx, m)
	}
	return false, t.forget(ctx, m.New...)
}

func (a Spare) apply(ctx context.Context, t *tick) (bool, error) {
	t.config.Observer.Spared(ctx, t.move, a)
	return false, t.forget(ctx, a.Nodes...)
}

// A rollback is safe to cut short: a move that has lost a member is rolled back by the next tick.
func (a RollBack) apply(ctx context.Context, t *tick) (bool, error) {
	c, m := t.config.Cluster, t.move
	if t.progress.firstEnd() {
		t.memory.backOff(m, a, c.Generations, t.view.Now)
		t.config.Observer.RolledBack(ctx, m, a)
	}
	if err := t.forget(ctx, m.Old...); err != nil {
		return false, err
	}
	// The old nodes are opened first, so that the pods of a replacement that goes can return to them.
	var errs []error
	for _, node := range m.Old {
		if !node.Deleting && m.Step != Waiting {
			errs = append(errs, t.unmark(ctx, node))
		}
	}
	// What is left of a roll whose pods failed goes on being judged, and keeps the roll stopped.
	judged := m.Roll && a.Fault == PodsNotReady && a.costly()
	if judged {
		m.Step = Draining
		t.memory.watch(m.Record)
	}
	// If someone else is removing one of the old nodes, its pods need the replacements.
	needed := slices.ContainsFunc(m.Remove, func(name string) bool {
		claim := c.NodeClaim(name)
		return claim != nil && claim.DeletionTimestamp != nil
	})
	for _, node := range m.New {
		switch kept, err := t.keeps(ctx, node); {
		case err != nil:
			errs = append(errs, err)
		case kept && judged:
			errs = append(errs, t.record(ctx, m.ID, Enter{Step: Draining, Deadline: c.Now()}, []*model.Node{node}))
		case kept || needed:
			errs = append(errs, t.forget(ctx, node))
		default:
			errs = append(errs, c.Delete(ctx, node.Claim, m.Record))
		}
	}
	return false, errors.Join(errs...)
}

// keeps reports whether a replacement outlives its move.
func (t *tick) keeps(ctx context.Context, node *model.Node) (bool, error) {
	if node.Object == nil {
		return false, nil
	}
	c := t.config.Cluster
	pods, err := c.LivePods(ctx, node.Name)
	if err != nil {
		return false, err
	}
	if fate := fateOf(t.move, t.view.Input, c.Snapshot(), node, pods); fate != goesUnlessPaused {
		return fate == stays, nil
	}
	pauses, err := c.LivePauses(ctx)
	return pauses.Holds(node.Pool), err
}

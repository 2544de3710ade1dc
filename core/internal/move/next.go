package move

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Next returns the one thing to do for the move now. It reads no clock and writes nothing.
//
// Some actions add to the view, and Next is then asked again. A tick that meets no obstacle goes
//
//	Confirm -> LookLive -> HandOver, or Drain once no pod is left to hand over
//
// so no pod is touched and no NodeClaim deleted without both checks in that same tick.
func Next(m *Move, v View) Action {
	switch {
	case v.Failure != nil:
		return afterFailure(m, v)
	case v.Turn != nil:
		return afterTurn(m, v)
	case m.Step == Draining:
		return whileDraining(m, v)
	case v.Live != nil:
		return afterLastLook(m, v)
	case v.Confirmation != nil:
		return afterConfirmation(m, v)
	}
	return beforeChecks(m, v)
}

func beforeChecks(m *Move, v View) Action {
	snap := v.Input.Snapshot
	overdue := snap.Now.After(m.Deadline)
	starting, isStarting := lo.Find(m.New, func(node *model.Node) bool { return !node.Initialized || node.Broken })
	switch {
	case len(m.Old) < len(m.Remove) || slices.ContainsFunc(m.Old, func(node *model.Node) bool { return node.Object == nil }):
		return RollBack{Reason: NodeLost, Detail: "one of its nodes went away, or a restart cut it short"}
	case len(m.New) < m.Replacements:
		return RollBack{Reason: ReplacementLost, Fault: ReplacementNotReady, Detail: "a replacement could not be launched, or was deleted"}
	case slices.ContainsFunc(m.Pools, snap.Pauses.Holds):
		return RollBack{Reason: Paused, Detail: "removals were paused"}
	case m.Cause.Saves() && slices.ContainsFunc(m.Pools, func(pool string) bool { return neverConsolidates(snap.Pool(pool)) }):
		return RollBack{Reason: ConsolidationOff, Detail: "consolidation was turned off"}
	case m.Roll && slices.ContainsFunc(m.New, lifecycle.Superseded):
		return RollBack{Reason: ReplacementDrifted, Fault: ReplacementNotReady, Detail: "a replacement has drifted itself"}
	case v.Progress.TaintedAt.IsZero() || slices.ContainsFunc(m.Old, func(node *model.Node) bool { return !model.Tainted(node.Object) }):
		return Taint{}
	case isStarting && overdue:
		detail := fmt.Sprintf("replacement %s was not ready in time: %s", starting.Claim.Name, lacking(starting))
		return RollBack{Reason: ReplacementTimedOut, Fault: ReplacementNotReady, Detail: detail}
	case isStarting:
		return AwaitReplacement{Node: starting, Lacks: lacking(starting)}
	case v.Now.Sub(v.Progress.TaintedAt) < v.Timing.TaintSettle:
		// kube-scheduler may still bind a pod that it chose the node for before it saw the taint.
		return Wait{}
	case m.Step == Waiting && v.AwaitsDaemons && !overdue:
		return Wait{}
	}
	if handOver, idle := idleHandover(m, v); idle {
		return handOver
	}
	return Confirm{}
}

func afterConfirmation(m *Move, v View) Action {
	if stay := v.Confirmation.Stay; stay != nil {
		return RollBack{Reason: NotConfirmed, Detail: stay.String()}
	}
	if m.Cause.Rolls() && m.Step == Waiting && !v.Progress.DriftedChecked {
		if taint, needed := avoidDrifted(v.Input.Snapshot, m); needed {
			return taint
		}
	}
	return LookLive{}
}

func afterLastLook(m *Move, v View) Action {
	if rollBack, found := objection(m, v); found {
		return rollBack
	}
	s := surveyPods(m, v, v.Live.Pods)
	switch {
	case s.Returned != nil:
		detail := fmt.Sprintf("pod %s/%s tolerates the taint and has come to a node that is to go", s.Returned.Namespace, s.Returned.Name)
		return RollBack{Reason: PodReturned, Detail: detail}
	case m.Cause.Saves() && float64(s.Outages)*v.Input.OutageCost > max(m.Saving, 0):
		return RollBack{Reason: OutageNotWorthIt, Detail: "it would take down a single replica, which its saving is not worth"}
	case !s.over() && !outOfTime(m, v):
		return checkedHandover(m, v, s)
	}
	switch why := refusal(m, v, v.Live.Pods); {
	case why == nil:
		return Drain{Nodes: m.Old, Deadline: v.Now.Add(v.Timing.Trust)}
	case m.Step != Waiting && v.Now.Before(m.Deadline):
		// The PDBs of surging pods have been taken on trust so far, and count a successor a little late.
		return Wait{}
	default:
		return RollBack{Reason: EvictionRefused, Detail: why.Message}
	}
}

// afterTurn ends the waits of a handover that have run out, and extends the deadline of one that makes progress.
func afterTurn(m *Move, v View) Action {
	in, s := v.Input, v.Turn.HandOver.survey
	if pod := v.Turn.FailedSurge; pod != nil {
		return successorsNotReady(m, v, SurgeFailed, fmt.Sprintf("pod %s/%s got no ready successor", pod.Namespace, pod.Name))
	}
	if m.Step != Evicting {
		return Wait{}
	}
	if ends := lifecycle.GivesUpAt(m.Started, cmp.Or(v.Turn.EvictedAt, s.progress), in.SuccessorTimeout); ends.After(m.Deadline) {
		return Enter{Step: Evicting, Deadline: v.Now.Add(withSlack(ends.Sub(v.Now)))}
	}
	if stuck := cmp.Or(s.awaited, lo.FirstOrEmpty(s.Evict)); stuck != nil && in.Snapshot.Now.After(m.Deadline) {
		return successorsNotReady(m, v, SuccessorTimedOut, fmt.Sprintf("%s gained no ready pod within %s", model.WorkloadOf(stuck), in.SuccessorTimeout))
	}
	return Wait{}
}

// afterFailure has a failed read or write tried again until the deadline. Once the step Draining may
// have been written, only whileDraining can tell whether the move may still turn back.
func afterFailure(m *Move, v View) Action {
	if m.Step == Draining || !v.Input.Snapshot.Now.After(v.Failure.Deadline) {
		return Wait{}
	}
	switch v.Failure.Action.(type) {
	case RollBack:
		return Wait{}
	case Taint:
		return RollBack{Reason: RequestsFailed, Detail: "its nodes could not be tainted"}
	}
	return RollBack{Reason: RequestsFailed, Detail: "it ran out of time: " + v.Failure.Err.Error()}
}

// whileDraining checks again before it deletes the NodeClaims that a restart or an error has left.
func whileDraining(m *Move, v View) Action {
	left := lo.Reject(m.Old, func(node *model.Node, _ int) bool { return node.Deleting })
	giveUp := func(reason Reason, detail string) Action {
		if len(left) == len(m.Remove) {
			return RollBack{Reason: reason, Detail: detail}
		}
		return Spare{Nodes: left, Reason: reason, Detail: detail}
	}
	switch {
	case len(left) == 0:
		return judge(m, v)
	case len(m.New) < m.Replacements || slices.ContainsFunc(m.New, func(node *model.Node) bool { return node.Broken }):
		return giveUp(ReplacementLost, "a replacement was lost")
	case v.Confirmation == nil:
		return Confirm{}
	case v.Confirmation.Stay != nil:
		return giveUp(NotConfirmed, v.Confirmation.Stay.String())
	case v.Live == nil:
		return LookLive{}
	}
	if rollBack, found := objection(m, v); found {
		return giveUp(rollBack.Reason, rollBack.Detail)
	}
	if why := refusal(m, v, v.Live.Pods); why != nil {
		return giveUp(EvictionRefused, why.Message)
	}
	return Drain{Nodes: left, Deadline: v.Now.Add(v.Timing.Trust)}
}

// objection compares the old nodes as the API server has them with those that the planner judged.
// PDBs are left to refusal, since a surge has yet to change what they allow.
func objection(m *Move, v View) (RollBack, bool) {
	for _, judged := range m.Old {
		if judged.Deleting {
			continue
		}
		node, pods := v.Live.Nodes[judged.Name], v.Live.Pods[judged.Name]
		landed, hasLanded := lo.Find(pods, func(pod *corev1.Pod) bool {
			return model.Movable(pod) && !slices.ContainsFunc(judged.Pods, func(known *model.Pod) bool { return known.Object.UID == pod.UID })
		})
		switch {
		case v.Live.Pauses.Holds(judged.Pool):
			// Not blameless: the view is stale, and without a back-off would start the move again.
			return RollBack{Reason: PausedAtLastLook, Detail: v.Live.Pauses.Why(judged.Pool)}, true
		case node == nil:
			return RollBack{Reason: NodeLost, Detail: "node " + judged.Name + " went away"}, true
		case !model.Tainted(node):
			return RollBack{Reason: TaintRemoved, Detail: "the taint was taken off node " + node.Name}, true
		case hasLanded:
			return RollBack{Reason: PodLanded, Detail: fmt.Sprintf("pod %s/%s has just landed on node %s", landed.Namespace, landed.Name, node.Name)}, true
		case m.Cause == disruption.CauseExpired:
			continue
		case m.Cause.Overrides(judged.Claim):
			pods = nil
		}
		if why := lifecycle.Blocker(node, pods, nil, v.Now); why != nil {
			return RollBack{Reason: DoNotDisrupt, Detail: why.Message}, true
		}
	}
	return RollBack{}, false
}

// refusal says why one of the pods, which are by node name, could not be evicted now.
func refusal(m *Move, v View, pods map[string][]*corev1.Pod) *lifecycle.Reason {
	for _, node := range m.Old {
		if node.Object == nil || m.Cause.Overrides(node.Claim) {
			continue
		}
		if why := lifecycle.Blocker(node.Object, pods[node.Name], v.Input.Snapshot.PDBs, v.Now); why != nil {
			return why
		}
	}
	return nil
}

// successorsNotReady blames the new nodes only if one of the successors is on such a node.
func successorsNotReady(m *Move, v View, reason Reason, detail string) RollBack {
	if found := verdictOn(v.Input.Snapshot, m, 0); found.fault != "" {
		return RollBack{Reason: reason, Fault: PodsNotReady, Detail: detail + ": " + found.message}
	}
	return RollBack{Reason: reason, Detail: detail}
}

func neverConsolidates(pool *model.Pool) bool {
	return pool != nil && pool.Spec.Disruption.ConsolidateAfter == v1.Never
}

// lacking says in words what keeps a replacement from being ready.
func lacking(node *model.Node) string {
	for _, kind := range []string{v1.ConditionLaunched, v1.ConditionRegistered, v1.ConditionInitialized} {
		if condition := lo.FromPtr(meta.FindStatusCondition(node.Claim.Status.Conditions, kind)); condition.Status != metav1.ConditionTrue {
			return cmp.Or(condition.Message, "it is not "+kind+" yet")
		}
	}
	return "the node is not Ready"
}

package move

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// survey is how far a move has come in getting its serving pods off its old nodes.
type survey struct {
	lifecycle.Handover
	// awaited is a pod, evicted or not, whose workload the move waits for.
	awaited *corev1.Pod
	// progress is when one of the awaited workloads last gained a pod.
	progress time.Time
	// deferred is set if pods are left out of Evict and Surge while the replacements are held.
	deferred bool
}

func (s survey) over() bool { return s.Done() && s.awaited == nil && !s.deferred }

func (s survey) evicts() bool { return len(s.Evict) > 0 || s.awaited != nil || s.deferred }

// mustGoSince is zero for a move that is made for a saving, which excuses no replica that is down.
func (m *Move) mustGoSince() time.Time {
	if m.Cause.Saves() {
		return time.Time{}
	}
	return m.Started
}

// surveyPods takes the old nodes' pods by node name.
func surveyPods(m *Move, v View, byNode map[string][]*corev1.Pod) survey {
	in := v.Input
	var s survey
	pods := lo.FlatMap(m.Old, func(node *model.Node, _ int) []*corev1.Pod { return byNode[node.Name] })
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return v.Pacer.Memory.Evicted(pod, v.Now) })
	s.Handover = v.Pacer.HandOver(in.Snapshot, pods, m.Started, v.Pacer.Standing)
	// A pod whose surge has failed before, though new nodes work, has shown that it cannot run twice.
	if m.Cause == disruption.CauseExpired && !slices.ContainsFunc(m.Pools, func(pool string) bool { return lifecycle.NewNodesBrokenIn(in.Snapshot, pool) != nil }) {
		s.Surge = slices.DeleteFunc(s.Surge, v.SurgeFailed)
	}
	await := func(pod *corev1.Pod) {
		s.awaited, s.progress = pod, lo.Latest(s.progress, v.Pacer.Standing(pod).Progress)
	}
	for _, pod := range s.Wait {
		if !model.Released(pod) {
			await(pod)
		}
	}
	// An expired node may have gone ahead with no place for its pods.
	if m.Cause != disruption.CauseExpired || m.Replacements > 0 {
		for _, first := range v.Progress.FirstEvictions {
			if !v.Pacer.Standing(first.Pod).Recovered(first.At) {
				await(first.Pod)
			}
		}
	}
	deferred, due := deferredPods(in.Snapshot, m), len(s.Evict)+len(s.Surge)
	isDeferred := func(pod *corev1.Pod) bool { return deferred.Has(pod.UID) }
	s.Evict, s.Surge = slices.DeleteFunc(s.Evict, isDeferred), slices.DeleteFunc(s.Surge, isDeferred)
	s.deferred = len(s.Evict)+len(s.Surge) < due
	return s
}

// idleHandover finds from the snapshot alone whether a move that has begun its handover only waits.
// Waits may last minutes, so the move is checked, and the API server asked, only when there is
// something to do. The action of an idle move releases and evicts nothing.
func idleHandover(m *Move, v View) (action HandOver, idle bool) {
	if m.Step == Waiting {
		return HandOver{}, false
	}
	pods := map[string][]*corev1.Pod{}
	for _, node := range m.Old {
		pods[node.Name] = lo.Map(node.Pods, func(pod *model.Pod, _ int) *corev1.Pod { return pod.Object })
	}
	s := surveyPods(m, v, pods)
	if s.over() {
		idle = refusal(m, v, pods) != nil && v.Input.Snapshot.Now.Before(m.Deadline)
	} else {
		due := slices.ContainsFunc(s.Evict, func(pod *corev1.Pod) bool { return v.NextAttempt(pod) == 0 })
		idle = len(s.Surge) == 0 && !due && !outOfTime(m, v) && (m.Step == Evicting || !s.evicts())
	}
	return s.watch(m, v), idle
}

// watch is the part of a handover that needs no checks: it follows the surges that have begun, and
// ends the holds that deferred pods wait for.
func (s survey) watch(m *Move, v View) HandOver {
	return HandOver{
		Surge:  lo.Filter(s.Wait, func(pod *corev1.Pod, _ int) bool { return model.Released(pod) }),
		Open:   s.deferred && seated(v.Input.Snapshot, m, slices.Concat(s.Evict, s.Surge, s.Wait)),
		survey: s,
	}
}

// checkedHandover is the action of a move that has just passed its checks.
func checkedHandover(m *Move, v View, s survey) HandOver {
	action := s.watch(m, v)
	action.Surge, action.Evict = slices.Concat(s.Surge, action.Surge), s.Evict
	switch {
	case s.evicts() && m.Step != Evicting:
		action.Enter = Enter{Step: Evicting, Deadline: v.Now.Add(withSlack(v.Input.SuccessorTimeout))}
	case m.Step == Waiting:
		action.Enter = Enter{Step: Surging, Deadline: v.Now.Add(v.Timing.Surge)}
	}
	return action
}

// outOfTime reports whether the handover must give way for an expired node's deadline. It does
// not while the new nodes are untried, since its wait may be for ones that do not work.
func outOfTime(m *Move, v View) bool {
	return m.Cause == disruption.CauseExpired && slices.ContainsFunc(m.Old, func(node *model.Node) bool {
		return v.Input.Rolls[node.Pool].Proven && lifecycle.OutOfTime(node.Claim, m.Started, v.Input.Snapshot.Now)
	})
}

// withSlack lengthens a wait by a tenth, so that its deadline is not written again at every turn.
func withSlack(wait time.Duration) time.Duration { return wait + max(wait/10, time.Second) }

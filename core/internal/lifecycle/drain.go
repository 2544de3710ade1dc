package lifecycle

import (
	"cmp"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// stuckAfter is how long past its deletion timestamp a pod is still awaited. A kubelet that
	// works has killed it within seconds.
	stuckAfter = time.Minute
	// poolWait lets a pool be deleted and made again. Any longer wait would only slow a teardown.
	poolWait = 30 * time.Second
)

// Room is what provisioning has found for the pods of deleting nodes.
type Room interface {
	// AwaitsRoom reports whether the node for the pod's successor is not ready yet.
	AwaitsRoom(*corev1.Pod) bool
	// Stranded reports whether no node, old or new, can take its successor.
	Stranded(*corev1.Pod) bool
	// Unplaced counts the pending pods of its workload that no node, old or new, can take.
	Unplaced(*corev1.Pod) int
}

// Drain is a node that is being deleted.
type Drain struct {
	Node *corev1.Node
	// Claim may be nil.
	Claim *v1.NodeClaim
	// Pods are all those bound to the node.
	Pods []*corev1.Pod
	Room Room
	// Placed is set if a move has found room for the pods already.
	Placed bool
	// Withheld, if set, names pods that the node's move keeps back for now.
	Withheld func(*corev1.Pod) bool
}

// Action is what a drain does about a pod now.
type Action string

// Actions that write.
const (
	// EvictInTurn evicts the pod if Pacer.Choose then chooses it.
	EvictInTurn Action = "EvictInTurn"
	// EvictNow evicts it whatever becomes of its workload. A PDB may still refuse.
	EvictNow Action = "EvictNow"
	// EvictOrDelete is EvictNow, and Delete if that is refused. The cloud is about to take the
	// node, so the pod ends either way. Deleted, it ends cleanly and its successor starts sooner.
	EvictOrDelete Action = "EvictOrDelete"
	// Delete deletes it whatever protects it, with the grace of GraceUntil for Step.Deadline.
	Delete Action = "Delete"
	// Surge applies Release to it. If that is refused, the pod is evicted now.
	Surge Action = "Surge"
	// GiveBack applies Restore to a released pod whose Deployment has gone or been scaled to zero.
	// No successor will come, so a PDB might refuse its eviction for ever. Its owners delete it.
	GiveBack Action = "GiveBack"
)

// Actions that wait.
const (
	// AwaitExit waits for a pod that has been evicted or deleted.
	AwaitExit Action = "AwaitExit"
	// AwaitWave waits for the pods that leave before it.
	AwaitWave Action = "AwaitWave"
	// AwaitProtection waits for its do-not-disrupt annotation to go or run out.
	AwaitProtection Action = "AwaitProtection"
	// AwaitWork waits for it to finish, since its work would be lost.
	AwaitWork Action = "AwaitWork"
	// AwaitMove waits while it is withheld.
	AwaitMove Action = "AwaitMove"
	// AwaitRoom waits for the node that is starting for its successor.
	AwaitRoom Action = "AwaitRoom"
	// AwaitTurn waits for more of its workload to be available, until Step.Deadline.
	AwaitTurn Action = "AwaitTurn"
	// AwaitSuccessor waits for the successor of a released pod.
	AwaitSuccessor Action = "AwaitSuccessor"
)

// Step is an action on one pod.
type Step struct {
	Pod    *corev1.Pod
	Action Action
	// Deadline is set for Delete, EvictOrDelete and AwaitTurn.
	Deadline time.Time
	// Reason is set for AwaitWork, and for EvictNow if a single replica gets no successor first.
	Reason *Reason
}

// Drain returns a step for each pod that the drain waits for, and none once the node is drained.
// The Pacer's MustGoSince is when the drain began. Ask at least once a minute, or the waits begin again.
func (p Pacer) Drain(d Drain) []Step {
	awaited := lo.Filter(d.Pods, func(pod *corev1.Pod, _ int) bool { return Drainable(pod, p.Now) })
	present := firstWave(awaited)
	steps := lo.Map(awaited, func(pod *corev1.Pod, _ int) Step { return p.unpaced(d, pod, present) })
	p.excuseUnplaced(d, PodsTo(EvictInTurn, steps))
	for i, step := range steps {
		if step.Action == EvictInTurn {
			steps[i] = p.paced(d, step.Pod)
		}
	}
	return steps
}

// PodsTo returns the pods of the steps that have the action.
func PodsTo(action Action, steps []Step) []*corev1.Pod {
	return lo.FilterMap(steps, func(step Step, _ int) (*corev1.Pod, bool) { return step.Pod, step.Action == action })
}

// unpaced decides on a pod by itself. EvictInTurn leaves it to its workload.
func (p Pacer) unpaced(d Drain, pod *corev1.Pod, presentWave int) Step {
	deadline, stopping := Deadline(d.Claim), pod.DeletionTimestamp != nil
	reclaimedAt, reclaimed := reclaimTime(d.Claim)
	late := reclaimed && !stopping && !model.OwnedByDaemonSet(pod) && !p.Now.Before(lastSafeMoment(pod, reclaimedAt))
	step := Step{Pod: pod, Action: EvictInTurn}
	switch {
	case late && p.SuccessorTimeout > 0 && !p.Memory.Evicted(pod, p.Now):
		step.Action, step.Deadline = EvictOrDelete, reclaimedAt
	case overdue(pod, deadline, p.Now):
		step.Action, step.Deadline = Delete, deadline
	case stopping || p.Memory.Evicted(pod, p.Now):
		step.Action = AwaitExit
	case model.ProtectionOf(pod, p.Now).Active:
		step.Action = AwaitProtection
	case wave(pod) != presentWave:
		step.Action = AwaitWave
	case late:
		step.Action = EvictNow
	case d.Withheld != nil && d.Withheld(pod):
		step.Action = AwaitMove
	}
	return step
}

// paced decides on a pod by its workload.
func (p Pacer) paced(d Drain, pod *corev1.Pod) Step {
	workload := lo.FromPtr(p.Cluster.Workload(model.WorkloadOf(pod)))
	if drainSparesWork(d.Claim) {
		if lost := irreplaceable(pod, workload.Job, p.Cluster.Pool(d.Claim.Labels[v1.LabelNodePool]), p.Now); lost != nil {
			return Step{Pod: pod, Action: AwaitWork, Reason: lost}
		}
	}
	if model.Released(pod) && lo.FromPtr(workload.Replicas) == 0 {
		return Step{Pod: pod, Action: GiveBack}
	}
	w := p.Memory.waitsOf(pod, p.Now)
	w.room = sinceIf(!d.Placed && d.Room.AwaitsRoom(pod), w.room, p.Now)
	w.pool = sinceIf(p.poolGone(d.Node) && d.Room.Stranded(pod), w.pool, p.Now)
	step := p.afterWaits(pod, p.Standing(pod), w)
	w.turn = sinceIf(step.Action == AwaitTurn || step.Action == EvictNow, w.turn, p.Now)
	p.Memory.setWaits(pod, w, p.Now)
	return step
}

// waits says since when a drain has waited on a pod's account. A time is zero if it does not wait for that.
type waits struct {
	room, turn time.Time
	// pool is set while the node's pool has been deleted, and no other can take the pod.
	pool time.Time
}

// afterWaits decides on a pod that has waited so long. The node goes whatever happens, so each wait has an end.
func (p Pacer) afterWaits(pod *corev1.Pod, standing Standing, w waits) Step {
	turn, released := standing.TurnOf(pod), model.Released(pod)
	givesUp := GivesUpAt(cmp.Or(w.turn, p.Now), standing.Progress, p.SuccessorTimeout)
	step := Step{Pod: pod, Action: EvictNow}
	switch {
	case !Serves(pod):
		step.Action = EvictInTurn
	case !w.pool.IsZero() && p.Now.Sub(w.pool) >= poolWait:
	case !released && !w.room.IsZero() && p.Now.Before(w.room.Add(p.SuccessorTimeout)):
		step.Action = AwaitRoom
	case turn == TurnSurge:
		step.Action = Surge
	case turn == TurnWait && released:
		step.Reason = SurgeFailure(pod, p.Now)
		if step.Reason == nil {
			step.Action = AwaitSuccessor
		}
	case turn == TurnOutage || p.SuccessorTimeout == 0:
	case turn == TurnEvict:
		step.Action = EvictInTurn
	case p.Now.Before(givesUp):
		step.Action, step.Deadline = AwaitTurn, givesUp
	}
	if step.Action == EvictNow && turn == TurnOutage {
		step.Reason = p.surgeObstacle(pod)
	}
	return step
}

func (p Pacer) poolGone(node *corev1.Node) bool {
	name := node.Labels[v1.LabelNodePool]
	pool := p.Cluster.Pool(name)
	return name != "" && (pool == nil || pool.DeletionTimestamp != nil)
}

// sinceIf returns when a wait began, or zero if there is none.
func sinceIf(waiting bool, since, now time.Time) time.Time {
	switch {
	case !waiting:
		return time.Time{}
	case since.IsZero():
		return now
	}
	return since
}

// Drainable reports whether a drain evicts and awaits the pod.
func Drainable(pod *corev1.Pod, now time.Time) bool {
	return model.Evictable(pod) && (pod.DeletionTimestamp == nil || now.Sub(pod.DeletionTimestamp.Time) <= stuckAfter)
}

func firstWave(pods []*corev1.Pod) int {
	return lo.Min(lo.Map(pods, func(pod *corev1.Pod, _ int) int { return wave(pod) }))
}

// wave orders pods so that those which others depend on leave last: ordinary pods, daemon pods,
// critical pods, and then critical daemon pods.
func wave(pod *corev1.Pod) (n int) {
	if name := pod.Spec.PriorityClassName; name == "system-cluster-critical" || name == "system-node-critical" {
		n += 2
	}
	if model.OwnedByDaemonSet(pod) {
		n++
	}
	return n
}

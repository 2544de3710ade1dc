package move

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const saving, drift, expiry = disruption.CauseUnderutilized, disruption.CauseDrifted, disruption.CauseExpired

// decide asks Next about a move whose taint has settled, does the checks that it asks for, and returns
// the first action that is not a check.
func decide(f *fake) Action {
	in := f.input(f.look())
	m := Gather(in.Snapshot.Nodes)[0]
	t := &tick{Driver: f.Driver, move: m, progress: &Progress{}, view: View{
		Input: in, Now: f.now, Timing: timing, Pacer: f.Pacer(m.mustGoSince()), NextAttempt: f.NextAttempt, SurgeFailed: f.memory.surgeFailed,
		AwaitsDaemons: f.awaitsDaemons, Progress: Progress{TaintedAt: began.Add(-timing.TaintSettle)},
	}}
	for range maxActions {
		switch action := Next(m, t.view).(type) {
		case Confirm, LookLive:
			if _, err := action.apply(context.Background(), t); err != nil {
				t.view.Failure = &Failure{Action: action, Err: err, Deadline: m.Deadline}
			}
		default:
			return action
		}
	}
	return nil
}

func given(cause disruption.Cause, step Step, events ...func(*fake)) *fake {
	f := newFake()
	f.underway(cause, step)
	return f.do(events...)
}

func atLastLook(change func(*corev1.Node, *[]*corev1.Pod, model.Pauses)) func(*fake) {
	return func(f *fake) { f.live = change }
}

var (
	overdue     = after(timing.Replacement + time.Second)
	pausedLate  = atLastLook(func(_ *corev1.Node, _ *[]*corev1.Pod, pauses model.Pauses) { pauses["default"] = "" })
	untaintLate = atLastLook(func(node *corev1.Node, _ *[]*corev1.Pod, _ model.Pauses) { node.Spec.Taints = nil })
	protectLate = atLastLook(func(_ *corev1.Node, pods *[]*corev1.Pod, _ model.Pauses) {
		for _, pod := range *pods {
			protect(&pod.ObjectMeta)
		}
	})
)

func landLate(f *fake) {
	f.live = func(_ *corev1.Node, pods *[]*corev1.Pod, _ model.Pauses) {
		*pods = append(*pods, f.pod("late", "late", "old", false))
	}
}

func unlaunched(f *fake) {
	drop[*corev1.Node](f, "new")
	edit(f, "new", func(claim *v1.NodeClaim) { claim.Status = v1.NodeClaimStatus{} })
}

func single(f *fake) { f.deploy("solo", "old") }

func gracePeriod(f *fake) {
	edit(f, "old", func(claim *v1.NodeClaim) { claim.Spec.TerminationGracePeriod = "1h" })
}

func recreates(f *fake) {
	edit(f, "solo", func(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType })
}

func expired(f *fake) { edit(f, "old", func(claim *v1.NodeClaim) { claim.Spec.ExpireAfter = "55m" }) }

func nearDeadline(f *fake) {
	f.do(expired, after(14*time.Minute+30*time.Second))
	edit(f, "old", func(claim *v1.NodeClaim) { claim.Spec.TerminationGracePeriod = "20m" })
}

// secondOld adds the empty node "old-2" to the move.
func secondOld(f *fake) {
	f.addNode("old-2", 2)
	edit(f, "old-2", func(node *corev1.Node) { addTaint(node, model.DisruptedTaint) })
	record, _ := Of(f.NodeClaim("old"))
	record.Remove = append(record.Remove, "old-2")
	for _, name := range []string{"old", "old-2", "new"} {
		edit(f, name, record.Put)
	}
}

var _ = DescribeTable("A move is rolled back",
	func(reason Reason, fault Fault, cause disruption.Cause, step Step, events ...func(*fake)) {
		Expect(decide(given(cause, step, events...))).To(And(BeAssignableToTypeOf(RollBack{}), HaveField("Reason", reason), HaveField("Fault", fault)))
	},
	Entry("if someone deletes an old NodeClaim", NodeLost, Fault(""), saving, Waiting, deleting("old")),
	Entry("if an old Node has gone", NodeLost, Fault(""), saving, Waiting, func(f *fake) { drop[*corev1.Node](f, "old") }),
	Entry("if a replacement is deleted", ReplacementLost, ReplacementNotReady, drift, Evicting, deleting("new")),
	Entry("by a pause", Paused, Fault(""), drift, Evicting, pause),
	Entry("if consolidation is turned off", ConsolidationOff, Fault(""), saving, Waiting, func(f *fake) {
		edit(f, "default", func(pool *v1.NodePool) { pool.Spec.Disruption.ConsolidateAfter = v1.Never })
	}),
	Entry("if a roll's replacement has drifted", ReplacementDrifted, ReplacementNotReady, drift, Waiting, drifted("new")),
	Entry("if a replacement is not launched in time", ReplacementTimedOut, ReplacementNotReady, saving, Waiting, unlaunched, overdue),
	Entry("if a replacement is not Ready at the deadline", ReplacementTimedOut, ReplacementNotReady, saving, Waiting, notReady("new"), overdue),
	Entry("if the planner no longer allows it", NotConfirmed, Fault(""), saving, Waiting, protectPod("web-0")),
	Entry("by a pause that only the last look shows", PausedAtLastLook, Fault(""), saving, Waiting, pausedLate),
	Entry("if the last look finds no taint", TaintRemoved, Fault(""), saving, Waiting, untaintLate),
	Entry("if the last look finds a pod that the planner has not seen", PodLanded, Fault(""), drift, Waiting, landLate),
	Entry("if the last look finds a pod protected", DoNotDisrupt, Fault(""), drift, Waiting, protectLate),
	Entry("if the last look finds the node protected, even with a grace period", DoNotDisrupt, Fault(""), drift, Waiting, gracePeriod,
		atLastLook(func(node *corev1.Node, _ *[]*corev1.Pod, _ model.Pauses) { protect(&node.ObjectMeta) })),
	Entry("if a PDB still refuses at the handover's deadline", EvictionRefused, Fault(""), saving, Evicting, pdb("web", 0), overdue),
	Entry("if the last look still fails at the deadline", RequestsFailed, Fault(""), saving, Waiting, refuse("read pods"), overdue),
	Entry("if a workload's only pod has come to the node in spite of the taint", PodReturned, Fault(""), drift, Evicting, after(time.Second), func(f *fake) {
		single(f)
		pod := f.pod("solo", "solo-0", "old", true)
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		f.set(pod)
	}),
	Entry("if a single replica has come to cost more than the saving", OutageNotWorthIt, Fault(""), saving, Evicting, single, recreates),
	Entry("at Draining if nothing is deleted yet and a replacement is lost", ReplacementLost, Fault(""), saving, Draining, notReady("new")),
	Entry("at Draining if nothing is deleted yet and the planner objects", NotConfirmed, Fault(""), saving, Draining, protectPod("web-0")),
	Entry("at Draining if nothing is deleted yet and the last look objects", PodLanded, Fault(""), saving, Draining, landLate),
)

var _ = DescribeTable("Otherwise the next action is",
	func(want Action, cause disruption.Cause, step Step, events ...func(*fake)) {
		Expect(decide(given(cause, step, events...))).To(BeAssignableToTypeOf(want))
	},
	Entry("Taint for a node that has lost its taint", Taint{}, saving, Waiting, func(f *fake) {
		edit(f, "old", func(node *corev1.Node) { node.Spec.Taints = nil })
	}),
	Entry("AwaitReplacement within the deadline", AwaitReplacement{}, saving, Waiting, unlaunched),
	Entry("Wait while the taint settles", Wait{}, saving, Waiting, after(-time.Second)),
	Entry("Wait for a replacement's daemon pods", Wait{}, saving, Waiting, func(f *fake) { f.awaitsDaemons = true }),
	Entry("HandOver at the deadline, whatever the daemon pods", HandOver{}, saving, Waiting, func(f *fake) { f.awaitsDaemons = true }, overdue),
	Entry("Wait after a failed last look", Wait{}, saving, Waiting, refuse("read pauses")),
	Entry("Wait if the pool has just been edited", Wait{}, saving, Waiting, refuse("pool is edited")),
	Entry("Wait after a failure at Draining, however late", Wait{}, saving, Draining, refuse("read node"), overdue),
	Entry("TaintDrifted if another drifted node has room", TaintDrifted{}, drift, Waiting, func(f *fake) { f.addNode("spare", 4) }, drifted("spare")),
	Entry("HandOver for pods without a PDB", HandOver{}, saving, Waiting),
	Entry("Drain for pods with one", Drain{}, saving, Waiting, pdb("web", 1)),
	Entry("Drain for drift with a grace period, whatever the pods' protection", Drain{}, drift, Waiting, gracePeriod, protectLate),
	Entry("Drain for expiry, whatever the protection", Drain{}, expiry, Waiting, expired, protectLate),
	Entry("HandOver for an expired node's single replica", HandOver{}, expiry, Waiting, expired, single, pdb("web", 1)),
	Entry("Drain once that replica's surge has failed", Drain{}, expiry, Waiting, expired, single, pdb("web", 1), func(f *fake) {
		f.memory.noteFailedSurge(get[*corev1.Pod](f, "solo-0"), f.now)
	}),
	Entry("HandOver near an expired node's deadline while the new nodes are untried", HandOver{}, expiry, Evicting, nearDeadline),
	Entry("Drain then, if they are proven", Drain{}, expiry, Evicting, nearDeadline, func(f *fake) { f.memory.rolls["default"] = roll{proof: "new"} }),
	Entry("Drain for a NodeClaim that a restart has left", Drain{}, saving, Draining),
	Entry("Drain if another old node has gone but for its NodeClaim", Drain{}, saving, Draining, secondOld, deleting("old-2"), func(f *fake) {
		drop[*corev1.Node](f, "old-2")
	}),
	Entry("Spare if that may no longer go, and another has", Spare{}, saving, Draining, secondOld, deleting("old-2"), pausedLate),
	Entry("Judge once all are deleted", Judge{}, saving, Draining, deleting("old")),
)

var _ = It("A handover that only waits asks nothing of the API server, and evicts nothing", func() {
	f := given(saving, Evicting, pdb("web", 0), refuse("read pauses"))
	Expect(decide(f)).To(And(BeAssignableToTypeOf(HandOver{}), HaveField("Evict", BeEmpty()), HaveField("Surge", BeEmpty())))
})

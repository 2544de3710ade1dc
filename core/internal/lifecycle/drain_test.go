package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

type actions = map[string]lifecycle.Action

var _ = DescribeTable("The order of a drain",
	func(left time.Duration, want actions, pods ...*corev1.Pod) {
		c := newCluster(0, 0, 0)
		c.run("old", pods...)
		if left != none {
			c.delete("old", endsIn(v1.AnnotationTerminationTimestamp, left))
		}
		Expect(lo.SliceToMap(c.drain(), func(s lifecycle.Step) (string, lifecycle.Action) { return s.Pod.Name, s.Action })).To(Equal(want))
	},
	Entry("starts with ordinary pods", none, actions{"a": lifecycle.EvictInTurn, "b": lifecycle.AwaitWave, "c": lifecycle.AwaitWave}, pod("a"), pod("b", daemon), pod("c", critical)),
	Entry("takes daemons before critical pods", none, actions{"b": lifecycle.EvictInTurn, "c": lifecycle.AwaitWave}, pod("b", daemon), pod("c", critical)),
	Entry("takes critical daemons last", none, actions{"c": lifecycle.EvictInTurn, "d": lifecycle.AwaitWave}, pod("c", critical), pod("d", critical, daemon)),
	Entry("waits for a wave to have left", none, actions{"a": lifecycle.AwaitExit, "b": lifecycle.AwaitWave}, pod("a", stopping(time.Second)), pod("b", daemon)),
	Entry("is held up by a protected pod", none, actions{"a": lifecycle.AwaitProtection, "b": lifecycle.EvictInTurn, "c": lifecycle.AwaitWave},
		pod("a", podtest.Protected("true")), pod("b"), pod("c", daemon)),
	Entry("passes over finished, static, tolerating and stuck pods", none, actions{}, pod("a", finished), pod("b", static),
		pod("c", tolerating(corev1.Toleration{Key: v1.TaintKeyDisrupted})), pod("d", stopping(-61*time.Second))),
	Entry("evicts a pod that tolerates only other effects", none, actions{"a": lifecycle.EvictInTurn},
		pod("a", tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}))),
	Entry("deletes nothing while every grace period fits", 31*time.Second, actions{"a": lifecycle.AwaitProtection}, pod("a", podtest.Protected("true"))),
	Entry("deletes across waves and protection at the last moment", 30*time.Second, actions{"a": lifecycle.Delete, "b": lifecycle.Delete},
		pod("a", podtest.Protected("true")), pod("b", critical)),
	Entry("shortens only a grace that passes the deadline", time.Minute, actions{"a": lifecycle.Delete, "b": lifecycle.AwaitExit},
		pod("a", stopping(5*time.Minute)), pod("b", stopping(time.Minute))),
)

func noRoomYet(c *cluster) { c.awaitsRoom = true }

func poolDeleted(c *cluster) { c.pool.DeletionTimestamp, c.stranded = new(metav1.NewTime(now)), true }

func recreates(c *cluster) { c.deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }

func surged(p *corev1.Pod) { lifecycle.Release(p, now.Add(5*time.Minute)) }

func byMove(c *cluster) {
	c.claims["old"].Status.Conditions = claimWith(v1.ConditionDisruptionReason).Status.Conditions
}

func reclaimedIn(left time.Duration) change {
	return deleted("old", cloudprovider.AnnotationReclaimedAt, left)
}

func does(action lifecycle.Action) OmegaMatcher { return HaveField("Action", action) }

func doesFor(action lifecycle.Action, code lifecycle.Code) OmegaMatcher {
	return And(does(action), HaveField("Reason.Code", code))
}

var _ = DescribeTable("The drain of a node with one replica, some time after it began,",
	func(wanted, elsewhere int, after time.Duration, want OmegaMatcher, changes ...change) {
		Expect(newCluster(int32(wanted), 1, elsewhere).with(changes...).drainFor(after, func() {})).To(ConsistOf(want))
	},
	Entry("evicts it in turn", 3, 2, none, does(lifecycle.EvictInTurn)),
	Entry("evicts it once", 3, 2, none, does(lifecycle.AwaitExit), func(c *cluster) { c.memory.Assume(c.pods[0], now) }),
	Entry("waits while its move withholds it", 3, 2, none, does(lifecycle.AwaitMove), func(c *cluster) { c.withheld = true }),

	Entry("waits for room", 3, 2, timeout-time.Second, does(lifecycle.AwaitRoom), noRoomYet),
	Entry("waits for room before it takes a single replica down", 1, 0, none, does(lifecycle.AwaitRoom), noRoomYet, recreates),
	Entry("does not if its move has found room", 3, 2, none, does(lifecycle.EvictInTurn), noRoomYet, func(c *cluster) { c.placed = true }),
	Entry("does not for a pod that serves nothing", 3, 0, none, does(lifecycle.EvictInTurn), noRoomYet, first(podtest.Readiness(corev1.ConditionFalse, 0))),
	Entry("goes on in turn when the room does not come", 3, 2, timeout, does(lifecycle.EvictInTurn), noRoomYet),

	Entry("waits for a turn", 3, 1, timeout-time.Second, And(does(lifecycle.AwaitTurn), HaveField("Deadline", BeTemporally("==", now.Add(timeout))))),
	Entry("goes on when no successor comes", 3, 1, timeout, does(lifecycle.EvictNow)),
	Entry("waits for nothing with a timeout of 0", 3, 1, none, does(lifecycle.EvictNow), unpaced, noRoomYet),
	Entry("waits for a deleted pool to be made again", 3, 1, 29*time.Second, does(lifecycle.AwaitTurn), poolDeleted),
	Entry("but not for long", 3, 1, 30*time.Second, does(lifecycle.EvictNow), poolDeleted),

	Entry("surges a single replica", 1, 0, none, does(lifecycle.Surge)),
	Entry("surges it with a timeout of 0 too", 1, 0, none, does(lifecycle.Surge), unpaced),
	Entry("waits for its successor", 1, 0, 5*time.Minute, does(lifecycle.AwaitSuccessor), first(surged), noRoomYet),
	Entry("evicts it once that is ready", 1, 1, none, does(lifecycle.EvictInTurn), first(surged)),
	Entry("evicts it when that is late", 1, 0, 6*time.Minute, doesFor(lifecycle.EvictNow, lifecycle.SurgeTimedOut), first(surged)),
	Entry("gives it back if no successor is wanted", 0, 0, none, does(lifecycle.GiveBack), first(surged)),
	Entry("evicts one that cannot surge, and says why", 1, 0, none, doesFor(lifecycle.EvictNow, lifecycle.StrategyForbids), recreates),

	Entry("leaves work that would be lost until a move's deadline", 0, 0, none, doesFor(lifecycle.AwaitWork, lifecycle.UnknownJob),
		first(podtest.OfJob(time.Hour)), byMove, deleted("old", v1.AnnotationTerminationTimestamp, time.Hour)),
	Entry("does not without a deadline", 0, 0, none, does(lifecycle.EvictInTurn), first(podtest.OfJob(time.Hour)), byMove),
	Entry("does not if someone else deleted the node", 0, 0, none, does(lifecycle.EvictInTurn),
		first(podtest.OfJob(time.Hour)), deleted("old", v1.AnnotationTerminationTimestamp, time.Hour)),

	Entry("waits for a turn while the cloud's notice leaves it its grace period", 3, 1, none, does(lifecycle.AwaitTurn), reclaimedIn(41*time.Second)),
	Entry("then takes it off, whatever protects it", 3, 1, none, does(lifecycle.EvictOrDelete), reclaimedIn(40*time.Second), first(podtest.Protected("true"))),
	Entry("is not brought to the start of the notice by a long grace period", 3, 1, none, does(lifecycle.AwaitTurn),
		reclaimedIn(71*time.Second), first(func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(600)) })),
	Entry("only evicts it then with a timeout of 0", 3, 1, none, does(lifecycle.EvictNow), reclaimedIn(40*time.Second), unpaced),
	Entry("and leaves it if it is protected", 3, 1, none, does(lifecycle.AwaitProtection), reclaimedIn(40*time.Second), unpaced, first(podtest.Protected("true"))),
)

var _ = It("A drain waits on while pods become ready, but not for ever on one that flaps", func() {
	c := newCluster(3, 1, 1)
	flap := func() { c.pods[1].Status.Conditions[0].LastTransitionTime.Time = c.now }
	Expect(c.drainFor(6*timeout-time.Second, flap)).To(ConsistOf(does(lifecycle.AwaitTurn)))
	Expect(c.drainFor(time.Second, flap)).To(ConsistOf(does(lifecycle.EvictNow)))
})

package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

// standing has the pods web-0 and up, of which the first few are available.
func standing(wanted, available int, edits ...func(*lifecycle.Standing)) lifecycle.Standing {
	s := lifecycle.Standing{Replicas: lifecycle.Replicas{Wanted: wanted, Available: byName(lo.Times(available, func(i int) *corev1.Pod { return web(i) }))}}
	for _, edit := range edits {
		edit(&s)
	}
	return s
}

func byName(pods []*corev1.Pod) map[string]*corev1.Pod {
	return lo.KeyBy(pods, func(p *corev1.Pod) string { return p.Name })
}

func withPDB(s *lifecycle.Standing)    { s.PDB = true }
func surging(s *lifecycle.Standing)    { s.Surges = true }
func oneExcused(s *lifecycle.Standing) { s.Excused = 1 }

var _ = DescribeTable("The replicas that a workload without a PDB keeps",
	func(replicas, want int) { Expect(lifecycle.MinAvailable(replicas)).To(Equal(want)) },
	Entry("are its only one", 1, 1),
	Entry("are one of two", 2, 1),
	Entry("are two of three", 3, 2),
	Entry("are four of five, since a third is rounded down", 5, 4),
	Entry("are two thirds of many", 20, 14),
)

var _ = DescribeTable("A pod's turn",
	func(p *corev1.Pod, s lifecycle.Standing, want lifecycle.Turn) { Expect(s.TurnOf(p)).To(Equal(want)) },
	Entry("comes while its workload is whole", web(0), standing(3, 3), lifecycle.TurnEvict),
	Entry("waits while a third is down", web(0), standing(3, 2), lifecycle.TurnWait),
	Entry("comes while less than a third is down", web(0), standing(20, 15), lifecycle.TurnEvict),
	Entry("waits for the sixth of twenty", web(0), standing(20, 14), lifecycle.TurnWait),
	Entry("comes at once if it is not ready", web(5, podtest.Readiness(corev1.ConditionFalse, 0)), standing(3, 0), lifecycle.TurnEvict),
	Entry("comes at once in a Job", pod("job", ownedBy("batch/v1", "Job"), podtest.Ready), standing(1, 0), lifecycle.TurnEvict),
	Entry("comes at once for a daemon", pod("agent", daemon, podtest.Ready), standing(1, 0), lifecycle.TurnEvict),
	Entry("comes at once when its workload is scaled to zero", web(0), standing(0, 1), lifecycle.TurnEvict),
	Entry("is left to its PDB", web(0), standing(6, 2, withPDB), lifecycle.TurnEvict),
	Entry("never comes for the last ready one, whatever its PDB allows", web(0), standing(6, 1, withPDB), lifecycle.TurnWait),
	Entry("does not wait for a replica that has long been down", web(0), standing(3, 2, oneExcused), lifecycle.TurnEvict),
	Entry("waits if all the others have long been down", web(0), standing(2, 1, oneExcused), lifecycle.TurnWait),
	Entry("is a surge then, if it can", web(0), standing(2, 1, oneExcused, surging), lifecycle.TurnSurge),
	Entry("is a surge for a single replica", web(0), standing(1, 1, surging), lifecycle.TurnSurge),
	Entry("is an outage for one that cannot surge", web(0), standing(1, 1), lifecycle.TurnOutage),
	Entry("does not count on pods that a scale-down is about to delete", web(0), standing(1, 3, surging), lifecycle.TurnSurge),
	Entry("waits, once released, for its successor", web(9, released), standing(1, 0, surging), lifecycle.TurnWait),
	Entry("comes, once released, with any available pod", web(9, released), standing(4, 1, surging), lifecycle.TurnEvict),
)

var _ = Describe("Counting replicas", func() {
	pods := []*corev1.Pod{
		web(0), web(1, podtest.Readiness(corev1.ConditionTrue, 10*time.Second)), web(2, podtest.Readiness(corev1.ConditionFalse, time.Hour)), web(3, stopping(time.Second)), web(4, released),
	}

	It("goes by the pods where no object says how many are wanted", func() {
		r := lifecycle.CountReplicas(nil, pods, now)
		Expect(r.Wanted).To(Equal(3))
		Expect(r.Available).To(Equal(byName(pods[:2])))
		Expect(r.Progress).To(BeTemporally("==", now.Add(-10*time.Second)))
		Expect(r.DownBefore(now.Add(-timeout))).To(Equal(1))
		Expect(r.Starting(now.Add(-timeout))).To(BeFalse())
	})

	It("counts an operator's terminating pod, whose successor may come only after it", func() {
		operated := ownedBy("db.example.com/v1", "Cluster")
		r := lifecycle.CountReplicas(nil, []*corev1.Pod{pod("db-1", operated, podtest.Ready), pod("db-2", operated, stopping(time.Second))}, now)
		Expect(r.Wanted).To(Equal(2))
	})

	It("takes replicas that do not exist for long down once the workload has been quiet", func() {
		quota := &model.Workload{Replicas: new(int32(10))}
		Expect(lifecycle.CountReplicas(quota, pods[:1], now).DownBefore(now.Add(-timeout))).To(Equal(9))
		Expect(lifecycle.CountReplicas(quota, pods[:2], now).DownBefore(now.Add(-timeout))).To(BeZero())
	})

	It("evicts no pod that an ordered StatefulSet would not make again", func() {
		set := lo.Times(12, func(i int) *corev1.Pod { return web(i) })
		set[2] = pods[2]
		s := lifecycle.Standing{Replicas: lifecycle.CountReplicas(&model.Workload{Ordered: true}, set, now)}
		Expect(s.TurnOf(set[1])).To(Equal(lifecycle.TurnEvict))
		Expect(s.TurnOf(set[10])).To(Equal(lifecycle.TurnWait))
	})

	It("goes by a Deployment's replicas and minReadySeconds", func() {
		deployment := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{MinReadySeconds: 30}}
		r := lifecycle.CountReplicas(&model.Workload{Replicas: new(int32(5)), Deployment: deployment}, pods, now)
		Expect(r.Wanted).To(Equal(5))
		Expect(r.Available).To(Equal(byName(pods[:1])))
		Expect(r.Starting(now.Add(-timeout))).To(BeTrue())
	})
})

var _ = DescribeTable("A move's handover",
	func(p *corev1.Pod, s lifecycle.Standing, want string) {
		snap := &model.Snapshot{Now: now, Nodes: []*model.Node{{Name: "", Departing: true}, {Name: "other"}}}
		h := lifecycle.Pacing{SuccessorTimeout: timeout}.HandOver(snap, []*corev1.Pod{p}, now.Add(-time.Minute), func(*corev1.Pod) lifecycle.Standing { return s })
		found := lo.PickByValues(map[string]bool{
			"evicts": len(h.Evict) > 0 && h.Returned == nil, "surges": len(h.Surge) > 0, "waits": len(h.Wait) > 0, "outage": h.Outages > 0, "returned": h.Returned != nil,
		}, []bool{true})
		Expect(lo.Keys(found)).To(ConsistOf(lo.Compact([]string{want})))
	},
	Entry("evicts a replica in its turn", web(0), standing(3, 3), "evicts"),
	Entry("waits for its turn", web(0), standing(3, 2), "waits"),
	Entry("leaves a pod under a PDB to the drain", web(0), standing(3, 3, withPDB), ""),
	Entry("waits all the same if it is the last ready one", web(0), standing(3, 1, withPDB), "waits"),
	Entry("leaves a protected pod to the drain", web(0, podtest.Protected("true")), standing(3, 3), ""),
	Entry("surges a single replica", web(0), standing(1, 1, surging), "surges"),
	Entry("waits for its successor", web(9, released), standing(1, 0, surging), "waits"),
	Entry("then leaves it to the drain", web(9, released), standing(1, 1, surging), ""),
	Entry("counts one that cannot surge", web(0), standing(1, 1), "outage"),
	Entry("lets a pod that tolerates the taint end with its node", web(0, toleratesAll), standing(3, 3, oneElsewhere), ""),
	Entry("evicts it if its workload would end too", web(0, toleratesAll), standing(3, 3), "evicts"),
	Entry("notices if its successor comes back", web(0, toleratesAll, func(p *corev1.Pod) { p.CreationTimestamp.Time = now }), standing(3, 3), "returned"),
)

func oneElsewhere(s *lifecycle.Standing) { s.Available["web-1"].Spec.NodeName = "other" }

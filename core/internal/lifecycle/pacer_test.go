package lifecycle_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

var _ = DescribeTable("Of two ready replicas on another node, an eviction counts on",
	func(want int, changes ...change) {
		c := newCluster(3, 1, 2).with(changes...)
		Expect(lo.OmitByKeys(c.pacer().Standing(c.pods[0]).Available, []string{"web-0"})).To(HaveLen(want))
	},
	Entry("both", 2),
	Entry("neither if the node is not ready", 0, func(c *cluster) { c.nodes["other"].Status.Conditions[0].Status = corev1.ConditionUnknown }),
	Entry("neither if the node has gone", 0, func(c *cluster) { delete(c.nodes, "other") }),
	Entry("both if its drain will wait for their turn", 2, deleted("other", v1.AnnotationTerminationTimestamp, time.Hour)),
	Entry("neither if a deadline is about to end them", 0, deleted("other", v1.AnnotationTerminationTimestamp, time.Minute)),
	Entry("neither if the cloud is about to take them", 0, deleted("other", cloudprovider.AnnotationReclaimedAt, time.Minute)),
	Entry("both if it is about to take all three", 2, deleted("other", cloudprovider.AnnotationReclaimedAt, time.Minute), reclaimedIn(time.Minute)),
	Entry("neither once it has taken those two", 0, deleted("other", cloudprovider.AnnotationReclaimedAt, 0), reclaimedIn(time.Minute)),
	Entry("not one that will end with its node", 1, func(c *cluster) { c.delete("other", nil) }, func(c *cluster) { toleratesAll(c.pods[1]) }),
	Entry("not one that is assumed to be evicted", 1, func(c *cluster) { c.memory.Assume(c.pods[1], now) }),
	Entry("that one again once a doubt has run out", 2, func(c *cluster) { c.memory.AssumeFor(c.pods[1], now.Add(-time.Minute), time.Second) }),
)

func quiet(c *cluster) {
	for _, p := range c.pods {
		podtest.Ready(p)
	}
}

func forSaving(c *cluster) { c.mustGoSince = time.Time{} }

// evictsOne takes web-0's turn, and lets the cluster show it.
func evictsOne(c *cluster) {
	chosen, _ := c.pacer().Choose(c.pods[:1])
	Expect(chosen).To(HaveLen(1))
	stopping(time.Minute)(c.pods[0])
	c.now = c.now.Add(time.Second)
}

func beginsWithUnplaced(count int) change {
	return func(c *cluster) {
		c.unplaced = count
		c.drain()
		c.now = c.now.Add(time.Second)
	}
}

var _ = DescribeTable("Of a workload with 6 of its 10 replicas, the excused are",
	func(want int, changes ...change) {
		c := newCluster(10, 3, 3).with(changes...)
		Expect(c.pacer().Standing(c.pods[2]).Excused).To(Equal(want))
	},
	Entry("none while the others may be on their way", 0),
	Entry("the 4 that have long been missing", 4, quiet),
	Entry("none for a move that only saves", 0, quiet, forSaving),
	Entry("still those 4 after an eviction, and not the evicted one", 4, quiet, evictsOne),
	Entry("none for a saving after that either", 0, quiet, evictsOne, forSaving),
	Entry("none once it has been scaled since", 0, quiet, evictsOne, func(c *cluster) { c.deployment.Spec.Replicas = new(int32(12)) }),
	Entry("those that had no place when the drain began", 3, beginsWithUnplaced(3)),
	Entry("those of them that a scale-down has left", 3, beginsWithUnplaced(4), func(c *cluster) { c.deployment.Spec.Replicas = new(int32(9)) }),
	Entry("still those after a scale-up", 4, beginsWithUnplaced(4), func(c *cluster) { c.deployment.Spec.Replicas = new(int32(12)) }),
	Entry("not those that have none later", 1, beginsWithUnplaced(1), beginsWithUnplaced(4)),
	Entry("no more than are still down", 2, beginsWithUnplaced(4), func(c *cluster) { c.run("other", web(6), web(7)) }),
	Entry("none once it has been whole", 0, beginsWithUnplaced(4), func(c *cluster) {
		c.run("other", web(6), web(7), web(8), web(9))
		c.drain()
		c.pods, c.now = c.pods[:6], c.now.Add(time.Second)
	}),
)

var _ = Describe("Choosing pods to evict", func() {
	It("takes a third by name, and no more until a refusal gives a turn back", func() {
		c := newCluster(6, 4, 2)
		slices.Reverse(c.pods)
		chosen, survivors := c.pacer().Choose(c.PodsOn("old"))
		Expect(chosen).To(HaveExactElements(HaveField("Name", "web-0"), HaveField("Name", "web-1")))
		Expect(survivors).To(HaveLen(4))
		Expect(c.drain()).To(HaveEach(Or(does(lifecycle.AwaitExit), does(lifecycle.AwaitTurn))))
		c.pods = lo.Without(c.pods, chosen[0])
		c.memory.Forget(chosen[1])
		Expect(c.choose()).To(ConsistOf("web-1"))
	})

	It("leaves the pace to a PDB, but for the last ready pod", func() {
		c := newCluster(3, 3, 0)
		c.pdbs = append(c.pdbs, pdb(3, policyv1.PodDisruptionBudgetSpec{}))
		Expect(c.choose()).To(ConsistOf("web-0", "web-1"))
	})

	It("counts on no survivor for pods that serve nothing", func() {
		c := newCluster(2, 1, 1).with(first(podtest.Readiness(corev1.ConditionFalse, 0)))
		chosen, survivors := c.pacer().Choose(c.PodsOn("old"))
		Expect(chosen).To(HaveLen(1))
		Expect(survivors).To(BeEmpty())
	})

	It("does not take the gap before an operator's next pod for a smaller workload", func() {
		c, operated := newCluster(0, 0, 0), ownedBy("db.example.com/v1", "Cluster")
		c.run("old", lo.Times(3, func(i int) *corev1.Pod {
			return pod(fmt.Sprint("db-", i), operated, podtest.Readiness(corev1.ConditionTrue, 0))
		})...)
		Expect(c.choose()).To(ConsistOf("db-0"))
		c.pods = c.pods[1:]
		Expect(c.choose()).To(BeEmpty())
	})
})

var _ = DescribeTable("A workload has recovered from an eviction",
	func(s lifecycle.Standing, want bool) { Expect(s.Recovered(now)).To(Equal(want)) },
	Entry("once it is whole", standing(3, 3), true),
	Entry("once it lacks only excused replicas", standing(3, 2, oneExcused), true),
	Entry("once a pod has become available since", standing(3, 2, func(s *lifecycle.Standing) { s.Progress = now }), true),
	Entry("not before", standing(3, 2), false),
)

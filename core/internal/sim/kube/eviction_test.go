package kube_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
)

// guarded runs five replicas under a PDB, of which some are not ready.
func guarded(spec string, unready int) (c cluster, pods []*corev1.Pod) {
	c = newCluster(Node("n", "a", 8))
	c.run(Deployment("web", 5, "cpu: 1", ""))
	c.run(Deployment("other", 1, "cpu: 1", ""))
	c.Create(PDB("web", spec))
	for _, pod := range c.pods("web")[:unready] {
		kube.Edit(c.Cluster, pod, podtest.Readiness(corev1.ConditionFalse, 0))
	}
	c.Step()
	return c, c.pods("web")
}

func (c cluster) allowed() int {
	return int(kube.Get[*policyv1.PodDisruptionBudget](c.Cluster, "default", "web").Status.DisruptionsAllowed)
}

var _ = Describe("A PodDisruptionBudget", func() {
	DescribeTable("over five replicas allows as many evictions as its status says", func(spec string, unready, want int) {
		c, pods := guarded(spec, unready)
		Expect(c.allowed()).To(Equal(want))
		Expect(lo.CountBy(pods[unready:], c.Evict)).To(Equal(want))
		Expect(lo.CountBy(c.pods("web"), live)).To(Equal(5 - want))
		Expect(c.Evict(c.pods("other")[0])).To(BeTrue())
	},
		Entry("by maxUnavailable", "maxUnavailable: 2", 0, 2),
		Entry("less the pods that are not ready", "maxUnavailable: 2", 1, 1),
		Entry("and never fewer than none", "maxUnavailable: 2", 3, 0),
		Entry("nor more than there are", "maxUnavailable: 9", 0, 5),
		Entry("with a percentage of unavailable rounded up", "maxUnavailable: 25%", 0, 2),
		Entry("by minAvailable", "minAvailable: 4", 0, 1),
		Entry("with a percentage of available rounded up", "minAvailable: 50%", 0, 2),
		Entry("which is none if it sets neither", "", 0, 0),
	)

	DescribeTable("and a pod that is not ready", func(spec string, unready int, want bool) {
		c, pods := guarded(spec, unready)
		Expect(c.Evict(pods[0])).To(Equal(want))
	},
		Entry("lets it go while the others are enough", "minAvailable: 4", 1, true),
		Entry("keeps it while they are not", "minAvailable: 4", 2, false),
		Entry("lets it go all the same with AlwaysAllow", "minAvailable: 4, unhealthyPodEvictionPolicy: AlwaysAllow", 2, true),
		Entry("keeps it if no pod is ready and none need be", "minAvailable: 0", 5, false),
	)

	It("allows more once the successor is ready", func() {
		c, pods := guarded("maxUnavailable: 1", 0)
		Expect(c.Evict(pods[0])).To(BeTrue())
		c.Step()
		Expect(c.allowed()).To(BeZero())
		c.wait(time.Second)
		Expect(c.allowed()).To(Equal(1))
	})

	It("does not guard a pod that has no node", func() {
		c, _ := guarded("maxUnavailable: 0", 0)
		c.scale("web", 8)
		c.Step()
		Expect(c.Evict(c.pods("web")[0])).To(BeTrue())
		Expect(c.nodesOf("web")).To(HaveEach("n"))
	})

	DescribeTable("beside a second one", func(edit func(*policyv1.PodDisruptionBudget), want bool) {
		c, pods := guarded("maxUnavailable: 5", 0)
		second := PDB("web", "maxUnavailable: 5")
		second.Name = "second"
		edit(second)
		c.Create(second)
		Expect(c.Evict(pods[0])).To(Equal(want))
	},
		Entry("refuses whatever both allow", func(*policyv1.PodDisruptionBudget) {}, false),
		Entry("is alone if that is in another namespace", func(b *policyv1.PodDisruptionBudget) { b.Namespace = "shop" }, true),
		Entry("is alone if that one's selector cannot be parsed", func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector.MatchLabels["?"] = "" }, true),
	)
})

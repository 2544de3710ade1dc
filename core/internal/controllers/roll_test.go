package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

func useImage(image string) {
	GinkgoHelper()
	update(defaultClass(), func(class *FakeClass) { class.Image = image })
}

func images() []string {
	return lo.Map(claims(), func(claim *v1.NodeClaim, _ int) string { return claim.Status.ImageID })
}

// keptOpen lets a drifted node that waits for a pod take others.
func keptOpen(pool *v1.NodePool) {
	pool.Annotations = map[string]string{disruption.AnnotationCloseDrifted: "false"}
}

var _ = Describe("Drift", func() {
	// Each of three small nodes holds one pod.
	fleet := func() *v1.NodePool {
		GinkgoHelper()
		pool := newPool("general", only("small"))
		newDeployment("web", 3, "1500m")
		launchFor(3)
		return pool
	}

	It("drains no node for an image that never joins, backs off, and completes once the image is mended", func() {
		opts.Timing.Moves.Replacement, opts.Timing.Moves.BackOff = 8*time.Second, time.Hour
		pool := fleet()
		cloud.set(faults{boot: neverJoins})
		useImage("broken")
		var replacements []*v1.NodeClaim
		Eventually(claims).Should(ContainElement(HaveField("Status.ImageID", "broken"), &replacements))
		Eventually(eventsOf(replacements[0])).Should(ContainElement(HavePrefix("DisruptionWaitingReadiness")))
		Eventually(condition(pool, lifecycle.ConditionReplacementsHealthy)).Should(Equal("False/ReplacementNotReady"))
		awaitAtRest("small", "small", "small")
		Consistently(cloud.launched).Should(Equal(4), "a roll starts with one node")
		Expect(evicted()).To(BeEmpty())

		By("letting a node expire all the same")
		aged := newClaim("aged", inPool("general"), func(claim *v1.NodeClaim) { claim.Spec.ExpireAfter = "1s" })
		Eventually(exists(aged)).Should(BeFalse())
		Eventually(past).Should(ContainElement(HaveField("Cause", "Expired")))

		cloud.set(faults{})
		useImage("mended")
		Eventually(images).Should(ConsistOf("mended", "mended", "mended"))
		Eventually(running).Should(HaveLen(3))
		Eventually(condition(pool, lifecycle.ConditionReplacementsHealthy)).Should(BeEmpty())
	})

	It("stops after one node while the moved pod is not ready, across a restart, and goes on when it is", func() {
		opts.Timing.Moves.PodsReady = 2 * time.Second
		pool := fleet()
		// The drain of a pod under a PDB comes after its claim's deletion, and cannot be rolled back.
		newPDB("web", 2)
		update(pool, consolidateAfter("0s"))
		podsStall.Store(true)
		useImage("second")
		Eventually(condition(pool, lifecycle.ConditionReplacementsHealthy)).Should(Equal("False/PodsNotReady"))
		Eventually(images).Should(ConsistOf("first", "first", "second"))
		restart()
		Consistently(cloud.launched, "2s").Should(Equal(4))
		Expect(running()).To(HaveLen(2))

		podsStall.Store(false)
		Eventually(images).Should(ConsistOf("second", "second", "second"))
		Eventually(condition(pool, lifecycle.ConditionReplacementsHealthy)).Should(BeEmpty())
	})

	It("tries an edit that interrupts a move at once, and backs off from replacements that are born drifted", func() {
		opts.Timing.Moves.BackOff = time.Hour
		pool := newPool("general", only("small"))
		newDeployment("web", 1, "1500m")
		launchFor(1)
		cloud.set(faults{boot: neverJoins})
		useImage("broken")
		Eventually(cloud.launched).Should(Equal(2))
		cloud.set(faults{image: "first", boot: unready})
		useImage("mended")
		Eventually(condition(pool, lifecycle.ConditionReplacementsHealthy)).Should(Equal("False/ReplacementNotReady"))
		awaitAtRest("small")
		Expect(cloud.launched()).To(Equal(3))
		Expect(evicted()).To(BeEmpty())
	})

	It("moves a pod to its replacement and not to a drifted node with room, and leaves no taint", func() {
		opts.Timing.Moves.Trust = time.Second
		newPool("general", only("small"), keptOpen)
		newPod("anchor", "1100m", doNotDisrupt)
		filler := newPod("filler", "900m")
		launchFor(2)
		newDeployment("web", 1, "500m")
		Eventually(running).Should(HaveLen(3))
		remove(filler)
		useImage("second")
		Eventually(images).Should(ConsistOf("first", "second"))
		awaitAtRest("small", "small")
		Expect(lo.Uniq(lo.Map(pods(), func(pod *corev1.Pod, _ int) string { return pod.Spec.NodeName }))).To(HaveLen(2))
		Expect(evicted()).To(HaveLen(1))
	})

	It("keeps a small pod off a drifted node while the replacements are held for large ones", func() {
		opts.Timing.HoldInitialized = 3 * time.Second
		pool := newPool("general", only("medium"), keptOpen)
		anchor, filler := newPod("anchor", "3500m", doNotDisrupt), newPod("filler", "500m")
		launchFor(2)
		newDeployment("large", 2, "1500m")
		newDeployment("little", 1, "400m")
		Eventually(running).Should(HaveLen(5))
		remove(filler)
		update(pool, only("small"))
		Eventually(instanceTypes).Should(ConsistOf("medium", "small", "small"))
		Eventually(running).Should(HaveLen(4))
		Expect(lo.CountBy(pods(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == fresh(anchor).Spec.NodeName })).To(Equal(1))
	})

	It("stops when a pod that needed no replacement is not ready on its new node", func() {
		opts.Timing.Moves.PodsReady = time.Second
		pool := newPool("general", only("small"))
		newDeployment("web", 2, "1500m")
		launchFor(2)
		newPDB("web", 1)
		// With the pool over its limit, the pods can only go to a new node that is there already.
		update(pool, func(pool *v1.NodePool) {
			only("large")(pool)
			pool.Spec.Limits, pool.Spec.Disruption.Budgets[0].Nodes = map[corev1.ResourceName]resource.Quantity{corev1.ResourceCPU: resource.MustParse("1")}, "0"
		})
		spare := newClaim("spare", inPool("general"), func(claim *v1.NodeClaim) { claim.Spec.Requirements = fresh(pool).Spec.Template.Spec.Requirements })
		Eventually(condition(spare, v1.ConditionReady)).Should(HavePrefix("True"))
		podsStall.Store(true)
		update(pool, func(pool *v1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = "100%" })
		Eventually(condition(pool, lifecycle.ConditionReplacementsHealthy)).Should(Equal("False/PodsNotReady"))
		Eventually(instanceTypes).Should(ConsistOf("small", "large"))
		Consistently(evicted).Should(HaveLen(1))

		podsStall.Store(false)
		Eventually(evicted).Should(HaveLen(2))
	})

	It("is never found in new nodes, though the controller sees its own writes late", func() {
		const count = 6
		newPool("general", only("small"))
		runningPod := newPod("first", "1500m")
		launchFor(1)
		wire.freeze("nodeclaims", "nodepools")
		newPods("web", count-1, "1500m")
		Eventually(running).Should(HaveLen(count))
		wire.freeze()
		Consistently(cloud.launched).Should(Equal(count))
		for _, claim := range claims() {
			Expect(eventsOf(claim)()).NotTo(ContainElement(HavePrefix(v1.ConditionDrifted)))
			Expect(condition(claim, v1.ConditionDrifted)()).To(BeEmpty())
		}
		Expect(running()).To(ContainElement(runningPod.Name))
	})
})

var _ = Describe("A node whose time is up", func() {
	It("expires despite a budget of zero, but not while its pool is paused, even if the pool is replaced", func() {
		pause("general")
		pool, claim, _, _ := runningNode(func(pool *v1.NodePool) {
			pool.Spec.Template.Spec.ExpireAfter, pool.Spec.Disruption.Budgets[0].Nodes = "1s", "0"
		})
		launchNoMore(pool)
		update(pool, func(pool *v1.NodePool) { pool.Annotations, pool.Labels = nil, nil })
		Eventually(eventsOf(claim)).Should(ContainElement(And(HavePrefix("DisruptionBlocked"), ContainSubstring("paused in NodePool general"))))
		Consistently(fresh[*v1.NodeClaim]).WithArguments(claim).Should(HaveField("DeletionTimestamp", BeNil()))
		resume("general")
		awaitNothingLeft()
		Expect(past()).To(ConsistOf(And(HaveField("Cause", "Expired"), HaveField("Outcome", history.Removed), HaveField("Evictions", 1))))
		Eventually(disruptionReasons).Should(ConsistOf("expired"))
	})

	It("is deleted before it is replaced where expiry is forceful", func() {
		opts.ForcefulExpiry = true
		pause("")
		stacked(2, func(pool *v1.NodePool) { pool.Spec.Template.Spec.ExpireAfter = "1s" })
		old := claims()[0]
		cloud.set(faults{boot: neverJoins})
		resume("")
		Eventually(eventsOf(old)).Should(ContainElement(HavePrefix("DisruptionTerminating: Disrupting Node: Expired")))
		Expect(fresh(old).DeletionTimestamp).NotTo(BeNil())
	})

	It("counts as drifted shortly before it expires", func() {
		pause("")
		_, claim, _, _ := runningNode(func(pool *v1.NodePool) { pool.Spec.Template.Spec.ExpireAfter = "2s" })
		Eventually(condition(claim, v1.ConditionDrifted)).Should(Equal("True/Expiring"))
	})

	It("is replaced when its device never appears, with an event that names the device", func() {
		opts.InitializationTimeout = 4 * time.Second
		cloud.set(faults{boot: func(machine *testenv.Machine) { machine.DevicesAfter = time.Hour }})
		newPool("general")
		newPod("training", "1", func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
		})
		start()
		faulty := awaitClaim()
		Eventually(cloud.launched).Should(Equal(1))
		cloud.set(faults{})
		Eventually(running).Should(ConsistOf("training"))
		Eventually(eventsOf(faulty)).Should(ContainElement(And(HavePrefix("InitializationTimedOut"), ContainSubstring(string(gpu)))))
		awaitAtRest("gpu")
	})
})

package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

// newClaim creates a claim as a user would, with no pool.
func newClaim(name string, edits ...func(*v1.NodeClaim)) *v1.NodeClaim {
	GinkgoHelper()
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
	claim.Spec.NodeClaimTemplateSpec = v1.NodeClaimTemplateSpec{NodeClassRef: classRef, Requirements: []v1.Requirement{}}
	return create(claim, edits...)
}

func inPool(name string) func(*v1.NodeClaim) {
	return func(claim *v1.NodeClaim) { claim.Labels = map[string]string{v1.LabelNodePool: name} }
}

var _ = Describe("A claim", func() {
	It("is initialized only once its startup taint has gone and its device has appeared, and stays so", func() {
		cloud.set(faults{boot: func(machine *testenv.Machine) { machine.DevicesAfter = time.Hour }})
		claim := newClaim("by-hand", func(claim *v1.NodeClaim) {
			claim.Spec.StartupTaints = []corev1.Taint{gateTaint}
			claim.Spec.Requirements = []v1.Requirement{{Key: "team", Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}}
			claim.Spec.Resources.Requests = corev1.ResourceList{gpu: resource.MustParse("1")}
		})
		start()
		Eventually(condition(claim, v1.ConditionInitialized)).Should(Equal("Unknown/StartupTaintsExist"))
		node := nodes()[0]
		Expect(node.Spec.Unschedulable).To(BeFalse(), "a node with nothing to seat is not held")
		Expect(node.Labels).To(HaveKeyWithValue("team", "a"))
		update(node, func(node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized", Effect: "NoSchedule"}}
		})
		Eventually(condition(claim, v1.ConditionInitialized)).Should(Equal("Unknown/KnownEphemeralTaintsExist"))
		update(node, func(node *corev1.Node) { node.Spec.Taints = nil })
		Eventually(condition(claim, v1.ConditionInitialized)).Should(Equal("Unknown/ResourceNotRegistered"))
		updateStatus(node, func(node *corev1.Node) { node.Status.Allocatable[gpu] = resource.MustParse("1") })
		Eventually(condition(claim, v1.ConditionReady)).Should(Equal("True/Ready"))
		updateStatus(node, func(node *corev1.Node) { node.Status.Allocatable[gpu] = resource.MustParse("0") })
		Consistently(condition(claim, v1.ConditionReady), "500ms").Should(Equal("True/Ready"))

		By("putting back the class's label, which nodes of old releases lack")
		update(node, func(node *corev1.Node) { delete(node.Labels, classRef.LabelKey()) })
		Eventually(func() map[string]string { return fresh(node).Labels }).Should(HaveKeyWithValue(classRef.LabelKey(), "default"))
	})

	It("registers neither of two nodes that have its provider ID", func() {
		cloud.set(faults{boot: neverJoins})
		claim := newClaim("by-hand")
		start()
		Eventually(condition(claim, v1.ConditionRegistered)).Should(Equal("Unknown/NodeNotFound"))
		stop()
		twins := lo.Map([]string{"first", "second"}, func(name string, _ int) *corev1.Node {
			return create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: fresh(claim).Status.ProviderID}})
		})
		start()
		Eventually(condition(claim, v1.ConditionRegistered)).Should(Equal("False/MultipleNodesFound"))
		remove(twins[0])
		Eventually(condition(claim, v1.ConditionInitialized)).Should(Equal("Unknown/NodeNotReady"))
	})

	It("registers a node that lacks the unregistered taint with a warning, and copies no taints if told not to", func() {
		cloud.set(faults{boot: func(machine *testenv.Machine) {
			machine.Node.Spec.Taints, machine.Node.Labels[v1.LabelDoNotSyncTaints] = nil, "true"
		}})
		claim := newClaim("by-hand", func(claim *v1.NodeClaim) { claim.Spec.Taints = []corev1.Taint{gateTaint} })
		start()
		Eventually(condition(claim, v1.ConditionReady)).Should(Equal("True/Ready"))
		Expect(taintsOf(nodes()[0])()).To(BeEmpty())
		Eventually(eventsOf(claim)).Should(ContainElement(HavePrefix("UnregisteredTaintMissing")))
	})

	It("adopts after a restart the instance whose launch was never answered, and whose node joined first", func() {
		cloud.set(faults{loseReplies: true})
		newPool("general")
		newPod("first", "1")
		start()
		Eventually(nodes).Should(HaveLen(1))
		Eventually(cloud.listed).Should(BeNumerically(">", cloud.listed()+2), "garbage collection has had its chance")
		stop()
		Expect(awaitClaim()).To(And(HaveField("Status.ProviderID", ""), HaveField("Annotations", HaveKey(model.AnnotationLaunch))))

		cloud.set(faults{})
		start()
		Eventually(running).Should(HaveLen(1))
		Expect(cloud.launched()).To(Equal(1))
		Expect(cloud.running()).To(ConsistOf(awaitClaim().Status.ProviderID))
	})

	It("is given the shared record that a crash kept from it, instead of launching alone", func() {
		const record = `{"version":1,"id":"shared","time":"2030-01-02T03:04:05Z","claims":["first","vanished","second"]}`
		cloud.set(faults{refuse: "refused"})
		newClaim("first", inPool("refused"), func(claim *v1.NodeClaim) { claim.Annotations = map[string]string{model.AnnotationLaunch: record} })
		second, other := newClaim("second", inPool("refused")), newClaim("other", inPool("refused"))
		start()
		for _, claim := range []*v1.NodeClaim{second, other} {
			Eventually(condition(claim, v1.ConditionLaunched)).Should(Equal("Unknown/Unauthorized"))
		}
		Expect(fresh(second).Annotations).To(HaveKeyWithValue(model.AnnotationLaunch, MatchJSON(record)))
		Expect(fresh(other).Annotations).NotTo(HaveKey(model.AnnotationLaunch))
	})

	It("leaves no instance when it is deleted while its launch is unresolved", func() {
		opts.Timing.FirstCollections = time.Hour
		cloud.set(faults{loseReplies: true})
		claim := newClaim("by-hand")
		start()
		Eventually(nodes).Should(HaveLen(1))
		remove(claim)
		Consistently(exists(claim), "500ms").Should(BeTrue())
		cloud.set(faults{})
		awaitNothingLeft()
		Expect(cloud.launched()).To(Equal(1))
	})

	It("is given up when it does not launch or register in time, which marks its pool until the pool or its class is edited", func() {
		opts.Timing.Launch, opts.Timing.Registration = time.Second, 2*time.Second
		cloud.set(faults{refuse: "refused", boot: neverJoins})
		refused, silent := newPool("refused"), newPool("silent")
		start()
		for _, pool := range []*v1.NodePool{refused, silent} {
			Eventually(condition(pool, v1.ConditionNodeRegistrationHealthy)).Should(HavePrefix("Unknown"))
			newClaim(pool.Name+"-1", inPool(pool.Name))
			newClaim(pool.Name+"-2", inPool(pool.Name))
		}
		Eventually(condition(refused, v1.ConditionNodeRegistrationHealthy)).Should(Equal("False/Unauthorized"))
		Eventually(condition(silent, v1.ConditionNodeRegistrationHealthy)).Should(Equal("False/RegistrationFailed"))
		awaitNothingLeft()
		Eventually(disruptionReasons).Should(ConsistOf("launch_timeout", "registration_timeout"))
		update(silent, only("small"))
		Eventually(condition(silent, v1.ConditionNodeRegistrationHealthy)).Should(Equal("Unknown/AwaitingReconciliation"))
		Expect(condition(refused, v1.ConditionNodeRegistrationHealthy)()).To(Equal("False/Unauthorized"))
		useImage("second")
		Eventually(condition(refused, v1.ConditionNodeRegistrationHealthy)).Should(Equal("Unknown/AwaitingReconciliation"))
		Expect(fresh(refused).Status.NodeClassObservedGeneration).To(Equal(fresh(defaultClass()).Generation))
	})

	It("is given up at once when its class is missing, and left alone when it is another provider's", func() {
		classless := newClaim("classless", func(claim *v1.NodeClaim) { claim.Spec.NodeClassRef.Name = "missing" })
		foreign := newClaim("foreign", func(claim *v1.NodeClaim) { claim.Spec.NodeClassRef.Kind = "OtherClass" })
		start()
		Eventually(exists(classless)).Should(BeFalse())
		Eventually(disruptionReasons).Should(ConsistOf("nodeclass_not_ready"))
		Expect(fresh(foreign).ResourceVersion).To(Equal(foreign.ResourceVersion))
		Expect(cloud.launched()).To(BeZero())
	})
})

var _ = Describe("Drift", func() {
	It("follows the template, the requirements and the provider, and clears with its cause", func() {
		pool, claim, _, _ := runningNode()
		drifted := condition(claim, v1.ConditionDrifted)
		Expect(eventsOf(claim)()).NotTo(ContainElement(HavePrefix("Drifted")))

		update(pool, gated)
		Eventually(drifted).Should(Equal("True/NodePoolDrifted"))
		update(pool, func(pool *v1.NodePool) { pool.Spec.Template.Spec.StartupTaints, pool.Spec.Weight = nil, new(int32(5)) })
		Eventually(drifted).Should(BeEmpty())
		update(pool, only("large"))
		Eventually(drifted).Should(Equal("True/RequirementsDrifted"))
		update(pool, only("large", "small"))
		Eventually(drifted).Should(BeEmpty())
		update(defaultClass(), func(class *FakeClass) { class.Image = "second" })
		Eventually(drifted).Should(Equal("True/ImageDrifted"))
	})

	It("takes over Karpenter's hashes, drifting only the claim that already differed", func() {
		theirs := func(hash string) map[string]string {
			return map[string]string{v1.AnnotationNodePoolHash: hash, v1.AnnotationNodePoolHashVersion: "v3"}
		}
		opts.Timing.Adoption = 0
		pool := newPool("general", func(pool *v1.NodePool) { pool.Annotations = theirs("111") })
		current := newClaim("current", inPool("general"), func(claim *v1.NodeClaim) { claim.Annotations = theirs("111") })
		outdated := newClaim("outdated", inPool("general"), func(claim *v1.NodeClaim) { claim.Annotations = theirs("222") })
		start()
		Eventually(condition(outdated, v1.ConditionDrifted)).Should(Equal("True/NodePoolDrifted"))
		Eventually(condition(current, v1.ConditionReady)).Should(HavePrefix("True"))
		Expect(condition(current, v1.ConditionDrifted)()).To(BeEmpty())
		Expect(fresh(pool).Annotations).To(Equal(lifecycle.Stamp(pool)))
		Expect(lo.OmitByKeys(fresh(current).Annotations, []string{lifecycle.AnnotationInherited})).To(Equal(lifecycle.Stamp(pool)))
	})
})

var _ = Describe("Garbage collection", func() {
	It("ends an old instance that no claim names, but not a young one, and nothing while listing fails", func() {
		opts.Timing.OrphanAge = time.Hour
		cloud.plant(&cloudprovider.Instance{ProviderID: "fake://old", LaunchTime: time.Now().Add(-2 * time.Hour)})
		cloud.plant(&cloudprovider.Instance{ProviderID: "fake://young", LaunchTime: time.Now()})
		cloud.set(faults{failLists: true})
		start()
		Eventually(cloud.listed).Should(BeNumerically(">", 1))
		Expect(cloud.running()).To(HaveLen(2))
		cloud.set(faults{})
		Eventually(cloud.running).Should(ConsistOf("fake://young"))
	})

	It("removes a claim whose instance has gone once its node is not ready, without a drain", func() {
		_, claim, node, pod := runningNode()
		update(pod, doNotDisrupt)
		Expect(cloud.Delete(ctx, claim.Status.ProviderID)).To(Succeed())
		Eventually(cloud.listed).Should(BeNumerically(">", cloud.listed()+2))
		Expect(fresh(claim).DeletionTimestamp).To(BeNil())
		updateStatus(node, func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown })
		awaitNothingLeft()
		Eventually(disruptionReasons).Should(ConsistOf("garbage_collected"))
	})
})

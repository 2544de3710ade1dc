package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

var _ = Describe("Behind its gate", func() {
	It("a buffer waits for its template, keeps its node through a restart, and lets it go when it is emptied", func() {
		opts.FeatureGates = "CapacityBuffer=true"
		newPool("general", consolidateAfter("0s"), only("small"), func(pool *v1.NodePool) {
			pool.Spec.Limits = corev1.ResourceList{v1.ResourceNodes: resource.MustParse("1")}
		})
		spare := create(&v1beta1.CapacityBuffer{
			ObjectMeta: named("spare"), Spec: v1beta1.CapacityBufferSpec{PodTemplateRef: &v1beta1.LocalObjectRef{Name: "unit"}, Replicas: new(int32(2))},
		})
		DeferCleanup(func() { remove(spare) })
		resize := func(replicas int32) { update(spare, func(b *v1beta1.CapacityBuffer) { b.Spec.Replicas = &replicas }) }
		said := func() []string {
			return lo.Map(fresh(spare).Status.Conditions, func(c metav1.Condition, _ int) string { return string(c.Status) + "/" + c.Reason + " " + c.Message })
		}
		start()
		Eventually(said).Should(HaveExactElements(HavePrefix("False/PodTemplateNotFound"), HavePrefix("False/NotReadyForProvisioning")))

		create(&corev1.PodTemplate{ObjectMeta: named("unit"), Template: corev1.PodTemplateSpec{Spec: podSpec("1500m")}})
		Eventually(said).Should(HaveExactElements(HavePrefix("True/Resolved"), MatchRegexp("False/RequiresNewCapacity .* 1 of 2 .*no node can be launched for 1: .*limit")))
		resize(1)
		Eventually(said).Should(ContainElement(HavePrefix("True/FitsExistingCapacity")))
		Expect(fresh(spare).Status).To(And(HaveField("PodTemplateRef.Name", "unit"), HaveField("Replicas", HaveValue(BeEquivalentTo(1)))))

		restart()
		Consistently(past).Should(BeEmpty())
		Expect(wire.written()).NotTo(ContainElement(ContainSubstring("capacitybuffers")))
		resize(0)
		Eventually(claims).Should(BeEmpty())
		Expect(said()).To(ContainElement(HavePrefix("False/BufferEmpty")))
		Expect(cloud.launched()).To(Equal(1))
	})

	It("a static pool replaces a deleted node, and keeps its size while a drifted node's replacement is sold out", Label("long"), func() {
		opts.FeatureGates = "StaticCapacity=true"
		pool := newPool("fixed", only("small"), func(pool *v1.NodePool) { pool.Spec.Replicas = new(int64(2)) })
		start()
		Eventually(instanceTypes).Should(ConsistOf("small", "small"))
		remove(claims()[0])
		Eventually(cloud.launched).Should(Equal(3))
		awaitAtRest("small", "small")

		cloud.set(faults{soldOut: []string{"medium"}})
		update(pool, only("medium"))
		Eventually(past).Should(rolledBack("could not be launched"))
		awaitAtRest("small", "small")
		Expect(cloud.launched()).To(Equal(3))

		update(pool, func(pool *v1.NodePool) { pool.Spec.Replicas = new(int64(3)) })
		Eventually(condition(pool, lifecycle.ConditionReplicasMet)).Should(Equal("False/CannotLaunch"))
		cloud.set(faults{})
		cloud.restock()
		Eventually(instanceTypes).Should(ConsistOf("medium", "medium", "medium"))
		Expect(cloud.launched()).To(Equal(6))
		Expect(condition(pool, lifecycle.ConditionReplicasMet)()).To(BeEmpty())
	})
})

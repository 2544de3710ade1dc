package controllers_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

func neverJoins(machine *testenv.Machine) { machine.Node = nil }

var _ = Describe("Provisioning", func() {
	It("takes a pending pod to a registered node, reports it on the pool, and then writes nothing", func() {
		taint := corev1.Taint{Key: "example.com/soft", Effect: corev1.TaintEffectPreferNoSchedule}
		pool, claim, node, pod := runningNode(func(pool *v1.NodePool) {
			pool.Spec.Template.Metadata = v1.TemplateMetadata{Labels: map[string]string{"team": "a"}, Annotations: map[string]string{"note": "b"}}
			pool.Spec.Template.Spec.Taints = []corev1.Taint{taint}
		})

		Expect(claim.Name).To(HavePrefix("general-"))
		Expect(claim.OwnerReferences).To(ConsistOf(HaveField("UID", pool.UID)))
		Expect(claim.Labels).To(HaveKeyWithValue(corev1.LabelInstanceTypeStable, "small"))
		Expect(claim.Annotations).NotTo(HaveKey(model.AnnotationLaunch))
		Expect(claim.Status).To(And(HaveField("NodeName", node.Name), HaveField("ProviderID", node.Spec.ProviderID), HaveField("ImageID", "first")))
		Expect(node.Finalizers).To(ConsistOf(v1.TerminationFinalizer))
		Expect(node.OwnerReferences).To(ConsistOf(And(HaveField("UID", claim.UID), HaveField("BlockOwnerDeletion", HaveValue(BeTrue())))))
		Expect(node.Labels).To(And(HaveKeyWithValue("team", "a"), HaveKeyWithValue(v1.LabelNodePool, "general"),
			HaveKeyWithValue("fake.example.com/fakeclass", "default"), HaveKeyWithValue(v1.LabelRegistered, "true"), HaveKeyWithValue(v1.LabelInitialized, "true")))
		Expect(node.Annotations).To(And(HaveKeyWithValue("note", "b"), Not(HaveKey(model.AnnotationForecast))))
		Eventually(taintsOf(node)).Should(ConsistOf(taint.Key))
		Eventually(eventsOf(pod)).Should(ContainElement("Nominated: Pod should schedule on: nodeclaim/" + claim.Name))
		Eventually(eventsOf(claim)).Should(ContainElement(HavePrefix("Initialized: ")))

		Eventually(condition(pool, v1.ConditionNodeRegistrationHealthy)).Should(HavePrefix("True"))
		Expect(condition(pool, v1.ConditionReady)()).To(Equal("True/Ready"))
		status := fresh(pool).Status
		Expect(status.Nodes).To(BeEquivalentTo(1))
		Expect(status.Resources.Cpu().String()).To(Equal("2"))
		Expect(status.Resources).To(HaveKey(corev1.ResourceEphemeralStorage))

		Eventually(func() time.Time { return fresh(claim).Status.LastPodEventTime.Time }).ShouldNot(BeZero())
		Consistently(wire.written).Should(HaveLen(len(wire.written())))
	})

	It("plans for the pods queued behind one that their scheduler refused, and not for another scheduler's", func() {
		newPool("general", only("small"))
		scheduledBy := func(name string) func(*corev1.Pod) { return func(pod *corev1.Pod) { pod.Spec.SchedulerName = name } }
		newPod("elsewhere", "2", scheduledBy("absent"))
		updateStatus(newPods("queued", 3, "2", scheduledBy("slow"))[0], func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.Now()}}
		})
		start()
		Eventually(claims).Should(HaveLen(3))
		Consistently(claims).Should(HaveLen(3))
	})

	It("says once why a pod has no place, and why a pool can launch nothing", func() {
		newPool("general")
		barren, pod := newPool("barren", only("unheard-of")), newPod("huge", "100")
		start()
		Eventually(eventsOf(pod)).Should(ContainElement(And(HavePrefix("FailedScheduling"), ContainSubstring("general"))))
		Eventually(eventsOf(barren)).Should(ContainElement(HavePrefix("NoCompatibleInstanceTypes")))
		Consistently(eventsOf(pod)).Should(HaveLen(1))
		Expect(claims()).To(BeEmpty())
	})

	It("neither launches twice nor passes a limit while its watches show none of its writes", func() {
		cloud.set(faults{boot: neverJoins})
		pool := newPool("general", func(pool *v1.NodePool) {
			pool.Spec.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("6")}
		})
		start()
		Eventually(condition(pool, v1.ConditionReady)).Should(HavePrefix("True"))
		wire.freeze("nodeclaims", "nodes", "nodepools")

		newPod("first", "2")
		Eventually(cloud.launched).Should(Equal(1))
		Consistently(cloud.launched).Should(Equal(1))
		newPods("more", 6, "2")
		Eventually(func() string { return fresh(pool).Status.Resources.Cpu().String() }).Should(Equal("6"))
		Consistently(func() string { return fresh(pool).Status.Resources.Cpu().String() }).Should(Equal("6"))
		Expect(instanceTypes()).To(Or(ConsistOf("small", "medium"), ConsistOf("small", "small", "small")))
	})

	It("counts a claim whose creation went unanswered", func() {
		var lost atomic.Bool
		wire.intercept = func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if !strings.HasSuffix(request.URL.Path, "/nodeclaims") || lost.Swap(true) {
				return send()
			}
			wire.freeze("nodeclaims")
			response, err := send()
			if err == nil {
				err = response.Body.Close()
			}
			return nil, errors.Join(err, errors.New("the reply was lost"))
		}
		newPool("general")
		newPod("first", "1")
		start()
		awaitClaim()
		Consistently(claims).Should(HaveLen(1))
		wire.freeze()
		Eventually(running).Should(HaveLen(1))
		Expect(cloud.launched()).To(Equal(1))
	})

	It("falls to a lighter pool at once when the heavier is sold out, and leaves no failed claim", func() {
		opts.Timing.Replan = time.Hour
		cloud.set(faults{soldOut: []string{"large"}})
		newPool("heavy", only("large"), func(pool *v1.NodePool) { pool.Spec.Weight = new(int32(10)) })
		newPool("light", only("medium"))
		newPods("web", 4, "3")
		awaitUnschedulable()
		start()
		Eventually(running).Should(HaveLen(4))
		Eventually(instanceTypes).Should(Equal([]string{"medium", "medium", "medium", "medium"}))
		Eventually(disruptionReasons).Should(ConsistOf("insufficient_capacity"))
	})

	It("lets a claim that cannot launch hold up only its own pods", func() {
		cloud.set(faults{refuse: "broken"})
		newPool("broken")
		newPool("healthy")
		newPod("stuck", "1", selecting(v1.LabelNodePool, "broken"))
		start()
		stuck := awaitClaim()
		Eventually(condition(stuck, v1.ConditionLaunched)).Should(Equal("Unknown/Unauthorized"))
		newPod("later", "1", selecting(v1.LabelNodePool, "healthy"))
		Eventually(running).Should(ConsistOf("later"))
		Expect(claims()).To(HaveLen(2))
	})

	It("launches one node of a type that turns out smaller than predicted, then a larger one", func() {
		cloud.set(faults{boot: func(machine *testenv.Machine) {
			memory := machine.Node.Status.Allocatable[corev1.ResourceMemory]
			memory.Sub(resource.MustParse("100Mi"))
			machine.Node.Status.Allocatable[corev1.ResourceMemory] = memory
		}})
		newPool("general", consolidateAfter("0s"))
		newPod("tight", "1", func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("8150Mi")
		})
		start()
		Eventually(running).Should(HaveLen(1))
		Eventually(instanceTypes).Should(ConsistOf("medium"))
		Expect(cloud.launched()).To(Equal(2))
	})

	It("uses no pool that is static, invalid, another provider's or without a ready class, and says which", func() {
		newPool("static", func(pool *v1.NodePool) { pool.Spec.Replicas = new(int64(0)) })
		invalid := newPool("invalid", gated, func(pool *v1.NodePool) { pool.Spec.Template.Spec.Taints = []corev1.Taint{gateTaint} })
		foreign := newPool("foreign", func(pool *v1.NodePool) { pool.Spec.Template.Spec.NodeClassRef.Kind = "OtherClass" })
		waiting := newPool("waiting", func(pool *v1.NodePool) { pool.Spec.Template.Spec.NodeClassRef.Name = "late" })
		pod := newPod("first", "1")
		start()
		Eventually(condition(invalid, v1.ConditionValidationSucceeded)).Should(Equal("False/NodePoolValidationFailed"))
		Eventually(condition(waiting, v1.ConditionNodeClassReady)).Should(Equal("False/NodeClassNotFound"))
		class := create(&FakeClass{ObjectMeta: metav1.ObjectMeta{Name: "late"}, Conditions: classReady(metav1.ConditionFalse, "NoSubnets")})
		Eventually(condition(waiting, v1.ConditionNodeClassReady)).Should(Equal("False/NoSubnets"))
		Expect(condition(waiting, v1.ConditionReady)()).To(Equal("False/UnhealthyDependents"))
		Eventually(eventsOf(pod)).Should(ContainElement(HavePrefix("FailedScheduling")))
		Expect(claims()).To(BeEmpty())

		update(class, func(class *FakeClass) { class.Conditions = classReady(metav1.ConditionTrue, "Ready") })
		Expect(awaitClaim().Labels).To(HaveKeyWithValue(v1.LabelNodePool, "waiting"))
		Expect(fresh(foreign).ResourceVersion).To(Equal(foreign.ResourceVersion))

		update(class, func(class *FakeClass) { class.Finalizers = []string{"example.com/keep"} })
		remove(class)
		Eventually(condition(waiting, v1.ConditionNodeClassReady)).Should(Equal("False/NodeClassTerminating"))
		update(class, func(class *FakeClass) { class.Finalizers = nil })
	})
})

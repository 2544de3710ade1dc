package controllers_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/status"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// denyCordons returns once an admission policy refuses every update that cordons a node.
func denyCordons() {
	GinkgoHelper()
	name := metav1.ObjectMeta{Name: namespace}
	policy := create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
		}}}},
		Validations: []admissionv1.Validation{{Expression: "!has(object.spec.unschedulable) || has(oldObject.spec.unschedulable)", Message: "denied by our policy"}},
	}})
	binding := create(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}})
	probe := create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "probe"}})
	cordon := func() error {
		return kube.Patch(ctx, probe.DeepCopy(), client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"unschedulable":true}}`)), client.DryRunAll)
	}
	Eventually(cordon).Should(MatchError(ContainSubstring("denied by our policy")))
	DeferCleanup(func() {
		remove(binding, policy)
		Eventually(cordon).Should(Succeed())
	})
}

func heldUntil(node *corev1.Node) time.Time {
	return lo.Must(time.Parse(time.RFC3339, fresh(node).Annotations[v1.AnnotationHeldUntil]))
}

// stateAt returns the state that `dovetail status` would give the only node at that time.
func stateAt(now time.Time) status.State {
	s := lo.Must(status.Take(ctx, view.Input{Now: now, Settings: view.Defaults(), Objects: []runtime.Object{nodes()[0], claims()[0]}}))
	return s.Nodes[0].State
}

var _ = Describe("Holds", func() {
	It("outlast the boot of a node that a spread waits for", func() {
		opts.Timing.HoldInitialized = 500 * time.Millisecond
		newPool("general", gated, only("medium"))
		newPods("web", 8, "1", spreadOverZones)
		awaitUnschedulable()
		start()
		arrivals := awaitHeld(2)
		ungate(arrivals[0])
		Eventually(seated).Should(HaveLen(1))
		Consistently(nodes, "2s").Should(HaveEach(Satisfy(held)))
	})

	It("last until a daemon pod is bound, though no other pod is pending", func() {
		opts.Timing.HoldInitialized = 500 * time.Millisecond
		newDaemonSet("late", "0", func(set *appsv1.DaemonSet) {
			set.Spec.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
		})
		ungate(heldNode())
		Eventually(running).Should(HaveLen(2))
		Consistently(nodes, "2s").Should(HaveEach(Satisfy(held)))
		daemon, _ := lo.Find(pods(), func(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Name, "late-") })
		update(daemon, func(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil })
		awaitReleased()
		Expect(fresh(daemon).Spec.NodeName).NotTo(BeEmpty())
	})

	It("keep a move from evicting until its replacement has its daemon pods", func() {
		newPool("general", only("small"))
		newDeployment("web", 2, "500m")
		launchFor(2)
		newDaemonSet("late", "0", func(set *appsv1.DaemonSet) {
			set.Spec.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
		})
		useImage("second")
		Eventually(nodes).Should(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKey(v1.LabelInitialized)))))
		Consistently(evicted, "2s").Should(BeEmpty())
		for _, pod := range pods() {
			update(pod, func(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil })
		}
		Eventually(images).Should(ConsistOf("second"))
	})

	It("are done without when a policy denies the cordon", func() {
		denyCordons()
		newPool("general", only("medium"))
		newPods("web", 3, "1")
		awaitUnschedulable()
		start()
		Eventually(running).Should(HaveLen(3))
		Expect(seated()).To(BeEmpty())
		Eventually(eventsOf(awaitClaim())).Should(ContainElement(ContainSubstring("HoldDenied")))
	})

	It("let in the pod that must lift the startup taint, and still seat the others", func() {
		opts.Timing.Hold = time.Hour
		newPool("general", gated, only("medium"))
		newPod("operator", "100m", func(pod *corev1.Pod) { pod.Spec.Tolerations = []corev1.Toleration{{Key: gateTaint.Key}} })
		newPods("web", 3, "1")
		awaitUnschedulable()
		start()
		Eventually(running).Should(ConsistOf("operator"))
		ungate(awaitHeld(1)...)
		Eventually(running).Should(HaveLen(4))
		Expect(seated()).To(HaveLen(4))
		awaitReleased()
	})

	It("are renewed while the controller lives, and named once it has died, and an uncordon is the way out", func() {
		node := heldNode()
		lapsed := time.Now().Add(-time.Minute)
		update(node, func(node *corev1.Node) { node.Annotations[v1.AnnotationHeldUntil] = lapsed.Format(time.RFC3339) })
		Eventually(heldUntil).WithArguments(node).Should(BeTemporally(">", time.Now()))
		stop()
		ungate(node)
		Expect(stateAt(heldUntil(node))).To(Equal(status.Starting))
		Expect(stateAt(heldUntil(node).Add(time.Minute))).To(Equal(status.Abandoned))
		update(node, func(node *corev1.Node) { node.Spec.Unschedulable = false })
		Eventually(running).Should(HaveLen(2))
		start()
		awaitReleased()
	})
})

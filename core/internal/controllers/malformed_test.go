package controllers_test

import (
	"fmt"
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// raw creates an object that the suite's typed client could not read back.
func raw(text string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed())
	create(object)
	DeferCleanup(func() { Expect(client.IgnoreNotFound(kube.Delete(ctx, object))).To(Succeed()) })
	return object
}

func messagesOf(object *unstructured.Unstructured) func() string {
	return func() string { return fmt.Sprint(fresh(object).Object["status"]) }
}

var _ = It("Malformed objects that the API server admits are each set aside with a reason, and stop nothing else", func() {
	opts.FeatureGates = "CapacityBuffer=true,NodeOverlay=true,StaticCapacity=true"
	template := func(class, metadata string) string {
		return "template: {metadata: {" + metadata + "}, spec: {requirements: [], nodeClassRef: {group: fake.example.com, kind: FakeClass, name: " + class + "}}}"
	}
	pool := func(name, spec string) *unstructured.Unstructured {
		return raw("{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: " + name + "}, spec: {" + spec + "}}")
	}
	class := raw(`{apiVersion: fake.example.com/v1, kind: FakeClass, metadata: {name: older}, image: {id: 7}, conditions: [{type: Ready, status: "True"}]}`)
	told := map[*unstructured.Unstructured]string{
		pool("limit", `weight: 90, limits: {cpu: "1e1.5"}, `+template("default", "")):   "spec.limits.cpu",
		pool("class", "weight: 80, "+template("older", "")):                             "image: Invalid value",
		pool("annotation", "weight: 70, "+template("default", "annotations: {a b: c}")): "annotations[a b]",
		pool("static", "replicas: 2147483647, "+template("default", "")):                "spec.replicas",
		raw(`{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: minute},
 spec: {requirements: [], capacity: {example.com/a: "1e-999999999"}}}`): "spec.capacity.example.com/a",
		raw(`{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare, namespace: ` + namespace + `},
 spec: {podTemplateRef: {name: a}, limits: {cpu: "1e1.5"}}}`): "spec.limits.cpu",
	}
	vast := newPod("vast", "1e30")
	words := newPod("words", "1", func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "a", Operator: corev1.NodeSelectorOpGt, Values: []string{"many"}}}}},
		}}}
	})
	general := newPool("general", consolidateAfter("0s"))
	first := newPod("first", "1", ofApp("first"), func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: math.MaxInt32, MinDomains: new(int32(math.MaxInt32)), TopologyKey: corev1.LabelTopologyZone,
			WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: appSelector("first"),
		}}
	})
	start()
	Eventually(running).Should(ConsistOf(first.Name))
	claim := awaitClaim()
	Expect(claim.Labels).To(HaveKeyWithValue(v1.LabelNodePool, general.Name))
	for object, field := range told {
		Eventually(messagesOf(object)).Should(ContainSubstring(field), object.GetName())
	}
	Eventually(eventsOf(class)).Should(ContainElement(HavePrefix("Unreadable: ")))
	Eventually(eventsOf(vast)).Should(ContainElement(HavePrefix("FailedScheduling: ")))
	Eventually(eventsOf(words)).Should(ContainElement(ContainSubstring("nodeSelectorTerms[0].matchExpressions[0].values[0]")))

	By("keeping an empty node while its pool is spoilt under the watch, and losing nothing of the pool")
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(v1.GroupVersion.WithKind("NodePool"))
	stored.SetName(general.Name)
	limit := func(cpu string) {
		Expect(kube.Patch(ctx, stored, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"limits":{"cpu":"`+cpu+`"}}}`)))).To(Succeed())
	}
	limit("1e2.5")
	Eventually(messagesOf(stored)).Should(ContainSubstring("spec.limits.cpu"))
	remove(first)
	Eventually(eventsOf(claim)).Should(ContainElement(And(HavePrefix("DisruptionBlocked"), ContainSubstring("spec.limits.cpu"))))
	Expect(fresh(claim).DeletionTimestamp).To(BeNil())
	Expect(fresh(stored).Object["spec"]).To(HaveKeyWithValue("limits", HaveKeyWithValue("cpu", "1e2.5")))
	Expect(fresh(stored).GetAnnotations()).NotTo(HaveKey(v1.AnnotationUnreadable))
	limit("100")
	awaitNothingLeft()
})

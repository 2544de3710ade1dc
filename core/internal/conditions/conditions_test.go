package conditions_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
)

func TestConditions(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Conditions")
}

type statuses = map[string]metav1.ConditionStatus

var _ = DescribeTable("A NodeClaim's Ready condition",
	func(given statuses, status, reason, message string) {
		set := conditions.OfClaim(&v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Generation: 3}})
		for kind, status := range given {
			set.Put(kind, status, "", "")
		}
		Expect(set.Get(v1.ConditionReady)).To(And(
			HaveField("Status", BeEquivalentTo(status)), HaveField("Reason", reason), HaveField("Message", message), HaveField("ObservedGeneration", int64(3))))
	},
	Entry("is unknown while some of its parts are not evaluated", statuses{"Launched": "True"},
		"Unknown", "ReconcilingDependents", "Registered=Unknown, Initialized=Unknown"),
	Entry("is false if one part is, whatever comes after it", statuses{"Launched": "True", "Registered": "False"},
		"False", "UnhealthyDependents", "Registered=False, Initialized=Unknown"),
	Entry("is true once its parts are, whatever else is false", statuses{"Launched": "True", "Registered": "True", "Initialized": "True", "ConsistentStateFound": "False"},
		"True", "Ready", ""),
)

var _ = It("A pool waits for its class before it is ready, and not for its nodes", func() {
	set := conditions.OfPool(&v1.NodePool{})
	set.True(v1.ConditionValidationSucceeded)
	Expect(set.Get(v1.ConditionNodeClassReady).Reason).To(Equal("AwaitingReconciliation"))
	Expect(set.Get(v1.ConditionReady).Reason).To(Equal("ReconcilingDependents"))
	set.True(v1.ConditionNodeClassReady)
	set.Put(v1.ConditionNodeRegistrationHealthy, metav1.ConditionFalse, "RegistrationFailed", "")
	Expect(set.IsTrue(v1.ConditionReady)).To(BeTrue())
})

var _ = It("A condition that is reset is unknown, and one that is cleared is absent", func() {
	set := conditions.OfOverlay(&v1alpha1.NodeOverlay{})
	set.True(v1.ConditionValidationSucceeded)
	Expect(set.IsTrue(v1.ConditionReady)).To(BeTrue())
	set.Reset(v1.ConditionValidationSucceeded)
	Expect(set.Get(v1.ConditionReady).Status).To(Equal(metav1.ConditionUnknown))
	set.True("Other")
	set.Clear("Other")
	Expect(set.Get("Other")).To(BeNil())
})

var _ = It("A long message is cut short between two characters", func() {
	set := conditions.OfPool(&v1.NodePool{})
	set.Put("Other", metav1.ConditionFalse, "", "a"+strings.Repeat("é", 2000))
	Expect(set.Get("Other").Message).To(Equal("a" + strings.Repeat("é", 999) + "..."))
})

var _ = DescribeTable("All the conditions", func(object client.Object, want ...string) {
	Expect(lo.Map(conditions.All(object), func(c metav1.Condition, _ int) string { return c.Type })).To(ConsistOf(want))
},
	Entry("of a NodeClaim", &v1.NodeClaim{Status: v1.NodeClaimStatus{Conditions: []metav1.Condition{{Type: "Launched"}}}}, "Launched"),
	Entry("of a pool", &v1.NodePool{Status: v1.NodePoolStatus{Conditions: []metav1.Condition{{Type: "Ready"}}}}, "Ready"),
	Entry("of a node", &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeDiskPressure}}}}, "DiskPressure"),
	Entry("of a pod are none", &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady}}}}),
)

package conditions_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
)

func TestConditions(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Conditions")
}

type statuses = map[string]metav1.ConditionStatus

var _ = DescribeTable("A claim's Ready condition",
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

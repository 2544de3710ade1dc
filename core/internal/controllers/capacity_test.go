package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

var _ = It("A node is flagged while it has under nine tenths of its predicted capacity", func() {
	_, claim, node, _ := runningNode(only("small"))
	consistent := condition(claim, v1.ConditionConsistentStateFound)
	Expect(consistent()).To(HavePrefix("True"))
	report := func(cpu string) {
		updateStatus(node, func(node *corev1.Node) { node.Status.Capacity[corev1.ResourceCPU] = resource.MustParse(cpu) })
	}
	report("1700m")
	Eventually(consistent).Should(Equal("False/ConsistencyCheckFailed"))
	Eventually(eventsOf(claim)).Should(ContainElement("FailedConsistencyCheck: expected 2 of resource cpu, but found 1700m"))
	report("1900m")
	Eventually(consistent).Should(HavePrefix("True"))
})

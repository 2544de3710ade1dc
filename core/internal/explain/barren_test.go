package explain_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

var _ = DescribeTable("A pool whose minValues no launch can meet is reported as one that can launch nothing",
	func(requirement, reason string) {
		cluster := Given(Pool("default", "", Requiring(requirement))).And(Pods("web", 1, "cpu: 1", ""))
		Expect(cluster.Plan().Barren).To(ConsistOf(HaveField("Reason", ContainSubstring(reason))))
		Expect(cluster.Plan().Unplaced).To(ConsistOf(HaveField("Reason", ContainSubstring(reason))))
		Expect(cluster.Under(fit.Policy{RelaxMinValues: true}).Plan()).To(And(HaveField("Barren", BeEmpty()), HaveField("Nodes", HaveLen(1))))
	},
	Entry("with a listed value that does not exist", "{key: "+FamilyKey+", operator: In, values: [m, x], minValues: 2}", "minValues 2 for `instance-family`"),
	Entry("with more families than are sold", "{key: "+FamilyKey+", operator: Exists, minValues: 9}", "minValues 9 for `instance-family`"),
	Entry("with more zones than there are", "{key: topology.kubernetes.io/zone, operator: Exists, minValues: 9}", "minValues 9"),
)

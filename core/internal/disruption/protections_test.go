package disruption_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

var _ = DescribeTable("All that protects a node is listed",
	func(c change, want ...OmegaMatcher) {
		w := safeWorld()
		c(w, w.add("m5.xlarge", nil))
		Expect(lo.Flatten(lo.Values(disruption.Protections(w.input())))).To(ConsistOf(want))
	},
	Entry("which for an ordinary pod is nothing", hosting(cpus(1)...)),
	Entry("its own annotation and its pod's", func(w *world, m *machine) { protectNode(w, m); unsafePod(w, m) },
		And(HaveField("Pod", BeNil()), HaveField("Annotation", v1.AnnotationDoNotDisrupt)), HaveField("Annotation", lifecycle.AnnotationSafeToEvict)),
	Entry("a PDB", guardedPod, HaveField("PDBs", HaveLen(1))),
	Entry("a bare pod", hosting(cpus(1, bare)...), HaveField("Harm", disruption.LosesWork)),
	Entry("a single replica that cannot surge", func(w *world, m *machine) { w.run(w.deploy("db", 1, 100, recreated), m) }, HaveField("Harm", disruption.SingleReplica)),
)

var _ = DescribeTable("A node that stays is blocked",
	func(stay disruption.Stay, want bool) { Expect(stay.Blocked()).To(Equal(want)) },
	Entry("by a budget", disruption.Stay{Code: disruption.Budget}, true),
	Entry("by a lack of room, if it has to go", disruption.Stay{Code: disruption.NoRoom, Wanted: disruption.CauseDrifted}, true),
	Entry("not by that otherwise", disruption.Stay{Code: disruption.NoRoom}, false),
	Entry("not by its price", disruption.Stay{Code: disruption.NoSaving}, false),
)

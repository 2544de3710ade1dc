package disruption_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

var _ = DescribeTable("A node of unknown price is not taken to be free, and no replacement is bought on a guess",
	func(forget func(*cloudprovider.Catalog)) {
		w := newWorld(1, catalogOf(m5))
		unpriced := w.add("m5.8xlarge", cpus(400))
		forget(w.catalog)
		Expect(w.stay(unpriced)).To(because(disruption.NoSaving, "its price is not known"))

		w.add("m5.large", cpus(1000, podtest.Protected("true")))
		result := w.plan()
		Expect(told(result)).To(ConsistOf("Underutilized: m5.8xlarge >"))
		Expect(result.Moves[0].Saving).To(BeNumerically("~", 32*m5.perCPU, 1e-9))
	},
	Entry("if its type is not listed", func(c *cloudprovider.Catalog) { c.InstanceTypes = slices.Delete(c.InstanceTypes, 4, 5) }),
	Entry("if it is listed without a price", func(c *cloudprovider.Catalog) {
		for i := range c.InstanceTypes[4].Offerings {
			c.InstanceTypes[4].Offerings[i].Price, c.InstanceTypes[4].Offerings[i].Unavailable = 0, true
		}
	}),
)

var _ = It("A pod's priority adds to the cost of evicting it", func() {
	for priority, moves := range map[int32]int{0: 1, 1_000_000_000: 0} {
		w := newWorld(1, catalogOf(m5))
		w.in.EvictionCost = 0.02
		w.add("m5.xlarge", cpus(400, func(pod *corev1.Pod) { pod.Spec.Priority = &priority }))
		Expect(w.plan().Moves).To(HaveLen(moves))
	}
})

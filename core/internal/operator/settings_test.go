package operator

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("Feature gates that are misspelt or unknown are named", func() {
	opts := NewOptions()
	opts.FeatureGates = "NodeOverlay=true,ReservedCapacity=false,NodeRepiar=true,Drift=false"
	Expect(opts.unknownGates()).To(HaveExactElements("Drift", "NodeRepiar"))
})

var _ = DescribeTable("A controller with 10 workers a core has",
	func(millicores, want int) {
		Expect((&Options{CPURequests: int64(millicores)}).workers(10)).To(Equal(want))
	},
	Entry("10 without a CPU request", 0, 10),
	Entry("10 with a negative one", -1, 10),
	Entry("10 with a part of a core", 250, 10),
	Entry("40 with four cores", 4000, 40),
	Entry("no more than for 16 cores", 1_000_000, 160),
)

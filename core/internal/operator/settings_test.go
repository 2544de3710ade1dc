package operator

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

var _ = DescribeTable("The disruption planner is given",
	func(args string, want disruption.Settings) {
		opts, flags := NewOptions(), pflag.NewFlagSet("test", pflag.ContinueOnError)
		opts.AddFlags(flags)
		Expect(flags.Parse(strings.Fields(args))).To(Succeed())
		Expect(opts.disruptionSettings(scheduler.Policy{})).To(Equal(want))
	},
	Entry("the default eviction cost, and neither switch", "", disruption.Settings{EvictionCost: disruption.DefaultEvictionCost}),
	Entry("another eviction cost", "--eviction-cost=0.5", disruption.Settings{EvictionCost: 0.5}),
	Entry("the spot-to-spot gate", "--eviction-cost=0 --feature-gates=SpotToSpotConsolidation=true", disruption.Settings{SpotToSpot: true}),
	Entry("leave to ignore Cluster Autoscaler's annotations", "--eviction-cost=0 --ignore-cluster-autoscaler-annotations",
		disruption.Settings{IgnoreAutoscalerAnnotations: true}),
)

var _ = It("Feature gates that are misspelt or unknown are named", func() {
	opts := &Options{FeatureGates: "NodeOverlay=true,ReservedCapacity=false,NodeRepiar=true,Drift=false"}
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

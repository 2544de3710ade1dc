package timing_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"
	"github.com/dovetail-autoscaler/dovetail/core/timescale"
)

func TestTiming(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Timing")
}

var _ = It("A real cluster has Karpenter's deadlines", func() {
	Expect(timing.Default()).To(And(HaveField("Launch", 5*time.Minute), HaveField("Registration", 15*time.Minute)))
})

var _ = DescribeTable("Waits keep their order", func(scale timescale.Scale) {
	waits := timing.Scaled(scale)
	Expect(waits.LeaseDuration).To(BeNumerically(">", waits.LeaseRenewal), "leader election refuses anything else")
	Expect(waits.LeaseRenewal).To(BeNumerically(">", 2*waits.LeaseRetry))
	Expect(waits.Registration).To(BeNumerically(">", waits.Launch))
	Expect(waits.MinNomination).To(BeNumerically(">=", waits.Replan), "a nomination lasts until the next plan")
},
	Entry("in real time", timescale.Scale(1)),
	Entry("at the soak's scale", timescale.Scale(20)),
	Entry("at the largest", timescale.Scale(60)),
)

package timescale_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/timescale"
)

func TestTimeScale(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Time scale")
}

var _ = DescribeTable("the scale in the environment",
	func(text string, wait, want time.Duration) {
		GinkgoT().Setenv(timescale.Variable, text)
		scale, err := timescale.FromEnv()
		Expect(err).NotTo(HaveOccurred())
		Expect(scale.Apply(wait)).To(Equal(want))
	},
	Entry("leaves a deadline alone when unset", "", time.Hour, time.Hour),
	Entry("leaves a short wait alone when unset", "", time.Second, time.Second),
	Entry("divides a wait of a minute in full", "20", time.Minute, 3*time.Second),
	Entry("divides a shorter wait by three at most", "20", 15*time.Second, 5*time.Second),
	Entry("divides a shorter wait by less if it is less", "2", 10*time.Second, 5*time.Second),
)

var _ = DescribeTable("a scale is refused",
	func(text string) {
		GinkgoT().Setenv(timescale.Variable, text)
		Expect(timescale.FromEnv()).Error().To(MatchError(ContainSubstring("from 1 to 60")))
	},
	Entry("if it is zero", "0"),
	Entry("if it would leave a deadline under a second", "61"),
	Entry("if it is not a whole number", "1.5"),
)

package v1_test

import (
	"math"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

func TestV1(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "karpenter.sh/v1")
}

var _ = DescribeTable("a Span",
	func(span string, want time.Duration, wantOK bool) {
		got, ok := v1.Span(span).Duration()
		Expect(ok).To(Equal(wantOK))
		Expect(got).To(Equal(want))
	},
	Entry("adds its groups", "1h30m5s", 90*time.Minute+5*time.Second, true),
	Entry("may be zero", "0s", time.Duration(0), true),
	Entry("stops at the longest duration", "99999999999999999999h", time.Duration(math.MaxInt64), true),
	Entry("has no length if Never", "Never", time.Duration(0), false),
	Entry("has no length if unset", "", time.Duration(0), false),
	Entry("has no length if malformed", "-5m", time.Duration(0), false),
)

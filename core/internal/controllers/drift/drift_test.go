package drift_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/drift"
)

func TestDrift(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Drift")
}

const never = time.Duration(-1)

var _ = DescribeTable("The age at which a claim counts as drifted",
	func(expireAfter, gracePeriod v1.Span, lead, want time.Duration) {
		claim := &v1.NodeClaim{}
		claim.Spec.ExpireAfter, claim.Spec.TerminationGracePeriod = expireAfter, gracePeriod
		age := never
		if at, ever := drift.ExpiringFrom(claim, lead); ever {
			age = at.Sub(claim.CreationTimestamp.Time)
		}
		Expect(age).To(Equal(want))
	},
	Entry("is the lead before its expiry", v1.Span("720h"), v1.Span(""), time.Hour, 719*time.Hour),
	Entry("is within the last tenth of a short life", v1.Span("100m"), v1.Span(""), time.Hour, 90*time.Minute),
	Entry("never comes without an expiry", v1.Never, v1.Span(""), time.Hour, never),
	Entry("never comes with a grace period", v1.Span("720h"), v1.Span("1h"), time.Hour, never),
	Entry("never comes without a lead", v1.Span("720h"), v1.Span(""), time.Duration(0), never),
)

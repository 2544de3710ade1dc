package disruption_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
)

func claimWith(kinds ...string) *v1.NodeClaim {
	claim := &v1.NodeClaim{}
	for _, kind := range kinds {
		claim.Status.Conditions = append(claim.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(now)})
	}
	return claim
}

var _ = Describe("A claim is consolidatable", func() {
	pool := func(after v1.Span) *v1.NodePool {
		return &v1.NodePool{Spec: v1.NodePoolSpec{Disruption: v1.Disruption{ConsolidateAfter: after}}}
	}

	It("after the latest of its initialization and its pod events", func() {
		claim := claimWith(v1.ConditionInitialized)
		at := func(seen time.Time) time.Duration {
			at, ok := disruption.ConsolidatableAt(claim, pool("1m"), seen)
			Expect(ok).To(BeTrue())
			return at.Sub(now)
		}
		Expect(at(time.Time{})).To(Equal(time.Minute))
		claim.Status.LastPodEventTime = metav1.NewTime(now.Add(time.Minute))
		Expect(at(now)).To(Equal(2 * time.Minute))
		Expect(at(now.Add(5 * time.Minute))).To(Equal(6 * time.Minute))
	})

	DescribeTable("never",
		func(claim *v1.NodeClaim, pool *v1.NodePool) {
			_, ok := disruption.ConsolidatableAt(claim, pool, now)
			Expect(ok).To(BeFalse())
		},
		Entry("under Never", claimWith(v1.ConditionInitialized), pool(v1.Never)),
		Entry("without a pool", claimWith(v1.ConditionInitialized), nil),
		Entry("in a static pool", claimWith(v1.ConditionInitialized), &v1.NodePool{Spec: v1.NodePoolSpec{Replicas: new(int64(1))}}),
		Entry("before it is initialized", claimWith(), pool("0s")),
	)
})

package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

var _ = Describe("A Balanced merge", func() {
	It("has an event when it is approved, and another when it no longer holds", func() {
		opts.Timing.Moves.Reconsider = 6 * time.Second
		pool := underused(2)
		claim, node := claims()[0], nodes()[0]
		update(pool, func(pool *v1.NodePool) { pool.Spec.Disruption.ConsolidationPolicy = v1.ConsolidationPolicyBalanced })
		consolidate(pool)
		// It saves $0.28 of $0.38, for all of the pool's disruption.
		approved := ContainElement(MatchRegexp(`^ConsolidationApproved: .* 2 nodes .* the score is 0\.74`))
		Eventually(eventsOf(claim)).Should(approved)
		pause("general")
		Eventually(eventsOf(node)).Should(And(approved, ContainElement(MatchRegexp("^ConsolidationRejected: .*paused"))))
		Eventually(eventsOf(pool)).Should(approved)
		Expect(cloud.launched()).To(Equal(2))
	})
})

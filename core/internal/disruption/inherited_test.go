package disruption_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

var _ = Describe("Inherited nodes", func() {
	var w *world
	var web *app
	BeforeEach(func() { w, web = newWorld(1, catalogOf(m5)), newApp("web", 400, 500) })
	inherit := func(ago time.Duration, typeName string, pods int) *machine {
		m := w.add(typeName, times(pods, web))
		w.editClaim(m, func(claim *v1.NodeClaim) {
			claim.Annotations = lo.Assign(claim.Annotations, map[string]string{lifecycle.AnnotationInherited: w.now.Add(-ago).Format(time.RFC3339)})
		})
		return m
	}

	It("wait for a day, and show what repacking would save whatever the budgets", func() {
		first := inherit(23*time.Hour, "m5.xlarge", 2)
		inherit(23*time.Hour, "m5.xlarge", 2)
		Expect(w.plan().Moves).To(BeEmpty())
		Expect(w.stay(first)).To(because(disruption.Inherited, "dovetail repack general"))

		w.budget("0")
		prospects := lo.Must(disruption.Prospects(context.Background(), w.input()))
		Expect(prospects).To(ConsistOf(And(HaveField("Nodes", 2), HaveField("Evictions", 4), HaveField("Saving", BeNumerically("~", 0.288, 1e-9)))))
		Expect(disruption.Outlook(prospects)).To(HaveKeyWithValue(first.claim.Name, ContainSubstring("hourly saving: 0.2880")))
		Expect(w.pool.Spec.Disruption.Budgets).To(HaveLen(1))

		w.pool.Spec.Disruption.Budgets, w.now = nil, w.now.Add(time.Hour+time.Second)
		Expect(told(w.plan())).To(ConsistOf("Underutilized: m5.xlarge m5.xlarge > m5.large"))
		Expect(disruption.Waiting(w.snapshot())).To(BeEmpty())
	})

	It("are repacked once their pool says so", func() {
		inherit(0, "m5.xlarge", 2)
		w.pool.Annotations = map[string]string{lifecycle.AnnotationRepack: "true"}
		Expect(told(w.plan())).To(ConsistOf("Underutilized: m5.xlarge > m5.large"))
	})

	It("are removed when no pod is left on them", func() {
		inherit(0, "m5.xlarge", 0)
		Expect(told(w.plan())).To(ConsistOf("Empty: m5.xlarge >"))
	})

	DescribeTable("are replaced for drift",
		func(reason string, afterTakeover time.Duration, moves int) {
			m := inherit(time.Hour, "m5.large", 4)
			w.setCondition(m, v1.ConditionDrifted, w.now.Add(afterTakeover-time.Hour))
			w.editClaim(m, func(claim *v1.NodeClaim) {
				meta.FindStatusCondition(claim.Status.Conditions, v1.ConditionDrifted).Reason = reason
			})
			Expect(w.plan().Moves).To(HaveLen(moves))
		},
		Entry("that the last controller had found", "ImageDrift", -time.Minute, 1),
		Entry("that came later", "ImageDrift", 10*time.Minute, 1),
		Entry("that the pool's hash proves", lifecycle.ReasonNodePoolDrifted, time.Second, 1),
		Entry("that the class's hash proves", lifecycle.ReasonNodeClassDrift, time.Second, 1),
		Entry("but not for drift that only this controller sees", lifecycle.ReasonInstanceTypeNotFound, time.Second, 0),
	)
})

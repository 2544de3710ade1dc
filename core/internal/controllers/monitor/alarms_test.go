package monitor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

var _ = Describe("Without the detailed metrics, a scrape still", func() {
	It("counts the nodes that are held or yet to register", func(ctx SpecContext) {
		w := newWorld(false).lead(ctx)
		w.addNode("open")
		held, _ := w.addNode("held")
		edit(w, held, func(node *corev1.Node) {
			node.Spec.Unschedulable, node.Annotations = true, map[string]string{v1.AnnotationHeldUntil: "2026-01-01T00:00:00Z"}
		})
		w.set(&v1.NodeClaim{ObjectMeta: meta("booting"), Status: v1.NodeClaimStatus{ProviderID: "booting"}})
		Expect(w.scrape()).To(HaveKeyWithValue("dovetail_nodes_unopened{}", 2.0))
	})

	It("says that a pool's expiry is held", func(ctx SpecContext) {
		const series = "dovetail_nodepool_expiry_held{nodepool=POOL}"
		w := newWorld(false).lead(ctx)
		Expect(w.scrape()).To(HaveKeyWithValue(series, 0.0))
		edit(w, w.pool, func(pool *v1.NodePool) {
			pool.Status.Conditions = []metav1.Condition{{Type: lifecycle.ConditionExpiryHeld, Status: metav1.ConditionTrue}}
		})
		Expect(w.scrape()).To(HaveKeyWithValue(series, 1.0))
	})
})

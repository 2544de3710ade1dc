package lifecycle_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func (c *cluster) Claims() []*v1.NodeClaim {
	return []*v1.NodeClaim{c.claims["old"], c.claims["other"]}
}

func (c *cluster) ClaimsOfPool(string) []*v1.NodeClaim { return c.Claims() }

func (c *cluster) NodesWithID(id string) []*corev1.Node {
	return lo.Compact([]*corev1.Node{c.nodes[id]})
}

func (c *cluster) Pool(string) *v1.NodePool { return c.pool }

var _ = Describe("A claim's time is up", func() {
	var c *cluster
	var t *lifecycle.Timeouts
	var complete bool
	// Both nodes joined an hour ago, and have a pod.
	BeforeEach(func() {
		c, complete = newCluster(2, 1, 1), false
		t = &lifecycle.Timeouts{Cluster: c, Initialization: time.Hour, NodeGone: time.Minute, Complete: func(*corev1.Node, *v1.NodeClaim) bool { return complete }}
		for _, claim := range c.claims {
			claim.DeletionTimestamp, claim.CreationTimestamp.Time = nil, now.Add(-time.Hour)
			claim.Status.Conditions = []metav1.Condition{
				condition(v1.ConditionRegistered, metav1.ConditionTrue, time.Hour), condition(v1.ConditionInitialized, metav1.ConditionTrue, time.Hour),
			}
		}
	})
	overdue := func() { c.claims["old"].Spec.ExpireAfter = "1h" }
	bothOverdue := func() { c.claims["old"].Spec.ExpireAfter, c.claims["other"].Spec.ExpireAfter = "1h", "1h" }
	uninitialized := func() { c.claims["old"].Status.Conditions[1].Status = metav1.ConditionUnknown }
	noPool, noPods, forceful := func() { c.pool = nil }, func() { c.pods = nil }, func() { t.ForcefulExpiry = true }
	full := func() {
		c.pool.Spec.Replicas, c.pool.Spec.Limits = new(int64(2)), corev1.ResourceList{v1.ResourceNodes: resource.MustParse("2")}
	}
	broken := func() {
		c.pool.Status.Conditions = []metav1.Condition{condition(v1.ConditionNodeClassReady, metav1.ConditionFalse, 0)}
	}
	takenOver := func() { c.claims["old"].Annotations = endsIn(lifecycle.AnnotationInherited, -time.Hour) }
	drainingFor := func(age time.Duration) func() {
		return func() { c.claims["other"].DeletionTimestamp = new(metav1.NewTime(now.Add(-age))) }
	}
	codes := func(timeouts []lifecycle.Timeout) []lifecycle.Code {
		return lo.Map(timeouts, func(t lifecycle.Timeout, _ int) lifecycle.Code { return t.Reason.Code })
	}
	due := func(after time.Duration) []lifecycle.Code {
		due, _ := t.Due(nil, now.Add(after))
		return codes(due)
	}

	DescribeTable("and it is deleted",
		func(count int, want lifecycle.Code, changes ...func()) {
			for _, change := range changes {
				change()
			}
			Expect(due(0)).To(HaveExactElements(slices.Repeat([]lifecycle.Code{want}, count)))
		},
		Entry("not for its age, if a move can replace it", 0, lifecycle.Expired, overdue),
		Entry("for its age, if it has no pool", 1, lifecycle.Expired, overdue, noPool),
		Entry("for its age, if its static pool has no room for a replacement", 1, lifecycle.Expired, overdue, full),
		Entry("not then while new nodes are broken", 0, lifecycle.Expired, overdue, full, broken),
		Entry("unless it has no pods", 1, lifecycle.Expired, overdue, full, broken, noPods),
		Entry("one at a time", 1, lifecycle.Expired, bothOverdue, noPool),
		Entry("all at once if they have no pods", 2, lifecycle.Expired, bothOverdue, noPool, noPods),
		Entry("all at once if expiry is forceful", 2, lifecycle.Expired, bothOverdue, forceful),
		Entry("not while another is draining", 0, lifecycle.Expired, bothOverdue, noPool, drainingFor(time.Minute)),
		Entry("unless that drain is stuck", 1, lifecycle.Expired, bothOverdue, noPool, drainingFor(time.Hour)),

		Entry("if it has not initialized", 1, lifecycle.NotInitialized, uninitialized),
		Entry("not before the timeout", 0, lifecycle.NotInitialized, uninitialized, func() { t.Initialization += time.Second }),
		Entry("not without a timeout", 0, lifecycle.NotInitialized, uninitialized, func() { t.Initialization = 0 }),
		Entry("not if only its condition is stale", 0, lifecycle.NotInitialized, uninitialized, func() { complete = true }),
		Entry("not if its node is protected", 0, lifecycle.NotInitialized, uninitialized, func() {
			c.nodes["old"].Annotations = map[string]string{v1.AnnotationDoNotDisrupt: "true"}
		}),
		Entry("not if it is inherited and has pods", 0, lifecycle.NotInitialized, uninitialized, takenOver),
		Entry("if it is inherited and has none", 1, lifecycle.NotInitialized, uninitialized, takenOver, noPods),
	)

	It("once its Node has been gone for a while, without coming back", func() {
		node := c.nodes["old"]
		c.nodes["old"] = nil
		Expect(due(0)).To(BeEmpty())
		c.nodes["old"] = node
		Expect(due(30 * time.Second)).To(BeEmpty())
		c.nodes["old"] = nil
		Expect(due(time.Minute)).To(BeEmpty())
		Expect(due(2 * time.Minute)).To(ConsistOf(lifecycle.NodeGone))
	})

	It("but a pause keeps it", func() {
		overdue()
		forceful()
		due, paused := t.Due(model.Pauses{"general": ""}, now)
		Expect(due).To(BeEmpty())
		Expect(codes(paused)).To(ConsistOf(lifecycle.Expired))
	})
})

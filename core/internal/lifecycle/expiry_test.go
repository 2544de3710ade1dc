package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

var _ = DescribeTable("The grace of a pod deleted for a deadline",
	func(p *corev1.Pod, left time.Duration, want int) {
		Expect(lifecycle.GraceUntil(p, now.Add(left), now)).To(BeEquivalentTo(want))
	},
	Entry("is the time left", pod("p"), 20*time.Second, 20),
	Entry("is never zero, which would skip the kubelet", pod("p"), -time.Hour, 1),
	Entry("counts from an earlier deletion", pod("p", stopping(5*time.Minute)), time.Minute, 360),
)

var _ = It("keeps a recorded drain deadline over the one that the grace period gives", func() {
	claim := claimWith()
	claim.DeletionTimestamp = new(metav1.NewTime(now))
	Expect(lifecycle.Deadline(claim)).To(BeZero())
	claim.Spec.TerminationGracePeriod = "1h"
	Expect(lifecycle.Deadline(claim)).To(BeTemporally("==", now.Add(time.Hour)))
	claim.Annotations = map[string]string{v1.AnnotationTerminationTimestamp: now.Format(time.RFC3339)}
	Expect(lifecycle.Deadline(claim)).To(BeTemporally("==", now))
})

var _ = DescribeTable("The age at which a claim counts as drifted",
	func(expireAfter v1.Span, lead, want time.Duration) {
		at, ever := (&lifecycle.Drift{BeforeExpiry: lead}).ExpiringFrom(aged(0, expireAfter, "1h"))
		Expect(lo.Ternary(ever, at.Sub(now), -1)).To(Equal(want))
	},
	Entry("is the lead before its expiry", v1.Span("720h"), time.Hour, 719*time.Hour),
	Entry("is within the last tenth of a short life", v1.Span("100m"), time.Hour, 90*time.Minute),
	Entry("is its expiry without a lead", v1.Span("720h"), none, 720*time.Hour),
	Entry("never comes without an expiry", v1.Never, time.Hour, time.Duration(-1)),
)

var _ = DescribeTable("Replacements start early enough to keep a grace period's deadline",
	func(count, pace int, age time.Duration, expireAfter, gracePeriod v1.Span, want int) {
		claims := lo.Times(count, func(int) *v1.NodeClaim { return aged(age, expireAfter, gracePeriod) })
		Expect(lifecycle.MustStart(claims, pace, now)).To(HaveLen(want))
	},
	Entry("which for three rounds is half an hour ahead", 5, 2, 23*time.Hour+35*time.Minute, v1.Span("24h"), v1.Span("5m"), 5),
	Entry("and no sooner", 5, 2, 23*time.Hour+34*time.Minute, v1.Span("24h"), v1.Span("5m"), 0),
	Entry("which a long period makes needless", 6, 2, 23*time.Hour+59*time.Minute, v1.Span("24h"), v1.Span("48h"), 0),
	Entry("but not in the first half of a node's life", 6, 1, 4*time.Minute, v1.Span("10m"), v1.Span("1m"), 0),
	Entry("and not without a period", 6, 1, 24*time.Hour, v1.Span("24h"), v1.Span(""), 0),
)

var _ = DescribeTable("The deadline of an expired claim's drain",
	func(age time.Duration, reason string, want time.Duration) {
		claim := aged(age, "24h", "1h")
		claim.DeletionTimestamp = new(metav1.NewTime(now))
		claim.Status.Conditions = []metav1.Condition{{Type: v1.ConditionDisruptionReason, Reason: reason}}
		Expect(lifecycle.Deadline(claim).Sub(now)).To(Equal(want))
	},
	Entry("is not put off by the wait for its replacement", 24*time.Hour+20*time.Minute, "Expired", 40*time.Minute),
	Entry("is not brought forward by an early start", 23*time.Hour, "Expired", 2*time.Hour),
	Entry("counts afresh when a pause has outlasted it", 30*time.Hour, "Expired", time.Hour),
	Entry("counts from the deletion for any other cause", 23*time.Hour, "Drifted", time.Hour),
)

var _ = DescribeTable("A handover gives way to an expired claim's deadline",
	func(age, began time.Duration, want bool) {
		Expect(lifecycle.OutOfTime(aged(age, "24h", "1h"), now.Add(-began), now)).To(Equal(want))
	},
	Entry("three minutes ahead of it", 24*time.Hour+57*time.Minute, 20*time.Minute, true),
	Entry("and no sooner", 24*time.Hour+56*time.Minute, 20*time.Minute, false),
	Entry("unless it began too late to keep it", 30*time.Hour, 20*time.Minute, false),
)

var _ = DescribeTable("A pool's new nodes",
	func(failing string, registered time.Duration, want lifecycle.Code) {
		pool, claim := fullPool(), &v1.NodeClaim{}
		pool.Status.Conditions = []metav1.Condition{condition(failing, metav1.ConditionFalse, time.Hour)}
		claim.Status.Conditions = []metav1.Condition{condition(v1.ConditionRegistered, metav1.ConditionTrue, registered)}
		snap := &model.Snapshot{Pools: []*model.Pool{{NodePool: pool}}, Nodes: []*model.Node{{Claim: claim}}}
		Expect(code(lifecycle.NewNodesBrokenIn(snap, pool.Name))).To(Equal(want))
	},
	Entry("are broken if they fail to join, whatever joined before", v1.ConditionNodeRegistrationHealthy, 2*time.Hour, lifecycle.RegistrationFails),
	Entry("are mended by one that has joined since", v1.ConditionNodeRegistrationHealthy, time.Minute, lifecycle.Code("")),
	Entry("are broken while its replacements fail", lifecycle.ConditionReplacementsHealthy, time.Minute, lifecycle.ReplacementsFail),
	Entry("are broken while its class is not ready", v1.ConditionNodeClassReady, time.Minute, lifecycle.NodeClassNotReady),
	Entry("are not broken by another condition", lifecycle.ConditionReplicasMet, time.Minute, lifecycle.Code("")),
)

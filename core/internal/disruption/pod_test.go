package disruption_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
)

type edit = func(*corev1.Pod)

// pod started an hour ago, and is not ready.
func pod(name string, edits ...edit) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	p.Status.StartTime = new(metav1.NewTime(now.Add(-time.Hour)))
	for _, edit := range edits {
		edit(p)
	}
	return p
}

func ownedBy(apiVersion, kind string) edit {
	return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind}} }
}

func protected(value string) edit {
	return func(p *corev1.Pod) { p.Annotations = map[string]string{v1.AnnotationDoNotDisrupt: value} }
}

// stopping was deleted with ten minutes' grace, which ends after left.
func stopping(left time.Duration) edit {
	return func(p *corev1.Pod) {
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = new(metav1.NewTime(now.Add(left))), new(int64(600))
	}
}

func tolerating(toleration corev1.Toleration) edit {
	return func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{toleration} }
}

func finished(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }
func critical(p *corev1.Pod) { p.Spec.PriorityClassName = "system-node-critical" }

var daemon, static = ownedBy("apps/v1", "DaemonSet"), ownedBy("v1", "Node")

func pdb(allowed int32, spec policyv1.PodDisruptionBudgetSpec) policyv1.PodDisruptionBudget {
	spec.Selector = &metav1.LabelSelector{}
	return policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "guard"}, Spec: spec, Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}
}

func garbled(matchLabels map[string]string) policyv1.PodDisruptionBudget {
	budget := pdb(1, policyv1.PodDisruptionBudgetSpec{})
	budget.Spec.Selector = &metav1.LabelSelector{
		MatchLabels: matchLabels, MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpIn, Values: []string{"a b"}}},
	}
	return budget
}

var _ = DescribeTable("A pod keeps its node from being empty",
	func(p *corev1.Pod, want bool) { Expect(disruption.Movable(p)).To(Equal(want)) },
	Entry("when it is ordinary", pod("p"), true),
	Entry("when another project's DaemonSet kind owns it", pod("p", ownedBy("apps.kruise.io/v1", "DaemonSet")), true),
	Entry("when it is a StatefulSet's and stopping", pod("p", ownedBy("apps/v1", "StatefulSet"), stopping(time.Minute)), true),
	Entry("not when it is stopping", pod("p", stopping(time.Minute)), false),
	Entry("not when it has finished", pod("p", finished), false),
	Entry("not when it is a daemon's", pod("p", daemon), false),
	Entry("not when it is static", pod("p", static), false),
)

var _ = DescribeTable("The do-not-disrupt annotation",
	func(p *corev1.Pod, active, invalid bool) {
		Expect(disruption.ProtectionOf(p, now)).To(And(HaveField("Active", active), HaveField("Invalid", invalid)))
	},
	Entry("protects nothing when absent", pod("p"), false, false),
	Entry("lasts forever when true", pod("p", protected("true")), true, false),
	Entry("runs from the pod's start", pod("p", protected("1.5h")), true, false),
	Entry("runs out", pod("p", protected("30m")), false, false),
	Entry("holds until the pod starts", pod("p", protected("1s"), func(p *corev1.Pod) { p.Status.StartTime = nil }), true, false),
	Entry("is invalid when negative", pod("p", protected("-5m")), false, true),
	Entry("is invalid as any other word", pod("p", protected("yes")), false, true),
)

var _ = DescribeTable("Voluntary disruption",
	func(p *corev1.Pod, want string, budgets ...policyv1.PodDisruptionBudget) {
		Expect(disruption.Blocker(&corev1.Node{}, []*corev1.Pod{p}, disruption.NewPDBs(budgets), now)).To(MatchRegexp(want))
	},
	Entry("is blocked by a protected daemon pod", pod("p", daemon, protected("true")), "shop/p has the"),
	Entry("is not blocked by a protected pod that has finished", pod("p", finished, protected("true")), "^$"),
	Entry("is not blocked by a protection that cannot be read", pod("p", protected("7d")), "^$"),
	Entry("is not blocked by a protection that is turned off", pod("p", protected("False")), "^$"),
	Entry("is blocked by a PDB whose selector cannot be read", pod("p"), "shop/guard .* spec.selector cannot be read", garbled(nil)),
	Entry("is not blocked by such a PDB if the rest of its selector rules the pod out", pod("p"), "^$", garbled(map[string]string{"app": "other"})),
	Entry("is blocked by a spent PDB", pod("p"), "shop/guard allows no", pdb(0, policyv1.PodDisruptionBudgetSpec{})),
	Entry("is not blocked by a PDB with room", pod("p"), "^$", pdb(1, policyv1.PodDisruptionBudgetSpec{})),
	Entry("is blocked by two PDBs", pod("p"), "more than one", pdb(1, policyv1.PodDisruptionBudgetSpec{}), pdb(1, policyv1.PodDisruptionBudgetSpec{})),
	Entry("is not blocked by an unready pod that may always go", pod("p"), "^$", pdb(0, policyv1.PodDisruptionBudgetSpec{UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow)})),
	Entry("is not blocked by the PDB of a pod that no drain evicts", pod("p", static), "^$", pdb(0, policyv1.PodDisruptionBudgetSpec{})),
)

var _ = DescribeTable("A pod is pinned to its node",
	func(spec policyv1.PodDisruptionBudgetSpec, want bool) {
		Expect(disruption.Pinned(pod("p"), disruption.NewPDBs([]policyv1.PodDisruptionBudget{pdb(0, spec)}), now)).To(Equal(want))
	},
	Entry("by maxUnavailable 0", policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt(0))}, true),
	Entry("by maxUnavailable 0%", policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromString("0%"))}, true),
	Entry("by minAvailable 100%", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromString("100%"))}, true),
	Entry("not by a PDB that is only spent for now", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt(1))}, false),
)

var _ = DescribeTable("A drain",
	func(left time.Duration, evict, del []string, awaited int, pods ...*corev1.Pod) {
		names := func(pods []*corev1.Pod) []string {
			return lo.Map(pods, func(p *corev1.Pod, _ int) string { return p.Name })
		}
		step := disruption.Drain(pods, lo.Ternary(left == 0, time.Time{}, now.Add(left)), now)
		Expect(names(step.Evict)).To(ConsistOf(evict))
		Expect(names(step.Delete)).To(ConsistOf(del))
		Expect(step.Awaited).To(HaveLen(awaited))
	},
	Entry("starts with ordinary pods", time.Duration(0), []string{"a"}, nil, 3, pod("a"), pod("b", daemon), pod("c", critical)),
	Entry("takes daemons before critical pods", time.Duration(0), []string{"b"}, nil, 2, pod("b", daemon), pod("c", critical)),
	Entry("takes critical daemons last", time.Duration(0), []string{"c"}, nil, 2, pod("c", critical), pod("d", critical, daemon)),
	Entry("waits for a wave to have left", time.Duration(0), nil, nil, 2, pod("a", stopping(time.Second)), pod("b", daemon)),
	Entry("is held up by a protected pod", time.Duration(0), []string{"b"}, nil, 3, pod("a", protected("true")), pod("b"), pod("c", daemon)),
	Entry("passes over finished, static, tolerating and stuck pods", time.Duration(0), nil, nil, 0, pod("a", finished), pod("b", static),
		pod("c", tolerating(corev1.Toleration{Key: v1.TaintKeyDisrupted})), pod("d", stopping(-61*time.Second))),
	Entry("evicts a pod that tolerates only other effects", time.Duration(0), []string{"a"}, nil, 1,
		pod("a", tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}))),
	Entry("deletes nothing while every grace period fits", 31*time.Second, nil, nil, 1, pod("a", protected("true"))),
	Entry("deletes across waves and protection at the last moment", 30*time.Second, nil, []string{"a", "b"}, 2, pod("a", protected("true")), pod("b", critical)),
	Entry("shortens only a grace that passes the deadline", time.Minute, nil, []string{"a"}, 2, pod("a", stopping(5*time.Minute)), pod("b", stopping(time.Minute))),
)

var _ = DescribeTable("The grace of a pod deleted for a deadline",
	func(p *corev1.Pod, left time.Duration, want int) {
		Expect(disruption.GraceUntil(p, now.Add(left), now)).To(BeEquivalentTo(want))
	},
	Entry("is the time left", pod("p"), 20*time.Second, 20),
	Entry("is never zero, which would skip the kubelet", pod("p"), -time.Hour, 1),
	Entry("counts from an earlier deletion", pod("p", stopping(5*time.Minute)), time.Minute, 360),
)

var _ = It("keeps a recorded drain deadline over the one that the grace period gives", func() {
	claim := claimWith()
	claim.DeletionTimestamp = new(metav1.NewTime(now))
	Expect(disruption.Deadline(claim)).To(BeZero())
	claim.Spec.TerminationGracePeriod = "1h"
	Expect(disruption.Deadline(claim)).To(BeTemporally("==", now.Add(time.Hour)))
	claim.Annotations = map[string]string{v1.AnnotationTerminationTimestamp: now.Format(time.RFC3339)}
	Expect(disruption.Deadline(claim)).To(BeTemporally("==", now))
})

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

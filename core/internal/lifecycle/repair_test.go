package lifecycle_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

var _ = Describe("Repair", func() {
	policies := []cloudprovider.RepairPolicy{
		{Condition: corev1.NodeReady, Status: corev1.ConditionUnknown, After: 30 * time.Minute}, {Condition: "GPU", Status: corev1.ConditionFalse, After: 10 * time.Minute},
	}
	var nodes []*model.Node
	BeforeEach(func() { nodes = nil })
	showing := func(kind corev1.NodeConditionType, status corev1.ConditionStatus, minutes int) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(now.Add(-time.Duration(minutes) * time.Minute))}
	}
	add := func(conditions ...corev1.NodeCondition) *model.Node {
		node := &model.Node{Pool: "general", Claim: claimWith(), Object: &corev1.Node{Status: corev1.NodeStatus{Conditions: conditions}}}
		nodes = append(nodes, node)
		return node
	}
	due := func() []lifecycle.Repair { return lifecycle.Repairs(&model.Snapshot{Now: now, Nodes: nodes}, policies) }

	DescribeTable("is due", func(want string, conditions ...corev1.NodeCondition) {
		add(conditions...)
		Expect(string(lo.FirstOrEmpty(due()).Condition)).To(Equal(want))
	},
		Entry("once the time is up", "Ready", showing("Ready", "Unknown", 30)),
		Entry("not before", "", showing("Ready", "Unknown", 29)),
		Entry("not for another status", "", showing("GPU", "Unknown", 60)),
		Entry("not for a condition without a time", "", corev1.NodeCondition{Type: "GPU", Status: "False"}),
		Entry("for the condition that ran out first", "GPU", showing("Ready", "Unknown", 31), showing("GPU", "False", 12)),
	)

	DescribeTable("stops above a fifth of the pool, rounded up", func(size, unhealthy int, blocked bool) {
		add(showing("GPU", "False", 60))
		for i := 1; i < size; i++ {
			add(slices.Repeat([]corev1.NodeCondition{showing("GPU", "False", 1)}, lo.Ternary(i < unhealthy, 1, 0))...)
		}
		Expect(due()).To(ConsistOf(HaveField("Blocked", lo.Ternary(blocked, HaveField("Code", lifecycle.TooManyUnhealthy), BeNil()))))
	},
		Entry("so not for a lone node", 1, 1, false),
		Entry("so for 2 of 5", 5, 2, true),
		Entry("so not for 2 of 6", 6, 2, false),
		Entry("so for 3 of 10", 10, 3, true),
	)

	It("judges a claim without a pool by the whole cluster", func() {
		add(showing("GPU", "False", 1))
		add(showing("GPU", "False", 60)).Pool = ""
		Expect(due()).To(ConsistOf(HaveField("Blocked.Message", ContainSubstring("2 of the 2 nodes of the cluster"))))
	})

	It("cuts short the drain of a node that is already being deleted, once", func() {
		m := add(showing("GPU", "False", 60))
		m.Claim.DeletionTimestamp = new(metav1.NewTime(now))
		Expect(due()).To(HaveLen(1))
		m.Claim.Annotations = endsIn(v1.AnnotationTerminationTimestamp, 0)
		Expect(due()).To(BeEmpty())
	})
})

var _ = It("A pool's repairs wait for 5 minutes after too many of its nodes were last unhealthy", func() {
	outages, tooMany := lifecycle.Outages{}, &lifecycle.Reason{Code: lifecycle.TooManyUnhealthy}
	goes := func(pool string, blocked *lifecycle.Reason, after time.Duration) bool {
		return outages.Over(lifecycle.Repair{Node: &model.Node{Pool: pool}, Blocked: blocked}, now.Add(after))
	}
	Expect(goes("general", nil, 0)).To(BeTrue())
	Expect(goes("general", tooMany, 0)).To(BeFalse())
	Expect(goes("general", tooMany, 10*time.Minute)).To(BeFalse())
	Expect(goes("general", nil, 15*time.Minute-time.Second)).To(BeFalse())
	Expect(goes("batch", nil, 11*time.Minute)).To(BeTrue())
	Expect(goes("general", nil, 15*time.Minute)).To(BeTrue())
})

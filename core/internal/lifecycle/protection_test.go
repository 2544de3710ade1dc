package lifecycle_test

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
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

var _ = DescribeTable("Voluntary disruption",
	func(p *corev1.Pod, want string, budgets ...policyv1.PodDisruptionBudget) {
		Expect(lifecycle.Blocker(&corev1.Node{}, []*corev1.Pod{p}, pdbsOf(budgets...), now).String()).To(MatchRegexp(want))
	},
	Entry("is blocked by a protected daemon pod", pod("p", daemon, podtest.Protected("true")), "shop/p has the"),
	Entry("is not blocked by a protected pod that has finished", pod("p", finished, podtest.Protected("true")), "^$"),
	Entry("is not blocked by a protection that cannot be read", pod("p", podtest.Protected("7d")), "^$"),
	Entry("is not blocked by a protection that is turned off", pod("p", podtest.Protected("False")), "^$"),
	Entry("is blocked by a PDB whose selector cannot be read", pod("p"), "shop/guard .* spec.selector cannot be read", garbled(nil)),
	Entry("is not blocked by such a PDB if the rest of its selector rules the pod out", pod("p"), "^$", garbled(map[string]string{"app": "other"})),
	Entry("is blocked by a spent PDB", pod("p"), "shop/guard allows no", pdb(0, policyv1.PodDisruptionBudgetSpec{})),
	Entry("is not blocked by a PDB with room", pod("p"), "^$", pdb(1, policyv1.PodDisruptionBudgetSpec{})),
	Entry("is blocked by two PDBs", pod("p"), "more than one", pdb(1, policyv1.PodDisruptionBudgetSpec{}), renamed(pdb(1, policyv1.PodDisruptionBudgetSpec{}))),
	Entry("is not blocked by an unready pod that may always go", pod("p"), "^$", pdb(0, policyv1.PodDisruptionBudgetSpec{UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow)})),
	Entry("is not blocked by the PDB of a pod that no drain evicts", pod("p", static), "^$", pdb(0, policyv1.PodDisruptionBudgetSpec{})),
)

var _ = DescribeTable("A pod is pinned to its node",
	func(spec policyv1.PodDisruptionBudgetSpec, want bool) {
		Expect(lifecycle.Pinned(pod("p"), []model.PDB{{PodDisruptionBudget: new(pdb(0, spec))}}, now)).To(Equal(want))
	},
	Entry("by maxUnavailable 0", policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt(0))}, true),
	Entry("by maxUnavailable 0%", policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromString("0%"))}, true),
	Entry("by minAvailable 100%", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromString("100%"))}, true),
	Entry("not by a PDB that is only spent for now", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt(1))}, false),
)

var _ = DescribeTable("Room is launched for a pod on a deleting node",
	func(p *corev1.Pod, status policyv1.PodDisruptionBudgetStatus, annotations map[string]string, want bool) {
		budget := policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Status: status}
		budget.Spec.Selector = &metav1.LabelSelector{}
		claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}
		snap := &model.Snapshot{Now: now, PDBs: pdbsOf(budget)}
		Expect(lifecycle.NeedsRoom(snap, &model.Node{Claim: claim}, &model.Pod{Object: p})).To(Equal(want))
	},
	Entry("while its PDB only paces the drain", web(0), refusing(time.Minute, 3, 2), nil, true),
	Entry("unless its PDB asks for every pod", web(0), refusing(time.Minute, 1, 1), nil, false),
	Entry("unless its PDB has long allowed nothing", web(0), refusing(time.Hour, 3, 2), nil, false),
	Entry("unless it has its successor", web(0, released), refusing(time.Minute, 3, 2), nil, false),
	Entry("unless the deadline that will end it is far off", web(0), refusing(time.Hour, 1, 1), endsIn(v1.AnnotationTerminationTimestamp, time.Hour), false),
	Entry("once that is near", web(0), refusing(time.Hour, 1, 1), endsIn(v1.AnnotationTerminationTimestamp, 5*time.Minute), true),
	Entry("whatever protects it, if the cloud takes the node", web(0), refusing(time.Hour, 1, 1), endsIn(cloudprovider.AnnotationReclaimedAt, 2*time.Minute), true),
)

func refusing(since time.Duration, expected, desired int32) policyv1.PodDisruptionBudgetStatus {
	return policyv1.PodDisruptionBudgetStatus{ExpectedPods: expected, DesiredHealthy: desired, Conditions: []metav1.Condition{
		{Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(now.Add(-since))},
	}}
}

var _ = It("A node's own do-not-disrupt blocks a move, and no drain", func() {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1.AnnotationDoNotDisrupt: "true"}}}
	Expect(code(lifecycle.Blocker(node, nil, nil, now))).To(Equal(lifecycle.NodeDoNotDisrupt))
	Expect(lifecycle.Blocker(nil, []*corev1.Pod{web(0)}, nil, now)).To(BeNil())
})

var _ = DescribeTable("A drain is stuck",
	func(age time.Duration, want bool, pods ...*corev1.Pod) {
		node := &model.Node{Claim: claimWith(), Pods: lo.Map(pods, func(p *corev1.Pod, _ int) *model.Pod { return &model.Pod{Object: p} })}
		node.Claim.DeletionTimestamp = new(metav1.NewTime(now.Add(-age)))
		Expect(lifecycle.StuckDraining(&model.Snapshot{Now: now}, node)).To(Equal(want))
	},
	Entry("if only protected pods are left", time.Minute, true, web(0, podtest.Protected("true")), pod("agent", daemon)),
	Entry("not while another can still go", time.Minute, false, web(0, podtest.Protected("true")), web(1)),
	Entry("after an hour, whatever is left", 61*time.Minute, true, web(1)),
)

func renamed(budget policyv1.PodDisruptionBudget) policyv1.PodDisruptionBudget {
	budget.Name += "-too"
	return budget
}

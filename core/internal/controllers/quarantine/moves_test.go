package quarantine

import (
	"context"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func TestQuarantine(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Quarantine")
}

// emptyNodes has the pools a and b, the empty nodes a1 and b1, a node a2 with the pod "bound",
// and the pod "pending".
func emptyNodes() disruption.Input {
	state, now := model.NewState(cloudprovider.Labels{}), time.Now()
	for _, name := range []string{"a", "b"} {
		pool := &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
		pool.Spec.Disruption.ConsolidateAfter, pool.Spec.Disruption.Budgets = "0s", []v1.Budget{{Nodes: "100%"}}
		state.Set(pool)
		state.SetCatalog(name, &cloudprovider.Catalog{InstanceTypes: []*cloudprovider.InstanceType{{Name: "small"}}})
	}
	for _, name := range []string{"a1", "a2", "b1"} {
		meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelNodePool: name[:1], v1.LabelInitialized: "true"}}
		claim := &v1.NodeClaim{ObjectMeta: meta}
		claim.Status.ProviderID = name
		claim.Status.Conditions = []metav1.Condition{{Type: v1.ConditionInitialized, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(now.Add(-time.Hour))}}
		state.Set(claim)
		state.Set(&corev1.Node{
			ObjectMeta: meta, Spec: corev1.NodeSpec{ProviderID: name},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
	}
	for name, node := range map[string]string{"bound": "a2", "pending": ""} {
		state.Set(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: corev1.PodSpec{NodeName: node, NodeSelector: map[string]string{"for": name}},
		})
	}
	return disruption.Input{Snapshot: state.Snapshot(now)}
}

var _ = DescribeTable("When the planner of moves panics, the other nodes still go",
	func(ctx SpecContext, fails func(*model.Snapshot) bool, removed []string, stay map[string]string) {
		var ward Ward
		in := emptyNodes()
		result, err := ward.PlanMoves(ctx, in, func(ctx context.Context, in disruption.Input) (*disruption.Result, error) {
			if fails(in.Snapshot) {
				panic("out of range")
			}
			return disruption.Plan(ctx, in)
		})
		Expect(err).NotTo(HaveOccurred())
		Expect(lo.Map(result.Moves, func(m *disruption.Move, _ int) string { return m.Remove[0].Name })).To(ConsistOf(removed))
		for node, culprit := range stay {
			Expect(result.Stays[node].Detail).To(HavePrefix("planning for " + culprit + " met a fault"))
		}
		Expect(fails(ward.Screen(in).Snapshot)).To(BeFalse(), "the checks of the moves would panic")
		Expect(disruption.Recheck(ctx, ward.Screen(in), result.Moves)).To(HaveEach(BeNil()))
		Expect(fails(in.Snapshot)).To(BeTrue(), "the caller's snapshot was changed")
		Expect(in.Snapshot.Nodes).To(HaveEach(HaveField("Object.Annotations", BeEmpty())))
	},
	Entry("on a pending pod", func(snap *model.Snapshot) bool { return len(snap.Pending) > 0 }, []string{"a1", "b1"}, nil),
	Entry("on a bound pod, whose node is not taken for empty",
		func(snap *model.Snapshot) bool {
			return slices.ContainsFunc(snap.Nodes, func(node *model.Node) bool { return len(node.Groups) > 0 })
		},
		[]string{"a1", "b1"}, map[string]string{"a2": "pod shop/bound"}),
	Entry("on a pool's spec", func(snap *model.Snapshot) bool { return len(snap.Pool("b").Spec.Disruption.Budgets) > 0 },
		[]string{"a1"}, map[string]string{"b1": "NodePool b"}),
)

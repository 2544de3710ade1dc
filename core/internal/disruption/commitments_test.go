package disruption_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
)

var onM5 = []v1alpha1.Requirement{{
	Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"m5.large", "m5.xlarge", "m5.2xlarge", "m5.4xlarge", "m5.8xlarge"},
}}

// reserve commits to that many on-demand m5 cores.
func (w *world) reserve(cores float64) {
	w.state.SetCommitments([]cloudprovider.Commitment{{Name: "m5", CPU: cores, HourlyCost: 0.03 * cores, Requirements: onM5}})
}

func (w *world) allowSpot() { w.pool.Spec.Template.Spec.Requirements = nil }

func (w *world) mayBecome(n *nodeclaim.Planned) []cloudprovider.Choice {
	return nodeclaim.Choices(n.Claim(), w.catalog, cloudprovider.Labels{})
}

var _ = Describe("With a commitment", func() {
	var w *world
	var web *app
	BeforeEach(func() {
		w, web = newWorld(1, catalogOf(families...)), newApp("web", 3500, 2048)
		w.allowSpot()
	})

	It("only the nodes beyond its amount go to spot in one pass", func() {
		lo.Times(4, func(int) *machine { return w.add("m5.xlarge", []*app{web}) })
		w.reserve(8)
		moves := w.plan().Moves
		Expect(lo.SumBy(moves, func(m *disruption.Move) int { return len(m.Remove) })).To(Equal(2))
		Expect(disruption.Recheck(context.Background(), w.input(), moves)).To(HaveEach(BeNil()))
		w.reserve(16)
		Expect(disruption.Recheck(context.Background(), w.input(), moves)).To(HaveEach(HaveValue(because(disruption.ClusterMoved, "commitments"))))
	})

	It("a node that it pays for stays, though spot looks cheaper, and goes once it has expired", func() {
		node := w.add("m5.xlarge", []*app{web})
		w.state.SetCommitments([]cloudprovider.Commitment{{Name: "m5", CPU: 4, HourlyCost: 0.12, Requirements: onM5, Expires: w.now.Add(time.Hour)}})
		Expect(w.plan().Stays).To(HaveKeyWithValue(node.node.Name, HaveField("Detail", ContainSubstring("a commitment would go on charging $0.1920"))))
		w.now = w.now.Add(time.Hour)
		Expect(w.plan().Moves).To(ConsistOf(HaveField("Add", ConsistOf(HaveField("Offering.CapacityType", "spot")))))
	})

})

var _ = It("An overlay's price decides consolidation", func() {
	w := newWorld(1, catalogOf(families...))
	w.add("c5.xlarge", []*app{newApp("web", 3500, 2048)})
	Expect(w.plan().Moves).To(BeEmpty())
	w.state.Set(&v1alpha1.NodeOverlay{ObjectMeta: metav1.ObjectMeta{Name: "deal"}, Spec: v1alpha1.NodeOverlaySpec{Requirements: onM5, PriceAdjustment: new("-50%")}})
	Expect(w.plan().Moves).To(ConsistOf(And(
		HaveField("Add", ConsistOf(HaveField("Type.Name", "m5.xlarge"))), HaveField("Saving", BeNumerically("~", 0.17-0.096, 1e-9)),
	)))
})

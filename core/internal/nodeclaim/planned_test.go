package nodeclaim_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

func onlyNode(state *model.State) (*nodeclaim.Planned, *fit.Problem) {
	snap := state.Snapshot(time.Time{})
	plan := lo.Must(provision.Provision(context.Background(), snap, snap.Pending, fit.Policy{}))
	return plan.Nodes[0], fit.Compile(snap, snap.Pending, fit.Policy{}, fit.ForPlanning)
}

var _ = Describe("A planned node", func() {
	one := Given(AnyPool()).And(Web(1, ""))

	DescribeTable("is cut down to its cheapest types",
		func(c Cluster, want int) {
			n := c.Plan().Nodes[0]
			n.KeepCheapest(2)
			Expect(n.Types).To(HaveLen(want))
		},
		Entry("in a plain pool", one, 2),
		Entry("but not where minValues may need the rest", Given(Pool("default", "", families(3))).And(Web(1, "")), 24),
	)

	It("finds its own offering, and no other, in a later snapshot", func() {
		n, _ := onlyNode(one.State())
		_, later := onlyNode(one.State())
		found := lo.Filter(later.Offerings.List, func(o *offering.Offering, _ int) bool { return n.MadeFrom(o) })
		Expect(found).To(ConsistOf(HaveField("Type.Name", "c2")))
		n.Ceiling = 0.07
		Expect(n.MadeFrom(found[0])).To(BeFalse())
	})

	It("previews as a launched NodeClaim without seats", func() {
		claim := one.Plan().Nodes[0].Preview("next")
		Expect(claim.Labels).To(HaveKeyWithValue(InstanceTypeKey, "c2"))
		Expect(claim.Status.Allocatable.Cpu().Value()).To(BeEquivalentTo(2))
		Expect(model.ForecastOf(claim).Seats).To(BeEmpty())
	})

	It("may take no more than the cluster's limits leave, and counts as the most that it may take", func() {
		n, p := onlyNode(one.Limited("{cpu: 5}", 0.17))
		Expect(n.Types).To(Equal([]string{"c2", "g2", "m2", "r2", "c4"}))
		Expect(model.ForecastOf(n.Claim()).Ceiling).To(BeNumerically("~", 0.16, 1e-6))
		cpu := p.ClusterLimits[corev1.ResourceCPU]
		Expect(n.MaxDraws(p, []packer.Draw{{Limit: cpu, Amount: 2000}})).To(ConsistOf(
			packer.Draw{Limit: cpu, Amount: 4000}, packer.Draw{Limit: p.ClusterLimits[model.ResourceCost], Amount: 160_000}))
	})

	It("is launched first as the type that a commitment pays for", func() {
		n, _ := onlyNode(one.Committed("{name: r, hourlyCost: 0.1, cpu: 2, " + Requiring(Is(FamilyKey, "In", "r")) + "}"))
		Expect(n.Covered).To(BeNumerically("~", 0.14, 1e-9))
		Expect(choicesOf(one, n)[0].Type.Name).To(Equal("r2"))
	})
})

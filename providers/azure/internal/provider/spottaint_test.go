package provider

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
)

var _ = Describe("Where AKS may taint spot machines, spot", func() {
	var (
		azure    *azsim.Azure
		p        *provider
		guard    *spotTaintGuard
		claims   []v1.NodeClaim
		pool     *v1.NodePool
		warnings []error
	)
	restart := func(ctx context.Context) {
		p = start(ctx, azure, "shop")
		p.nodes = func(context.Context) ([]corev1.Node, error) { return azure.Nodes(), nil }
		p.claims = func(context.Context) ([]v1.NodeClaim, error) { return claims, nil }
		p.nodePools = func(context.Context) ([]v1.NodePool, error) { return []v1.NodePool{*pool}, nil }
		p.warn = func(err error) { warnings = append(warnings, err) }
		guard = p.newSpotTaintGuard()
	}
	BeforeEach(func(ctx context.Context) {
		azure, claims, warnings = simulate(azsim.Settings{TaintsSpot: true}), nil, nil
		pool, _ = defaults()
		pool.Name, pool.Spec.Template.Spec.Requirements = "general", nil
		restart(ctx)
	})
	launch := func(ctx context.Context, taints ...corev1.Taint) {
		request := requestFor(offered(ctx, p, "default", usualSize, "spot"))
		request.Claim.Spec.Taints = taints
		request.Claim.Status.ProviderID = lo.Must(p.Launch(ctx, request)).ProviderID
		claims = append(claims, *request.Claim)
	}
	withheld := func(ctx context.Context) bool {
		Expect(guard.check(ctx)).To(Succeed())
		return offered(ctx, p, "default", "Standard_E2s_v5", "spot").Offering.Unavailable
	}

	It("stays on offer if AKS does not", func(ctx context.Context) {
		azure.Change(func(s *azsim.Settings) { s.TaintsSpot = false })
		launch(ctx)
		Expect(withheld(ctx)).To(BeFalse())
	})

	It("stays on offer if the tainted node is not ours", func(ctx context.Context) {
		launch(ctx)
		claims = nil
		Expect(withheld(ctx)).To(BeFalse())
	})

	It("stays on offer if the NodeClaim declares the taint, which its node then has once", func(ctx context.Context) {
		launch(ctx, spotTaint)
		Expect(withheld(ctx)).To(BeFalse())
		Expect(lo.CountBy(azure.Nodes()[0].Spec.Taints, isSpotTaint)).To(Equal(1))
	})

	It("is withheld from that class alone, with one warning and one new version", func(ctx context.Context) {
		queued := requestFor(offered(ctx, p, "default", usualSize, "spot"))
		launch(ctx)
		Expect(withheld(ctx)).To(BeTrue())
		version := lo.Must(p.Catalog(ctx, classNamed("default"))).Version
		Expect(withheld(ctx)).To(BeTrue())
		Expect(p.Catalog(ctx, classNamed("default"))).To(HaveField("Version", version))
		Expect(warnings).To(ConsistOf(MatchError(MatchRegexp(`scalesetpriority=spot:NoSchedule.*spec.template.spec.taints.*: general$`))))
		Expect(offered(ctx, p, "default", usualSize, "on-demand").Offering.Unavailable).To(BeFalse())
		Expect(offered(ctx, p, "other", usualSize, "spot").Offering.Unavailable).To(BeFalse())
		Expect(p.Launch(ctx, queued)).Error().To(BeAssignableToTypeOf(&cloudprovider.InsufficientCapacityError{}))
	})

	It("is withheld again after a restart", func(ctx context.Context) {
		launch(ctx)
		restart(ctx)
		Expect(withheld(ctx)).To(BeTrue())
	})

	DescribeTable("after the tainted node has gone",
		func(ctx context.Context, ago time.Duration, want bool) {
			guard.seen["default"] = time.Now().Add(-p.client.Scale.Apply(ago))
			Expect(withheld(ctx)).To(Equal(want))
		},
		Entry("is withheld for a day", 23*time.Hour, true),
		Entry("is then tried again", 25*time.Hour, false),
	)

	It("comes back once the NodePool declares the taint, though the old node is still there", func(ctx context.Context) {
		launch(ctx)
		Expect(withheld(ctx)).To(BeTrue())
		pool.Spec.Template.Spec.Taints = []corev1.Taint{spotTaint}
		Eventually(withheld).WithContext(ctx).WithTimeout(time.Minute).Should(BeFalse())
	})

	It("is not withheld for a NodePool whose label says on-demand", func(ctx context.Context) {
		launch(ctx)
		pool.Spec.Template.Metadata.Labels = map[string]string{v1.LabelCapacityType: v1.CapacityTypeOnDemand}
		Expect(withheld(ctx)).To(BeFalse())
	})

	DescribeTable("is withheld only for a NodePool that allows it",
		func(ctx context.Context, key string, operator corev1.NodeSelectorOperator, value string, want bool) {
			launch(ctx)
			pool.Spec.Template.Spec.Requirements = []v1.Requirement{{Key: key, Operator: operator, Values: []string{value}}}
			Expect(withheld(ctx)).To(Equal(want))
		},
		Entry(nil, v1.LabelCapacityType, corev1.NodeSelectorOpIn, "spot", true),
		Entry(nil, v1.LabelCapacityType, corev1.NodeSelectorOpIn, "on-demand", false),
		Entry(nil, v1beta1.LabelScaleSetPriority, corev1.NodeSelectorOpNotIn, "spot", false),
		Entry(nil, corev1.LabelArchStable, corev1.NodeSelectorOpIn, "amd64", true),
	)
})

package provider

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
)

var _ = Describe("Quotas", func() {
	type limits = map[string]int64
	const usualFamily = "standardDSv5Family"
	var (
		azure *azsim.Azure
		p     *provider
	)
	begin := func(ctx context.Context, quotas limits) {
		azure = simulate(azsim.Settings{Quotas: quotas})
		p = start(ctx, azure, "shop")
	}
	launch := func(ctx context.Context, capacityType string) (*cloudprovider.Instance, error) {
		return p.Launch(ctx, requestFor(offered(ctx, p, "default", usualSize, capacityType)))
	}
	blocked := func(ctx context.Context) []string {
		return lo.Keys(lo.PickBy(map[string][2]string{
			"D2": {"Standard_D2s_v5", "on-demand"}, "D4": {usualSize, "on-demand"}, "E4": {"Standard_E4s_v5", "on-demand"},
			"T4": {"Standard_NC4as_T4_v3", "on-demand"}, "spot D2": {"Standard_D2s_v5", "spot"}, "spot D4": {usualSize, "spot"},
		}, func(_ string, o [2]string) bool { return offered(ctx, p, "default", o[0], o[1]).Offering.Unavailable }))
	}

	DescribeTable("rule out what does not fit beside one on-demand and one spot machine of 4 cores",
		func(ctx context.Context, quotas limits, want ...string) {
			begin(ctx, quotas)
			lo.Must(launch(ctx, "on-demand"))
			lo.Must(launch(ctx, "spot"))
			Expect(p.refresh(ctx)).To(Succeed())
			Expect(blocked(ctx)).To(ConsistOf(want))
		},
		Entry("nothing, if none is listed", limits{}),
		Entry("nothing, if there is just room", limits{usualFamily: 8, azsim.TotalQuota: 8, azsim.SpotQuota: 8}),
		Entry("by family", limits{usualFamily: 6}, "D4"),
		Entry("by the total", limits{azsim.TotalQuota: 6}, "D4", "E4", "T4"),
		Entry("by the spot quota", limits{azsim.SpotQuota: 6}, "spot D4"),
		Entry("whatever the spelling, and on any page", limits{"Standard DSv5 Family": 4, "standardESv5Family": 0, "standardNCASv3_T4Family": 0}, "D2", "D4", "E4", "T4"),
	)

	DescribeTable("that have filled since they were read are learned from the refusal",
		func(ctx context.Context, quota, capacityType, text string, want ...string) {
			begin(ctx, limits{quota: 6})
			lo.Must(launch(ctx, capacityType))
			Expect(launch(ctx, capacityType)).Error().To(And(BeAssignableToTypeOf(&cloudprovider.InsufficientCapacityError{}), MatchError(ContainSubstring(text))))
			Expect(blocked(ctx)).To(ConsistOf(want))
		},
		Entry("for a family", usualFamily, "on-demand", "standardDSv5Family Cores quota", "D4"),
		Entry("for the total", azsim.TotalQuota, "on-demand", "Total Regional Cores quota", "D4", "E4", "T4"),
		Entry("for spot", azsim.SpotQuota, "spot", "LowPriorityCores quota", "spot D4"),
	)

	It("change the catalogue's version only with what is available", func(ctx context.Context) {
		version := func() string {
			Expect(p.refresh(ctx)).To(Succeed())
			return lo.Must(p.Catalog(ctx, classNamed("default"))).Version
		}
		begin(ctx, limits{usualFamily: 14})
		first := version()
		lo.Must(launch(ctx, "on-demand"))
		Expect(version()).To(Equal(first), "8 cores still fit, and 16 never did")
		lo.Must(launch(ctx, "on-demand"))
		Expect(version()).NotTo(Equal(first))
	})

	It("outlast a failed read, but not for ever", func(ctx context.Context) {
		begin(ctx, limits{usualFamily: 2})
		var warnings []error
		p.warn = func(err error) { warnings = append(warnings, err) }
		azure.Change(func(s *azsim.Settings) { s.QuotasForbidden = true })
		Expect(p.refresh(ctx)).To(Succeed())
		Expect(warnings).To(ConsistOf(MatchError(ContainSubstring("AuthorizationFailed"))))
		Expect(blocked(ctx)).To(ConsistOf("D4"))

		aged := *p.world.Load()
		aged.quotasAt = time.Now().Add(-quotasLife)
		p.world.Store(&aged)
		Expect(blocked(ctx)).To(BeEmpty())
	})
})

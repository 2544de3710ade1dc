package nodeclaim_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

func choicesOf(c Cluster, n *nodeclaim.Planned) []cloudprovider.Choice {
	return nodeclaim.Choices(n.Claim(), c.Sold, Keys)
}

func distinctOf(choices []cloudprovider.Choice, key string) []string {
	return lo.Uniq(lo.Map(choices, func(c cloudprovider.Choice, _ int) string { return c.Type.NodeLabels(&c.Offering)[key] }))
}

func families(minValues int) string {
	return fmt.Sprintf("requirements: [{key: %s, operator: Exists, minValues: %d}]", FamilyKey, minValues)
}

var _ = Describe("A claim", func() {
	It("carries its pool's template, its owner, its requests and its seats", func() {
		p := Pool("default", "template: {metadata: {labels: {team: red}, annotations: {note: hello}}}", "taints: [{key: red, effect: NoSchedule}], expireAfter: 90m")
		claim := Given(p, DaemonSet("agent", "cpu: 100m", "tolerations: [{operator: Exists}]")).And(Web(3, "tolerations: [{operator: Exists}]")).Plan().Nodes[0].Claim()

		Expect(claim.GenerateName).To(Equal("default-"))
		Expect(claim.Labels).To(Equal(map[string]string{"team": "red", v1.LabelNodePool: "default", "cloud.test/class": "default"}))
		Expect(claim.Annotations).To(HaveKeyWithValue("note", "hello"))
		Expect(claim.OwnerReferences).To(ConsistOf(And(HaveField("Kind", "NodePool"), HaveField("Controller", BeNil()))))
		Expect(claim.Spec.Taints).To(Equal(p.Spec.Template.Spec.Taints))
		Expect(claim.Spec.ExpireAfter).To(Equal(p.Spec.Template.Spec.ExpireAfter))
		Expect(model.ResourcesOf(claim.Spec.Resources.Requests)).To(Equal(model.Resources{"cpu": 1600, "pods": 4}))
		Expect(lo.Values(model.ForecastOf(claim).Seats)).To(ConsistOf(3))
	})

	It("offers the planned type and zone first, then all else that holds the pods", func() {
		c := Given(AnyPool(), Bought("x", "default", "c2")).And(Pods("web", 1, "cpu: 20", "nodeSelector: {kubernetes.io/arch: amd64}"))
		choices := choicesOf(c, c.Plan().Nodes[0])
		Expect(distinctOf(choices, InstanceTypeKey)).To(Equal([]string{"c32", "m32", "r32", "c64", "m64", "r64"}))
		Expect(distinctOf(choices, ZoneKey)).To(Equal([]string{"b", "a", "c"}))
	})

	It("lists all that is in stock when more cheap types are sold out than it has room for", func() {
		stock := Catalog()
		cheapest := *stock.InstanceTypes[0]
		cheapest.Offerings = []cloudprovider.Offering{{Zone: "a", CapacityType: v1.CapacityTypeOnDemand, Price: 0.001, Unavailable: true}}
		for i := range 700 {
			cheapest.Name = fmt.Sprint("gone", i)
			stock.InstanceTypes = append(stock.InstanceTypes, new(cheapest))
		}
		usual := Given(AnyPool()).And(Web(1, ""))
		short := usual.Selling(stock)
		Expect(choicesOf(short, short.Plan().Nodes[0])).To(HaveLen(len(choicesOf(usual, usual.Plan().Nodes[0]))))
	})

	It("stays in its zone when a spread counts on it", func() {
		c := Given(AnyPool()).And(Web(3, ByZone))
		for _, n := range c.Plan().Nodes {
			Expect(distinctOf(choicesOf(c, n), ZoneKey)).To(ConsistOf(n.Offering.Zone))
		}
	})

	It("admits no mix of two alternative terms", func() {
		either := fmt.Sprintf("%s: {nodeSelectorTerms: [{matchExpressions: [%s, %s]}, {matchExpressions: [%s, %s]}]}", Required,
			Is(FamilyKey, "In", "c"), Is(ZoneKey, "In", "a"), Is(FamilyKey, "In", "r"), Is(ZoneKey, "In", "b"))
		c := Given(AnyPool()).And(Web(1, OnNodes(either)))
		for _, choice := range choicesOf(c, c.Plan().Nodes[0]) {
			Expect(choice.Type.Labels[FamilyKey] + choice.Offering.Zone).To(BeElementOf("ca", "rb"))
		}
	})

	It("lists no type that could take the pool past its limit", func() {
		c := Given(Pool("default", "limits: {cpu: 12}", "")).And(Pods("web", 2, "cpu: 2", Affinity(Apart(HostKey, "web"))))
		for _, n := range c.Plan().Nodes {
			Expect(distinctOf(choicesOf(c, n), CPUKey)).To(ConsistOf("2", "4"))
		}
	})

	Context("for spot", func() {
		both := Catalog(v1.CapacityTypeSpot, v1.CapacityTypeOnDemand)

		It("keeps 15 types, though larger nodes would be cheaper", func() {
			c := Given(AnyPool(), DaemonSet("agent", "cpu: 200m", "")).Selling(both).And(Web(200, ""))
			plan := c.Plan()
			Expect(plan.Unplaced).To(BeEmpty())
			for _, n := range plan.Nodes {
				Expect(len(n.Types)).To(BeNumerically(">=", 15))
				Expect(distinctOf(choicesOf(c, n), v1.LabelCapacityType)).To(Equal([]string{"spot", "on-demand"}))
			}
		})

		It("is still spot for a pod that fewer types hold, and others fill its node", func() {
			plan := Given(AnyPool()).Selling(both).And(Pods("big", 1, "cpu: 60", ""), Web(4, "")).Plan()
			Expect(TypesOf(plan)).To(ConsistOf("c64"))
			Expect(plan.Nodes[0].Offering.CapacityType).To(Equal(v1.CapacityTypeSpot))
		})
	})

	Context("under minValues", func() {
		It("takes smaller loads so that enough families hold them", func() {
			c := Given(Pool("default", "", families(4))).And(Pods("web", 40, "cpu: 1, memory: 8Gi", ""))
			plan := c.Plan()
			Expect(plan.Unplaced).To(BeEmpty())
			for _, n := range plan.Nodes {
				Expect(distinctOf(choicesOf(c, n), FamilyKey)).To(HaveLen(4))
				Expect(n.Claim().Annotations).To(HaveKeyWithValue(v1.AnnotationMinValuesRelaxed, "false"))
			}
		})

		huge := Given(Pool("default", "", families(2))).And(Pods("web", 1, "memory: 400Gi", ""))

		It("is refused for a pod that too few families hold", func() {
			Expect(huge.Plan().Unplaced).To(ConsistOf(HaveField("Reason", ContainSubstring("minValues 2 for `instance-family`"))))
		})

		It("is relaxed for that pod under best effort, and says so", func() {
			claim := huge.Under(fit.Policy{RelaxMinValues: true}).Plan().Nodes[0].Claim()
			Expect(claim.Annotations).To(HaveKeyWithValue(v1.AnnotationMinValuesRelaxed, "true"))
			Expect(claim.Spec.Requirements).To(ContainElement(And(HaveField("Key", FamilyKey), HaveField("MinValues", HaveValue(Equal(1))))))
		})
	})
})

var _ = It("A launch tries regional offerings only after every zonal one", func() {
	c := Given(AnyPool()).Selling(WithRegional(Catalog("spot", "on-demand"))).And(Web(1, ""))
	choices := choicesOf(c, c.Plan().Nodes[0])
	zonal := lo.CountBy(choices, func(choice cloudprovider.Choice) bool { return choice.Offering.Zone != Regional })
	Expect(distinctOf(choices[zonal:], ZoneKey)).To(ConsistOf(Regional))
})

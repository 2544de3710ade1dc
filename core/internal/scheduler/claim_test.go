package scheduler_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

func choicesOf(c cluster, n *scheduler.NewNode) []cloudprovider.Choice {
	return scheduler.Choices(n.Claim(), c.catalog, keys)
}

func distinctOf(choices []cloudprovider.Choice, key string) []string {
	return lo.Uniq(lo.Map(choices, func(c cloudprovider.Choice, _ int) string { return c.Type.NodeLabels(&c.Offering)[key] }))
}

func families(minValues int) string {
	return fmt.Sprintf("requirements: [{key: %s, operator: Exists, minValues: %d}]", familyKey, minValues)
}

var _ = Describe("A claim", func() {
	It("carries its pool's template, its owner, its requests and its seats", func() {
		p := pool("default", "template: {metadata: {labels: {team: red}, annotations: {note: hello}}}", "taints: [{key: red, effect: NoSchedule}], expireAfter: 90m")
		claim := given(p, daemonSet("agent", "cpu: 100m", "tolerations: [{operator: Exists}]")).and(web(3, "tolerations: [{operator: Exists}]")).plan().Nodes[0].Claim()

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
		c := given(anyPool(), node("x", "a", 0)).and(pods("web", 1, "cpu: 20", "nodeSelector: {kubernetes.io/arch: amd64}"))
		choices := choicesOf(c, c.plan().Nodes[0])
		Expect(distinctOf(choices, instanceTypeKey)).To(Equal([]string{"c32", "m32", "r32", "c64", "m64", "r64"}))
		Expect(distinctOf(choices, zoneKey)).To(Equal([]string{"b", "a", "c"}))
	})

	It("stays in its zone when a spread counts on it", func() {
		c := given(anyPool()).and(web(3, byZone))
		for _, n := range c.plan().Nodes {
			Expect(distinctOf(choicesOf(c, n), zoneKey)).To(ConsistOf(n.Offering.Zone))
		}
	})

	It("admits no mix of two alternative terms", func() {
		either := fmt.Sprintf("%s: {nodeSelectorTerms: [{matchExpressions: [%s, %s]}, {matchExpressions: [%s, %s]}]}", required,
			is(familyKey, "In", "c"), is(zoneKey, "In", "a"), is(familyKey, "In", "r"), is(zoneKey, "In", "b"))
		c := given(anyPool()).and(web(1, onNodes(either)))
		for _, choice := range choicesOf(c, c.plan().Nodes[0]) {
			Expect(choice.Type.Labels[familyKey] + choice.Offering.Zone).To(BeElementOf("ca", "rb"))
		}
	})

	It("lists no type that could take the pool past its limit", func() {
		c := given(pool("default", "limits: {cpu: 12}", "")).and(pods("web", 2, "cpu: 2", affinity(apart(hostKey, "web"))))
		for _, n := range c.plan().Nodes {
			Expect(distinctOf(choicesOf(c, n), cpuKey)).To(ConsistOf("2", "4"))
		}
	})

	Context("for spot", func() {
		both := catalog(v1.CapacityTypeSpot, v1.CapacityTypeOnDemand)

		It("keeps 15 types, though larger nodes would be cheaper", func() {
			c := given(anyPool(), daemonSet("agent", "cpu: 200m", "")).selling(both).and(web(200, ""))
			plan := c.plan()
			Expect(plan.Unplaced).To(BeEmpty())
			for _, n := range plan.Nodes {
				Expect(len(n.Types)).To(BeNumerically(">=", 15))
				Expect(distinctOf(choicesOf(c, n), v1.LabelCapacityType)).To(Equal([]string{"spot", "on-demand"}))
			}
		})

		It("is still spot for a pod that fewer types hold, and others fill its node", func() {
			plan := given(anyPool()).selling(both).and(pods("big", 1, "cpu: 60", ""), web(4, "")).plan()
			Expect(typesOf(plan)).To(ConsistOf("c64"))
			Expect(plan.Nodes[0].Offering.CapacityType).To(Equal(v1.CapacityTypeSpot))
		})
	})

	Context("under minValues", func() {
		It("takes smaller loads so that enough families hold them", func() {
			c := given(pool("default", "", families(4))).and(pods("web", 40, "cpu: 1, memory: 8Gi", ""))
			plan := c.plan()
			Expect(plan.Unplaced).To(BeEmpty())
			for _, n := range plan.Nodes {
				Expect(distinctOf(choicesOf(c, n), familyKey)).To(HaveLen(4))
				Expect(n.Claim().Annotations).To(HaveKeyWithValue(v1.AnnotationMinValuesRelaxed, "false"))
			}
		})

		huge := given(pool("default", "", families(2))).and(pods("web", 1, "memory: 400Gi", ""))

		It("is refused for a pod that too few families hold", func() {
			Expect(huge.plan().Unplaced).To(ConsistOf(HaveField("Reason", ContainSubstring("minValues 2 for `instance-family`"))))
		})

		It("is relaxed for that pod under best effort, and says so", func() {
			claim := huge.under(scheduler.Policy{RelaxMinValues: true}).plan().Nodes[0].Claim()
			Expect(claim.Annotations).To(HaveKeyWithValue(v1.AnnotationMinValuesRelaxed, "true"))
			Expect(claim.Spec.Requirements).To(ContainElement(And(HaveField("Key", familyKey), HaveField("MinValues", HaveValue(Equal(1))))))
		})
	})
})

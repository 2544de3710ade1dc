package provision_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

func planFor(state *model.State) *provision.Plan {
	snap := state.Snapshot(time.Time{})
	return lo.Must(provision.Provision(context.Background(), snap, snap.Pending, fit.Policy{}))
}

// running is a full node of the catalogue's, in zone a.
func running(name, typ, pool string) *corev1.Node {
	n := Node(name, "a", 8)
	n.Labels[corev1.LabelInstanceTypeStable], n.Spec.Unschedulable = typ, true
	if pool != "" {
		n.Labels[v1.LabelNodePool], n.Labels[v1.LabelCapacityType] = pool, v1.CapacityTypeOnDemand
	}
	return n
}

func overlay(name, spec string) *v1alpha1.NodeOverlay {
	return Decode[v1alpha1.NodeOverlay]("{metadata: {name: " + name + "}, spec: {" + spec + "}}")
}

var (
	sixteenOfM = "{name: m, hourlyCost: 0.5, cpu: 16, " + Requiring(Is(FamilyKey, "In", "m")) + "}"
	withSpot   = Catalog(v1.CapacityTypeOnDemand, v1.CapacityTypeSpot)
	twelvePods = Pods("web", 12, "cpu: 2, memory: 2Gi", "")
)

var _ = DescribeTable("A plan fills commitments first",
	func(state *model.State, covered, rise float64) {
		plan := planFor(state)
		Expect(plan.Unplaced).To(BeEmpty())
		Expect([]float64{plan.Covered, plan.Cost - plan.Covered}).To(HaveExactElements(BeNumerically("~", covered, 1e-9), BeNumerically("~", rise, 1e-9)))
	},
	Entry("though another family is cheaper", Given(AnyPool()).And(twelvePods).Committed(sixteenOfM), 0.8, 0.32),
	Entry("though spot is cheaper", Given(Pool("default", "", Requiring(Is(CPUKey, "Lt", "9")))).Selling(withSpot).And(twelvePods).Committed(sixteenOfM), 0.8, 0.128),
	Entry("counting a pool's node that uses it", Given(AnyPool(), running("old", "m8", "default")).And(twelvePods).Committed(sixteenOfM), 0.4, 0.64),
	Entry("counting a node that something else manages", Given(AnyPool(), running("old", "m8", "")).And(twelvePods).Committed(sixteenOfM), 0.4, 0.64),
	Entry("in a pool with minValues",
		Given(Pool("default", "", Requiring("{key: "+FamilyKey+", operator: Exists, minValues: 3}"))).And(twelvePods).Committed(sixteenOfM), 0.8, 0.32),
	Entry("by number, in one zone", Given(AnyPool()).And(twelvePods).Committed(
		"{name: z, hourlyCost: 1, nodes: 2, "+Requiring(Is(corev1.LabelInstanceTypeStable, "In", "r4"), Is(ZoneKey, "In", "c"))+"}"), 0.56, 0.64),
	Entry("by spending, with the pods that cannot run on spot", Given(Pool("default", "", Requiring(Is(CPUKey, "Lt", "9")))).Selling(withSpot).
		And(twelvePods, Pods("db", 4, "cpu: 2, memory: 2Gi", "nodeSelector: {karpenter.sh/capacity-type: on-demand}")).
		Committed("{name: s, hourlyCost: 0.16, discount: 50%}"), 0.32, 0.384),
	Entry("with a node that it pays for only in part", Given(AnyPool()).And(Pods("big", 1, "cpu: 32", "")).Committed(sixteenOfM), 0.8, 0.8),
	Entry("but not where the rest of such a node costs more than another", Given(AnyPool()).Selling(withSpot).And(Pods("big", 1, "cpu: 32", "")).Committed(sixteenOfM), 0.0, 0.512),
	Entry("but after a heavier pool", Given(AnyPool(), Pool("first", "weight: 1", Requiring(Is(FamilyKey, "In", "c")))).And(twelvePods).Committed(sixteenOfM), 0.0, 0.96),
)

var _ = It("A claim that waits to launch holds its part of a commitment, and of the cost limit", func() {
	state := Given(AnyPool()).And(Pods("web", 1, "cpu: 16", "")).Committed(sixteenOfM)
	state.SetLimits(nil, 1.2)
	claim := planFor(state).Nodes[0].Claim()
	claim.Name = "waiting"
	state.Set(claim)
	Expect(nodeclaim.Choices(claim, Catalog(), Keys)[0].Type.Name).To(Equal("m16"))

	By("counting it as the dearest type that it lists, r16")
	state.Set(Pods("late", 1, "cpu: 2", "")[0])
	snap := state.Snapshot(time.Time{})
	Expect(quota.NewMeter(snap).Cluster(snap.Nodes).Used).To(Equal(model.Resources{model.ResourceCost: 1_120_000}))
	Expect(planFor(state)).To(And(HaveField("Covered", BeZero()), HaveField("Nodes", ConsistOf(HaveField("Types", ConsistOf("c2"))))))

	By("launching nothing whose price has since risen past that")
	dearer := Catalog()
	for _, t := range dearer.InstanceTypes {
		t.DiskPrice = 0.01
	}
	Expect(nodeclaim.Choices(claim, dearer, Keys)).To(And(Not(BeEmpty()), Not(ContainElement(HaveField("Type.Name", "r16")))))
})

var _ = DescribeTable("A limit of the cluster's counts every pool, and is named",
	func(limits string, cost float64, placed int, reason string) {
		plan := planFor(Given(Pool("one", "weight: 1, limits: {cpu: 12}", ""), Pool("two", "", ""), running("old", "c8", "one"), running("foreign", "c8", "")).
			And(twelvePods).Limited(limits, cost))
		Expect(Unplaced(plan)).To(Equal(12 - placed))
		Expect(plan.Unplaced[0].Reason).To(ContainSubstring(reason))
	},
	Entry("on CPU", "{cpu: 18}", 0.0, 5, "the cluster is at its limit `cpu: 18`"),
	Entry("on nodes", "{nodes: 1}", 0.0, 0, "raise --cluster-limits; one more node needs it to be 2"),
	Entry("on cost", "{}", 0.8, 6, "the cluster is at its cost limit of $0.8 an hour"),
	Entry("on cost that is passed already", "{}", 0.1, 0, "raise --cost-limit; one more node needs it to be $0.4"),
)

var _ = Describe("NodeOverlays", func() {
	onM, onR := Requiring(Is(FamilyKey, "In", "m")), Requiring(Is(FamilyKey, "In", "r"))
	overlaid := func(overlays ...*v1alpha1.NodeOverlay) *model.Snapshot {
		state := Given(Pool("default", "template: {metadata: {labels: {team: red}}}", "")).State()
		for _, o := range overlays {
			state.Set(o)
		}
		return state.Snapshot(time.Time{})
	}
	m2 := func(snap *model.Snapshot) *cloudprovider.InstanceType {
		return lo.FindOrElse(snap.Pools[0].Catalog.InstanceTypes, nil, func(t *cloudprovider.InstanceType) bool { return t.Name == "m2" })
	}

	DescribeTable("set the price of m2, which lists at 0.1", func(want float64, overlays ...*v1alpha1.NodeOverlay) {
		Expect(m2(overlaid(overlays...)).Offerings[0].Price).To(BeNumerically("~", want, 1e-12))
	},
		Entry("outright", 0.25, overlay("a", onM+`, price: "0.25"`)),
		Entry("by an amount", 0.07, overlay("a", onM+`, priceAdjustment: "-0.03"`)),
		Entry("by a percentage", 0.11, overlay("a", onM+`, priceAdjustment: "+10%"`)),
		Entry("no lower than 0", 0.0, overlay("a", onM+`, priceAdjustment: "-5"`)),
		Entry("by the heaviest alone", 0.2, overlay("a", onM+`, weight: 2, priceAdjustment: "+100%"`), overlay("b", onM+`, priceAdjustment: "+1"`)),
		Entry("by the last name among equals", 2.0, overlay("a", `price: "1"`), overlay("b", onM+`, price: "2"`)),
		Entry("by the pool's name and labels", 1.0, overlay("a", Requiring(Is(v1.LabelNodePool, "In", "default"), Is("team", "In", "red"))+`, price: "1"`)),
		Entry("not for another pool", 0.1, overlay("a", Requiring(Is("team", "NotIn", "red"))+`, price: "1"`)),
		Entry("not in another zone, named by an alias", 0.1, overlay("a", Requiring(Is("csi.test/zone", "In", "b"))+`, price: "1"`)),
		Entry("not by one that loses a conflict elsewhere", 0.1, overlay("a", `price: "1"`), overlay("b", onR+`, price: "2"`)),
		Entry("not by one that is invalid", 0.1, overlay("a", `price: "1", capacity: {"a b": 1}`)),
	)

	It("merge distinct resources, take huge pages out of memory, and refuse a second value of equal weight", func() {
		snap := overlaid(overlay("a", "capacity: {x.test/a: 1, x.test/b: 9}"), overlay("b", "capacity: {x.test/b: 2, x.test/c: 2}"),
			overlay("c", "capacity: {hugepages-2Mi: 1Gi}"), overlay("d", "weight: 5, capacity: {x.test/c: 3}"), overlay("e", `price: "1"`))
		Expect(model.ResourcesOf(m2(snap).Allocatable)).To(Equal(model.ResourcesOf(List("{cpu: 2, memory: 7Gi, pods: 110, hugepages-2Mi: 1Gi, x.test/b: 2, x.test/c: 3}"))))
		Expect(lo.Filter(snap.Overlays, func(o *model.Overlay, _ int) bool { return o.Refusal != "" })).To(ConsistOf(And(
			HaveField("Name", "a"), HaveField("Refusal", "Conflict"), HaveField("Why", ContainSubstring("NodeOverlay b")))))
	})

	It("shape a plan while they exist, and leave the provider's catalogue alone", func() {
		fuse := overlay("fuse", onR+", capacity: {x.test/fuse: 1}")
		c := Given(AnyPool(), fuse).And(Pods("web", 1, "cpu: 1, x.test/fuse: 1", ""))
		state := c.State()
		Expect(TypesOf(planFor(state))).To(ConsistOf("r2"))
		Expect(state.Snapshot(time.Time{}).Pools[0].Catalog).To(BeIdenticalTo(state.Snapshot(time.Time{}).Pools[0].Catalog))
		Expect(c.Sold).To(Equal(Catalog()))
		state.Delete(fuse)
		Expect(Unplaced(planFor(state))).To(Equal(1))
	})
})

var _ = It("A static pool takes only what other nodes leave of a commitment", func() {
	snap := Given(Pool("default", "replicas: 3", Requiring(Is(CPUKey, "In", "8"))), running("old", "m8", "")).Committed(sixteenOfM).Snapshot(time.Time{})
	nodes, _, err := provision.Replicas(context.Background(), snap, fit.Policy{}, snap.Pools[0], 3)
	Expect(err).NotTo(HaveOccurred())
	Expect(TypesOf(&provision.Plan{Nodes: nodes})).To(Equal([]string{"c8", "c8", "m8"}))
})

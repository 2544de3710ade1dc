package whatif_test

import (
	"context"
	"math"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/whatif"
)

// world is a snapshot, with all its nodes as candidates.
type world struct {
	*whatif.Cluster
	snap *model.Snapshot
}

func worldOf(state *model.State) world {
	snap := state.Snapshot(time.Time{})
	return world{whatif.New(snap, fit.Policy{}, snap.Pending, snap.Nodes), snap}
}

func (w world) nodes(names ...string) []*model.Node {
	return lo.Map(names, func(name string, _ int) *model.Node { return w.snap.Node(name) })
}

func (w world) remove(names ...string) *whatif.Trial {
	return w.Try(context.Background(), whatif.Question{Remove: w.nodes(names...), MaxPrice: math.Inf(1)})
}

func replacements(t *whatif.Trial, maxPrice float64) []*nodeclaim.Planned {
	GinkgoHelper()
	nodes, ok := t.Nodes(maxPrice)
	Expect(ok).To(BeTrue())
	return nodes
}

func typesOf(t *whatif.Trial) []string {
	return lo.Map(replacements(t, math.Inf(1)), func(n *nodeclaim.Planned, _ int) string { return n.Type.Name })
}

func node(name, instanceType string, labels ...string) *corev1.Node {
	return Bought(name, "default", instanceType, labels...)
}

func notReady(n *corev1.Node) *corev1.Node {
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	return n
}

func about(price float64) OmegaMatcher { return BeNumerically("~", price, 1e-6) }

var (
	// old is a node of $0.40 with three pods that a c4, at $0.16, would hold.
	old         = Given(node("old", "m8")).And(Pods("web", 3, "cpu: 1", "").On("old"))
	limitedPool = Pool("default", "limits: {cpu: 8}", "")
	shy         = Affinity("podAntiAffinity: {" + Preferred + ": [{weight: 1, podAffinityTerm: " + Term(HostKey, "db") + "}]}")
)

var _ = DescribeTable("Removing a node buys",
	func(c Cluster, want ...string) {
		t := worldOf(c.State()).remove("old")
		Expect(t.Stuck).To(BeNil())
		Expect(typesOf(t)).To(ConsistOf(want))
	},
	Entry("nothing if it is empty", Given(AnyPool(), node("old", "m8"))),
	Entry("nothing if another has room", old.Plus(AnyPool(), node("other", "m4"))),
	Entry("the cheapest node that holds its pods", old.Plus(AnyPool()), "c4"),
	Entry("only for the pods that have no room", old.Plus(AnyPool(), node("other", "m2")), "c2"),
	Entry("a node though one that is not ready has room", old.Plus(AnyPool(), notReady(node("other", "m4"))), "c4"),
	Entry("a node where waiting pods have first call on the room", old.Plus(AnyPool(), Tainted(node("other", "m4"))).
		And(Pods("new", 1, "cpu: 4", "tolerations: [{operator: Exists}], nodeSelector: {"+HostKey+": other}")), "c4"),
	Entry("within a limit that the node itself fills", old.Plus(limitedPool), "c4"),
	Entry("a node for each pod that must be alone",
		Given(AnyPool(), node("old", "m8")).And(Web(2, Affinity(Apart(HostKey, "web"))).On("old")), "c2", "c2"),
	Entry("a node to keep a preference, as provisioning would",
		Given(AnyPool(), node("old", "m8"), node("other", "m8")).And(Web(1, shy).On("old"), Pods("db", 1, "cpu: 1", "").On("other")), "c2"),
	Entry("a node in each zone that a spread waits for",
		Given(AnyPool(), node("old", "m8"), node("other", "m8")).And(Web(3, ByZone).On("old")), "c2", "c2"),
	// The pods fit in 3+2 CPUs, but not if kube-scheduler gives a small one the emptier node first.
	Entry("a node where only some orders of arrival fit the pods in",
		Given(AnyPool(), node("old", "m8"), Node("x", "a", 3), Node("y", "a", 2)).And(Pods("big", 1, "cpu: 3", "").On("old"), Pods("small", 2, "cpu: 1", "").On("old")), "c4"),
)

var _ = Describe("A trial", func() {
	It("names a pod that would have no place", func() {
		t := worldOf(old.State()).remove("old")
		Expect(t.Stuck.Object.Name).To(HavePrefix("web"))
		Expect(t.Rival).To(BeNil())
	})

	It("does not count on the nodes that it is to avoid", func() {
		w := worldOf(old.Plus(AnyPool(), node("other", "m4")).State())
		t := w.Try(context.Background(), whatif.Question{Remove: w.nodes("old"), Avoid: func(*model.Node) bool { return true }, MaxPrice: 1})
		Expect(t.Price).To(about(0.16))
	})

	DescribeTable("stops without packing at a bound above the price of interest",
		func(maxPrice, bound float64) {
			w := worldOf(old.Plus(AnyPool()).State())
			Expect(w.Try(context.Background(), whatif.Question{Remove: w.nodes("old"), MaxPrice: maxPrice}).Price).To(about(bound))
			Expect(w.Packs()).To(BeZero())
		},
		Entry("the cheapest node's", 0.01, 0.08),
		Entry("the best rate for the pods' CPUs", 0.1, 0.12),
	)

	It("names the waiting pod that would take the replacement's room behind a limit", func() {
		t := worldOf(old.Plus(limitedPool).And(Pods("new", 1, "cpu: 3", "nodeSelector: {"+FamilyKey+": c}")).State()).remove("old")
		Expect(t.Stuck.Object.Name).To(HavePrefix("web"))
		Expect(t.Rival.Object.Name).To(Equal("new-0"))
	})

	It("may spend what the node draws on the cluster's limits", func() {
		Expect(typesOf(worldOf(old.Plus(AnyPool()).Limited("{cpu: 8}", 0.4)).remove("old"))).To(ConsistOf("c4"))
	})

	It("keeps a replacement to the types under its ceiling, with a seat for each pod", func() {
		nodes := replacements(worldOf(old.Plus(AnyPool()).State()).remove("old"), 0.21)
		Expect(nodes).To(ConsistOf(And(HaveField("Types", []string{"c4", "g4", "m4"}), HaveField("Ceiling", about(0.21)), HaveField("Pods", HaveLen(3)))))
	})

	It("has no replacement where the ceiling leaves fewer types than minValues", func() {
		pool := Pool("default", "", Requiring("{key: "+FamilyKey+", operator: Exists, minValues: 3}"))
		_, ok := worldOf(old.Plus(pool).State()).remove("old").Nodes(0.17)
		Expect(ok).To(BeFalse())
	})

	It("adds nothing to the bill for what a commitment pays", func() {
		w := worldOf(old.Plus(AnyPool()).Committed("{name: m, hourlyCost: 0.4, cpu: 12, " + Requiring(Is(FamilyKey, "In", "m")) + "}"))
		covered, _ := w.Covered(w.nodes("old"))
		Expect([]float64{covered, w.Credit(), w.remove("old").Price}).To(HaveExactElements(about(0.4), about(0.2), about(0)))
	})

	DescribeTable("counts an idle reservation as paid for",
		func(capacityType string, price float64) {
			sold := Catalog()
			c4, _ := lo.Find(sold.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == "c4" })
			c4.Offerings = append(c4.Offerings, cloudprovider.Offering{
				Zone: "a", CapacityType: v1.CapacityTypeReserved, Price: 0.16,
				Labels: map[string]string{"cloud.test/reservation": "r"}, Allotment: &cloudprovider.Allotment{Label: "cloud.test/reservation", Left: 2},
			})
			w := worldOf(Given(AnyPool(), node("old", "m8", v1.LabelCapacityType, capacityType)).And(Pods("web", 3, "cpu: 1", "").On("old")).Selling(sold).State())
			Expect(w.IdleAllotments("default")).To(about(0.32))
			Expect(w.remove("old").Price).To(about(price))
		},
		Entry("for an on-demand node", v1.CapacityTypeOnDemand, 0.0),
		Entry("but not for a node that leaves another", v1.CapacityTypeReserved, 0.16),
	)
})

var _ = Describe("A committed trial", func() {
	var w world
	BeforeEach(func() {
		w = worldOf(old.Plus(AnyPool(), node("second", "m2"), node("other", "m4")).And(Pods("db", 1, "cpu: 2", "").On("second")).State())
	})

	It("keeps its room from later ones", func() {
		Expect(w.remove("second").Buys()).To(BeFalse())
		w.Commit(w.remove("old"))
		Expect(w.remove("second").Buys()).To(BeTrue())
	})

	It("has its pods moved on with the node that they were settled on", func() {
		w.Commit(w.remove("old"))
		w.Settle()
		Expect(lo.Map(w.nodes("other", "second"), func(n *model.Node, _ int) bool { return w.Expects(n) })).To(Equal([]bool{true, false}))
		Expect(typesOf(w.remove("other"))).To(ConsistOf("c4"))
	})
})

var _ = Describe("A move that was planned earlier", func() {
	var planned []*nodeclaim.Planned
	BeforeEach(func() { planned = replacements(worldOf(old.Plus(AnyPool()).State()).remove("old"), math.Inf(1)) })

	holds := func(c Cluster, add []*nodeclaim.Planned) (*whatif.Trial, bool) {
		w := worldOf(c.State())
		return w.Holds(w.nodes("old"), add)
	}

	It("holds while nothing has changed", func() {
		t, ok := holds(old.Plus(AnyPool()), planned)
		Expect(ok).To(BeTrue())
		Expect(t).To(And(HaveField("Stuck", BeNil()), HaveField("Price", about(0.16))))
	})

	It("does not hold more pods than its replacement has room for", func() {
		t, _ := holds(old.Plus(AnyPool()).And(Pods("db", 1, "cpu: 2", "").On("old")), planned)
		Expect(t.Stuck).NotTo(BeNil())
	})

	DescribeTable("cannot launch its replacement",
		func(c Cluster) {
			_, ok := holds(c, planned)
			Expect(ok).To(BeFalse())
		},
		Entry("once it is out of stock", old.Plus(AnyPool()).Selling(Changed(func(_ *cloudprovider.InstanceType, o *cloudprovider.Offering) { o.Unavailable = true }))),
		Entry("once a limit forbids it", old.Plus(Pool("default", "limits: {cpu: 2}", ""))),
	)

	DescribeTable("counts on the seats of a held replacement",
		func(change func(*corev1.Node) *corev1.Node, stuck OmegaMatcher) {
			held := change(node("new", "c4"))
			held.Spec.Unschedulable, held.Annotations = true, map[string]string{model.AnnotationHeldUntil: "2100-01-01T00:00:00Z"}
			claim := ClaimOf(held)
			claim.Annotations = planned[0].Claim().Annotations
			t, _ := holds(old.Plus(AnyPool(), held, claim), nil)
			Expect(t.Stuck).To(stuck)
		},
		Entry("that is ready", func(n *corev1.Node) *corev1.Node { return n }, BeNil()),
		Entry("but not of one that is no longer ready", notReady, Not(BeNil())),
	)
})

var _ = Describe("The bound on the price of some nodes' pods", func() {
	It("is their size at the best rate", func() {
		w := worldOf(old.Plus(AnyPool()).State())
		Expect(w.Bound(w.snap.Nodes)).To(about(0.12))
	})

	It("for one pool goes by its own types, though it is at its limit", func() {
		snap := old.Plus(Pool("default", "limits: {cpu: 1}", Requiring(Is(FamilyKey, "In", "r"))), Pool("cheaper", "", "")).State().Snapshot(time.Time{})
		Expect(whatif.PoolBound(snap, fit.Policy{}, snap.Pool("default"), snap.Nodes)).To(about(0.21))
	})
})

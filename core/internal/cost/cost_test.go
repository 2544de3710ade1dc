package cost_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

func TestCost(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Cost")
}

func about(price float64) OmegaMatcher { return BeNumerically("~", price, 1e-9) }

// prices has an m4 at $0.20 with $0.01 of disks. Its spot price is a guess in zone a, it has no
// price for a c4, and its cheapest on-demand CPU is a c2's, at $0.04.
func prices() *cloudprovider.Catalog {
	catalog := Catalog(v1.CapacityTypeOnDemand, v1.CapacityTypeSpot)
	for _, typ := range catalog.InstanceTypes {
		typ.DiskPrice = 0.01
		for i := range typ.Offerings {
			switch o := &typ.Offerings[i]; {
			case typ.Name == "c4":
				o.Price, o.Unavailable = 0, true
			case typ.Name == "m4" && o.Zone == "a" && o.CapacityType == v1.CapacityTypeSpot:
				o.Price, o.RankPrice = 0.2, 0.07
			}
		}
	}
	return catalog
}

var _ = DescribeTable("A node",
	func(object runtime.Object, shown float64, decided cost.Price) {
		snap := Given(AnyPool(), object).Selling(prices()).State().Snapshot(time.Time{})
		list := cost.NewPriceList(snap)
		billed, known := list.Billed(snap.Nodes[0])
		Expect(billed).To(about(shown))
		Expect(known).To(Equal(shown > 0))
		Expect(list.Weigh(snap.Nodes[0])).To(And(
			HaveField("Billed", about(decided.Billed)), HaveField("Rank", about(decided.Rank)), HaveField("Estimated", decided.Estimated)))
	},
	Entry("costs its offering and its disks", Bought("n", "default", "m4"), 0.21, cost.Price{Billed: 0.21, Rank: 0.21}),
	Entry("is billed its price and ranked by the provider's guess",
		Bought("n", "default", "m4", v1.LabelCapacityType, "spot"), 0.21, cost.Price{Billed: 0.21, Rank: 0.08}),
	Entry("of a type that is not listed is estimated at its pool's best rate",
		Bought("n", "default", "x8"), 0.0, cost.Price{Billed: 0.32, Rank: 0.32, Estimated: true}),
	Entry("of a type that is listed without a price is estimated, and not shown at the price of its disks",
		Bought("n", "default", "c4"), 0.0, cost.Price{Billed: 0.16, Rank: 0.16, Estimated: true}),
	Entry("in a zone that is not listed is shown at the cheapest zone's price, which no decision trusts",
		Bought("n", "default", "m4", corev1.LabelTopologyZone, "z", v1.LabelCapacityType, "spot"), 0.09, cost.Price{Billed: 0.064, Rank: 0.064, Estimated: true}),
	Entry("of no pool is shown as on-demand, at any pool's price",
		Bought("n", "", "m4", v1.LabelCapacityType, ""), 0.21, cost.Price{Estimated: true}),
	Entry("that is not launched is not billed", planned("m4"), 0.0, cost.Price{Estimated: true}),
)

func planned(instanceType string) *v1.NodeClaim {
	claim := Unlaunched("planned", "default", "m2", instanceType)
	forecast := model.Forecast{InstanceType: instanceType, Zone: "b", CapacityType: v1.CapacityTypeOnDemand}
	claim.Annotations = map[string]string{model.AnnotationForecast: forecast.Encode()}
	return claim
}

var _ = It("A NodeClaim that is not launched is quoted as it was planned", func() {
	snap := Given(AnyPool(), planned("m8")).State().Snapshot(time.Time{})
	quote, _ := cost.NewPriceList(snap).Nearest(snap.Nodes[0])
	Expect(quote).To(And(HaveField("Type.Name", "m8"), HaveField("Offering.Zone", "b")))
})

var _ = It("A node with no capacity type is quoted as the provider's first", func() {
	snap := Given(AnyPool(), Bought("n", "", "m4", v1.LabelCapacityType, "")).Selling(Catalog("leased", "spare")).State().Snapshot(time.Time{})
	snap.Labels.CapacityTypes = []string{"leased", "spare"}
	quote, _ := cost.NewPriceList(snap).Nearest(snap.Nodes[0])
	Expect(quote.Offering).To(HaveField("CapacityType", "leased"))
})

var _ = DescribeTable("A catalogue lists",
	func(catalog *cloudprovider.Catalog, instanceType string, want bool) {
		_, listed := cost.Listed(catalog, Bought("n", "", instanceType).Labels)
		Expect(listed).To(Equal(want))
	},
	Entry("a type that it prices", prices(), "m4", true),
	Entry("no type that it has no price for", prices(), "c4", false),
	Entry("no type that it lacks", prices(), "x4", false),
	Entry("nothing if it is nil", nil, "m4", false),
)

var _ = DescribeTable("An offering's rank",
	func(o cloudprovider.Offering, want cost.Ranking) { Expect(cost.RankingOf(&o)).To(Equal(want)) },
	Entry("is its price without a RankPrice", cloudprovider.Offering{Price: 1}, cost.ByPrice),
	Entry("is a guess with one", cloudprovider.Offering{Price: 1, RankPrice: 0.4}, cost.ByGuess),
	Entry("puts a reservation first", cloudprovider.Offering{Price: 1, RankPrice: 1e-6, Allotment: &cloudprovider.Allotment{}}, cost.PrepaidFirst),
)

var _ = Describe("A statement", func() {
	m4 := func(name string, labels ...string) runtime.Object { return Bought(name, "default", "m4", labels...) }
	statementOf := func(commitments []string, nodes ...runtime.Object) (cost.Statement, []*model.Node) {
		snap := Given(AnyPool()).Plus(nodes...).Selling(prices()).Committed(commitments...).Snapshot(time.Time{})
		return cost.StatementOf(snap, snap.Nodes), snap.Nodes
	}
	type terms = []string

	DescribeTable("totals",
		func(commitments terms, total, firstShare float64, objects ...runtime.Object) {
			s, nodes := statementOf(commitments, objects...)
			Expect(s.Total(nodes)).To(about(total))
			Expect(s.Share(nodes[0])).To(about(firstShare))
		},
		Entry("billed prices without commitments", nil, 0.42, 0.21, m4("a"), m4("b")),
		Entry("a plan in full, and charges a node for its part",
			terms{"{name: plan, hourlyCost: 0.75, discount: 25%}"}, 0.76, 0.16, m4("a")),
		Entry("cores spread evenly over the nodes, and the rest at list price",
			terms{"{name: cores, hourlyCost: 0.12, cpu: 6}"}, 0.24, 0.12, m4("a"), m4("b")),
		Entry("commitments in order, each on what those before it leave",
			terms{"{name: one, hourlyCost: 0.1, nodes: 1}", "{name: plan, hourlyCost: 0.05, discount: 50%}"}, 0.27, 0.135, m4("a"), m4("b")),
		Entry("a spot node beside a commitment that does not name spot",
			terms{"{name: one, hourlyCost: 0.1, nodes: 1}"}, 0.31, 0.21, m4("a", v1.LabelCapacityType, "spot")),
		Entry("a spot node within a commitment that does",
			terms{"{name: one, hourlyCost: 0.1, nodes: 1, " + Requiring(Is(v1.LabelCapacityType, "Exists")) + "}"}, 0.11, 0.11, m4("a", v1.LabelCapacityType, "spot")),
		Entry("a node by its own zone, though its price is another zone's",
			terms{"{name: one, hourlyCost: 0.1, nodes: 1, " + Requiring(Is(corev1.LabelTopologyZone, "In", "z")) + "}"}, 0.11, 0.11, m4("a", corev1.LabelTopologyZone, "z")),
		Entry("a managed node by its NodeClaim's labels, not by those that it gained",
			terms{"{name: one, hourlyCost: 0.1, nodes: 1, " + Requiring(Is("team", "Exists")) + "}"}, 0.31, 0.21, m4("a", "team", "red"), ClaimOf(Bought("a", "default", "m4"))),
		Entry("nothing for a node without a price, whose cores still use a commitment",
			terms{"{name: cores, hourlyCost: 0.12, cpu: 4}"}, 0.23, 0.17, m4("a"), Bought("b", "default", "x4")),
		Entry("nothing for a NodeClaim that is not launched, which uses none",
			terms{"{name: cores, hourlyCost: 0.12, cpu: 4}"}, 0.13, 0.13, m4("a"), planned("m4")),
	)

	It("says how much of each commitment is used", func() {
		s, _ := statementOf(terms{"{name: cores, hourlyCost: 1, cpu: 16}", "{name: spare, hourlyCost: 2, nodes: 1}"}, m4("a"))
		Expect(s.Used).To(HaveExactElements(about(0.25), about(0)))
		Expect(s.Committed).To(about(3))
	})

	It("bills an instance once when two Nodes share its NodeClaim", func() {
		first, second := Bought("a", "default", "m4"), Bought("b", "default", "m4")
		second.Spec.ProviderID = first.Spec.ProviderID
		s, nodes := statementOf(nil, first, second, ClaimOf(first))
		Expect(s.Billed).To(HaveLen(2))
		Expect(s.Total(nodes)).To(about(0.21))
	})
})

var _ = It("A tally takes usage back, and leaves the tally that it came from unchanged", func() {
	u := cost.Usage{Covers: 1, Price: 2, Rank: 1, CPU: 4, Nodes: 1}
	three := cost.Tally{}.Plus(u, 3)
	Expect(three.Plus(u, -2)).To(ConsistOf(u))
	Expect(three).To(ConsistOf(HaveField("Nodes", 3.0)))
})

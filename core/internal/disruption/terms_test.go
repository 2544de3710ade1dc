package disruption_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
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

func (w *world) staying() []*machine {
	return lo.Filter(w.machines, func(m *machine, _ int) bool { return m.node == nil || !model.Tainted(m.node) })
}

func (m *machine) choice() cloudprovider.Choice {
	return cloudprovider.Choice{Type: m.typ, Offering: cloudprovider.Offering{CapacityType: m.claim.Labels[v1.LabelCapacityType], Price: m.price}}
}

func choicesOf(machines []*machine) []cloudprovider.Choice {
	return lo.Map(machines, func(m *machine, _ int) cloudprovider.Choice { return m.choice() })
}

func m5Cores(fleet []cloudprovider.Choice) float64 {
	return lo.SumBy(fleet, func(c cloudprovider.Choice) float64 {
		return lo.Ternary(c.Type.Name[0] == 'm' && c.Offering.CapacityType == v1.CapacityTypeOnDemand, c.Type.Capacity.Cpu().AsApproximateFloat64(), 0)
	})
}

// billFor works out the bill under reserve, without the product's help.
func billFor(fleet []cloudprovider.Choice, cores float64) float64 {
	return lo.SumBy(fleet, func(c cloudprovider.Choice) float64 { return c.Offering.Price }) - m5.perCPU*min(m5Cores(fleet), cores) + 0.03*cores
}

func (w *world) mayBecome(n *nodeclaim.Planned) []cloudprovider.Choice {
	return nodeclaim.Choices(n.Claim(), w.catalog, cloudprovider.Labels{})
}

// churn changes the load, and drifts nodes, for some ticks.
func (w *world) churn(ticks int, afterTick func()) {
	for range ticks {
		if a := w.apps[w.random.IntN(len(w.apps))]; w.random.IntN(8) == 0 && len(w.machines) > 0 {
			w.drift(w.machines[w.random.IntN(len(w.machines))])
		} else {
			a.replicas = w.random.IntN(lo.Ternary(a.template.Spec.Affinity == nil, 20, 6))
		}
		w.tick()
		afterTick()
	}
}

func (w *world) expectRest() {
	GinkgoHelper()
	Expect(w.settle()).To(BeTrue())
	rested := w.serial
	for range 3 {
		w.now = w.now.Add(10 * time.Minute)
		w.tick()
	}
	Expect(w.serial).To(Equal(rested), "something moved in a fleet at rest")
}

var _ = Describe("With a commitment", func() {
	var w *world
	var web *app
	BeforeEach(func() {
		w, web = newWorld(1, catalogOf(families...)), newApp("web", 3500, 2048)
		w.allowSpot()
	})

	It("a node that it pays for stays, though spot looks cheaper, and goes once it has expired", func() {
		node := w.add("m5.xlarge", []*app{web})
		w.state.SetCommitments([]cloudprovider.Commitment{{Name: "m5", CPU: 4, HourlyCost: 0.12, Requirements: onM5, Expires: w.now.Add(time.Hour)}})
		Expect(w.plan().Stays).To(HaveKeyWithValue(node.node.Name, HaveField("Detail", ContainSubstring("a commitment would go on charging $0.1920"))))
		w.now = w.now.Add(time.Hour)
		Expect(w.plan().Moves).To(ConsistOf(HaveField("Add", ConsistOf(HaveField("Offering.CapacityType", "spot")))))
	})

	It("only the nodes beyond its amount go to spot, even in one pass", func() {
		lo.Times(4, func(int) *machine { return w.add("m5.xlarge", []*app{web}) })
		w.reserve(8)
		Expect(lo.SumBy(w.plan().Moves, func(m *disruption.Move) int { return len(m.Remove) })).To(Equal(2))
		w.expectRest()
		Expect(m5Cores(choicesOf(w.machines))).To(Equal(8.0))
	})

	It("spot nodes give way to what it leaves unused, and no further", func() {
		lo.Times(3, func(int) *machine { return w.add("c5.xlarge", []*app{web}, "spot") })
		w.reserve(8)
		w.expectRest()
		Expect(m5Cores(choicesOf(w.machines))).To(Equal(8.0))
		Expect(billFor(choicesOf(w.machines), 8)).To(BeNumerically("~", 0.24+0.068, 1e-9))
	})

	It("the bill is lower than with packing at list prices", func() {
		bills := lo.Map([]bool{false, true}, func(declared bool, _ int) float64 {
			w := newWorld(1, catalogOf(families...))
			if web.replicas, w.apps = 10, []*app{web}; declared {
				w.reserve(32)
			}
			w.expectRest()
			return billFor(choicesOf(w.machines), 32)
		})
		// The ten pods take 36 c5 cores. With the commitment, nine of them need none.
		Expect(bills).To(HaveExactElements(BeNumerically("~", 0.96+36*0.0425, 1e-9), BeNumerically("~", 0.96+4*0.0425, 1e-9)))
	})

	for seed := range uint64(*histories / 2) {
		It(fmt.Sprint("every consolidation lowers the true bill whatever launches, and the fleet comes to rest, with seed ", seed), func() {
			w, cores := generatedWorld(seed, 6+int(seed%3)*4), float64(8+10*(seed%4))
			if w.reserve(cores); seed%2 == 0 {
				w.allowSpot()
			}
			w.onMoves = func(moves []*disruption.Move) {
				fleet := w.staying()
				var added []cloudprovider.Choice
				for _, move := range moves {
					before := billFor(append(choicesOf(fleet), added...), cores)
					fleet = lo.Without(fleet, lo.Map(move.Remove, func(n *model.Node, _ int) *machine { return w.machine(n.Name) })...)
					worst := append(choicesOf(fleet), added...)
					for _, n := range move.Add {
						added = append(added, w.mayBecome(n)[0])
						worst = append(worst, lo.MaxBy(w.mayBecome(n), func(a, b cloudprovider.Choice) bool {
							return billFor(lo.Concat(worst, []cloudprovider.Choice{a}), cores) > billFor(lo.Concat(worst, []cloudprovider.Choice{b}), cores)
						}))
					}
					if move.Cause == disruption.CauseUnderutilized {
						Expect(billFor(worst, cores)).To(BeNumerically("<", before))
					}
				}
			}
			w.churn(20, func() {})
			w.expectRest()
			Expect(w.pending()).To(BeEmpty())
		})
	}
})

var _ = Describe("At a limit of the cluster's", func() {
	cpus := func(n int64) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
	}

	DescribeTable("a node is still consolidated, and replaced for drift", func(limits corev1.ResourceList, cost float64) {
		w := newWorld(1, catalogOf(m5))
		w.add("m5.4xlarge", []*app{newApp("small", 1500, 1024)}, "a")
		stale := w.add("m5.xlarge", []*app{newApp("large", 3500, 1024)}, "b")
		w.drift(stale)
		w.state.SetLimits(limits, cost)
		w.expectRest()
		Expect(w.machine(stale.claim.Name)).To(BeNil())
		Expect(w.pending()).To(BeEmpty())
		Expect(w.cost()).To(BeNumerically("<", 0.4))
	},
		Entry("on CPU", cpus(20), 0.0),
		Entry("on cost", nil, 0.96),
		Entry("that it is far over", cpus(2), 0.1),
	)

	for seed := range uint64(*histories / 2) {
		It(fmt.Sprint("the nodes that stay never pass it, whatever launches, with seed ", seed), func() {
			w, most := generatedWorld(seed, 12), 1+0.4*float64(seed%4)
			if w.state.SetLimits(nil, most); seed%2 == 0 {
				w.allowSpot()
			}
			price := func(machines []*machine) float64 {
				return lo.SumBy(machines, func(m *machine) float64 { return m.price })
			}
			w.onMoves = func(moves []*disruption.Move) {
				// Any of the moves may be rolled back.
				worst := price(w.staying())
				for _, move := range moves {
					worst += max(lo.SumBy(move.Add, func(n *nodeclaim.Planned) float64 {
						return lo.Max(lo.Map(w.mayBecome(n), func(c cloudprovider.Choice, _ int) float64 { return c.Offering.Price }))
					})-lo.SumBy(move.Remove, func(n *model.Node) float64 { return w.machine(n.Name).price }), 0)
				}
				Expect(worst).To(BeNumerically("<=", most+1e-9))
			}
			w.churn(20, func() { Expect(price(w.staying())).To(BeNumerically("<=", most+1e-9)) })
			Expect(w.provisioned).To(BeNumerically(">", 0))
		})
	}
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

package disruption_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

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

func (w *world) types() []string {
	return lo.Map(w.machines, func(m *machine, _ int) string { return m.typ.Name })
}

var _ = Describe("Given time, the planner", func() {
	var w *world
	var web *app
	BeforeEach(func() { w, web = newWorld(1, catalogOf(m5)), newApp("web", 400, 500) })

	It("makes two lightly used m5.xlarge one m5.large, one node at a time under the default budget", func() {
		w.budget("10%")
		w.add("m5.xlarge", times(2, web))
		w.add("m5.xlarge", times(2, web))
		Expect(w.settle()).To(BeTrue())
		Expect(w.types()).To(ConsistOf("m5.large"))
		Expect(w.provisioned).To(BeZero())
	})

	It("makes three nodes two, where no one replacement is cheaper", func() {
		w.catalog = catalogOf(m5, family{"big", 4, 0.06})
		w.onlyTypes("m5.xlarge", "big.xlarge")
		// No pod fits beside another of its node's, but each small one fits beside a large one.
		w.add("big.xlarge", []*app{newApp("a", 2900, 100)})
		w.add("big.xlarge", []*app{newApp("b", 2900, 100)})
		w.add("big.xlarge", times(2, newApp("c", 1000, 100)))
		w.pool.Spec.Disruption.ConsolidateAfter = "1m"
		Expect(w.settle()).To(BeTrue())
		Expect(w.types()).To(ConsistOf("m5.xlarge", "m5.xlarge"))
		Expect(w.evictions).To(Equal(4))
	})

	It("makes independent moves in one pass, and gives no room to two of them", func() {
		w.onlyTypes("m5.xlarge")
		w.add("m5.xlarge", cpus(2000, podtest.Protected("true")))
		w.add("m5.xlarge", cpus(2001, podtest.Protected("true")))
		for i := range int64(3) {
			w.add("m5.xlarge", cpus(1900+i), "b")
		}
		w.add("m5.xlarge", cpus(3000))
		Expect(w.settle()).To(BeTrue())
		Expect(w.machines).To(HaveLen(4))
		Expect(w.provisioned + w.rolledBack).To(BeZero())
	})

	It("keeps pods apart and spread as they ask", func() {
		apart, spread := newApp("apart", 100, 100, podtest.OnePerHost), newApp("spread", 100, 100, overZones)
		w.add("m5.large", []*app{apart, spread}, "a")
		w.add("m5.large", []*app{apart}, "a")
		w.add("m5.large", []*app{spread}, "b")
		w.add("m5.large", []*app{spread}, "c")
		Expect(w.settle()).To(BeTrue())
		Expect(lo.Map(w.machines, func(m *machine, _ int) string { return m.claim.Labels[corev1.LabelTopologyZone] })).To(ConsistOf(zones))
		Expect(w.provisioned).To(BeZero())
	})

	It("drains one node at a time under a PDB of one", func() {
		w.add("m5.8xlarge", cpus(100, podtest.Protected("true")))
		web = newApp("web", 100, 100).guarded(1)
		for range 4 {
			w.add("m5.xlarge", times(2, web))
		}
		Expect(w.settle()).To(BeTrue())
		Expect(w.types()).To(ConsistOf("m5.8xlarge"))
	})

	It("gives every node the DaemonSet that had outgrown them", func() {
		w.budget("1")
		w.add("m5.large", cpus(1800))
		w.add("m5.large", cpus(1801))
		w.daemons = append(w.daemons, newApp("agent", 500, 100).daemonSet())
		Expect(w.settle()).To(BeTrue())
		Expect(lo.Map(w.machines, func(m *machine, _ int) int { return len(m.daemonPods) })).To(HaveEach(1))
		Expect(w.pending()).To(BeEmpty())
	})
})

var _ = Describe("Given time and a commitment,", func() {
	var w *world
	var web *app
	BeforeEach(func() {
		w, web = newWorld(1, catalogOf(families...)), newApp("web", 3500, 2048)
		w.allowSpot()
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

	It("only the nodes beyond its amount go to spot", func() {
		lo.Times(4, func(int) *machine { return w.add("m5.xlarge", []*app{web}) })
		w.reserve(8)
		w.expectRest()
		Expect(m5Cores(choicesOf(w.machines))).To(Equal(8.0))
	})

	It("every consolidation lowers the true bill whatever launches, and the fleet comes to rest", func() {
		inMostHistories(*histories/2, func(seed uint64) bool {
			w, cores := generatedWorld(seed, 6+int(seed%3)*4), float64(8+10*(seed%4))
			if w.reserve(cores); seed%2 == 0 {
				w.allowSpot()
			}
			consolidations := 0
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
						consolidations++
						Expect(billFor(worst, cores)).To(BeNumerically("<", before))
					}
				}
			}
			w.churn(20, func() {})
			w.expectRest()
			Expect(w.pending()).To(BeEmpty())
			return consolidations > 0
		})
	})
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

	It("the nodes that stay never pass it, whatever launches", func() {
		inMostHistories(*histories/2, func(seed uint64) bool {
			w, most := generatedWorld(seed, 12), 1+0.4*float64(seed%4)
			if w.state.SetLimits(nil, most); seed%2 == 0 {
				w.allowSpot()
			}
			price := func(machines []*machine) float64 {
				return lo.SumBy(machines, func(m *machine) float64 { return m.price })
			}
			limited := false
			w.onMoves = func(moves []*disruption.Move) {
				// Any of the moves may be rolled back.
				worst := price(w.staying())
				for _, move := range moves {
					worst += max(lo.SumBy(move.Add, func(n *nodeclaim.Planned) float64 {
						return lo.Max(lo.Map(w.mayBecome(n), func(c cloudprovider.Choice, _ int) float64 { return c.Offering.Price }))
					})-lo.SumBy(move.Remove, func(n *model.Node) float64 { return w.machine(n.Name).price }), 0)
				}
				limited = limited || worst > 0.8*most
				Expect(worst).To(BeNumerically("<=", most+1e-9))
			}
			w.churn(20, func() { Expect(price(w.staying())).To(BeNumerically("<=", most+1e-9)) })
			Expect(w.provisioned).To(BeNumerically(">", 0))
			return w.moves > 0 && limited
		})
	})
})

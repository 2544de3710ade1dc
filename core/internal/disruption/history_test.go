package disruption_test

import (
	"flag"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

var histories = flag.Int("histories", 12, "how many random histories to test")

func isProtected(r *replica) bool { return r.pod.Annotations[v1.AnnotationDoNotDisrupt] == "true" }

// audit checks a pass's moves against the world itself, and not against the planner's view of it.
func (w *world) audit(moves []*disruption.Move, percent int) {
	GinkgoHelper()
	leaving := lo.Filter(w.machines, func(m *machine, _ int) bool { return m.node != nil && model.Tainted(m.node) })
	var chosen []*machine
	for _, move := range moves {
		old := lo.Map(move.Remove, func(n *model.Node, _ int) *machine { return w.machine(n.Name) })
		chosen = append(chosen, old...)
		dearest := lo.SumBy(move.Add, func(n *nodeclaim.Planned) float64 {
			return lo.Max(lo.Map(nodeclaim.Choices(n.Claim(), w.catalog, cloudprovider.Labels{}), func(c cloudprovider.Choice, _ int) float64 { return c.Offering.Price }))
		})
		if move.Cause != disruption.CauseDrifted {
			Expect(dearest).To(BeNumerically("<", lo.SumBy(old, func(m *machine) float64 { return m.price })), "a consolidation could raise the cost")
		}
	}
	if len(moves) == 0 {
		return
	}
	all := lo.Concat(leaving, chosen)
	Expect(lo.Uniq(all)).To(HaveLen(len(all)), "moves share a node")
	size := lo.CountBy(w.machines, func(m *machine) bool { return m.node != nil })
	Expect(len(all)).To(BeNumerically("<=", (size*percent+99)/100), "the budget is exceeded")
	for _, a := range w.apps {
		hosts := lo.Filter(all, func(m *machine, _ int) bool { return m.counts[a] > 0 })
		if lo.Some(hosts, chosen) {
			pods := lo.SumBy(hosts, func(m *machine) int { return m.counts[a] })
			Expect(w.mayEvict(a)).To(BeNumerically(">=", lo.Ternary(len(hosts) == 1, 1, pods)), "the PDB of %s is exceeded", a.name)
		}
	}
}

// randomWorld has some apps with PDBs and some with do-not-disrupt.
func randomWorld(seed uint64) *world {
	w := generatedWorld(seed, 6+int(seed%3)*6)
	percent := []int{10, 30, 100}[w.random.IntN(3)]
	w.pool.Spec.Disruption = v1.Disruption{
		ConsolidateAfter: []v1.Span{"0s", "90s"}[w.random.IntN(2)], Budgets: []v1.Budget{{Nodes: fmt.Sprint(percent, "%")}},
		ConsolidationPolicy: lo.Ternary(seed%4 == 0, v1.ConsolidationPolicyBalanced, v1.ConsolidationPolicyWhenEmptyOrUnderutilized),
	}
	for _, a := range w.apps {
		switch w.random.IntN(12) {
		case 0:
			podtest.Protected("true")(a.template)
			a.replicas = 1
		case 1, 2, 3:
			a.guarded(1 + w.random.IntN(4))
		}
	}
	w.onMoves = func(moves []*disruption.Move) { w.audit(moves, percent) }
	w.onEvict = func(r *replica) {
		Expect(isProtected(r)).To(BeFalse(), "a protected pod is evicted")
		// It must have somewhere to run: a node with room, if only one that is held or on its way.
		Expect(lo.SomeBy(w.machines, func(m *machine) bool {
			return m.claim.DeletionTimestamp == nil && m.free[corev1.ResourceCPU] >= r.requests[corev1.ResourceCPU] &&
				m.free[corev1.ResourceMemory] >= r.requests[corev1.ResourceMemory]
		})).To(BeTrue(), "pod %s is evicted with nowhere to go", r.pod.Name)
	}
	return w
}

var _ = Describe("Over a random history", func() {
	It("moves keep every promise and the fleet comes to rest", func() {
		inMostHistories(*histories, func(seed uint64) bool {
			w := randomWorld(seed)
			for range 25 {
				switch a := w.apps[w.random.IntN(len(w.apps))]; {
				case w.random.IntN(8) == 0 && len(w.machines) > 0:
					w.drift(w.machines[w.random.IntN(len(w.machines))])
				case a.template.Annotations == nil:
					a.replicas = w.random.IntN(lo.Ternary(a.template.Spec.Affinity == nil, 20, 6))
				}
				w.tick()
			}
			w.expectRest()
			Expect(w.pending()).To(BeEmpty())
			return w.evictions > 0
		})
	})
})

var _ = Describe("On a simulated cluster", func() {
	It("a fleet that has just been planned is left alone", func() {
		w := generatedWorld(1, 40)
		Expect(w.settle()).To(BeTrue())
		Expect(w.evictions).To(BeZero())
	})

	It("a workload that shrinks ends near the price of a fresh plan, with fewer evictions", func() {
		w := generatedWorld(2, 50)
		Expect(w.shrink()).To(BeTrue())
		Expect(w.cost()).To(BeNumerically("<=", 1.1*w.freshCost()))
		Expect(w.evictions).To(BeNumerically("<=", 0.7*float64(w.pods())))
	})

	It("equal inputs give equal moves", func() {
		plans := lo.Times(2, func(int) *disruption.Result {
			w := generatedWorld(3, 30)
			w.decide = func(disruption.Input) []*disruption.Move { return nil }
			w.shrink()
			return w.plan()
		})
		Expect(told(plans[0])).To(And(Not(BeEmpty()), Equal(told(plans[1]))))
		Expect(plans[0].Stays).To(Equal(plans[1].Stays))
	})
})

// inMostHistories runs a history for each seed. It fails if too few of them put the property to the test.
func inMostHistories(count int, history func(seed uint64) (meaningful bool)) {
	GinkgoHelper()
	meaningful := 0
	for seed := range uint64(count) {
		By(fmt.Sprint("seed ", seed))
		if history(seed) {
			meaningful++
		}
	}
	Expect(meaningful).To(BeNumerically(">=", max(count*2/3, 1)), "too few of %d histories were meaningful", count)
}

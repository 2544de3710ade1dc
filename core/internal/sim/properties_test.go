package sim_test

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
)

var histories = flag.Int("histories", 6, "how many random histories to test for each property")

// onSpotToo lets a pool launch either capacity type.
var onSpotToo = Is(v1.LabelCapacityType, "Exists")

// generated is an empty cluster with a DaemonSet, for random services.
func generated(disruption string, requirements ...string) Cluster {
	return fleet(pool(disruption, append(requirements, Is(FamilyKey, "NotIn", "g"), Is(CPUKey, "Lt", "17"))...)).Plus(DaemonSet("agent", "cpu: 200m, memory: 400Mi", ""))
}

const defaultDisruption = "consolidateAfter: 30s, budgets: [{nodes: 10%}]"

// audit checks a plan's moves against the budget and the PDBs, by app.
func audit(snap *model.Snapshot, moves []*disruption.Move, percent int, maxUnavailable map[string]int) {
	var chosen []*model.Node
	for _, m := range moves {
		chosen = append(chosen, m.Remove...)
		if m.Cause != disruption.CauseDrifted {
			Expect(dearest(m.Add)).To(BeNumerically("<", priceOf(offersOf(m.Remove))), "a consolidation could raise the cost")
		}
	}
	joined := lo.Filter(snap.Nodes, func(node *model.Node, _ int) bool { return node.Object != nil })
	all := append(lo.Filter(joined, func(node *model.Node, _ int) bool { return model.Tainted(node.Object) }), chosen...)
	Expect(lo.Uniq(labelsOf(all, HostKey))).To(HaveLen(len(all)), "moves share a node")
	Expect(len(all)).To(BeNumerically("<=", (len(joined)*percent+99)/100), "the budget is exceeded")
	for app, allowed := range maxUnavailable {
		pods := func(node *model.Node) int {
			return lo.CountBy(node.Pods, func(pod *model.Pod) bool { return pod.Object.Labels["app"] == app && !pod.Terminating() })
		}
		// One node's pods may go one by one, however many they are.
		if lo.SumBy(chosen, pods) > 0 && lo.CountBy(all, func(node *model.Node) bool { return pods(node) > 0 }) > 1 {
			Expect(lo.SumBy(all, pods)).To(BeNumerically("<=", allowed), "the PDB of %s is exceeded", app)
		}
	}
}

// auditEviction notes a pod that a move evicts with nowhere to go. A surged pod has its successor
// already, and new replicas may take the room once the move has started.
func (w *world) auditEviction(before, after model.Object) {
	old, _ := before.(*corev1.Pod)
	pod, _ := after.(*corev1.Pod)
	if old == nil || pod == nil || old.DeletionTimestamp != nil || pod.DeletionTimestamp == nil || model.OwnedByDaemonSet(pod) {
		return
	}
	Expect(pod.Annotations).NotTo(HaveKey(v1.AnnotationDoNotDisrupt), "a protected pod is evicted")
	if record, moving := move.Of(kube.Get[*v1.NodeClaim](w.Cluster, "", pod.Spec.NodeName)); !moving || model.Released(pod) || !record.Started.After(w.scaled) {
		return
	}
	// The room may be on a node that is held, or on its way.
	requests := model.ResourcesOf(pod.Spec.Containers[0].Resources.Requests)
	hasRoom := func(node *model.Node) bool {
		return lo.EveryBy(lo.Keys(requests), func(name corev1.ResourceName) bool {
			return node.Allocatable[name]-node.Requested[name] >= requests[name]
		})
	}
	if !slices.ContainsFunc(staying(w.nodes()), hasRoom) {
		w.homeless = append(w.homeless, pod.Name)
	}
}

var _ = Describe("Over a random history", func() {
	for seed := range uint64(*histories) {
		It(fmt.Sprint("moves keep every promise and the fleet comes to rest, with seed ", seed), func() {
			percent, policy := []int{10, 30, 100}[seed%3], lo.Ternary(seed%4 == 3, v1.ConsolidationPolicyBalanced, v1.ConsolidationPolicyWhenEmptyOrUnderutilized)
			w := newWorld(seed, generated(fmt.Sprintf("consolidateAfter: %ds, consolidationPolicy: %s, budgets: [{nodes: %d%%}]", 90*(seed%2), policy, percent)).State())
			protected := Deployment("protected", 1, "cpu: 500m", "")
			protected.Spec.Template.Annotations = map[string]string{v1.AnnotationDoNotDisrupt: "true"}
			w.deploy(protected)
			w.deployments = nil
			w.deploy(services(w.random, 6+int(seed%3)*3)...)
			maxUnavailable := map[string]int{}
			for _, d := range w.deployments[:len(w.deployments)/3] {
				maxUnavailable[d.Name] = 1 + w.random.IntN(4)
				w.Create(PDB(d.Name, fmt.Sprint("maxUnavailable: ", maxUnavailable[d.Name])))
			}
			w.onPlan = func(snap *model.Snapshot, moves []*disruption.Move) { audit(snap, moves, percent, maxUnavailable) }
			w.watch(w.auditEviction)
			w.churn(20)
			w.expectRest()
			Expect(w.snapshot().Pending).To(BeEmpty())
			// A move's pods are seated as they come, so now and then the last finds its room split between two nodes.
			Expect(len(w.homeless)).To(BeNumerically("<=", 1), "evicted with nowhere to go: %s", w.homeless)
			Expect(w.result().Evictions).To(BeNumerically(">", 0), "the history tests nothing")
		})
	}

	for seed := range uint64(*histories / 2) {
		It(fmt.Sprint("every consolidation lowers the true bill under a commitment whatever launches, with seed ", seed), func() {
			cpus := float64(8 + 10*(seed%4))
			w := newWorld(seed, committed(generated(defaultDisruption, lo.Ternary(seed%2 == 0, onSpotToo, onDemand)), cpus))
			w.deploy(services(w.random, 6+int(seed%3)*2)...)
			w.onPlan = func(snap *model.Snapshot, moves []*disruption.Move) {
				nodes, added := staying(snap.Nodes), []offer{}
				for _, m := range moves {
					before := billOf(append(offersOf(nodes), added...), cpus)
					nodes = lo.Reject(nodes, func(node *model.Node, _ int) bool { return slices.Contains(labelsOf(m.Remove, HostKey), node.Name) })
					worst := append(offersOf(nodes), added...)
					for _, n := range m.Add {
						added = append(added, mayBecome(n)[0])
						worst = append(worst, lo.MaxBy(mayBecome(n), func(a, b offer) bool {
							return billOf(append([]offer{a}, worst...), cpus) > billOf(append([]offer{b}, worst...), cpus)
						}))
					}
					if m.Cause == disruption.CauseUnderutilized {
						Expect(billOf(worst, cpus)).To(BeNumerically("<", before))
					}
				}
			}
			w.churn(15)
			w.expectRest()
			Expect(w.snapshot().Pending).To(BeEmpty())
			Expect(w.plans).To(BeNumerically(">", 0), "the history tests nothing")
		})

		It(fmt.Sprint("the nodes that stay never pass the cost limit whatever launches, with seed ", seed), func() {
			limit := 1 + 0.4*float64(seed%4)
			w := newWorld(seed, generated(defaultDisruption, lo.Ternary(seed%2 == 0, onSpotToo, onDemand)).Limited("{}", limit))
			w.deploy(services(w.random, 10)...)
			w.onPlan = func(snap *model.Snapshot, moves []*disruption.Move) {
				// Any of the moves may be rolled back.
				rise := lo.SumBy(moves, func(m *disruption.Move) float64 { return max(dearest(m.Add)-priceOf(offersOf(m.Remove)), 0) })
				Expect(priceOf(offersOf(staying(snap.Nodes))) + rise).To(BeNumerically("<=", limit+1e-9))
			}
			for range 15 {
				w.churn(1)
				Expect(priceOf(offersOf(staying(w.nodes())))).To(BeNumerically("<=", limit+1e-9))
			}
			Expect(w.nodes()).NotTo(BeEmpty())
		})
	}
})

var _ = Describe("A fleet", func() {
	It("that has just been planned is left alone", func() {
		w := newWorld(1, generated(defaultDisruption).State())
		w.deploy(services(w.random, 30)...)
		w.expectRest()
		Expect(w.result().Evictions).To(BeZero())
	})

	It("whose workloads shrink ends near the price of a fresh plan, with fewer evictions than it has pods", func() {
		w, fresh := newWorld(2, generated(defaultDisruption).State()), generated(defaultDisruption)
		w.deploy(services(w.random, 40)...)
		w.wait(time.Minute)
		var pods int
		for i, d := range w.deployments {
			replicas := lo.Ternary(i%2 == 0, *d.Spec.Replicas, (*d.Spec.Replicas+2)/3)
			w.scale(d, replicas)
			for range replicas {
				pods++
				fresh = fresh.Plus(model.PodFromTemplate(d.Namespace, fmt.Sprint("pod-", pods), &d.Spec.Template))
			}
		}
		w.expectRest()
		Expect(w.snapshot().Pending).To(BeEmpty())
		Expect(priceOf(offersOf(w.nodes()))).To(BeNumerically("<=", 1.1*fresh.Plan().Cost))
		Expect(w.result().Evictions).To(BeNumerically("<=", 0.7*float64(pods)))
	})

	It("gives no room to two moves, so that none is rolled back and no node is bought", func() {
		one := func(cpu string) Replicas { return replicas("cpu"+cpu, 1, cpu, "") }
		w := newWorld(1, fleet(pool("", Is(InstanceTypeKey, "In", "m4")),
			machine("1", "m4", pinned("2080m")), machine("2", "m4", pinned("2081m")), machine("3", "m4", one("3")),
			machine("4", "m4 b", one("1900m")), machine("5", "m4 b", one("1901m")), machine("6", "m4 b", one("1902m"))).State())
		w.expectRest()
		Expect(w.nodes()).To(HaveLen(4))
		Expect(w.result()).To(And(HaveField("Launches", 0), HaveField("RolledBack", 0)))
	})

	It("seats whichever of a move's pods kube-scheduler leaves over", func() {
		// Either pod fits beside the pinned one, and the other on the one new node.
		w := newWorld(1, fleet(pool("", onlyM),
			machine("1", "m2", pinned("900m")), machine("2", "m16", replicas("a", 1, "1050m", ""), replicas("b", 1, "1051m", ""))).State())
		w.expectRest()
		Expect(labelsOf(w.nodes(), InstanceTypeKey)).To(ConsistOf("m2", "m2"))
		Expect(w.result()).To(And(HaveField("Launches", 1), HaveField("Evictions", 2)))
	})

	DescribeTable("is drained to the end under a PDB", func(spec string) {
		c := fleet(pool("", onlyM), machine("large", "m32", pinned("100m")))
		for i := range 4 {
			c = c.Plus(machine(strconv.Itoa(i), "m4", replicas("web", 2, "100m", ""))...)
		}
		w := newWorld(1, c.State())
		w.Create(PDB("web", spec))
		w.expectRest()
		Expect(labelsOf(w.nodes(), HostKey)).To(ConsistOf("large"))
	}, Entry("that allows one pod", "minAvailable: 7"), Entry("that allows five", "minAvailable: 3"))

	DescribeTable("at a limit of the cluster's is still consolidated, and replaced for drift", func(limits string, cost float64) {
		w := newWorld(1, fleet(pool("", onlyM), machine("idle", "m16", replicas("small", 1, "1500m", "")), machine("stale", "m4 b", replicas("large", 1, "3500m", ""))).Limited(limits, cost))
		w.drift(w.snapshot().Node("stale"))
		w.expectRest()
		Expect(labelsOf(w.nodes(), HostKey)).NotTo(ContainElement("stale"))
		Expect(w.snapshot().Pending).To(BeEmpty())
		Expect(priceOf(offersOf(w.nodes()))).To(BeNumerically("<=", 0.4))
	},
		Entry("on CPU", "{cpu: 20}", 0.0),
		Entry("on cost", "{}", 1.0),
		Entry("that it is far over", "{cpu: 2}", 0.1),
	)
})

// committed pays $0.03 for each of that many on-demand CPUs of the m family.
func committed(c Cluster, cpus float64) *model.State {
	return c.Committed(fmt.Sprintf("{name: m, cpu: %g, hourlyCost: %g, requirements: [%s]}", cpus, 0.03*cpus, onlyM))
}

// billOf works out the bill under that commitment.
func billOf(offers []offer, cpus float64) float64 {
	return priceOf(offers) - 0.05*min(lo.SumBy(offers, func(o offer) float64 { return o.mCPUs }), cpus) + 0.03*cpus
}

var _ = Describe("With a commitment", func() {
	DescribeTable("to two of three nodes, the fleet ends with two that it covers and one on spot", func(offering string) {
		c := fleet(pool("", onSpotToo))
		for i := range 3 {
			c = c.Plus(machine(strconv.Itoa(i), offering, replicas("web", 1, "3500m", ""))...)
		}
		w := newWorld(1, committed(c, 8))
		w.expectRest()
		Expect(billOf(offersOf(w.nodes()), 8)).To(near(0.24 + 0.064))
	}, Entry("from all on demand", "m4"), Entry("from all on spot", "c4 a spot"))

	It("the bill is lower than with packing at list prices", func() {
		bills := lo.Map([]*model.State{fleet(pool("")).State(), committed(fleet(pool("")), 32)}, func(state *model.State, _ int) float64 {
			w := newWorld(1, state)
			w.deploy(Deployment("web", 10, "cpu: 3500m", ""))
			w.expectRest()
			return billOf(offersOf(w.nodes()), 32)
		})
		// The ten pods take 36 CPUs of the c family. With the commitment, nine of them need none.
		Expect(bills).To(HaveExactElements(near(0.96+36*0.04), near(0.96+4*0.04)))
	})
})

package disruption_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

var _ = Describe("A static pool", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(1, catalogOf(m5))
		w.pool.Spec.Replicas, w.in.StaticCapacity, w.in.Rolls["general"] = new(int64(2)), true, disruption.Roll{Proven: true}
	})
	tally := func() disruption.Tally { return disruption.Tallies(w.snapshot(), w.in.Underway)[0] }
	victims := func() []string {
		return lo.Map(tally().Victims(w.snapshot()), func(node *model.Node, _ int) string { return node.Name })
	}
	limit := func(nodes string) {
		w.pool.Spec.Limits = corev1.ResourceList{v1.ResourceNodes: resource.MustParse(nodes)}
	}
	grow := func(count int) []*nodeclaim.Planned {
		snap := w.snapshot()
		nodes, _ := lo.Must2(provision.Replicas(context.Background(), snap, fit.Policy{}, snap.Pools[0], count))
		return nodes
	}
	placesOf := func(nodes []*nodeclaim.Planned) []string {
		return lo.Map(nodes, func(n *nodeclaim.Planned, _ int) string { return n.Type.Name + " " + n.Offering.Zone })
	}
	reprice := func(zone string, factor float64) {
		for _, typ := range w.catalog.InstanceTypes {
			for i := range typ.Offerings {
				typ.Offerings[i].Price *= lo.Ternary(typ.Offerings[i].Zone == zone, factor, 1)
			}
		}
	}

	It("launches the cheapest type into its emptiest zones, on claims with no seats", func() {
		w.add("m5.large", nil, "a")
		w.add("m5.large", nil, "a")
		nodes := grow(4)
		Expect(placesOf(nodes)).To(ConsistOf("m5.large b", "m5.large b", "m5.large c", "m5.large c"))
		claim := nodes[0].Claim()
		Expect(claim.Spec.Requirements).To(ContainElement(requirement(corev1.LabelTopologyZone, nodes[0].Offering.Zone)))
		Expect(model.ForecastOf(claim).Seats).To(BeEmpty())
		Expect(len(nodes[0].Types)).To(BeNumerically(">", 1))
	})

	It("pays a little more for balance, but not much more", func() {
		reprice("b", 1.2)
		reprice("c", 1.3)
		Expect(placesOf(grow(3))).To(ConsistOf("m5.large a", "m5.large a", "m5.large b"))
	})

	It("leaves room for the DaemonSets, and says when nothing has it", func() {
		w.daemons = append(w.daemons, newApp("agent", 3000, 100).daemonSet())
		Expect(placesOf(grow(1))).To(ConsistOf("m5.xlarge a"))
		w.onlyTypes("m5.large")
		snap := w.snapshot()
		nodes, why := lo.Must2(provision.Replicas(context.Background(), snap, fit.Policy{}, snap.Pools[0], 1))
		Expect(nodes).To(BeEmpty())
		Expect(why.Reason).To(ContainSubstring("DaemonSets"))
	})

	It("fills a reservation first, and balances the rest", func() {
		w.pool.Spec.Template.Spec.Requirements = []v1.Requirement{requirement(v1.LabelCapacityType, v1.CapacityTypeOnDemand, v1.CapacityTypeReserved)}
		typ := w.catalog.InstanceTypes[1]
		typ.Offerings = append(typ.Offerings, cloudprovider.Offering{
			Zone: "a", CapacityType: v1.CapacityTypeReserved, Labels: map[string]string{"id": "r"}, Allotment: &cloudprovider.Allotment{Label: "id", Left: 2},
		})
		Expect(placesOf(grow(4))).To(ConsistOf("m5.xlarge a", "m5.xlarge a", "m5.large b", "m5.large c"))
	})

	It("keeps to limits.nodes, and to the cluster's limits", func() {
		w.pool.Spec.Replicas = new(int64(5))
		limit("3")
		w.add("m5.large", nil)
		Expect(tally()).To(And(HaveField("Short", 4), HaveField("Launch", 2)))
		w.state.SetLimits(corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")}, 0)
		Expect(grow(2)).To(HaveLen(1))
	})

	It("counts a node without a claim against limits.nodes, and not as a replica", func() {
		limit("2")
		w.state.Delete(w.add("m5.large", nil).claim)
		Expect(tally()).To(And(HaveField("Short", 2), HaveField("Launch", 1)))
	})

	It("scales down by launch, emptiness, cost for the life left, and protection", func() {
		w.pool.Spec.Replicas = new(int64(0))
		protected := w.add("m5.large", cpus(100, podtest.Annotated(v1.AnnotationDoNotDisrupt, "true")))
		busy, light, aged := w.add("m5.large", times(2, cpus(101)[0])), w.add("m5.large", cpus(102)), w.add("m5.large", times(3, cpus(103)[0]))
		w.editClaim(aged, func(c *v1.NodeClaim) {
			c.CreationTimestamp, c.Spec.ExpireAfter = metav1.NewTime(w.now.Add(-9*time.Hour)), "10h"
		})
		empty := w.add("m5.large", nil)
		w.state.Set(&v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "unlaunched", Labels: map[string]string{v1.LabelNodePool: "general"}}})
		Expect(victims()).To(Equal([]string{"unlaunched", empty.claim.Name, aged.claim.Name, light.claim.Name, busy.claim.Name, protected.claim.Name}))
	})

	It("keeps its zones balanced as it shrinks", func() {
		w.pool.Spec.Replicas = new(int64(3))
		for _, zone := range []string{"b", "c", "a", "a", "a", "b"} {
			w.add("m5.large", nil, zone)
		}
		Expect(lo.Map(victims(), func(name string, _ int) string { return w.snapshot().Node(name).Labels[corev1.LabelTopologyZone] })).To(ConsistOf("a", "a", "b"))
	})

	It("counts a replacement only once the old node is deleting", func() {
		old, fresh := w.add("m5.large", nil), w.add("m5.large", nil)
		w.add("m5.large", nil)
		w.in.Underway = []disruption.Underway{{Remove: []string{old.claim.Name}, Add: []string{fresh.claim.Name}}}
		Expect(tally().Members).To(HaveLen(2))
		w.editClaim(old, func(c *v1.NodeClaim) { c.DeletionTimestamp = new(metav1.NewTime(w.now)) })
		Expect(tally().Members).To(HaveLen(2))
	})

	It("replaces drifted nodes one for one, in their zone and large enough, within budget and limit", func() {
		w.drift(w.add("m5.2xlarge", cpus(3000), "c"), w.add("m5.2xlarge", nil, "b"))
		moves := w.plan().Moves
		Expect(lo.FlatMap(moves, func(m *disruption.Move, _ int) []string { return placesOf(m.Add) })).To(Equal([]string{"m5.large b", "m5.xlarge c"}))
		Expect(disruption.Recheck(context.Background(), w.input(), moves)).To(HaveEach(BeNil()))
		limit("3")
		Expect(w.plan().Moves).To(HaveLen(1))
		Expect(disruption.Recheck(context.Background(), w.input(), moves)).To(HaveExactElements(BeNil(), HaveValue(because(disruption.NoRoom, "limits.nodes"))))
		limit("9")
		w.budget("1")
		Expect(w.plan().Moves).To(HaveLen(1))
	})

	DescribeTable("keeps a drifted node", func(arrange func(), code disruption.Code, words string) {
		m := w.add("m5.xlarge", cpus(3000))
		w.add("m5.large", nil)
		w.drift(m)
		arrange()
		Expect(w.stay(m)).To(And(because(code, words), HaveField("Wanted", disruption.CauseDrifted)))
	},
		Entry("with the gate off", func() { w.in.StaticCapacity = false }, disruption.Policy, "feature gate is off"),
		Entry("without headroom", func() { limit("2") }, disruption.NoRoom, "limits.nodes of 2"),
		Entry("until it has scaled down", func() { w.add("m5.large", nil) }, disruption.RollWaits, "scaled down first"),
		Entry("whose pod would have no place", func() { w.onlyTypes("m5.large") }, disruption.NoRoom, "would have no place"),
		Entry("whose pod's PDB allows nothing", func() { w.apps[0].guarded(0) }, disruption.PDB, "allows no eviction"),
	)
})

var _ = Describe("A buffer's room", func() {
	var w *world
	var placeholders []*model.Pod
	BeforeEach(func() { w, placeholders = newWorld(1, catalogOf(m5)), nil })
	keep := func(count int, a *app) {
		pod := model.NewPlaceholder("shop", a.name, &corev1.PodTemplateSpec{ObjectMeta: a.template.ObjectMeta, Spec: a.template.Spec})
		pod.Count, placeholders = count, append(placeholders, pod)
		w.state.SetPlaceholders(placeholders)
	}

	It("is not removed as empty, though a node beyond it is", func() {
		keep(2, newApp("spare", 1500, 100))
		held := w.add("m5.large", nil)
		w.add("m5.large", nil)
		w.add("m5.large", nil)
		w.onlyTypes("m5.large")
		Expect(told(w.plan())).To(Equal([]string{"Empty: m5.large >"}))
		Expect(w.stay(held).Detail).To(ContainSubstring("CapacityBuffer shop/spare"))
	})

	It("is not filled by consolidation", func() {
		w.onlyTypes("m5.large")
		w.add("m5.large", cpus(900))
		w.add("m5.large", cpus(901))
		Expect(w.plan().Moves).To(HaveLen(1))
		keep(1, newApp("spare", 900, 100))
		Expect(w.plan().Moves).To(BeEmpty())
	})

	It("moves to a cheaper node, with no eviction and whatever protects the template's pods", func() {
		spare := newApp("spare", 1500, 100, podtest.Annotated(v1.AnnotationDoNotDisrupt, "true")).guarded(0)
		w.apps = append(w.apps, spare)
		keep(1, spare)
		w.add("m5.4xlarge", nil)
		result := w.plan()
		Expect(told(result)).To(Equal([]string{"Underutilized: m5.4xlarge > m5.large"}))
		Expect(result.Moves[0].Evictions).To(BeZero())
		Expect(disruption.Recheck(context.Background(), w.input(), result.Moves)).To(HaveEach(BeNil()))
	})

	It("is replaced with its drifted node", func() {
		keep(1, newApp("spare", 1500, 100))
		w.drift(w.add("m5.large", nil))
		Expect(told(w.plan())).To(Equal([]string{"Drifted: m5.large > m5.large"}))
	})

	It("settles, with provisioning and the planner taking turns over buffers of mixed shapes", func(ctx context.Context) {
		withMoves := 0
		for seed := range uint64(12) {
			w, placeholders = newWorld(seed, catalogOf(families...)), nil
			for i := range 2 + w.random.IntN(4) {
				cpu := int64(200 + w.random.IntN(2500))
				edits := [][]edit{nil, nil, {podtest.OnePerHost}, {overZones}}[w.random.IntN(4)]
				keep(1+w.random.IntN(6), newApp(string(rune('a'+i)), cpu, cpu<<w.random.IntN(3), edits...))
			}
			launch := func(nodes []*nodeclaim.Planned) {
				for _, n := range nodes {
					w.add(n.Type.Name, nil, n.Offering.Zone, n.Offering.CapacityType)
				}
			}
			w.add("m5.4xlarge", nil)
			removed, moved := false, false
			for round, quiet := 0, false; !quiet; round++ {
				Expect(round).To(BeNumerically("<", 10), "seed %d", seed)
				plan := lo.Must(provision.Provision(ctx, w.snapshot(), placeholders, fit.Policy{}))
				Expect(removed && len(plan.Nodes) > 0).To(BeFalse(), "seed %d bought again after a removal", seed)
				if launch(plan.Nodes); len(plan.Nodes) > 0 {
					continue
				}
				moves := w.plan().Moves
				for _, m := range moves {
					launch(m.Add)
					for _, node := range m.Remove {
						w.state.Delete(node.Object)
						w.state.Delete(node.Claim)
					}
				}
				removed, quiet, moved = len(moves) > 0, len(moves) == 0, moved || len(moves) > 0
			}
			if moved {
				withMoves++
			}
		}
		Expect(withMoves).To(BeNumerically(">=", 6), "too few of the seeds led to a move")
	})
})

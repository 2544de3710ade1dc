package kube_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

// load puts a pod of no workload on the node.
func (c cluster) load(node, requests string) { c.Adopt(Pods("load", 1, requests, "").On(node)[0]) }

var _ = Describe("kube-scheduler", func() {
	It("marks a pod that fits nowhere, and binds it when a node joins", func() {
		c := newCluster(Node("small", "a", 2), Tainted(Node("tainted", "a", 8)))
		c.Create(Unlaunched("booting", "default", "m8"))
		c.run(Deployment("web", 1, "cpu: 3", ""))
		Expect(c.pods("web")[0].Status.Conditions).To(ConsistOf(HaveField("Reason", corev1.PodReasonUnschedulable)))
		c.Join(Node("large", "a", 4))
		c.wait(time.Second)
		Expect(c.nodesOf("web")).To(ConsistOf("large"))
	})

	It("gives the room that a pod leaves to the highest priority, and then to the oldest", func() {
		c := newCluster(Node("n", "a", 2))
		c.run(Deployment("first", 1, "cpu: 2", ""))
		c.run(Deployment("old", 1, "cpu: 1", ""))
		c.run(Deployment("new", 1, "cpu: 1", ""))
		c.run(Deployment("urgent", 1, "cpu: 1", "priority: 10"))
		c.scale("first", 0)
		c.wait(2 * time.Second)
		Expect(slices.Concat(c.nodesOf("urgent"), c.nodesOf("old"), c.nodesOf("new"))).To(Equal([]string{"n", "n", ""}))
	})

	It("tries a pod again when the one that it must be near is bound", func() {
		c := newCluster(Node("n", "a", 2))
		c.run(Deployment("cache", 1, "cpu: 1", Affinity(Near(HostKey, "web"))))
		c.run(Deployment("web", 1, "cpu: 1", ""))
		Expect(c.nodesOf("cache")).To(ConsistOf("n"))
	})

	It("counts the pods that it has just bound against room and anti-affinity", func() {
		c := newCluster(Node("1", "a", 2), Node("2", "a", 2))
		c.run(Deployment("apart", 3, "cpu: 1", Affinity(Apart(HostKey, "apart"))))
		c.run(Deployment("web", 3, "cpu: 1", ""))
		Expect([][]string{c.nodesOf("apart"), c.nodesOf("web")}).To(HaveEach(Equal([]string{"", "1", "2"})))
	})

	preferZone := func(zone string, weight int) string {
		return fmt.Sprintf("{weight: %d, preference: {matchExpressions: [%s]}}", weight, Is(ZoneKey, "In", zone))
	}
	preferring := func(kind string) string {
		return Affinity(fmt.Sprintf("%s: {%s: [{weight: 1, podAffinityTerm: %s}]}", kind, Preferred, Term(HostKey, "web")))
	}
	softSpread := func(app string) string {
		return Spreads(strings.Replace(Spreading(ZoneKey, app, ""), "DoNotSchedule", "ScheduleAnyway", 1))
	}
	// A hard constraint that counts no pod turns the default spreading off.
	unspread := Spreads(Spreading(ZoneKey, "none", ""))

	// The nodes have 16 CPUs and 64Gi, and are named for their zones.
	DescribeTable("scores nodes", func(onA, onB string, web *appsv1.Deployment, want ...string) {
		for seed := range uint64(5) {
			c := seeded(seed, Node("a", "a", 16), Node("b", "b", 16))
			c.load("a", onA)
			c.load("b", onB)
			c.run(web)
			Expect(c.nodesOf("web")).To(Equal(want))
		}
	},
		Entry("higher for being emptier", "cpu: 8, memory: 32Gi", "cpu: 4, memory: 16Gi", Deployment("web", 1, "cpu: 1, memory: 4Gi", ""), "b"),
		Entry("higher where the pod mends the balance", "cpu: 4", "memory: 16Gi", Deployment("web", 1, "cpu: 4", ""), "b"),
		Entry("no lower for an imbalance that the pod leaves as it is", "cpu: 8", "cpu: 6, memory: 24Gi", Deployment("web", 1, "cpu: 1, memory: 4Gi", ""), "a"),
		Entry("lower for each sibling, by default", "cpu: 4, memory: 16Gi", "", Deployment("web", 2, "cpu: 100m", ""), "a", "b"),
		Entry("whatever their siblings, if the pod has a hard spread", "cpu: 4, memory: 16Gi", "", Deployment("web", 2, "cpu: 100m", unspread), "b", "b"),
		Entry("by a soft spread", "cpu: 8, memory: 32Gi", "", Deployment("web", 2, "cpu: 100m", softSpread("web")), "a", "b"),
		Entry("alike by a soft spread that selects no sibling", "cpu: 8", "", Deployment("web", 2, "cpu: 100m", softSpread("none")), "b", "b"),
		Entry("by preferred anti-affinity", "cpu: 8", "", Deployment("web", 2, "cpu: 100m", unspread+", "+preferring("podAntiAffinity")), "a", "b"),
		Entry("by preferred affinity", "cpu: 1", "", Deployment("web", 3, "cpu: 4", preferring("podAffinity")), "b", "b", "b"),
		Entry("by preferred node affinity", "cpu: 8", "", Deployment("web", 1, "cpu: 1", OnNodes(Preferred+": "+Flow(preferZone("a", 1)))), "a"),
		Entry("nearly alike by preferences of nearly the same weight", "cpu: 8", "",
			Deployment("web", 1, "cpu: 1", OnNodes(Preferred+": "+Flow(preferZone("a", 100), preferZone("b", 99)))), "b"),
	)

	It("uses a node with a PreferNoSchedule taint last", func() {
		shunned := Node("shunned", "a", 64)
		shunned.Spec.Taints = []corev1.Taint{{Key: "old", Effect: corev1.TaintEffectPreferNoSchedule}}
		c := newCluster(shunned, Node("n", "a", 2))
		c.run(Deployment("web", 3, "cpu: 1", ""))
		Expect(c.nodesOf("web")).To(Equal([]string{"n", "n", "shunned"}))
	})

	It("keeps to the default constraints that it is given", func() {
		c := newCluster(Node("a", "a", 16), Node("b", "b", 1))
		c.DefaultSpreads = []corev1.TopologySpreadConstraint{{TopologyKey: ZoneKey, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule}}
		c.run(Deployment("web", 4, "cpu: 1", ""))
		Expect(c.nodesOf("web")).To(Equal([]string{"", "a", "a", "b"}))
	})

	It("breaks ties by chance", func() {
		chosen := lo.Times(10, func(seed int) string {
			c := seeded(uint64(seed), Node("1", "a", 2), Node("2", "a", 2))
			c.run(Deployment("web", 1, "cpu: 1", ""))
			return c.nodesOf("web")[0]
		})
		Expect(chosen).To(ContainElements("1", "2"))
	})
})

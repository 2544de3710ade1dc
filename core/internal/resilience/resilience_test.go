package resilience_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/aims"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/resilience"
)

func TestResilience(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Resilience")
}

// cluster has the nodes a1, a2, b1 and c1, in the zones of their names, and the spot nodes s1 and s2 in zone c.
func cluster(objects ...runtime.Object) Cluster {
	for _, name := range []string{"a1", "a2", "b1", "c1"} {
		objects = append(objects, Bought(name, "default", "m4", ZoneKey, name[:1]))
	}
	for _, name := range []string{"s1", "s2"} {
		objects = append(objects, Bought(name, "default", "m4", ZoneKey, "c", v1.LabelCapacityType, v1.CapacityTypeSpot))
	}
	return Given(append(objects, AnyPool())...).Selling(Catalog(v1.CapacityTypeOnDemand, v1.CapacityTypeSpot)).Spending(aims.DefaultBudget)
}

// censusOf counts every pod, as a planner that might move any would.
func censusOf(snap *model.Snapshot) (*resilience.Census, *resilience.Workload) {
	pods := append(lo.FlatMap(snap.Nodes, func(n *model.Node, _ int) []*model.Pod { return n.Pods }), snap.Pending...)
	census := resilience.NewCensus(snap, cost.NewPriceList(snap), pods, snap.Nodes)
	return census, census.WorkloadOf(pods[0])
}

func snapshot(c Cluster) *model.Snapshot { return c.State().Snapshot(time.Time{}) }

// running puts pods on the cluster's nodes, and on the regional nodes x1 and x2.
func running(kind string, counts Counts) Cluster {
	c := cluster(Node("x1", Regional, 4), Node("x2", Regional, 4))
	for node, count := range counts {
		c = c.And(Web(count, "").Of(kind).On(node))
	}
	return c
}

func riskOf(kind string, counts Counts) resilience.Risk {
	census, _ := censusOf(snapshot(running(kind, counts)))
	return resilience.NewLayout(census).Risk()
}

var _ = Describe("Risk", func() {
	const set = model.KindReplicaSet

	It("is nothing for replicas that are apart, or alone", func() {
		Expect(riskOf(set, Counts{"a1": 1, "a2": 1, "b1": 1})).To(BeZero())
		Expect(riskOf(set, Counts{"a1": 3, "b1": 3, "c1": 1})).To(BeZero())
		Expect(riskOf(set, Counts{"a1": 1})).To(BeZero())
	})

	It("grows from stacked, to one zone, to one node", func() {
		stacked, oneZone, oneNode := riskOf(set, Counts{"a1": 2, "b1": 1}), riskOf(set, Counts{"a1": 1, "a2": 1}), riskOf(set, Counts{"a1": 2})
		Expect(stacked).To(BeNumerically(">", 0))
		Expect(oneZone).To(BeNumerically(">", stacked))
		Expect(oneNode).To(BeNumerically(">", 3*resilience.Unit))
	})

	It("counts most of a workload in one spot pool", func() {
		Expect(riskOf(set, Counts{"s1": 2, "s2": 2, "a1": 1, "b1": 1})).To(BeNumerically(">", 0))
		Expect(riskOf(set, Counts{"s1": 2, "c1": 2, "a1": 1, "b1": 1})).To(BeZero())
	})

	DescribeTable("takes regional pods to be in the workload's fullest zone",
		func(counts, same Counts) { Expect(riskOf(set, counts)).To(Equal(riskOf(set, same))) },
		Entry("beside one zone", Counts{"a1": 1, "x1": 1}, Counts{"a1": 1, "a2": 1}),
		Entry("with no zone", Counts{"x1": 1, "x2": 1}, Counts{"a1": 1, "a2": 1}),
		Entry("where that has room for them", Counts{"a1": 1, "b1": 1, "x1": 1}, Counts{"a1": 1, "b1": 1, "a2": 1}),
		Entry("where that has too many", Counts{"c1": 2, "b1": 1, "x1": 2, "x2": 1}, Counts{"c1": 2, "b1": 1, "s1": 2, "s2": 1}),
	)

	It("is stricter with a StatefulSet, and weighs it double", func() {
		Expect(riskOf(model.KindStatefulSet, Counts{"a1": 1, "a2": 1, "b1": 1})).To(BeNumerically(">", 0))
		Expect(riskOf(model.KindStatefulSet, Counts{"a1": 2})).To(Equal(2 * riskOf(set, Counts{"a1": 2})))
	})
})

var _ = Describe("A layout", func() {
	const a1, a2, b1 = 0, 1, 2
	var layout *resilience.Layout
	var web *resilience.Workload
	var snap *model.Snapshot
	BeforeEach(func() {
		var census *resilience.Census
		snap = snapshot(running(model.KindReplicaSet, Counts{"a1": 1, "b1": 1}))
		census, web = censusOf(snap)
		layout = resilience.NewLayout(census)
	})

	It("follows a pod from node to node, in a fork alone", func() {
		fork := layout.Fork()
		fork.RemoveNode(b1)
		fork.Place(web, a2, 1, 100)
		Expect([]int{fork.OnNode(web, a2), fork.InZoneOf(web, a1), fork.InZone(web, "b")}).To(Equal([]int{1, 2, 0}))
		Expect(fork.RiskOf(web)).To(And(Equal(fork.Risk()), BeNumerically(">", 0)))
		Expect(layout.Risk()).To(BeZero())
		Expect(fork.ZoneMatters(web)).To(BeFalse())
		fork.Flatten()
		Expect(fork.Fork().InZone(web, "a")).To(Equal(2))
		Expect(fork.ZoneMatters(web)).To(BeTrue())
	})

	It("counts a new node once as it becomes overfull", func() {
		quote, _ := cost.NewPriceList(snap).Own(snap.Node("s1"))
		quote.Offering.FreeAddresses = 10
		layout.AddNode(quote, snap.Pools[0], 0)
		layout.Place(nil, len(snap.Nodes), 10, 110)
		Expect(layout.Risk()).To(BeZero())
		layout.Place(nil, len(snap.Nodes), 1, 100)
		once := layout.Risk()
		layout.Place(web, len(snap.Nodes), 1, 99)
		Expect(layout.Risk()).To(And(Equal(once), BeNumerically(">", 0)))
		Expect(layout.InSpotPool(web, resilience.SpotPoolOf(quote))).To(Equal(1))
	})

	It("does not exist without a budget", func() {
		census, w := censusOf(snapshot(running(model.KindReplicaSet, Counts{"a1": 2}).Spending(0)))
		none := resilience.NewLayout(census).Fork()
		none.Place(w, a1, 1, 1)
		none.RemoveNode(a1)
		none.Flatten()
		Expect(none.Risk() + none.RiskOf(w)).To(BeZero())
	})
})

var _ = DescribeTable("Replicas are exempt",
	func(pods Replicas, objects ...runtime.Object) {
		_, w := censusOf(snapshot(cluster(objects...).And(pods)))
		Expect(w).To(BeNil())
	},
	Entry("without an owner", Web(3, "")),
	Entry("in a Job", Web(3, "").Of(model.KindJob)),
	Entry("if they run to completion", Web(3, "restartPolicy: OnFailure").Of("Workflow")),
	Entry("if they opt out", Web(3, "").Of(model.KindReplicaSet).With(func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{resilience.AnnotationKeepApart: "false"}
	})),
	Entry("if their StatefulSet opts out", Web(3, "").Of(model.KindStatefulSet),
		Decode[appsv1.StatefulSet]("{metadata: {namespace: default, name: web, annotations: {"+resilience.AnnotationKeepApart+": 'False'}}, spec: {replicas: 3}}")),
	Entry("if they want one node", Web(3, Affinity(Near(HostKey, "web"))).Of(model.KindReplicaSet)),
	Entry("if they prefer one node", Web(3, Affinity("podAffinity: {"+Preferred+": [{weight: 1, podAffinityTerm: "+Term(HostKey, "web")+"}]}")).Of(model.KindReplicaSet)),
	Entry("if they share a volume that only one node can mount", Web(3, "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]").Of(model.KindReplicaSet),
		Decode[corev1.PersistentVolumeClaim]("{metadata: {namespace: default, name: data}, spec: {accessModes: [ReadWriteOnce]}}")),
	Entry("if one of the two is only a surge", Web(2, "").Of(model.KindDeployment), Deployment("web", 1, "cpu: 1", "")),
)

var _ = It("Replicas that ask for one zone are still kept on several nodes", func() {
	census, w := censusOf(snapshot(cluster().And(Web(1, Affinity(Near(ZoneKey, "web"))).Of(model.KindReplicaSet).On("a1"), Web(1, Affinity(Near(ZoneKey, "web"))).Of(model.KindReplicaSet).On("a2"))))
	Expect(w.MaxPerNode()).To(Equal(1))
	Expect(resilience.NewLayout(census).Risk()).To(BeZero())
})

var _ = It("A node is stacked from a third of the wanted replicas on", func() {
	snap := snapshot(cluster(Deployment("web", 7, "cpu: 1", "")).And(Web(1, "").Of(model.KindDeployment)))
	Expect(lo.Times(4, func(onNode int) bool { return resilience.Stacks(snap, snap.Pending[0], onNode) })).To(Equal([]bool{false, false, false, true}))
})

var _ = Describe("A pool", func() {
	snap := snapshot(running(model.KindReplicaSet, Counts{"a1": 1}))
	census, _ := censusOf(snap)
	spot := func(typ int) cost.Quote {
		t := snap.Pools[0].Catalog.InstanceTypes[typ]
		return cost.Quote{Type: t, Offering: &t.Offerings[5]}
	}
	const c4, m4 = 1, 7

	It("has an allowance of its budget times its bill", func() {
		Expect(census.Allowance(snap.Pools[0], 0.04)).To(BeNumerically("~", 0.02*(4*0.2+2*0.08+0.04)))
	})

	It("risks something by adding to a crowded spot pool, and not by starting one", func() {
		Expect(census.SpotRisk("default", []cost.Quote{spot(m4)})).To(BeNumerically(">", 0))
		Expect(census.SpotRisk("default", []cost.Quote{spot(c4)})).To(BeZero())
	})

	It("has spent a node's premium for as long as that node has idle room", func() {
		spent := func(premium string, pods int) float64 {
			claim := ClaimOf(Bought("a1", "default", "m4"))
			claim.Annotations = map[string]string{resilience.AnnotationPremium: premium}
			census, _ := censusOf(snapshot(cluster(claim).And(Web(pods, "").On("a1"))))
			return census.Spent(snap.Pools[0])
		}
		Expect([]float64{spent("0.1", 1), spent("0.1", 6), spent("0.1", 8), spent("NaN", 1)}).To(Equal([]float64{0.1, 0.05, 0, 0}))
	})

	It("should add nothing to a crowded spot pool", func() {
		Expect(census.SpotHazards("default", []cost.Quote{spot(c4)})).To(Equal(map[model.SpotPool]bool{resilience.SpotPoolOf(spot(m4)): true}))
	})

	It("risks more in a spot pool, the more interruptions it has had", func() {
		snap := *snap
		snap.Interruptions = map[model.SpotPool]float64{resilience.SpotPoolOf(spot(c4)): 1}
		census, _ := censusOf(&snap)
		Expect(census.SpotUsageOf("default").Hazard(spot(c4))).To(Equal(0.5))
	})
})

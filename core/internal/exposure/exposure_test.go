package exposure_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/exposure"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

func TestExposure(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Exposure")
}

func replicas(name string, count int) Replicas {
	return Pods(name, count, "cpu: 1", "").With(OfDeployment(name))
}

func ownedBy(apiVersion, kind string) Edit {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "owner"}}
	}
}

func spot(name, instanceType, zone string) *corev1.Node {
	return Bought(name, "", instanceType, ZoneKey, zone, v1.LabelCapacityType, v1.CapacityTypeSpot)
}

func nodesOf(c Cluster) []*model.Node { return c.State().Snapshot(time.Time{}).Nodes }

func exposureOf(c Cluster) exposure.Exposure { return exposure.Of(exposure.Running(nodesOf(c)), Keys) }

// three has the nodes a1 and a2 in zone a, and b1 in zone b.
func three() Cluster { return Given(Node("a1", "a", 8), Node("a2", "a", 8), Node("b1", "b", 8)) }

var _ = Describe("The exposure", func() {
	It("is empty without pods", func() {
		Expect(exposureOf(three())).To(BeEmpty())
	})

	It("gives the most pods and the most workloads, each with its own domain", func() {
		c := three().And(
			replicas("spread", 1).On("a1"), replicas("spread", 7).On("b1"), replicas("zonal", 1).On("a1"), replicas("zonal", 1).On("a2"),
			replicas("stacked", 3).On("a2"), replicas("alone", 1).On("a2"),
		)
		Expect(exposureOf(c)).To(Equal(exposure.Exposure{
			exposure.OneNode: {Pods: 7, PodsIn: "b1", Workloads: 2, WorkloadsIn: "a2", Replicated: 1, ReplicatedInAll: 1, Examples: []string{"default/stacked", "default/alone"}},
			exposure.OneZone: {Pods: 7, PodsIn: "a", Workloads: 3, WorkloadsIn: "a", Replicated: 2, ReplicatedInAll: 2, Examples: []string{"default/stacked", "default/zonal", "default/alone"}},
		}))
	})

	It("does not let many single replicas hide a replicated workload on another node, and names only five", func() {
		singles := lo.Times(6, func(i int) Replicas { return replicas(fmt.Sprint("app", i), 1).On("a1") })
		Expect(exposureOf(three().And(singles...).And(replicas("web", 2).On("b1")))[exposure.OneNode]).To(And(
			HaveField("Workloads", 6), HaveField("Replicated", 0), HaveField("ReplicatedInAll", 1), HaveField("Examples", HaveLen(5))))
	})

	It("takes the loss of a replicated workload for worse than that of a single replica", func() {
		Expect(exposureOf(three().And(replicas("alone", 1).On("a1"), replicas("web", 2).On("b1")))[exposure.OneNode].WorkloadsIn).To(Equal("b1"))
	})

	It("takes the spot nodes of one type and zone for a pool", func() {
		c := Given(spot("s1", "m4", "a"), spot("s2", "m4", "a"), spot("s3", "m4", "b"), spot("s4", "m8", "a"), Bought("steady", "", "m4")).And(
			replicas("web", 1).On("s1"), replicas("web", 1).On("s2"), replicas("api", 1).On("s1"), replicas("api", 5).On("steady"),
			replicas("db", 1).On("s3"), replicas("db", 1).On("s4"),
		)
		Expect(exposureOf(c)[exposure.OneSpotPool]).To(Equal(exposure.Loss{
			Pods: 3, PodsIn: "m4/a", Workloads: 1, WorkloadsIn: "m4/a", Replicated: 1, ReplicatedInAll: 1, Examples: []string{"default/web"},
		}))
	})

	It("puts a node without a zone in no zone and no spot pool", func() {
		c := Given(spot("known", "m4", "a"), spot("unknown", "m4", "")).And(replicas("web", 1).On("known"), replicas("web", 2).On("unknown"))
		Expect(exposureOf(c)).To(Equal(exposure.Exposure{
			exposure.OneNode: {Pods: 2, PodsIn: "unknown"}, exposure.OneZone: {Pods: 1, PodsIn: "a"}, exposure.OneSpotPool: {Pods: 1, PodsIn: "m4/a"},
		}))
	})

	DescribeTable("counts, of two pods on a node,",
		func(edit Edit, pods, workloads int) {
			Expect(exposureOf(three().And(replicas("web", 2).With(edit).On("a1")))[exposure.OneNode]).To(And(HaveField("Pods", pods), HaveField("Workloads", workloads)))
		},
		Entry("a StatefulSet's as a workload", ownedBy("apps/v1", "StatefulSet"), 2, 1),
		Entry("a Job's only as pods", OfJob(time.Hour), 2, 0),
		Entry("other batch work only as pods", func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure }, 2, 0),
		Entry("bare ones only as pods", func(pod *corev1.Pod) { pod.OwnerReferences = nil }, 2, 0),
		Entry("no daemon pod", ownedBy("apps/v1", "DaemonSet"), 0, 0),
		Entry("no static pod", ownedBy("v1", "Node"), 0, 0),
		Entry("none that is being deleted", func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }, 0, 0),
	)

	It("counts no placeholder", func() {
		node := nodesOf(three())[0].WithCopies(model.NewPlaceholder("default", "spare", &corev1.PodTemplateSpec{}), 3)
		Expect(exposure.Of(exposure.Running([]*model.Node{node}), Keys)).To(BeEmpty())
	})
})

var _ = It("The workloads on one node are the replicated ones with no pod on another", func() {
	c := three().And(
		replicas("web", 2).On("a1"), replicas("api", 2).On("b1"), replicas("alone", 1).On("a1"), replicas("apart", 2).On("a1"), replicas("apart", 1).On("a2"),
		replicas("web", 1).In("other").On("a2"), replicas("waiting", 1).On("a2"), replicas("waiting", 1),
	)
	Expect(exposure.OnOneNode(exposure.Running(nodesOf(c)))).To(Equal([]string{"default/api", "default/web"}))
})

var _ = Describe("The fleet after a plan", func() {
	podsByNode := func(fleet []exposure.Node) map[string]int {
		return lo.SliceToMap(fleet, func(node exposure.Node) (string, int) {
			return node.Name, lo.SumBy(node.Pods, func(share fit.Share) int { return share.Count })
		})
	}

	It("has the pods that run, those placed on existing nodes, and the new nodes", func() {
		c := Given(Pool("default", "", Requiring(Is(corev1.LabelInstanceTypeStable, "In", "m2"))), Node("old", "a", 4)).And(replicas("web", 1).On("old"), replicas("web", 4))
		Expect(podsByNode(exposure.After(nodesOf(c), c.Plan()))).To(Equal(map[string]int{"old": 4, "new m2 #1": 1}))
	})

	It("has a displaced pod only in its new place, if it has one", func() {
		nodes := nodesOf(three().And(replicas("web", 3).On("a1")))
		moved, stranded := fit.Share{Pod: nodes[0].Pods[0], Count: 1}, fit.Share{Pod: nodes[0].Pods[1], Count: 1}
		plan := &provision.Plan{
			Order: []provision.Placement{{Share: moved, Existing: nodes[2]}}, Existing: []provision.ExistingNode{{Node: nodes[2], Pods: []fit.Share{moved}}},
			Unplaced: []provision.Unplaced{{Share: stranded}},
		}
		Expect(podsByNode(exposure.After(nodes, plan))).To(Equal(map[string]int{"a1": 1, "a2": 0, "b1": 1}))
	})
})

var _ = DescribeTable("Regional nodes are lost with any zone",
	func(nodes []string, pods int, in string, replicated int) {
		c := three().Plus(Node("x1", Regional, 8), Node("x2", Regional, 8))
		for _, node := range nodes {
			c = c.And(replicas("web", 1).On(node))
		}
		Expect(exposureOf(c)[exposure.OneZone]).To(And(
			HaveField("Pods", pods), HaveField("PodsIn", in), HaveField("Replicated", replicated), HaveField("ReplicatedInAll", replicated)))
	},
	Entry("so one is no second zone", []string{"b1", "x1"}, 2, "b", 1),
	Entry("but two zones still leave a pod", []string{"a1", "b1", "x1"}, 2, "a", 0),
	Entry("and a workload with no other counts once", []string{"x1", "x2"}, 2, "a", 1),
)

var _ = It("Regional nodes are lost together where there is no zone", func() {
	c := Given(Node("x1", Regional, 8), Node("x2", Regional, 8)).And(replicas("web", 1).On("x1"), replicas("web", 1).On("x2"))
	Expect(exposureOf(c)[exposure.OneZone]).To(And(HaveField("Pods", 2), HaveField("Replicated", 1)))
})

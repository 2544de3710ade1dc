package kube_test

import (
	"encoding/json"
	"math"
	goruntime "runtime"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
)

var _ = DescribeTable("A timer fires", func(delay time.Duration, want []time.Duration) {
	c, fired := newCluster(), []time.Duration{}
	c.After(delay, func() { fired = append(fired, c.Now().Sub(podtest.Now)) })
	c.wait(5 * time.Second)
	Expect(fired).To(Equal(want))
},
	Entry("on the tick at which its delay ends", time.Second, []time.Duration{time.Second}),
	Entry("on the next, if that is between two", time.Second+1, []time.Duration{time.Second + kube.Tick}),
	Entry("on the first, with no delay", time.Duration(0), []time.Duration{kube.Tick}),
	Entry("on the first, if its time has passed", time.Duration(math.MinInt64), []time.Duration{kube.Tick}),
	Entry("never, with the longest delay", time.Duration(math.MaxInt64), []time.Duration{}),
)

var _ = Describe("The store", func() {
	cordon := func(on bool) func(*corev1.Node) { return func(n *corev1.Node) { n.Spec.Unschedulable = on } }

	It("edits a copy, and tells the watcher of both sides of each change", func() {
		c, node := newCluster(), Node("n", "a", 2)
		var seen [][]model.Object
		c.Watch = func(before, after model.Object) { seen = append(seen, []model.Object{before, after}) }
		c.Create(node)
		edited := kube.Edit(c.Cluster, node, cordon(true))
		c.Remove(node)
		Expect(node.Spec.Unschedulable).To(BeFalse())
		Expect(seen).To(Equal([][]model.Object{{nil, node}, {node, edited}, {edited, nil}}))
		Expect(kube.Get[*corev1.Node](c.Cluster, "", "n")).To(BeNil())
	})

	It("spares a newer object of the same name", func() {
		old, successor := Node("n", "a", 2), Node("n", "a", 2)
		c := newCluster(old)
		c.Leave(old)
		c.Join(successor)
		Expect(kube.Edit(c.Cluster, old, cordon(true))).To(BeNil())
		c.Remove(old)
		Expect(kube.Get[*corev1.Node](c.Cluster, "", "n")).To(BeIdenticalTo(successor))
	})

	It("taints a node for as long as it is cordoned", func() {
		node := Node("n", "a", 2)
		c := newCluster(node)
		Expect(kube.Edit(c.Cluster, node, cordon(true)).Spec.Taints).To(ConsistOf(HaveField("Key", corev1.TaintNodeUnschedulable)))
		Expect(kube.Edit(c.Cluster, node, cordon(false)).Spec.Taints).To(BeEmpty())
	})

	It("makes the same changes from the same seed, and others from another", func() {
		history := func(seed uint64) (changes []string) {
			c := seeded(seed, Node("1", "a", 8), Node("2", "b", 8), Node("3", "c", 8))
			c.Watch = func(before, after model.Object) {
				changes = append(changes, string(lo.Must(json.Marshal([]model.Object{before, after}))))
			}
			c.run(Deployment("web", 20, "cpu: 500m", ""))
			c.Create(PDB("web", "maxUnavailable: 1"))
			c.deploy(Deployment("web", 20, "cpu: 500m", ""), "1")
			c.wait(2 * time.Second)
			c.scale("web", 7)
			c.wait(10 * time.Second)
			return changes
		}
		Expect(history(1)).To(Equal(history(1)))
		Expect(history(1)).NotTo(Equal(history(2)))
	})

	It("starts and evicts a Deployment's pods with allocations in proportion to their number", func() {
		bytesPerPod := func(replicas int) float64 {
			var before, after goruntime.MemStats
			c := newCluster(lo.Times(40, func(i int) *corev1.Node { return Node(strconv.Itoa(i), "a", 64) })...)
			goruntime.ReadMemStats(&before)
			c.Create(PDB("web", "minAvailable: 0"))
			c.run(Deployment("web", int32(replicas), "cpu: 100m", ""))
			Expect(lo.CountBy(c.pods("web"), c.Evict)).To(Equal(replicas))
			goruntime.ReadMemStats(&after)
			return float64(after.TotalAlloc-before.TotalAlloc) / float64(replicas)
		}
		Expect(bytesPerPod(4000)).To(BeNumerically("<", 1.3*bytesPerPod(500)))
	})
})

var _ = Describe("A kubelet", func() {
	It("has a pod ready after its start time, and gone half a second after its deletion", func() {
		c := newCluster(Node("n", "a", 2))
		c.deploy(Deployment("web", 1, "cpu: 1", ""), "10")
		c.wait(10 * time.Second)
		Expect(c.PodsOn("n")).To(ConsistOf(Not(Satisfy(model.PodReady))))
		c.Step()
		Expect(c.PodsOn("n")).To(ConsistOf(Satisfy(model.PodReady)))
		c.scale("web", 0)
		c.wait(2 * kube.Tick)
		Expect(c.PodsOn("n")).To(ConsistOf(Not(Satisfy(live))))
		c.Step()
		Expect(c.PodsOn("n")).To(BeEmpty())
	})

	It("takes its pods with it when its node leaves", func() {
		node := Node("n", "a", 2)
		c := newCluster(node)
		c.run(Deployment("web", 2, "cpu: 1", ""))
		c.Leave(node)
		c.Step()
		Expect(c.nodesOf("web")).To(Equal([]string{"", ""}))
	})
})

var _ = DescribeTable("A DaemonSet", func(requests, spec string, node *corev1.Node, pods int) {
	later := node.DeepCopy()
	later.Name = "later"
	c, set := newCluster(node), DaemonSet("agent", requests, spec)
	c.Create(Unlaunched("booting", "default", "m2"))
	c.AddDaemonSet(set, model.PodFromTemplate(set.Namespace, "", &set.Spec.Template))
	c.Join(later)
	other := DaemonSet("other", "cpu: 1", "nodeSelector: {absent: label}")
	c.AddDaemonSet(other, model.PodFromTemplate(other.Namespace, "", &other.Spec.Template))
	for _, name := range []string{node.Name, later.Name} {
		Expect(c.PodsOn(name)).To(HaveLen(pods))
		Expect(lo.CountBy(c.PodsOn(name), func(pod *corev1.Pod) bool { return serving(pod) && model.OwnedByDaemonSet(pod) })).To(Equal(pods))
	}
},
	Entry("has one ready pod on each node, old or new", "cpu: 1", "", Node("n", "a", 2), 1),
	Entry("has none where it does not fit", "cpu: 3", "", Node("n", "a", 2), 0),
	Entry("has none where it is not selected", "cpu: 1", "nodeSelector: {"+ZoneKey+": b}", Node("n", "a", 2), 0),
	Entry("has none behind a taint", "cpu: 1", "", Tainted(Node("n", "a", 2)), 0),
	Entry("passes a taint that it tolerates", "cpu: 1", "tolerations: [{operator: Exists}]", Tainted(Node("n", "a", 2)), 1),
)

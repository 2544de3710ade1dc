package scheduler_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

var _ = DescribeTable("Choosing instance types",
	func(c cluster, want ...string) {
		plan := c.plan()
		Expect(plan.Unplaced).To(BeEmpty())
		Expect(typesOf(plan)).To(ConsistOf(want))
		Expect(plan.Bound).To(BeNumerically("<=", plan.Cost))
	},
	Entry("takes the cheapest type that holds the pod", given(anyPool()).and(pods("web", 1, "cpu: 3, memory: 10Gi", "")), "g4"),
	Entry("takes one node over two that cost the same", given(anyPool()).and(pods("web", 4, "cpu: 2", "")), "c8"),
	Entry("takes two small nodes over a dearer large one", given(anyPool()).and(pods("web", 5, "cpu: 2", "")), "c2", "c8"),
	Entry("pairs pods whose shapes complement each other",
		given(pool("default", "", requiring(is(corev1.LabelArchStable, "In", "amd64")))).
			and(pods("compute", 1, "cpu: 3, memory: 2Gi", ""), pods("cache", 1, "cpu: 1, memory: 14Gi", "")), "m4"),
	Entry("follows a node selector", given(anyPool()).and(pods("web", 1, "cpu: 1", "nodeSelector: {kubernetes.io/arch: arm64}")), "g2"),
	Entry("reads an aliased key as its main one", given(anyPool()).and(pods("web", 1, "cpu: 1", "nodeSelector: {beta.kubernetes.io/arch: arm64}")), "g2"),
	Entry("compares numeric labels", given(pool("default", "", requiring(is(cpuKey, "Gt", "4"), is(cpuKey, "Lte", "8")))).and(pods("web", 1, "cpu: 1", "")), "c8"),
	Entry("adds a sidecar to the init containers after it",
		given(anyPool()).and(pods("web", 1, "cpu: 200m",
			"initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 1500m}}}]")), "c4"),
	Entry("does not add a sidecar to the init containers before it",
		given(anyPool()).and(pods("web", 1, "cpu: 200m",
			"initContainers: [{resources: {requests: {cpu: 1500m}}}, {restartPolicy: Always, resources: {requests: {cpu: 1}}}]")), "c2"),
	Entry("counts pod-level requests and overhead", given(anyPool()).and(pods("web", 1, "cpu: 1", "resources: {requests: {cpu: 4}}, overhead: {cpu: 100m}")), "c8"),
	Entry("counts pod slots", given(pool("default", "", requiring(is(cpuKey, "Lt", "3")))).and(pods("web", 111, "", "")), "c2", "c2"),
	Entry("keeps room for a daemon", given(anyPool(), daemonSet("agent", "cpu: 600m", "")).and(pods("web", 1, "cpu: 1500m", "")), "c4"),
	Entry("keeps room for a daemon that matches through a later term",
		given(anyPool(), daemonSet("agent", "cpu: 600m", affinity("nodeAffinity: {"+anyOf(is("team", "Exists"), is(cpuKey, "Exists"))+"}"))).
			and(pods("web", 1, "cpu: 1500m", "")), "c4"),
	Entry("keeps room for a daemon only on the types that run it",
		given(anyPool(), daemonSet("agent", "cpu: 600m", "nodeSelector: {kubernetes.io/arch: amd64}")).and(pods("web", 1, "cpu: 1500m", "")), "g2"),
	Entry("keeps no room for a daemon that does not tolerate the pool",
		given(pool("default", "", "taints: [{key: batch, effect: NoSchedule}]"), daemonSet("agent", "cpu: 600m", "")).
			and(pods("web", 1, "cpu: 1500m", "tolerations: [{key: batch, operator: Exists}]")), "c2"),
	Entry("is not stopped by a daemon that wants a device no type has",
		given(anyPool(), daemonSet("agent", "example.com/fuse: 1", "")).and(pods("web", 1, "cpu: 1", "")), "c2"),
	Entry("does not ask pods to tolerate startup taints",
		given(pool("default", "", "startupTaints: [{key: booting, effect: NoSchedule}]")).and(pods("web", 1, "cpu: 1", "")), "c2"),
	Entry("passes over an offering that is out of stock",
		given(anyPool()).selling(changed(func(t *cloudprovider.InstanceType, o *cloudprovider.Offering) { o.Unavailable = t.Name == "c2" })).
			and(pods("web", 1, "cpu: 1", "")), "g2"),
	Entry("counts a node's disks",
		given(anyPool()).selling(changed(func(t *cloudprovider.InstanceType, _ *cloudprovider.Offering) { t.DiskPrice = 0.3 })).
			and(pods("web", 5, "cpu: 2", "")), "c16"),
)

func changed(change func(*cloudprovider.InstanceType, *cloudprovider.Offering)) *cloudprovider.Catalog {
	c := catalog()
	for _, typ := range c.InstanceTypes {
		for i := range typ.Offerings {
			change(typ, &typ.Offerings[i])
		}
	}
	return c
}

var _ = DescribeTable("Choosing among pools and labels",
	func(c cluster, key string, want counts) {
		plan := c.plan()
		Expect(plan.Unplaced).To(BeEmpty())
		Expect(countBy(plan, key, "")).To(Equal(want))
	},
	Entry("weight outranks price",
		given(pool("dear", "weight: 10", requiring(is(familyKey, "In", "r"))), anyPool()).and(pods("web", 2, "cpu: 1", "")),
		v1.LabelNodePool, counts{"dear": 2}),
	Entry("price decides among equal weights",
		given(pool("zeta", "", requiring(is(familyKey, "In", "r"))), pool("alpha", "", "")).and(pods("web", 2, "cpu: 1", "")),
		v1.LabelNodePool, counts{"alpha": 2}),
	Entry("the lighter pool takes what the heavier one's limit leaves",
		given(pool("first", "weight: 10, limits: {cpu: 8}", ""), anyPool()).and(pods("web", 12, "cpu: 1", "")),
		v1.LabelNodePool, counts{"first": 8, "default": 4}),
	Entry("weight does not beat room on a node that is bought anyway",
		given(pool("first", "weight: 10", requiring(is(familyKey, "In", "m"))), anyPool()).
			and(pods("web", 1, "cpu: 1", ""), pods("arm", 1, "cpu: 1", "nodeSelector: {kubernetes.io/arch: arm64}")),
		v1.LabelNodePool, counts{"default": 2}),
	Entry("a static pool launches nothing",
		given(pool("static", "replicas: 3", ""), pool("alpha", "", requiring(is(familyKey, "In", "r")))).and(pods("web", 1, "cpu: 1", "")),
		v1.LabelNodePool, counts{"alpha": 1}),
	Entry("required terms are tried in the order written",
		given(anyPool()).and(pods("web", 2, "cpu: 1", affinity("nodeAffinity: {"+anyOf(is(familyKey, "In", "x"), is(familyKey, "In", "r"), is(familyKey, "In", "c"))+"}"))),
		familyKey, counts{"r": 2}),
	Entry("a custom label takes the value that each pod asks for",
		given(pool("default", "", requiring(is("team", "In", "red", "blue")))).
			and(pods("one", 1, "cpu: 100m", "nodeSelector: {team: red}"), pods("two", 2, "cpu: 100m", "nodeSelector: {team: blue}")),
		"team", counts{"red": 1, "blue": 2}),
	Entry("a custom label that merely must exist takes any value asked for",
		given(pool("default", "", requiring(is("tenant", "Exists")))).and(lo.Times(80, func(i int) replicas {
			return pods(fmt.Sprint("web", i), 1, "cpu: 1", fmt.Sprintf("nodeSelector: {tenant: t%d}", i))
		})...),
		"tenant", lo.SliceToMap(lo.Range(80), func(i int) (string, int) { return fmt.Sprint("t", i), 1 })),
	Entry("a custom label that nobody asks for takes the same value every time",
		given(pool("default", "", requiring(is("shard", "Gt", "4")))).and(pods("web", 1, "cpu: 1", "")), "shard", counts{"5": 1}),
	Entry("NotIn matches a pool that does not define the label",
		given(anyPool()).and(pods("web", 1, "cpu: 1", affinity("nodeAffinity: {"+anyOf(is("team", "NotIn", "red"))+"}"))), "team", counts{"": 1}),
	Entry("a pod may rule out a node by its name",
		given(anyPool(), node("old", "a", 8)).and(pods("web", 1, "cpu: 1", affinity(fmt.Sprintf(
			"nodeAffinity: {%s: {nodeSelectorTerms: [{matchFields: [%s]}]}}", required, is("metadata.name", "NotIn", "old"))))),
		v1.LabelNodePool, counts{"default": 1}),
	Entry("nodes that could go anywhere are balanced over zones",
		given(pool("default", "", requiring(is(cpuKey, "In", "2")))).and(pods("web", 9, "cpu: 2", "")), zoneKey, counts{"a": 3, "b": 3, "c": 3}),
	Entry("the balance counts the nodes that exist",
		given(pool("default", "", requiring(is(cpuKey, "In", "2"))), node("x", "a", 1), node("y", "b", 1)).and(pods("web", 1, "cpu: 2", "")), zoneKey, counts{"c": 1}),
)

var _ = DescribeTable("Limits",
	func(limits string, c cluster, placed int, mostCPUs int) {
		plan := c.plus(pool("default", "limits: "+limits, "")).plan()
		Expect(lo.Sum(lo.Values(countBy(plan, zoneKey, "")))).To(Equal(placed))
		Expect(cpusOf(plan)).To(BeNumerically("<=", mostCPUs))
		for _, u := range plan.Unplaced {
			Expect(u.Reason).To(ContainSubstring("limit"))
		}
	},
	Entry("are filled to the last CPU", "{cpu: 22}", given().and(pods("web", 100, "cpu: 1", "")), 22, 22),
	Entry("are spent on the type that holds most", "{cpu: 8}", given().and(pods("web", 100, "cpu: 100m, memory: 4Gi", "")), 16, 8),
	Entry("count nodes down within one plan", "{nodes: 4}", given().and(pods("web", 7, "cpu: 1", affinity(apart(hostKey, "web")))), 4, 8),
	Entry("make nodes larger when few are allowed", "{nodes: 1}", given().and(pods("web", 5, "cpu: 2", "")), 5, 16),
	Entry("count the pool's existing nodes", "{cpu: 10}", given(inPool(node("old", "a", 8))).and(pods("web", 100, "cpu: 1", "")), 10, 2),
	Entry("do not count a node that is being deleted", "{cpu: 10}", given(deleting(inPool(node("old", "a", 8)))).and(pods("web", 100, "cpu: 1", "")), 10, 10),
	Entry("cut a spread evenly", "{cpu: 12}", given(node("x", "a", 0), node("y", "b", 0), node("z", "c", 0)).
		and(pods("web", 60, "cpu: 1", spreads(spreading(zoneKey, "web", "")))), 12, 12),
	Entry("are not spent on a preference while pods wait", "{nodes: 2}", given().and(pods("web", 6, "cpu: 1",
		affinity(fmt.Sprintf("podAntiAffinity: {%s: [{weight: 1, podAffinityTerm: %s}]}", preferred, term(hostKey, "web"))))), 6, 8),
)

func inPool(n *corev1.Node) *corev1.Node {
	n.Labels[v1.LabelNodePool] = "default"
	return n
}

func deleting(n *corev1.Node) *corev1.Node {
	n.DeletionTimestamp = &metav1.Time{}
	return n
}

var _ = Describe("Provision", func() {
	It("gives a limited pool to the more important pods", func() {
		plan := given(pool("default", "limits: {cpu: 4}", "")).and(pods("minor", 8, "cpu: 500m", ""), pods("major", 2, "cpu: 2", "priority: 100")).plan()
		Expect(countBy(plan, v1.LabelNodePool, "major")).To(Equal(counts{"default": 2}))
		Expect(unplaced(plan)).To(Equal(8))
	})

	It("fills a reservation first, up to its count, and buys the rest in the same plan", func() {
		reserved := catalog()
		typ, _ := lo.Find(reserved.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == "r2" })
		typ.Offerings = append(typ.Offerings, cloudprovider.Offering{
			Zone: "b", CapacityType: v1.CapacityTypeReserved, Price: 0.14, RankPrice: 1e-8,
			Labels: map[string]string{"cloud.test/reservation": "one"}, Allotment: &cloudprovider.Allotment{Label: "cloud.test/reservation", Left: 2},
		})
		c := given(anyPool()).selling(reserved).and(pods("web", 6, "cpu: 2", ""))
		plan := c.plan()
		Expect(typesOf(plan)).To(ConsistOf("r2", "r2", "c8"))

		again := c.plus(claimsOf(plan)...).and(pods("later", 1, "cpu: 2", "")).plan()
		Expect(typesOf(again)).To(ConsistOf("c2"))
	})

	It("uses the room on existing nodes before it buys any", func() {
		plan := given(anyPool(), node("old", "a", 4)).and(pods("base", 1, "cpu: 1", "").on("old"), pods("web", 5, "cpu: 1", "")).plan()
		Expect(countBy(plan, hostKey, "web")).To(Equal(counts{"old": 3, "new-0": 2}))
	})

	It("leaves an existing node's room to the pod that can go nowhere else", func() {
		plan := given(anyPool(), node("old", "a", 2)).and(pods("big", 1, "cpu: 2", ""), pods("pinned", 1, "cpu: 1", "nodeSelector: {kubernetes.io/hostname: old}")).plan()
		Expect(plan.Unplaced).To(BeEmpty())
	})

	DescribeTable("does not count on an existing node",
		func(change func(*corev1.Node), others ...runtime.Object) {
			old := node("old", "a", 2)
			change(old)
			Expect(given(anyPool(), old).plus(others...).and(pods("web", 1, "cpu: 1500m", "")).plan().Existing).To(BeEmpty())
		},
		Entry("that is cordoned", func(n *corev1.Node) { n.Spec.Unschedulable = true }),
		Entry("that is not ready", func(n *corev1.Node) {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		}),
		Entry("that is being deleted", func(n *corev1.Node) { deleting(n) }),
		Entry("whose daemon has yet to arrive", func(*corev1.Node) {}, daemonSet("agent", "cpu: 1", "")),
	)

	It("keeps the room that kube-scheduler is freeing for another pod", func() {
		nominee := pods("nominee", 1, "cpu: 2", "").with(func(pod *corev1.Pod) { pod.Status.NominatedNodeName = "old" })
		snap := given(anyPool(), node("old", "a", 2)).and(nominee, pods("web", 1, "cpu: 1", "")).state().Snapshot(time.Time{})
		plan, err := scheduler.Provision(context.Background(), snap, snap.Pending[1:], scheduler.Policy{})
		Expect(err).NotTo(HaveOccurred())
		Expect(typesOf(plan)).To(ConsistOf("c2"))
	})

	It("buys nothing more for pods whose claims are on their way", func() {
		c := given(anyPool(), daemonSet("agent", "cpu: 100m", "")).and(
			pods("web", 40, "cpu: 700m, memory: 1Gi", spreads(spreading(zoneKey, "web", ""))),
			pods("db", 5, "cpu: 1, memory: 7Gi", affinity(apart(hostKey, "db"))))
		again := c.plus(claimsOf(c.plan())...).plan()
		Expect(again.Nodes).To(BeEmpty())
		Expect(again.Unplaced).To(BeEmpty())
	})

	It("deals equal pods of different workloads to each node in turn", func() {
		plan := given(pool("default", "", requiring(is(cpuKey, "In", "4")))).and(pods("one", 4, "cpu: 1", ""), pods("two", 4, "cpu: 1", "")).plan()
		Expect(lo.Values(countBy(plan, hostKey, "one"))).To(ConsistOf(2, 2))
	})

	It("returns the context's error when cancelled", func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		snap := given(anyPool()).and(pods("web", 1, "cpu: 1", "")).state().Snapshot(time.Time{})
		Expect(scheduler.Provision(ctx, snap, snap.Pending, scheduler.Policy{})).Error().To(MatchError(context.Canceled))
	})
})

func claimsOf(plan *scheduler.Plan) []runtime.Object {
	return lo.Map(plan.Nodes, func(n *scheduler.NewNode, i int) runtime.Object {
		claim := n.Claim()
		claim.Name = fmt.Sprint(claim.GenerateName, i)
		return claim
	})
}

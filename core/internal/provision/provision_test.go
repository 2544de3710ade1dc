package provision_test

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
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

var _ = DescribeTable("Choosing instance types",
	func(c Cluster, want ...string) {
		plan := c.Plan()
		Expect(plan.Unplaced).To(BeEmpty())
		Expect(TypesOf(plan)).To(ConsistOf(want))
		Expect(plan.Bound).To(BeNumerically("<=", plan.Cost))
	},
	Entry("takes the cheapest type that holds the pod", Given(AnyPool()).And(Pods("web", 1, "cpu: 3, memory: 10Gi", "")), "g4"),
	Entry("takes one node over two that cost the same", Given(AnyPool()).And(Pods("web", 4, "cpu: 2", "")), "c8"),
	Entry("takes two small nodes over a dearer large one", Given(AnyPool()).And(Pods("web", 5, "cpu: 2", "")), "c2", "c8"),
	Entry("pairs pods whose shapes complement each other",
		Given(Pool("default", "", Requiring(Is(corev1.LabelArchStable, "In", "amd64")))).
			And(Pods("compute", 1, "cpu: 3, memory: 2Gi", ""), Pods("cache", 1, "cpu: 1, memory: 14Gi", "")), "m4"),
	Entry("follows a node selector", Given(AnyPool()).And(Pods("web", 1, "cpu: 1", "nodeSelector: {kubernetes.io/arch: arm64}")), "g2"),
	Entry("reads an aliased key as its main one", Given(AnyPool()).And(Pods("web", 1, "cpu: 1", "nodeSelector: {beta.kubernetes.io/arch: arm64}")), "g2"),
	Entry("compares numeric labels", Given(Pool("default", "", Requiring(Is(CPUKey, "Gt", "4"), Is(CPUKey, "Lte", "8")))).And(Pods("web", 1, "cpu: 1", "")), "c8"),
	Entry("adds a sidecar to the init containers after it",
		Given(AnyPool()).And(Pods("web", 1, "cpu: 200m",
			"initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 1500m}}}]")), "c4"),
	Entry("does not add a sidecar to the init containers before it",
		Given(AnyPool()).And(Pods("web", 1, "cpu: 200m",
			"initContainers: [{resources: {requests: {cpu: 1500m}}}, {restartPolicy: Always, resources: {requests: {cpu: 1}}}]")), "c2"),
	Entry("counts pod-level requests and overhead", Given(AnyPool()).And(Pods("web", 1, "cpu: 1", "resources: {requests: {cpu: 4}}, overhead: {cpu: 100m}")), "c8"),
	Entry("counts pod slots", Given(Pool("default", "", Requiring(Is(CPUKey, "Lt", "3")))).And(Pods("web", 111, "", "")), "c2", "c2"),
	Entry("keeps room for a daemon", Given(AnyPool(), DaemonSet("agent", "cpu: 600m", "")).And(Pods("web", 1, "cpu: 1500m", "")), "c4"),
	Entry("keeps room for a daemon that matches through a later term",
		Given(AnyPool(), DaemonSet("agent", "cpu: 600m", Affinity("nodeAffinity: {"+AnyOf(Is("team", "Exists"), Is(CPUKey, "Exists"))+"}"))).
			And(Pods("web", 1, "cpu: 1500m", "")), "c4"),
	Entry("keeps room for a daemon only on the types that run it",
		Given(AnyPool(), DaemonSet("agent", "cpu: 600m", "nodeSelector: {kubernetes.io/arch: amd64}")).And(Pods("web", 1, "cpu: 1500m", "")), "g2"),
	Entry("keeps no room for a daemon that does not tolerate the pool",
		Given(Pool("default", "", "taints: [{key: batch, effect: NoSchedule}]"), DaemonSet("agent", "cpu: 600m", "")).
			And(Pods("web", 1, "cpu: 1500m", "tolerations: [{key: batch, operator: Exists}]")), "c2"),
	Entry("is not stopped by a daemon that wants a device no type has",
		Given(AnyPool(), DaemonSet("agent", "example.com/fuse: 1", "")).And(Pods("web", 1, "cpu: 1", "")), "c2"),
	Entry("does not ask pods to tolerate startup taints",
		Given(Pool("default", "", "startupTaints: [{key: booting, effect: NoSchedule}]")).And(Pods("web", 1, "cpu: 1", "")), "c2"),
	Entry("passes over an offering that is out of stock",
		Given(AnyPool()).Selling(Changed(func(t *cloudprovider.InstanceType, o *cloudprovider.Offering) { o.Unavailable = t.Name == "c2" })).
			And(Pods("web", 1, "cpu: 1", "")), "g2"),
	Entry("counts a node's disks",
		Given(AnyPool()).Selling(Changed(func(t *cloudprovider.InstanceType, _ *cloudprovider.Offering) { t.DiskPrice = 0.3 })).
			And(Pods("web", 5, "cpu: 2", "")), "c16"),
)

var _ = DescribeTable("Choosing among pools and labels",
	func(c Cluster, key string, want Counts) {
		plan := c.Plan()
		Expect(plan.Unplaced).To(BeEmpty())
		Expect(CountBy(plan, key, "")).To(Equal(want))
	},
	Entry("weight outranks price",
		Given(Pool("dear", "weight: 10", Requiring(Is(FamilyKey, "In", "r"))), AnyPool()).And(Pods("web", 2, "cpu: 1", "")),
		v1.LabelNodePool, Counts{"dear": 2}),
	Entry("price decides among equal weights",
		Given(Pool("zeta", "", Requiring(Is(FamilyKey, "In", "r"))), Pool("alpha", "", "")).And(Pods("web", 2, "cpu: 1", "")),
		v1.LabelNodePool, Counts{"alpha": 2}),
	Entry("the lighter pool takes what the heavier one's limit leaves",
		Given(Pool("first", "weight: 10, limits: {cpu: 8}", ""), AnyPool()).And(Pods("web", 12, "cpu: 1", "")),
		v1.LabelNodePool, Counts{"first": 8, "default": 4}),
	Entry("weight does not beat room on a node that is bought anyway",
		Given(Pool("first", "weight: 10", Requiring(Is(FamilyKey, "In", "m"))), AnyPool()).
			And(Pods("web", 1, "cpu: 1", ""), Pods("arm", 1, "cpu: 1", "nodeSelector: {kubernetes.io/arch: arm64}")),
		v1.LabelNodePool, Counts{"default": 2}),
	Entry("a static pool launches nothing",
		Given(Pool("static", "replicas: 3", ""), Pool("alpha", "", Requiring(Is(FamilyKey, "In", "r")))).And(Pods("web", 1, "cpu: 1", "")),
		v1.LabelNodePool, Counts{"alpha": 1}),
	Entry("required terms are tried in the order written",
		Given(AnyPool()).And(Pods("web", 2, "cpu: 1", Affinity("nodeAffinity: {"+AnyOf(Is(FamilyKey, "In", "x"), Is(FamilyKey, "In", "r"), Is(FamilyKey, "In", "c"))+"}"))),
		FamilyKey, Counts{"r": 2}),
	Entry("a custom label takes the value that each pod asks for",
		Given(Pool("default", "", Requiring(Is("team", "In", "red", "blue")))).
			And(Pods("one", 1, "cpu: 100m", "nodeSelector: {team: red}"), Pods("two", 2, "cpu: 100m", "nodeSelector: {team: blue}")),
		"team", Counts{"red": 1, "blue": 2}),
	Entry("a custom label that merely must exist takes any value asked for",
		Given(Pool("default", "", Requiring(Is("tenant", "Exists")))).And(lo.Times(80, func(i int) Replicas {
			return Pods(fmt.Sprint("web", i), 1, "cpu: 1", fmt.Sprintf("nodeSelector: {tenant: t%d}", i))
		})...),
		"tenant", lo.SliceToMap(lo.Range(80), func(i int) (string, int) { return fmt.Sprint("t", i), 1 })),
	Entry("a custom label that nobody asks for takes the same value every time",
		Given(Pool("default", "", Requiring(Is("shard", "Gt", "4")))).And(Pods("web", 1, "cpu: 1", "")), "shard", Counts{"5": 1}),
	Entry("NotIn matches a pool that does not define the label",
		Given(AnyPool()).And(Pods("web", 1, "cpu: 1", Affinity("nodeAffinity: {"+AnyOf(Is("team", "NotIn", "red"))+"}"))), "team", Counts{"": 1}),
	Entry("a pod may rule out a node by its name",
		Given(AnyPool(), Node("old", "a", 8)).And(Pods("web", 1, "cpu: 1", Affinity(fmt.Sprintf(
			"nodeAffinity: {%s: {nodeSelectorTerms: [{matchFields: [%s]}]}}", Required, Is("metadata.name", "NotIn", "old"))))),
		v1.LabelNodePool, Counts{"default": 1}),
	Entry("nodes that could go anywhere are balanced over zones",
		Given(Pool("default", "", Requiring(Is(CPUKey, "In", "2")))).And(Pods("web", 9, "cpu: 2", "")), ZoneKey, Counts{"a": 3, "b": 3, "c": 3}),
	Entry("the balance counts the nodes that exist",
		Given(Pool("default", "", Requiring(Is(CPUKey, "In", "2"))), Node("x", "a", 1), Node("y", "b", 1)).And(Pods("web", 1, "cpu: 2", "")), ZoneKey, Counts{"c": 1}),
)

var _ = DescribeTable("Limits",
	func(limits string, c Cluster, placed int, maxCPUs int) {
		plan := c.Plus(Pool("default", "limits: "+limits, "")).Plan()
		Expect(lo.Sum(lo.Values(CountBy(plan, ZoneKey, "")))).To(Equal(placed))
		Expect(CPUsOf(plan)).To(BeNumerically("<=", maxCPUs))
		for _, u := range plan.Unplaced {
			Expect(u.Reason).To(ContainSubstring("limit"))
		}
	},
	Entry("are filled to the last CPU", "{cpu: 22}", Given().And(Pods("web", 100, "cpu: 1", "")), 22, 22),
	Entry("are spent on the type that holds most", "{cpu: 8}", Given().And(Pods("web", 100, "cpu: 100m, memory: 4Gi", "")), 16, 8),
	Entry("count nodes down within one plan", "{nodes: 4}", Given().And(Pods("web", 7, "cpu: 1", Affinity(Apart(HostKey, "web")))), 4, 8),
	Entry("make nodes larger when few are allowed", "{nodes: 1}", Given().And(Pods("web", 5, "cpu: 2", "")), 5, 16),
	Entry("count the pool's existing nodes", "{cpu: 10}", Given(inPool(Node("old", "a", 8))).And(Pods("web", 100, "cpu: 1", "")), 10, 2),
	Entry("do not count a node that is being deleted", "{cpu: 10}", Given(deleting(inPool(Node("old", "a", 8)))).And(Pods("web", 100, "cpu: 1", "")), 10, 10),
	Entry("cut a spread evenly", "{cpu: 12}", Given(Node("x", "a", 0), Node("y", "b", 0), Node("z", "c", 0)).
		And(Pods("web", 60, "cpu: 1", Spreads(Spreading(ZoneKey, "web", "")))), 12, 12),
	Entry("are not spent on a preference while pods wait", "{nodes: 2}", Given().And(Pods("web", 6, "cpu: 1",
		Affinity(fmt.Sprintf("podAntiAffinity: {%s: [{weight: 1, podAffinityTerm: %s}]}", Preferred, Term(HostKey, "web"))))), 6, 8),
)

func inPool(n *corev1.Node) *corev1.Node {
	n.Labels[v1.LabelNodePool] = "default"
	return n
}

func deleting(n *corev1.Node) *corev1.Node {
	n.DeletionTimestamp = &metav1.Time{}
	return n
}

var _ = DescribeTable("Drafting rules between pods",
	func(c Cluster, key, app string, want ...int) {
		plan := c.Plan()
		Expect(plan.Unplaced).To(BeEmpty())
		Expect(lo.Values(CountBy(plan, key, app))).To(ConsistOf(want))
	},
	Entry("keeps pods with affinity to each other on one new node, though one that exists holds some",
		Given(AnyPool(), Node("x", "a", 2)).And(Web(8, Affinity(Near(HostKey, "web")))), HostKey, "web", 8),
	Entry("shares followers out among the pods that they follow",
		Given(AnyPool()).And(Pods("db", 2, "cpu: 1", Affinity(Apart(HostKey, "db"))), Web(8, Affinity(Near(HostKey, "db")))), HostKey, "web", 4, 4),
	Entry("puts a pod in the zone in which its followers can run",
		Given(AnyPool()).And(Pods("db", 1, "cpu: 1", ""), Web(8, "nodeSelector: {"+ZoneKey+": c}, "+Affinity(Near(ZoneKey, "db")))), ZoneKey, "", 9),
	Entry("keeps a preference beside one that cannot be met", Given(AnyPool()).And(Web(8, Affinity(
		"nodeAffinity: {"+Preferred+": [{weight: 9, preference: {matchExpressions: ["+Is(ZoneKey, "In", "x")+"]}}]}, "+
			"podAntiAffinity: {"+Preferred+": [{weight: 1, podAffinityTerm: "+Term(HostKey, "web")+"}]}"))), HostKey, "web", 1, 1, 1, 1, 1, 1, 1, 1),
)

var _ = It("A few pods get the cheapest arrangement, where the first choice of each is dearer", func() {
	// Both spreads must use both zones. With two of each in the same one, no CPU is left over.
	spread := func(app string) string { return Spreads(Spreading(ZoneKey, app, "")) }
	plan := Given(TwoZones).And(Pods("web", 3, "cpu: 1", spread("web")), Pods("db", 3, "cpu: 1", spread("db"))).Plan()
	Expect(TypesOf(plan)).To(Equal([]string{"c2", "c4"}))
})

var _ = Describe("Provision", func() {
	It("gives a limited pool to the more important pods", func() {
		plan := Given(Pool("default", "limits: {cpu: 4}", "")).And(Pods("minor", 8, "cpu: 500m", ""), Pods("major", 2, "cpu: 2", "priority: 100")).Plan()
		Expect(CountBy(plan, v1.LabelNodePool, "major")).To(Equal(Counts{"default": 2}))
		Expect(Unplaced(plan)).To(Equal(8))
	})

	It("fills a reservation first, up to its count, and buys the rest in the same plan", func() {
		reserved := Catalog()
		typ, _ := lo.Find(reserved.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == "r2" })
		typ.Offerings = append(typ.Offerings, cloudprovider.Offering{
			Zone: "b", CapacityType: v1.CapacityTypeReserved, Price: 0.14, RankPrice: 1e-8,
			Labels: map[string]string{"cloud.test/reservation": "one"}, Allotment: &cloudprovider.Allotment{Label: "cloud.test/reservation", Left: 2},
		})
		c := Given(AnyPool()).Selling(reserved).And(Pods("web", 6, "cpu: 2", ""))
		plan := c.Plan()
		Expect(TypesOf(plan)).To(ConsistOf("r2", "r2", "c8"))

		again := c.Plus(claimsOf(plan)...).And(Pods("later", 1, "cpu: 2", "")).Plan()
		Expect(TypesOf(again)).To(ConsistOf("c2"))
	})

	It("uses the room on existing nodes before it buys any", func() {
		plan := Given(AnyPool(), Node("old", "a", 4)).And(Pods("base", 1, "cpu: 1", "").On("old"), Pods("web", 5, "cpu: 1", "")).Plan()
		Expect(CountBy(plan, HostKey, "web")).To(Equal(Counts{"old": 3, "new-0": 2}))
	})

	It("leaves an existing node's room to the pod that can go nowhere else", func() {
		plan := Given(AnyPool(), Node("old", "a", 2)).And(Pods("big", 1, "cpu: 2", ""), Pods("pinned", 1, "cpu: 1", "nodeSelector: {kubernetes.io/hostname: old}")).Plan()
		Expect(plan.Unplaced).To(BeEmpty())
	})

	DescribeTable("does not count on an existing node",
		func(change func(*corev1.Node), others ...runtime.Object) {
			old := Node("old", "a", 2)
			change(old)
			Expect(Given(AnyPool(), old).Plus(others...).And(Pods("web", 1, "cpu: 1500m", "")).Plan().Existing).To(BeEmpty())
		},
		Entry("that is cordoned", func(n *corev1.Node) { n.Spec.Unschedulable = true }),
		Entry("that is not ready", func(n *corev1.Node) {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		}),
		Entry("that is being deleted", func(n *corev1.Node) { deleting(n) }),
		Entry("whose daemon has yet to arrive", func(*corev1.Node) {}, DaemonSet("agent", "cpu: 1", "")),
	)

	It("keeps the room that kube-scheduler is freeing for another pod", func() {
		nominee := Pods("nominee", 1, "cpu: 2", "").With(func(pod *corev1.Pod) { pod.Status.NominatedNodeName = "old" })
		snap := Given(AnyPool(), Node("old", "a", 2)).And(nominee, Pods("web", 1, "cpu: 1", "")).State().Snapshot(time.Time{})
		plan, err := provision.Provision(context.Background(), snap, snap.Pending[1:], fit.Policy{})
		Expect(err).NotTo(HaveOccurred())
		Expect(TypesOf(plan)).To(ConsistOf("c2"))
	})

	It("buys nothing more for pods whose claims are on their way", func() {
		c := Given(AnyPool(), DaemonSet("agent", "cpu: 100m", "")).And(
			Pods("web", 40, "cpu: 700m, memory: 1Gi", Spreads(Spreading(ZoneKey, "web", ""))),
			Pods("db", 5, "cpu: 1, memory: 7Gi", Affinity(Apart(HostKey, "db"))))
		again := c.Plus(claimsOf(c.Plan())...).Plan()
		Expect(again.Nodes).To(BeEmpty())
		Expect(again.Unplaced).To(BeEmpty())
	})

	It("gives equal pods of different workloads to each node in turn", func() {
		plan := Given(Pool("default", "", Requiring(Is(CPUKey, "In", "4")))).And(Pods("one", 4, "cpu: 1", ""), Pods("two", 4, "cpu: 1", "")).Plan()
		Expect(lo.Values(CountBy(plan, HostKey, "one"))).To(ConsistOf(2, 2))
	})

	It("returns the context's error when cancelled", func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		snap := Given(AnyPool()).And(Pods("web", 1, "cpu: 1", "")).State().Snapshot(time.Time{})
		Expect(provision.Provision(ctx, snap, snap.Pending, fit.Policy{})).Error().To(MatchError(context.Canceled))
	})
})

func claimsOf(plan *provision.Plan) []runtime.Object {
	return lo.Map(plan.Nodes, func(n *nodeclaim.Planned, i int) runtime.Object {
		claim := n.Claim()
		claim.Name = fmt.Sprint(claim.GenerateName, i)
		return claim
	})
}

package scheduler_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

func web(count int, spec string) replicas { return pods("web", count, "cpu: 500m", spec) }

// expectWeb checks where the pods of app web go, and how many have no place.
func expectWeb(c cluster, key string, want counts, left int) {
	GinkgoHelper()
	plan := c.plan()
	Expect(countBy(plan, key, "web")).To(Equal(want))
	Expect(unplaced(plan)).To(Equal(left))
}

var (
	byZone   = spreads(spreading(zoneKey, "web", ""))
	twoZones = pool("default", "", requiring(is(zoneKey, "In", "a", "b")))
)

var _ = DescribeTable("Topology spread", expectWeb,
	Entry("is even over the zones that can be launched", given(anyPool()).and(web(6, byZone)), zoneKey, counts{"a": 2, "b": 2, "c": 2}, 0),
	Entry("makes up for the pods that are running",
		given(anyPool(), node("x", "a", 1)).and(web(2, "").on("x"), web(4, byZone)), zoneKey, counts{"b": 2, "c": 2}, 0),
	Entry("does not count terminating pods, or another namespace's",
		given(anyPool(), node("x", "a", 2)).and(
			web(2, "").on("x").with(func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }), web(2, "").on("x").in("other"), web(3, byZone)),
		zoneKey, counts{"a": 1, "b": 1, "c": 1}, 0),
	Entry("counts only the pod's own release under matchLabelKeys",
		given(anyPool(), node("x", "a", 1)).and(web(2, "").on("x").labelled("release", "blue"),
			web(3, spreads(spreading(zoneKey, "web", "matchLabelKeys: [release, absent]"))).labelled("release", "green")),
		zoneKey, counts{"a": 1, "b": 1, "c": 1}, 0),
	Entry("is shared by workloads with one selector",
		given(anyPool()).and(web(4, byZone), pods("canary", 2, "cpu: 1", byZone).labelled("app", "web")), zoneKey, counts{"a": 2, "b": 2, "c": 2}, 0),
	Entry("stops at maxSkew with fewer domains than minDomains",
		given(twoZones).and(web(5, spreads(spreading(zoneKey, "web", "minDomains: 3")))), zoneKey, counts{"a": 1, "b": 1}, 3),
	Entry("ignores a zone that a pool names and nothing sells",
		given(anyPool(), pool("typo", "", requiring(is(zoneKey, "In", "x")))).and(web(6, byZone)), zoneKey, counts{"a": 2, "b": 2, "c": 2}, 0),
	Entry("ignores a zone that only a pool the pod cannot use offers",
		given(twoZones, pool("gpu", "", "taints: [{key: gpu, effect: NoSchedule}]")).and(web(6, byZone)), zoneKey, counts{"a": 3, "b": 3}, 0),
	Entry("counts a tainted node's zone by default",
		given(twoZones, tainted(node("x", "c", 8))).and(web(6, byZone)), zoneKey, counts{"a": 1, "b": 1}, 4),
	Entry("leaves out a tainted node's zone when taints are honoured",
		given(twoZones, tainted(node("x", "c", 8))).and(web(6, spreads(spreading(zoneKey, "web", "nodeTaintsPolicy: Honor")))), zoneKey, counts{"a": 3, "b": 3}, 0),
	Entry("leaves out zones that the pod does not select by default",
		given(anyPool(), node("x", "c", 8)).and(web(4, byZone+", nodeSelector: {topology.kubernetes.io/zone: a}")), zoneKey, counts{"a": 4}, 0),
	Entry("counts those zones when affinity is ignored",
		given(anyPool(), node("x", "c", 8)).and(web(4, spreads(spreading(zoneKey, "web", "nodeAffinityPolicy: Ignore"))+", nodeSelector: {topology.kubernetes.io/zone: a}")),
		zoneKey, counts{"a": 1}, 3),
	Entry("works over capacity types",
		given(anyPool()).selling(catalog(v1.CapacityTypeSpot, v1.CapacityTypeOnDemand)).and(web(4, spreads(spreading(v1.LabelCapacityType, "web", "")))),
		v1.LabelCapacityType, counts{"spot": 2, "on-demand": 2}, 0),
	Entry("works over a pool's custom label",
		given(pool("default", "", requiring(is("rack", "In", "1", "2")))).and(web(4, spreads(spreading("rack", "web", "")))), "rack", counts{"1": 2, "2": 2}, 0),
	Entry("holds on two keys at once",
		given(anyPool()).selling(catalog(v1.CapacityTypeSpot, v1.CapacityTypeOnDemand)).
			and(web(12, spreads(spreading(zoneKey, "web", ""), spreading(v1.LabelCapacityType, "web", "")))), zoneKey, counts{"a": 4, "b": 4, "c": 4}, 0),
	Entry("caps the pods on a host at maxSkew",
		given(anyPool()).and(web(3, spreads(spreading(hostKey, "web", "")))), hostKey, counts{"new-0": 1, "new-1": 1, "new-2": 1}, 0),
	Entry("goes to a lighter pool for the zones that the heavier lacks",
		given(pool("first", "weight: 10", requiring(is(zoneKey, "In", "a"))), anyPool()).and(web(6, byZone)), v1.LabelNodePool, counts{"first": 2, "default": 4}, 0),
	Entry("is not collapsed into one zone to fit more pods under a limit",
		given(pool("default", "limits: {cpu: 4}", "")).and(web(8, byZone+", "+onNodes(anyOf(is(familyKey, "In", "c"))))), familyKey, counts{"c": 2}, 6),
	Entry("applies by default to a Service's pods",
		given(anyPool(), decode[corev1.Service]("{metadata: {namespace: default, name: web}, spec: {selector: {app: web}}}")).and(web(3, "")).under(defaultSpread),
		zoneKey, counts{"a": 1, "b": 1, "c": 1}, 0),
	Entry("does not apply by default to a pod that nothing selects", given(anyPool()).and(web(3, "")).under(defaultSpread), hostKey, counts{"new-0": 3}, 0),
)

var defaultSpread = scheduler.Policy{DefaultSpreads: []corev1.TopologySpreadConstraint{{TopologyKey: zoneKey, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule}}}

func tainted(n *corev1.Node) *corev1.Node {
	n.Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
	return n
}

func inZone(zone string) string { return fmt.Sprintf("nodeSelector: {%s: %s}", zoneKey, zone) }

var _ = DescribeTable("Pod affinity and anti-affinity", expectWeb,
	Entry("zonal anti-affinity is placed in one plan", given(anyPool()).and(web(5, affinity(apart(zoneKey, "web")))), zoneKey, counts{"a": 1, "b": 1, "c": 1}, 2),
	Entry("a running pod's anti-affinity keeps others out of its zone",
		given(twoZones, node("x", "a", 8)).and(pods("db", 1, "cpu: 1", affinity(apart(zoneKey, "web"))).on("x"), web(2, "")), zoneKey, counts{"b": 2}, 0),
	Entry("a planned pod's anti-affinity does too",
		given(twoZones).and(pods("db", 1, "cpu: 100m", affinity(apart(zoneKey, "web"))+", "+inZone("a")), web(4, "")), zoneKey, counts{"b": 4}, 0),
	Entry("a pod follows a running one to its zone",
		given(anyPool(), node("x", "c", 1)).and(pods("db", 1, "cpu: 1", "").on("x"), web(2, affinity(near(zoneKey, "db")))), zoneKey, counts{"c": 2}, 0),
	Entry("a pending pod is put where its followers can run",
		given(anyPool()).and(pods("db", 1, "cpu: 1", ""), web(2, affinity(near(zoneKey, "db"))+", "+inZone("c"))), zoneKey, counts{"c": 2}, 0),
	Entry("a pod with nobody to follow has no place", given(anyPool()).and(web(2, affinity(near(zoneKey, "db")))), zoneKey, counts{}, 2),
	Entry("pods that follow each other share one node", given(anyPool()).and(web(9, affinity(near(hostKey, "web")))), hostKey, counts{"new-0": 9}, 0),
	Entry("and do not start on a node too small for them all",
		given(anyPool(), node("x", "a", 1)).and(web(9, affinity(near(hostKey, "web")))), hostKey, counts{"new-0": 9}, 0),
	Entry("each of several hosts gets one pod beside its cache",
		given(anyPool()).and(pods("cache", 3, "cpu: 2", affinity(apart(hostKey, "cache"))), web(3, affinity(near(hostKey, "cache")+", "+apart(hostKey, "web")))),
		hostKey, counts{"new-0": 1, "new-1": 1, "new-2": 1}, 0),
	Entry("a daemon pod satisfies affinity on a new node",
		given(anyPool(), daemonSet("agent", "cpu: 100m", "nodeSelector: {kubernetes.io/arch: arm64}")).and(web(2, affinity(near(hostKey, "agent")))), familyKey, counts{"g": 2}, 0),
	Entry("a term sees only its own namespace by default",
		given(anyPool(), node("x", "c", 1)).and(pods("db", 1, "cpu: 1", "").on("x").in("data"), web(1, affinity(near(zoneKey, "db")))), zoneKey, counts{}, 1),
	Entry("a term sees the namespaces that it selects",
		given(anyPool(), node("x", "c", 1), decode[corev1.Namespace]("{metadata: {name: data, labels: {tier: storage}}}")).and(
			pods("db", 1, "cpu: 1", "").on("x").in("data"),
			web(1, affinity(fmt.Sprintf("podAffinity: {%s: [{topologyKey: %s, labelSelector: {matchLabels: {app: db}}, namespaceSelector: {matchLabels: {tier: storage}}}]}", required, zoneKey)))),
		zoneKey, counts{"c": 1}, 0),
)

func listening(port string) string { return "containers: [{ports: [" + port + "]}]" }

var _ = DescribeTable("Host ports",
	func(first, second string, nodes int) {
		plan := given(anyPool()).and(pods("one", 1, "cpu: 100m", first), pods("two", 1, "cpu: 100m", second)).plan()
		Expect(plan.Unplaced).To(BeEmpty())
		Expect(plan.Nodes).To(HaveLen(nodes))
	},
	Entry("clash on one port and protocol", listening("{hostPort: 80}"), listening("{hostPort: 80, protocol: TCP}"), 2),
	Entry("do not clash across protocols", listening("{hostPort: 80}"), listening("{hostPort: 80, protocol: UDP}"), 1),
	Entry("do not clash across addresses", listening("{hostPort: 80, hostIP: 127.0.0.1}"), listening("{hostPort: 80, hostIP: 127.0.0.2}"), 1),
	Entry("clash when one takes every address", listening("{hostPort: 80, hostIP: 127.0.0.1}"), listening("{hostPort: 80, hostIP: 0.0.0.0}"), 2),
	Entry("count a sidecar's", listening("{hostPort: 80}"), "initContainers: [{restartPolicy: Always, ports: [{hostPort: 80}]}]", 2),
	Entry("do not count an init container's", listening("{hostPort: 80}"), "initContainers: [{ports: [{hostPort: 80}]}]", 1),
)

// preferring takes expressions in descending order of weight.
func preferring(expressions ...string) string {
	return preferred + ": " + flow(lo.Map(expressions, func(e string, i int) string {
		return fmt.Sprintf("{weight: %d, preference: {matchExpressions: [%s]}}", 100-i, e)
	})...)
}

func onNodes(parts string) string { return affinity("nodeAffinity: {" + parts + "}") }

const instanceTypeKey = corev1.LabelInstanceTypeStable

var softly = "topologySpreadConstraints: [{topologyKey: " + zoneKey + ", maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]"

var _ = DescribeTable("Preferences", expectWeb,
	Entry("hold together when they can",
		given(anyPool()).and(web(1, onNodes(preferring(is(familyKey, "In", "r"), is(cpuKey, "In", "8"))))), instanceTypeKey, counts{"r8": 1}, 0),
	Entry("give up the lighter of two that conflict",
		given(anyPool()).and(web(1, onNodes(preferring(is(familyKey, "In", "r"), is(familyKey, "In", "m"))))), familyKey, counts{"r": 1}, 0),
	Entry("keep a lighter one when the heavier cannot be met",
		given(anyPool()).and(web(1, onNodes(preferring(is(v1.LabelNodePool, "DoesNotExist"), is(familyKey, "In", "m"))))), familyKey, counts{"m": 1}, 0),
	Entry("never use up the required alternatives",
		given(anyPool()).and(web(1, onNodes(anyOf(is(familyKey, "In", "r"), is(familyKey, "In", "x"))+", "+preferring(is(zoneKey, "In", "nowhere"))))), familyKey, counts{"r": 1}, 0),
	Entry("do not override a hard spread",
		given(anyPool()).and(web(6, byZone+", "+onNodes(preferring(is(zoneKey, "In", "a"))))), zoneKey, counts{"a": 2, "b": 2, "c": 2}, 0),
	Entry("spread pods that would like to be", given(anyPool()).and(web(3, softly)), zoneKey, counts{"a": 1, "b": 1, "c": 1}, 0),
	Entry("give up a spread that cannot hold",
		given(pool("default", "", requiring(is(zoneKey, "In", "a"))), tainted(node("x", "c", 8))).and(web(3, softly)), zoneKey, counts{"a": 3}, 0),
	Entry("avoid a PreferNoSchedule taint at some cost",
		given(pool("cheap", "", "taints: [{key: shy, effect: PreferNoSchedule}]"), pool("dear", "", requiring(is(familyKey, "In", "r")))).and(web(1, "")),
		v1.LabelNodePool, counts{"dear": 1}, 0),
	Entry("accept that taint when there is nothing else",
		given(pool("cheap", "", "taints: [{key: shy, effect: PreferNoSchedule}]")).and(web(1, "")), v1.LabelNodePool, counts{"cheap": 1}, 0),
	Entry("have no effect when ignored",
		given(anyPool()).and(web(3, softly+", "+onNodes(preferring(is(familyKey, "In", "r"))))).under(scheduler.Policy{IgnorePreferences: true}),
		instanceTypeKey, counts{"c2": 3}, 0),
)

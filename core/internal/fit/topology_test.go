package fit_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

// expectWeb checks where the pods of app web go, and how many have no place.
func expectWeb(c Cluster, key string, want Counts, left int) {
	GinkgoHelper()
	plan := c.Plan()
	Expect(CountBy(plan, key, "web")).To(Equal(want))
	Expect(Unplaced(plan)).To(Equal(left))
}

var _ = DescribeTable("Topology spread", expectWeb,
	Entry("is even over the zones that can be launched", Given(AnyPool()).And(Web(6, ByZone)), ZoneKey, Counts{"a": 2, "b": 2, "c": 2}, 0),
	Entry("makes up for the pods that are running",
		Given(AnyPool(), Node("x", "a", 1)).And(Web(2, "").On("x"), Web(4, ByZone)), ZoneKey, Counts{"b": 2, "c": 2}, 0),
	Entry("does not count terminating pods, or another namespace's",
		Given(AnyPool(), Node("x", "a", 2)).And(
			Web(2, "").On("x").With(func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }), Web(2, "").On("x").In("other"), Web(3, ByZone)),
		ZoneKey, Counts{"a": 1, "b": 1, "c": 1}, 0),
	Entry("counts only the pod's own release under matchLabelKeys",
		Given(AnyPool(), Node("x", "a", 1)).And(Web(2, "").On("x").Labelled("release", "blue"),
			Web(3, Spreads(Spreading(ZoneKey, "web", "matchLabelKeys: [release, absent]"))).Labelled("release", "green")),
		ZoneKey, Counts{"a": 1, "b": 1, "c": 1}, 0),
	Entry("is shared by workloads with one selector",
		Given(AnyPool()).And(Web(4, ByZone), Pods("canary", 2, "cpu: 1", ByZone).Labelled("app", "web")), ZoneKey, Counts{"a": 2, "b": 2, "c": 2}, 0),
	Entry("stops at maxSkew with fewer domains than minDomains",
		Given(TwoZones).And(Web(5, Spreads(Spreading(ZoneKey, "web", "minDomains: 3")))), ZoneKey, Counts{"a": 1, "b": 1}, 3),
	Entry("ignores a zone that a pool names and nothing sells",
		Given(AnyPool(), Pool("typo", "", Requiring(Is(ZoneKey, "In", "x")))).And(Web(6, ByZone)), ZoneKey, Counts{"a": 2, "b": 2, "c": 2}, 0),
	Entry("ignores a zone that only a pool the pod cannot use offers",
		Given(TwoZones, Pool("gpu", "", "taints: [{key: gpu, effect: NoSchedule}]")).And(Web(6, ByZone)), ZoneKey, Counts{"a": 3, "b": 3}, 0),
	Entry("counts a tainted node's zone by default",
		Given(TwoZones, Tainted(Node("x", "c", 8))).And(Web(6, ByZone)), ZoneKey, Counts{"a": 1, "b": 1}, 4),
	Entry("leaves out a tainted node's zone when taints are honoured",
		Given(TwoZones, Tainted(Node("x", "c", 8))).And(Web(6, Spreads(Spreading(ZoneKey, "web", "nodeTaintsPolicy: Honor")))), ZoneKey, Counts{"a": 3, "b": 3}, 0),
	Entry("leaves out zones that the pod does not select by default",
		Given(AnyPool(), Node("x", "c", 8)).And(Web(4, ByZone+", nodeSelector: {topology.kubernetes.io/zone: a}")), ZoneKey, Counts{"a": 4}, 0),
	Entry("counts those zones when affinity is ignored",
		Given(AnyPool(), Node("x", "c", 8)).And(Web(4, Spreads(Spreading(ZoneKey, "web", "nodeAffinityPolicy: Ignore"))+", nodeSelector: {topology.kubernetes.io/zone: a}")),
		ZoneKey, Counts{"a": 1}, 3),
	Entry("works over capacity types",
		Given(AnyPool()).Selling(Catalog(v1.CapacityTypeSpot, v1.CapacityTypeOnDemand)).And(Web(4, Spreads(Spreading(v1.LabelCapacityType, "web", "")))),
		v1.LabelCapacityType, Counts{"spot": 2, "on-demand": 2}, 0),
	Entry("works over a pool's custom label",
		Given(Pool("default", "", Requiring(Is("rack", "In", "1", "2")))).And(Web(4, Spreads(Spreading("rack", "web", "")))), "rack", Counts{"1": 2, "2": 2}, 0),
	Entry("holds on two keys at once",
		Given(AnyPool()).Selling(Catalog(v1.CapacityTypeSpot, v1.CapacityTypeOnDemand)).
			And(Web(12, Spreads(Spreading(ZoneKey, "web", ""), Spreading(v1.LabelCapacityType, "web", "")))), ZoneKey, Counts{"a": 4, "b": 4, "c": 4}, 0),
	Entry("caps the pods on a host at maxSkew",
		Given(AnyPool()).And(Web(3, Spreads(Spreading(HostKey, "web", "")))), HostKey, Counts{"new-0": 1, "new-1": 1, "new-2": 1}, 0),
	Entry("goes to a lighter pool for the zones that the heavier lacks",
		Given(Pool("first", "weight: 10", Requiring(Is(ZoneKey, "In", "a"))), AnyPool()).And(Web(6, ByZone)), v1.LabelNodePool, Counts{"first": 2, "default": 4}, 0),
	Entry("is not collapsed into one zone to fit more pods under a limit",
		Given(Pool("default", "limits: {cpu: 4}", "")).And(Web(8, ByZone+", "+OnNodes(AnyOf(Is(FamilyKey, "In", "c"))))), FamilyKey, Counts{"c": 2}, 6),
	Entry("applies by default to a Service's pods",
		Given(AnyPool(), Decode[corev1.Service]("{metadata: {namespace: default, name: web}, spec: {selector: {app: web}}}")).And(Web(3, "")).Under(defaultSpread),
		ZoneKey, Counts{"a": 1, "b": 1, "c": 1}, 0),
	Entry("does not apply by default to a pod that nothing selects", Given(AnyPool()).And(Web(3, "")).Under(defaultSpread), HostKey, Counts{"new-0": 3}, 0),
)

var defaultSpread = fit.Policy{DefaultSpreads: []corev1.TopologySpreadConstraint{{TopologyKey: ZoneKey, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule}}}

func inZone(zone string) string { return fmt.Sprintf("nodeSelector: {%s: %s}", ZoneKey, zone) }

var _ = DescribeTable("Pod affinity and anti-affinity", expectWeb,
	Entry("zonal anti-affinity is placed in one plan", Given(AnyPool()).And(Web(5, Affinity(Apart(ZoneKey, "web")))), ZoneKey, Counts{"a": 1, "b": 1, "c": 1}, 2),
	Entry("a running pod's anti-affinity keeps others out of its zone",
		Given(TwoZones, Node("x", "a", 8)).And(Pods("db", 1, "cpu: 1", Affinity(Apart(ZoneKey, "web"))).On("x"), Web(2, "")), ZoneKey, Counts{"b": 2}, 0),
	Entry("a planned pod's anti-affinity does too",
		Given(TwoZones).And(Pods("db", 1, "cpu: 100m", Affinity(Apart(ZoneKey, "web"))+", "+inZone("a")), Web(4, "")), ZoneKey, Counts{"b": 4}, 0),
	Entry("a pod follows a running one to its zone",
		Given(AnyPool(), Node("x", "c", 1)).And(Pods("db", 1, "cpu: 1", "").On("x"), Web(2, Affinity(Near(ZoneKey, "db")))), ZoneKey, Counts{"c": 2}, 0),
	Entry("a pending pod is put where its followers can run",
		Given(AnyPool()).And(Pods("db", 1, "cpu: 1", ""), Web(2, Affinity(Near(ZoneKey, "db"))+", "+inZone("c"))), ZoneKey, Counts{"c": 2}, 0),
	Entry("a pod with nobody to follow has no place", Given(AnyPool()).And(Web(2, Affinity(Near(ZoneKey, "db")))), ZoneKey, Counts{}, 2),
	Entry("pods that follow each other share one node", Given(AnyPool()).And(Web(9, Affinity(Near(HostKey, "web")))), HostKey, Counts{"new-0": 9}, 0),
	Entry("and do not start on a node too small for them all",
		Given(AnyPool(), Node("x", "a", 1)).And(Web(9, Affinity(Near(HostKey, "web")))), HostKey, Counts{"new-0": 9}, 0),
	Entry("each of several hosts gets one pod beside its cache",
		Given(AnyPool()).And(Pods("cache", 3, "cpu: 2", Affinity(Apart(HostKey, "cache"))), Web(3, Affinity(Near(HostKey, "cache")+", "+Apart(HostKey, "web")))),
		HostKey, Counts{"new-0": 1, "new-1": 1, "new-2": 1}, 0),
	Entry("a daemon pod satisfies affinity on a new node",
		Given(AnyPool(), DaemonSet("agent", "cpu: 100m", "nodeSelector: {kubernetes.io/arch: arm64}")).And(Web(2, Affinity(Near(HostKey, "agent")))), FamilyKey, Counts{"g": 2}, 0),
	Entry("a term sees only its own namespace by default",
		Given(AnyPool(), Node("x", "c", 1)).And(Pods("db", 1, "cpu: 1", "").On("x").In("data"), Web(1, Affinity(Near(ZoneKey, "db")))), ZoneKey, Counts{}, 1),
	Entry("a term sees the namespaces that it selects",
		Given(AnyPool(), Node("x", "c", 1), Decode[corev1.Namespace]("{metadata: {name: data, labels: {tier: storage}}}")).And(
			Pods("db", 1, "cpu: 1", "").On("x").In("data"),
			Web(1, Affinity(fmt.Sprintf("podAffinity: {%s: [{topologyKey: %s, labelSelector: {matchLabels: {app: db}}, namespaceSelector: {matchLabels: {tier: storage}}}]}", Required, ZoneKey)))),
		ZoneKey, Counts{"c": 1}, 0),
)

var _ = DescribeTable("Host ports",
	func(first, second string, nodes int) {
		plan := Given(AnyPool()).And(Pods("one", 1, "cpu: 100m", first), Pods("two", 1, "cpu: 100m", second)).Plan()
		Expect(plan.Unplaced).To(BeEmpty())
		Expect(plan.Nodes).To(HaveLen(nodes))
	},
	Entry("clash on one port and protocol", Listening("{hostPort: 80}"), Listening("{hostPort: 80, protocol: TCP}"), 2),
	Entry("do not clash across protocols", Listening("{hostPort: 80}"), Listening("{hostPort: 80, protocol: UDP}"), 1),
	Entry("do not clash across addresses", Listening("{hostPort: 80, hostIP: 127.0.0.1}"), Listening("{hostPort: 80, hostIP: 127.0.0.2}"), 1),
	Entry("clash when one takes every address", Listening("{hostPort: 80, hostIP: 127.0.0.1}"), Listening("{hostPort: 80, hostIP: 0.0.0.0}"), 2),
	Entry("count a sidecar's", Listening("{hostPort: 80}"), "initContainers: [{restartPolicy: Always, ports: [{hostPort: 80}]}]", 2),
	Entry("do not count an init container's", Listening("{hostPort: 80}"), "initContainers: [{ports: [{hostPort: 80}]}]", 1),
)

// preferring takes expressions in descending order of weight.
func preferring(expressions ...string) string {
	return Preferred + ": " + Flow(lo.Map(expressions, func(e string, i int) string {
		return fmt.Sprintf("{weight: %d, preference: {matchExpressions: [%s]}}", 100-i, e)
	})...)
}

var softly = "topologySpreadConstraints: [{topologyKey: " + ZoneKey + ", maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]"

var _ = DescribeTable("Preferences", expectWeb,
	Entry("hold together when they can",
		Given(AnyPool()).And(Web(1, OnNodes(preferring(Is(FamilyKey, "In", "r"), Is(CPUKey, "In", "8"))))), InstanceTypeKey, Counts{"r8": 1}, 0),
	Entry("give up the lighter of two that conflict",
		Given(AnyPool()).And(Web(1, OnNodes(preferring(Is(FamilyKey, "In", "r"), Is(FamilyKey, "In", "m"))))), FamilyKey, Counts{"r": 1}, 0),
	Entry("keep a lighter one when the heavier cannot be met",
		Given(AnyPool()).And(Web(1, OnNodes(preferring(Is(v1.LabelNodePool, "DoesNotExist"), Is(FamilyKey, "In", "m"))))), FamilyKey, Counts{"m": 1}, 0),
	Entry("never use up the required alternatives",
		Given(AnyPool()).And(Web(1, OnNodes(AnyOf(Is(FamilyKey, "In", "r"), Is(FamilyKey, "In", "x"))+", "+preferring(Is(ZoneKey, "In", "nowhere"))))), FamilyKey, Counts{"r": 1}, 0),
	Entry("do not override a hard spread",
		Given(AnyPool()).And(Web(6, ByZone+", "+OnNodes(preferring(Is(ZoneKey, "In", "a"))))), ZoneKey, Counts{"a": 2, "b": 2, "c": 2}, 0),
	Entry("spread pods that would like to be", Given(AnyPool()).And(Web(3, softly)), ZoneKey, Counts{"a": 1, "b": 1, "c": 1}, 0),
	Entry("give up a spread that cannot hold",
		Given(Pool("default", "", Requiring(Is(ZoneKey, "In", "a"))), Tainted(Node("x", "c", 8))).And(Web(3, softly)), ZoneKey, Counts{"a": 3}, 0),
	Entry("avoid a PreferNoSchedule taint at some cost",
		Given(Pool("cheap", "", "taints: [{key: shy, effect: PreferNoSchedule}]"), Pool("dear", "", Requiring(Is(FamilyKey, "In", "r")))).And(Web(1, "")),
		v1.LabelNodePool, Counts{"dear": 1}, 0),
	Entry("accept that taint when there is nothing else",
		Given(Pool("cheap", "", "taints: [{key: shy, effect: PreferNoSchedule}]")).And(Web(1, "")), v1.LabelNodePool, Counts{"cheap": 1}, 0),
	Entry("have no effect when ignored",
		Given(AnyPool()).And(Web(3, softly+", "+OnNodes(preferring(Is(FamilyKey, "In", "r"))))).Under(fit.Policy{IgnorePreferences: true}),
		InstanceTypeKey, Counts{"c2": 3}, 0),
)

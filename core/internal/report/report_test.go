package report_test

import (
	"context"
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/exposure"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
)

var _ = DescribeTableSubtree("A report that is", func(method report.Method) {
	by := func(in report.Input) *report.Report {
		GinkgoHelper()
		in.Method = method
		return reportOn(in)
	}

	It("gives the exposure of today's fleet and of the settled one", func() {
		// The pods ask to share a node, and do once they have moved.
		together := Affinity(Near(HostKey, "web"))
		pod := func(name, node string) *corev1.Pod {
			return with(web(name, node, 0, together), func(p *corev1.Pod) { p.Labels = lo.Assign(p.Labels, map[string]string{"app": "web"}) })
		}
		r := by(inputOf(objects{Bought("n1", "", "m8"), pod("p1", "n1"), Bought("n2", "", "m8"), pod("p2", "n2")}))
		Expect(r.CurrentExposure[exposure.OneNode]).To(Equal(exposure.Loss{Pods: 1, PodsIn: "n1"}))
		Expect(r.SettledExposure[exposure.OneNode]).To(And(HaveField("Pods", 2), HaveField("Replicated", 1), HaveField("Examples", ConsistOf("shop/web"))))
	})

	It("counts on a pod of a node with no price to keep its workload up", func() {
		r := by(inputOf(objects{Bought("n1", "", "m8"), web("p1", "n1", 1, ""), Bought("odd", "", "x8"), web("p2", "odd", 1, "")}))
		Expect(r.Unpriced).To(HaveLen(1))
		Expect([]exposure.Loss{r.CurrentExposure[exposure.OneNode], r.SettledExposure[exposure.OneNode]}).To(HaveEach(And(HaveField("Pods", 1), HaveField("Workloads", 0))))
	})

	DescribeTable("settles",
		func(cluster objects, now, settled int, pins ...string) {
			r := by(inputOf(cluster))
			Expect([]float64{r.CurrentCost, r.SettledCost - r.Margin}).To(HaveExactElements(about(float64(now)), about(float64(settled))))
			Expect(r.Warnings).NotTo(ContainElement(ContainSubstring("left out")))
			Expect(lo.Map(r.Pins, func(p report.Pin, _ int) string { return p.Kind + " " + p.Subject })).To(ConsistOf(pins))
		},
		Entry("nodes and pods alone on smaller nodes", two(), 10, 2),
		Entry("a pool's nodes that have no NodeClaims", pooled("", ""), 10, 2),
		Entry("within the pool's requirements", pooled("", onlyLarge), 10, 5),
		Entry("other nodes into pools that have none", two(Pool("general", "", "")), 10, 2),
		Entry("around a pod that must not be disrupted", annotating(two(), "p1", v1.AnnotationDoNotDisrupt, "true"), 10, 5, "Annotation shop/web"),
		Entry("around a node that must not be disrupted", annotating(two(), "n1", v1.AnnotationDoNotDisrupt, "true"), 10, 5, "Annotation node n1"),
		Entry("around a pod that is not safe to evict", annotating(two(), "p1", "cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), 10, 5, "Annotation shop/web"),
		Entry("nowhere under a PDB that allows nothing", two(closedPDB()), 10, 10, "PodDisruptionBudget shop/guard"),
		Entry("nowhere under WhenEmpty", pooled("disruption: {consolidationPolicy: WhenEmpty}", ""), 10, 10, "Policy NodePool general"),
		Entry("nowhere under consolidateAfter: Never", pooled("disruption: {consolidateAfter: Never}", ""), 10, 10, "Policy NodePool general"),
		Entry("nowhere under a budget of 0", pooled(`disruption: {budgets: [{nodes: "0"}]}`, ""), 10, 10, "Policy NodePool general"),
		Entry("nowhere in a static pool", pooled("replicas: 2", ""), 10, 10, "Policy NodePool general"),
		Entry("past a wait and a budget's schedule",
			pooled(`disruption: {consolidateAfter: 24h, budgets: [{nodes: "0", schedule: "@daily", duration: 22h}]}`, ""), 10, 2),
		Entry("around nodes that are outside the pools", twoIn("general", "", Pool("general", "", "")), 10, 5, "Unmanaged nodes"),
		Entry("around the control plane",
			objects{Bought("n1", "", "m8", "node-role.kubernetes.io/control-plane", "true"), web("p1", "n1", 1, "")}, 5, 5, "Unmanaged control plane"),
		Entry("around a pod that only its own node can take",
			objects{Bought("n1", "", "m8"), web("p1", "n1", 1, "nodeSelector: {kubernetes.io/hostname: n1}")}, 5, 5, "Constraint shop/web"),
		Entry("around a pod that selects one instance type",
			objects{Bought("n1", "", "m8"), web("p1", "n1", 1, "nodeSelector: {node.kubernetes.io/instance-type: m8}")}, 5, 5, "Constraint shop/web"),
		Entry("on a node for each pod that has a host port", objects{
			Bought("n1", "", "m8"), web("p1", "n1", 1, Listening("{hostPort: 80}")), Bought("n2", "", "m8"), web("p2", "n2", 1, Listening("{hostPort: 80}")),
		}, 10, 2, "Constraint shop/web"),
		Entry("with a node's own labels and taints", objects{
			with(Bought("n1", "", "m8", "team", "red"), func(n *corev1.Node) {
				n.Spec.Taints = []corev1.Taint{{Key: "red", Effect: corev1.TaintEffectNoSchedule}}
			}),
			web("p1", "n1", 1, "nodeSelector: {team: red}, tolerations: [{key: red, operator: Exists}]"), Bought("n2", "", "m8"), web("p2", "n2", 1, ""),
		}, 10, 2),
		Entry("with room for a daemon that only its pods show", objects{
			Bought("n1", "", "m8"), web("p1", "n1", 2, ""), with(web("agent", "n1", 1, ""), func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" }),
		}, 5, 5),
		Entry("with room for a DaemonSet", objects{Bought("n1", "", "m8"), web("p1", "n1", 1, ""), DaemonSet("agent", "cpu: 1", "")}, 5, 1),
		Entry("a pod whose volume is not in the input",
			objects{Bought("n1", "", "m8"), web("p1", "n1", 1, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")}, 5, 1),
		Entry("with the room that a buffer keeps", two(buffer("spare"), Decode[appsv1.Deployment](
			`{metadata: {name: spare, namespace: shop}, spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 2}}}]}}}}`)), 10, 4),
		Entry("without a node that is empty", two(Bought("n3", "", "m8")), 15, 2),
		Entry("at an overlay's prices", two(Decode[v1alpha1.NodeOverlay](
			`{metadata: {name: deal}, spec: {priceAdjustment: "-50%", requirements: [{key: node.kubernetes.io/instance-type, operator: Exists}]}}`)), 5, 1),
	)

	It("keeps what evictions would cost more than they save", func() {
		in := inputOf(two())
		in.Settings.EvictionCost = 6
		Expect(by(in).SettledCost).To(about(10))
	})

	It("pays for a commitment whether or not it is used", func() {
		in := inputOf(two())
		in.Settings.Commitments = *Decode[[]cloudprovider.Commitment]("[{name: larges, hourlyCost: 9, nodes: 3, " + onlyLarge + "}]")
		r := by(in)
		Expect([]float64{r.CurrentCost, r.SettledCost, r.Bound}).To(HaveEach(about(9)))
		Expect(r.Namespaces).To(ContainElement(And(HaveField("Name", "(unused commitments)"), HaveField("Cost", about(3)))))
	})

	It("stays between the bound and today's cost on generated clusters", func() {
		random := rand.New(rand.NewPCG(1, 2))
		for range 8 {
			var cluster objects
			for n := range 2 + random.IntN(6) {
				node := fmt.Sprint("n", n)
				cluster = append(cluster, Bought(node, "", "m8"))
				for k := range 1 + random.IntN(3) {
					spec := []string{"", "", "nodeSelector: {kubernetes.io/hostname: " + node + "}", Affinity(Apart(corev1.LabelHostname, "web"))}[random.IntN(4)]
					cluster = append(cluster, web(fmt.Sprint("p", n, "-", k), node, 1+random.IntN(2), spec))
				}
			}
			r := by(inputOf(cluster))
			Expect(r.Bound).To(BeNumerically(">=", float64(r.Pods)/2-1e-3), "a CPU costs $0.50 at the least")
		}
	})
}, Entry("simulated", report.Simulated), Entry("estimated", report.Estimated))

var _ = Describe("A report", func() {
	It("adds to an estimate what consolidation might leave unsaved, and says so", func() {
		in := inputOf(two())
		Expect(reportOn(in)).To(And(HaveField("Margin", BeZero()), HaveField("Caveats", BeEmpty())))
		in.Method, in.Settings.EvictionCost = report.Estimated, 0.1
		r := reportOn(in)
		Expect([]float64{r.SettledCost, r.Margin}).To(HaveExactElements(about(2.3), about(0.3)))
		Expect(r.Caveats).To(ContainElement(HavePrefix("The savings are estimates")))
	})

	It("says beside the totals that spot nodes count at the on-demand price", func() {
		cluster := objects{Bought("n1", "", "m8", v1.LabelCapacityType, "spot"), Bought("n2", "", "m8", v1.LabelCapacityType, "spot"), web("p1", "n1", 2, "")}
		Expect(reportOn(inputOf(cluster, sold("m8", 5, onSpot(5, 3)))).Caveats).To(ConsistOf(
			ContainSubstring("spot nodes (2 now, 1 settled)"), ContainSubstring("300% more than the lower bound, which leaves out: spot's need for variety")))
		Expect(reportOn(inputOf(cluster, sold("m8", 5, onSpot(3, 0)))).Caveats).NotTo(ContainElement(ContainSubstring("not known")))
	})

	DescribeTable("does not grow an inferred pool, and so move others' pods to it,",
		func(bargain *cloudprovider.InstanceType, key, value string) {
			cluster := two(Bought("n3", "", "g8", key, value), web("p3", "n3", 8, ""))
			Expect(reportOn(inputOf(cluster, sold("m2", 1), sold("m8", 5), bargain)).SettledCost).To(about(2.5))
		},
		Entry("if it is spot", sold("g8", 9, onSpot(0.5, 0)), v1.LabelCapacityType, "spot"),
		Entry("if it has another architecture", sold("g8", 0.5, func(t *cloudprovider.InstanceType) { t.Labels[corev1.LabelArchStable] = "arm64" }), corev1.LabelArchStable, "arm64"),
	)

	DescribeTable("buys a type that is dearer and no larger than another", func(spec string) {
		cluster := pooled("", "")
		cluster[2] = web("p1", "n1", 2, spec)
		fancy := sold("f2", 2, func(t *cloudprovider.InstanceType) { t.Labels["finish"] = "gold" })
		Expect(reportOn(inputOf(cluster, sold("m2", 1), fancy, sold("m8", 5))).SettledCost).To(about(3))
	},
		Entry("for a pod that selects it", "nodeSelector: {finish: gold}"),
		Entry("for a pod whose node affinity requires it", OnNodes(AnyOf(Is("finish", "Exists")))),
	)

	DescribeTable("lists a node with no price, and moves no pod onto it,", func(more ...*cloudprovider.InstanceType) {
		r := reportOn(inputOf(two(Bought("odd", "", "x8"), web("p3", "odd", 1, "")), append(more, sold("m2", 1), sold("m8", 5))...))
		Expect(r.Unpriced).To(ConsistOf(report.Unpriced{Name: "odd", InstanceType: "x8", Pods: 1, Reason: "the catalogue has no on-demand price for its type in a"}))
		Expect([]float64{r.CurrentCost, r.SettledCost}).To(HaveExactElements(about(10), about(2)))
	},
		Entry("if its type is not listed"),
		Entry("if its type is listed without a price", sold("x8", 0, func(t *cloudprovider.InstanceType) { t.Offerings[0].Unavailable = true })),
	)

	It("settles past a pause", func() {
		system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: model.PauseNamespace, Annotations: map[string]string{model.PauseKey(""): "an incident"}}}
		Expect(reportOn(inputOf(two(system))).SettledCost).To(about(2))
	})

	DescribeTable("shows pending pods apart, and keeps no node because their workload lacks them",
		func(more ...runtime.Object) {
			r := reportOn(inputOf(two(append(more, web("fits", "", 2, ""), web("huge", "", 64, ""))...)))
			Expect(r.SettledCost).To(about(2))
			Expect(r.Pending).To(Equal(report.Pending{Pods: 2, Cost: 1, Unplaced: 1}))
		},
		Entry("without their Deployment"),
		Entry("with it", Decode[appsv1.Deployment]("{metadata: {name: web, namespace: shop, uid: web}, spec: {replicas: 4}}")),
	)

	DescribeTable("settles again",
		func(cluster objects, name string) { Expect(whatIf(reportOn(inputOf(cluster)), name).Cost).To(about(2)) },
		Entry("without a PDB", two(closedPDB()), "unpin"),
		Entry("without an annotation", annotating(two(), "p1", v1.AnnotationDoNotDisrupt, "true"), "unpin"),
		Entry("without a pool's policy", pooled("disruption: {consolidationPolicy: WhenEmpty}", ""), "unpin"),
		Entry("with the other nodes in pools", twoIn("general", "", Pool("general", "", onlyLarge)), "adopt"),
	)

	It("offers no what-if that would empty a static pool", func() {
		Expect(reportOn(inputOf(pooled("replicas: 2", ""))).WhatIfs).To(BeEmpty())
	})

	It("tries each of the provider's changes, and says when it has to guess a price", func() {
		every := func(_, all []*cloudprovider.InstanceType) []*cloudprovider.InstanceType { return all }
		narrow := Requiring(Is(corev1.LabelInstanceTypeStable, "In", "m8"), Is(v1.LabelCapacityType, "In", "on-demand"))
		in := inputOf(pooled("", narrow), sold("m2", 1), sold("m8", 5, onSpot(5, 3)))
		in.Survey.Changes = []cloudprovider.Change{{Name: "sizes", Types: every}, {Name: "spot", CapacityType: v1.CapacityTypeSpot}}
		r := reportOn(in)
		Expect([]float64{r.SettledCost, whatIf(r, "sizes").Cost, whatIf(r, "spot").Cost}).To(HaveExactElements(about(5), about(2), about(3)))
		Expect(whatIf(r, "spot").Assumption).To(ContainSubstring("no spot prices"))
		in.Objects = pooled("", "")
		Expect(whatIf(reportOn(in), "sizes").Assumption).To(HavePrefix("It changes nothing"))
	})

	It("charges a node's price mostly to the pod that has its GPU", func() {
		node := with(Bought("n1", "", "m8"), func(n *corev1.Node) { n.Status.Allocatable = List("{cpu: 8, memory: 4Gi, pods: 9, cloud.test/gpu: 1}") })
		train := Pods("train", 1, "cpu: 4, memory: 2Gi, cloud.test/gpu: 1", "").On("n1")[0]
		Expect(reportOn(inputOf(objects{node, web("p1", "n1", 4, ""), train})).Namespaces).To(HaveExactElements(
			HaveField("Cost", about(5*7.0/8)), And(HaveField("Name", "shop"), HaveField("Cost", about(5*1.0/8)))))
	})

	DescribeTable("warns",
		func(object runtime.Object, saying string) {
			Expect(reportOn(inputOf(two(object))).Warnings).To(ContainElement(ContainSubstring(saying)))
		},
		Entry("of a pod whose node is not given", web("stray", "gone", 1, ""), "are left out: 1"),
		Entry("of a PDB without a status", Decode[policyv1.PodDisruptionBudget]("{metadata: {name: new, namespace: shop}}"), "has no status"),
		Entry("of a buffer without its workload", buffer("gone"), "CapacityBuffer shop/spare is left out"),
		Entry("of an overlay that is refused", Decode[v1alpha1.NodeOverlay](`{metadata: {name: bad}, spec: {capacity: {"no name": 1}}}`), "NodeOverlay bad is not used"),
	)

	DescribeTable("refuses input that would mislead",
		func(ctx context.Context, cluster objects, saying string) {
			Expect(report.Make(ctx, inputOf(cluster))).Error().To(MatchError(ContainSubstring(saying)))
		},
		Entry("if it has no pods", objects{Bought("n1", "", "m8")}, "nodes but no pods"),
		Entry("if it has no nodes", objects{web("p1", "", 1, "")}, "dovetail plan"),
	)
})

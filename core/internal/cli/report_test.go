package cli

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
)

// machine is a large node in zone a that no autoscaler of ours launched. It costs $5.
func machine(name string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}},
 spec: {}, status: {allocatable: {cpu: "8", memory: 32Gi, pods: "10"}}}
`, name)
}

// tenant is a pod of the Deployment shop/web. more is put at the start of its spec.
func tenant(name, node string, cpu int, more string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: shop, labels: {app: web, pod-template-hash: h},
 ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-h, uid: u, controller: true}]}, spec: {%s nodeName: "%s", %s}}
`, name, more, node, podSpec(cpu))
}

func savings(stdin string, args ...string) *report.Report {
	GinkgoHelper()
	r := run(stdin, append([]string{"report", "-f", "-", "-o", "json"}, args...)...)
	Expect(r.err).NotTo(HaveOccurred())
	got := parse[report.Report](r.stdout)
	Expect(got.SettledCost).To(And(BeNumerically("<=", got.CurrentCost), BeNumerically(">=", got.Bound)))
	for _, shares := range [][]report.Share{got.Namespaces, got.Workloads} {
		Expect(lo.SumBy(shares, func(s report.Share) float64 { return s.Cost })).To(about(got.CurrentCost))
	}
	return got
}

func about(cost float64) OmegaMatcher { return BeNumerically("~", cost, 1e-3) }

func whatIf(r *report.Report, name string) report.WhatIf {
	GinkgoHelper()
	found, ok := lo.Find(r.WhatIfs, func(w report.WhatIf) bool { return w.Name == name })
	Expect(ok).To(BeTrue(), "no what-if is named %s", name)
	return found
}

var _ = Describe("report", func() {
	// Each node would be better as a small one, at $1.
	two := machine("n1") + machine("n2") + tenant("p1", "n1", 2, "") + tenant("p2", "n2", 2, "")
	edit := func(old, new string) string { return strings.Replace(two, old, new, 1) }
	onP1 := func(annotation string) string { return edit("name: p1,", "name: p1, annotations: {"+annotation+"},") }
	pooled := strings.ReplaceAll(two, "labels: {kubernetes.io", "labels: {karpenter.sh/nodepool: general, kubernetes.io")
	poolWith := func(disruption string) string {
		return strings.Replace(pool(""), "spec: {template", "spec: {disruption: {"+disruption+"}, template", 1)
	}
	const guard = `---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: guard, namespace: shop}, spec: {selector: {matchLabels: {app: web}}},
 status: {observedGeneration: 1, disruptionsAllowed: 0}}
`

	for _, method := range []string{"simulated", "estimated"} {
		DescribeTable("settles, when "+method+",",
			func(input string, now, settled float64, pin string) {
				r := savings(input, "--method", method)
				Expect([]float64{r.CurrentCost, r.SettledCost - r.Margin}).To(HaveExactElements(about(now), about(settled)))
				Expect(r.Warnings).NotTo(ContainElement(ContainSubstring("left out")))
				Expect(strings.Join(lo.Map(r.Pins, func(p report.Pin, _ int) string { return p.Kind + " " + p.Subject }), "; ")).To(Equal(pin))
			},
			Entry("nodes and pods alone on smaller nodes", two, 10.0, 2.0, ""),
			Entry("a pool's nodes that have no claims", pool("")+pooled, 10.0, 2.0, ""),
			Entry("within the pool's requirements", pool("{key: node.kubernetes.io/instance-type, operator: In, values: [large]}")+pooled, 10.0, 5.0, ""),
			Entry("other nodes into pools that have none", class+pool("")+two, 10.0, 3.0, ""),
			Entry("around a pod that must not be disrupted", onP1(`karpenter.sh/do-not-disrupt: "true"`), 10.0, 5.0, "Annotation shop/web"),
			Entry("around a pod that is not safe to evict", onP1(`cluster-autoscaler.kubernetes.io/safe-to-evict: "false"`), 10.0, 5.0, "Annotation shop/web"),
			Entry("nowhere under a PDB that allows nothing", two+guard, 10.0, 10.0, "PodDisruptionBudget shop/guard"),
			Entry("nowhere under WhenEmpty", poolWith("consolidationPolicy: WhenEmpty")+pooled, 10.0, 10.0, "Policy NodePool general"),
			Entry("nowhere under a budget of 0", poolWith(`budgets: [{nodes: "0"}]`)+pooled, 10.0, 10.0, "Policy NodePool general"),
			Entry("past a wait and a budget's schedule", poolWith(`consolidateAfter: 24h, budgets: [{nodes: "0", schedule: "@daily", duration: 22h}]`)+pooled, 10.0, 2.0, ""),
			Entry("around nodes that are outside the pools", pool("")+edit("labels: {kubernetes.io", "labels: {karpenter.sh/nodepool: general, kubernetes.io"), 10.0, 5.0, "Unmanaged nodes"),
			Entry("around a pod that only its own node can take",
				machine("n1")+tenant("p1", "n1", 1, "nodeSelector: {kubernetes.io/hostname: n1},"), 5.0, 5.0, "Constraint shop/web"),
			Entry("with a node's own labels and taints",
				strings.NewReplacer("labels: {", "labels: {team: red, ", "spec: {}", "spec: {taints: [{key: red, effect: NoSchedule}]}").Replace(machine("n1"))+
					machine("n2")+tenant("p1", "n1", 1, "nodeSelector: {team: red}, tolerations: [{key: red, operator: Exists}],")+tenant("p2", "n2", 1, ""), 10.0, 2.0, ""),
			Entry("with room for a daemon that only its pods show",
				machine("n1")+tenant("p1", "n1", 2, "")+strings.Replace(tenant("agent", "n1", 1, ""), "ReplicaSet", "DaemonSet", 1), 5.0, 5.0, ""),
			Entry("a pod whose volume is not in the input",
				machine("n1")+tenant("p1", "n1", 1, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],"), 5.0, 1.0, ""),
			Entry("with the room that a buffer keeps", two+strings.Replace(deployment("spare", 0, 2), "name: spare", "name: spare, namespace: shop", 1)+`---
{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare, namespace: shop},
 spec: {replicas: 2, scalableRef: {apiGroup: apps, kind: Deployment, name: spare}}}`, 10.0, 4.0, ""),
			Entry("without a node that is empty", two+machine("n3"), 15.0, 2.0, ""),
			Entry("at an overlay's prices", two+`---
{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: deal}, spec: {priceAdjustment: "-50%",
 requirements: [{key: node.kubernetes.io/instance-type, operator: Exists}]}}`, 5.0, 1.0, ""),
		)

		It("keeps, when "+method+", what evictions would cost more than they save", func() {
			Expect(savings(two, "--method", method, "--eviction-cost", "6").SettledCost).To(about(10))
		})

		It("pays, when "+method+", for a commitment whether or not it is used", func() {
			file := tempFile("version: 1\ncommitments: [{name: larges, hourlyCost: 9, nodes: 3, requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [large]}]}]")
			r := savings(two, "--method", method, "--commitments", file)
			Expect([]float64{r.CurrentCost, r.SettledCost, r.Bound}).To(HaveEach(about(9)))
			Expect(r.Namespaces).To(ContainElement(MatchFields(IgnoreExtras, Fields{"Name": Equal("(unused commitments)"), "Cost": about(3)})))
		})

		It("stays, when "+method+", between the bound and today's cost on generated clusters", func() {
			random := rand.New(rand.NewPCG(1, 2))
			for range 8 {
				var input strings.Builder
				for n := range 2 + random.IntN(6) {
					input.WriteString(machine(fmt.Sprint("n", n)))
					for k := range 1 + random.IntN(3) {
						more := []string{"", "", fmt.Sprintf("nodeSelector: {kubernetes.io/hostname: n%d},", n), `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
 [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}},`}[random.IntN(4)]
						input.WriteString(tenant(fmt.Sprint("p", n, "-", k), fmt.Sprint("n", n), 1+random.IntN(2), more))
					}
				}
				r := savings(input.String(), "--method", method)
				Expect(r.Bound).To(BeNumerically(">=", float64(r.Pods)/2-1e-3), "a CPU costs $0.50 at the least")
			}
		})
	}

	It("adds to an estimate what consolidation might leave unsaved, and says so in every output", func() {
		r := savings(two, "--method=estimated", "--eviction-cost=0.1")
		Expect([]float64{r.SettledCost, r.Margin}).To(HaveExactElements(about(2.3), about(0.3)))
		for _, output := range []string{"table", "json", "html"} {
			Expect(run(two, "report", "-f", "-", "--method=estimated", "-o", output).stdout).To(ContainSubstring("The savings are estimates"))
		}
		Expect(savings(two)).To(And(HaveField("Margin", BeZero()), HaveField("Caveats", BeEmpty())))
	})

	It("says beside the totals that spot nodes count at the on-demand price", func() {
		onSpot := strings.ReplaceAll(two, "labels: {kubernetes.io", "labels: {karpenter.sh/capacity-type: spot, kubernetes.io")
		selling := func(offering string) string {
			return tempFile(strings.Replace(toyCatalog, `"price": 5}`, `"price": 5}, {"zone": "a", "capacityType": "spot", `+offering+"}", 1))
		}
		Expect(savings(onSpot, "--catalog", selling(`"price": 5, "rankPrice": 3`)).Caveats).To(ConsistOf(ContainSubstring("spot nodes (2 now, 1 settled)")))
		Expect(savings(onSpot, "--catalog", selling(`"price": 3`)).Caveats).To(BeEmpty())
	})

	DescribeTable("does not grow an inferred pool, and so move others' pods to it,",
		func(label, capacityType string) {
			odd := strings.NewReplacer("labels: {", "labels: {"+label+", ", "large", "bargain", "status: {", `status: {capacity: {cpu: "8", memory: 32Gi}, `).
				Replace(machine("n3")) + tenant("p3", "n3", 8, "")
			catalog := tempFile(strings.Replace(toyCatalog, `{"name": "large"`, `{"name": "bargain", "labels": {"kubernetes.io/arch": "arm64"},
 "capacity": {"cpu": "8", "memory": "32Gi"}, "allocatable": {"cpu": "8", "memory": "32Gi", "pods": "10"},
 "offerings": [{"zone": "a", "capacityType": "`+capacityType+`", "price": 0.5}]}, {"name": "large", "labels": {"kubernetes.io/arch": "amd64"}`, 1))
			catalog = tempFile(strings.Replace(string(lo.Must(os.ReadFile(catalog))), `"small",`, `"small", "labels": {"kubernetes.io/arch": "amd64"},`, 1))
			Expect(savings(two+odd, "--catalog", catalog).SettledCost).To(about(2.5))
		},
		Entry("if it is spot", "karpenter.sh/capacity-type: spot", "spot"),
		Entry("if it has another architecture", "kubernetes.io/arch: arm64", "on-demand"),
	)

	It("buys a type that is dearer and no larger than another, for a pod that selects it", func() {
		catalog := tempFile(strings.Replace(toyCatalog, `{"name": "large"`, `{"name": "fancy", "labels": {"finish": "gold"},
 "allocatable": {"cpu": "2", "memory": "8Gi", "pods": "10"}, "offerings": [{"zone": "a", "capacityType": "on-demand", "price": 2}]}, {"name": "large"`, 1))
		input := pool("") + strings.Replace(pooled, `nodeName: "n1"`, `nodeSelector: {finish: gold}, nodeName: "n1"`, 1)
		Expect(savings(input, "--catalog", catalog).SettledCost).To(about(3))
	})

	It("lists a node with no price, and moves no pod onto it", func() {
		r := savings(two + strings.Replace(machine("odd"), "large", "unheard-of", 1) + tenant("p3", "odd", 1, ""))
		Expect(r.Unpriced).To(ConsistOf(report.Unpriced{
			Name: "odd", InstanceType: "unheard-of", Pods: 1, Reason: "the catalogue has no on-demand price for its type in a",
		}))
		Expect([]float64{r.CurrentCost, r.SettledCost}).To(HaveExactElements(about(10), about(2)))
	})

	It("has nothing to compare if no node has a price", func() {
		input := strings.ReplaceAll(two, "node.kubernetes.io/instance-type: large,", "")
		Expect(run(input, "report", "-f", "-").stdout).To(And(HavePrefix("No node has a known price"), ContainSubstring("it has no node.kubernetes.io/instance-type label")))
		Expect(run(input, "report", "-f", "-", "-o", "html").stdout).To(ContainSubstring("<h1>No node has a known price"))
	})

	It("shows pending pods apart", func() {
		r := savings(two + tenant("fits", "", 2, "") + tenant("huge", "", 64, ""))
		Expect(r.SettledCost).To(about(2))
		Expect(r.Pending).To(Equal(report.Pending{Pods: 2, Cost: 1, Unplaced: 1}))
	})

	It("runs the engine again without the pins, and with the other nodes in pools", func() {
		Expect(whatIf(savings(two+guard), "unpin").Saving).To(about(8))
		Expect(whatIf(savings(onP1(`karpenter.sh/do-not-disrupt: "true"`)), "unpin").Cost).To(about(2))
		mixed := pool("{key: node.kubernetes.io/instance-type, operator: In, values: [large]}") + edit("labels: {kubernetes.io", "labels: {karpenter.sh/nodepool: general, kubernetes.io")
		Expect(whatIf(savings(mixed), "adopt").Cost).To(about(2))
	})

	It("tries each of the provider's changes, and says when it has to guess a price", func() {
		DeferCleanup(func(old Provider) { toy = old }, toy)
		every := func(_, all []*cloudprovider.InstanceType) []*cloudprovider.InstanceType { return all }
		toy.Survey.Changes = []cloudprovider.Change{{Name: "sizes", Types: every}, {Name: "spot", CapacityType: v1.CapacityTypeSpot}}
		catalog := tempFile(strings.Replace(toyCatalog, `"price": 5}`, `"price": 5}, {"zone": "a", "capacityType": "spot", "price": 5, "rankPrice": 3}`, 1))
		narrow := pool("{key: node.kubernetes.io/instance-type, operator: In, values: [large]}, {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}")
		r := savings(narrow+pooled, "--catalog", catalog)
		Expect([]float64{r.SettledCost, whatIf(r, "sizes").Cost, whatIf(r, "spot").Cost}).To(HaveExactElements(about(5), about(2), about(3)))
		Expect(whatIf(r, "spot").Assumption).To(ContainSubstring("no spot prices"))
		Expect(whatIf(savings(two), "sizes").Assumption).To(HavePrefix("It changes nothing"))
	})

	It("sums up in the terminal, and writes the page beside", func() {
		path := filepath.Join(GinkgoT().TempDir(), "report.html")
		r := run(two, "report", "-f", "-", "--html", path)
		Expect(r.stdout).To(HavePrefix(`Dovetail would save $5,840 a month (80%), moving 2 of 2 pods.

Cost:
  FLEET                NODES  $/HOUR  $/MONTH
  Now                      2  10.000    7,300
  Settled (simulated)      2   2.000    1,460
  Lower bound              -   2.000    1,460

Idle now, by pool:
  POOL   NODES  IDLE CPU  IDLE MEMORY  $/MONTH  IDLE $/MONTH
  nodes      2       75%          94%    7,300         6,159
`))
		Expect(r.stdout).To(ContainSubstring("The input has no NodePools, so one is inferred"))
		Expect(r.stderr).NotTo(ContainSubstring("warning"))
		Expect(os.ReadFile(path)).To(ContainSubstring("$5,840 a month less"))
	})

	It("refuses input that would mislead, and overwrites none", func() {
		Expect(run(machine("n1"), "report", "-f", "-").err).To(MatchError(ContainSubstring("nodes but no pods")))
		Expect(run(deployment("web", 1, 1), "report", "-f", "-").err).To(MatchError(ContainSubstring("dovetail plan")))
		file := tempFile(two)
		Expect(run("", "report", "-f", file, "--html", file).err).To(MatchError(ContainSubstring("is not overwritten")))
		Expect(os.ReadFile(file)).To(BeEquivalentTo(two))
	})
})

package cli

import (
	"fmt"
	"strings"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
)

var _ = Describe("plan, on files", func() {
	It("shows like nodes as one row, with fill and cost", func() {
		r := run(class+pool("")+deployment("web", 1000, 2), "plan", "-f", "-", "--catalog", tempFile(toyCatalog))
		Expect(r.err).NotTo(HaveOccurred())
		Expect(r.stderr).To(BeEmpty())
		Expect(r.stdout).To(Equal(`Launch 1,000 nodes for 1,000 pods:

POOL     TYPE   CAPACITY   NODES   PODS   CPU  MEMORY     $/HOUR
general  small  on-demand  1,000  1,000  100%     25%  1,000.000

Cost:    $1,000.000 an hour, $730,000.00 a month
Bound:   $1,000.000 an hour, which no fleet can beat; this plan is 0.0% above it
Zones:   a (1,000)
Prices:  toy prices

Exposure after this plan:
  WORST LOSS OF  PODS LOST          WORKLOADS LEFT WITH NO POD
  one node       1 on new small #1  none
  one zone       1,000 in a         1 in a (1 replicated): default/web
`))
	})

	It("sums up the cheapest rows of a long table, unless it is wide", func() {
		report := render.PlanReport{Plan: &engine.Plan{}}
		for i := range 100 {
			report.Nodes = append(report.Nodes, engine.Node{InstanceType: fmt.Sprint("type-", i), Price: float64(i), Pods: map[string]int{"a/b": 1}})
		}
		Expect(report.Text(false)).To(And(ContainSubstring("type-71"), Not(ContainSubstring("type-70")),
			MatchRegexp(`\(others\).* 71 +71 .* 2,485.000\nTotal +100 +100 .* 4,950.000\n`)))
		Expect(strings.Count(report.Text(true), "a/b (1)")).To(Equal(100))
	})

	It("prints the plan and the reason when a pod has no place", func() {
		r := run(class+pool("")+deployment("web", 1, 1)+deployment("huge", 2, 64), "plan", "-f", "-")
		Expect(r.err).To(MatchError(ErrUnplaced))
		Expect(r.stdout).To(MatchRegexp(`(?s)Launch 1 node for 1 pod.*No place for 2 pods:\n  default/huge \(2\)\n    [^\n]*64`))
	})

	It("prints empty lists, not null, when there is nothing to do", func() {
		Expect(run(class+pool(""), "plan", "-f", "-", "-o", "json").stdout).To(And(ContainSubstring(`"nodes": []`), Not(ContainSubstring("null"))))
	})

	DescribeTable("finds a pool and a class",
		func(input string, cost float64, warnings ...string) {
			p := plan(input+deployment("web", 1, 1), "-f", "-")
			Expect(p.Cost).To(BeNumerically("~", cost, 1e-6))
			Expect(p.Warnings).To(HaveLen(len(warnings)))
			for i, warning := range warnings {
				Expect(p.Warnings[i]).To(ContainSubstring(warning))
			}
		},
		Entry("in the input", class+pool(""), 1.5),
		Entry("by default", "", 1.0, "no NodePool"),
		Entry("when only the class is given", class, 1.5, "no NodePool"),
		Entry("when only the pool is given", pool(""), 1.0, "ToyClass disks, which is not in the input"),
	)

	It("does not use another cloud's pool", func() {
		r := run(strings.Replace(pool(""), "toy.example", "other.example", 1)+deployment("web", 1, 1), "plan", "-f", "-")
		Expect(r.err).To(MatchError(ErrUnplaced))
		Expect(r.stderr).To(ContainSubstring("warning: NodePool general is not used"))
	})

	It("takes a catalogue's price as the whole cost", func() {
		Expect(plan(class+pool("")+deployment("web", 1, 1), "-f", "-", "--catalog", tempFile("\ufeff"+toyCatalog)).Cost).To(BeNumerically("~", 1, 1e-6))
	})

	It("does not even open the kubeconfig", func() {
		GinkgoT().Setenv("KUBECONFIG", tempFile("[broken"))
		Expect(plan(deployment("web", 1, 1), "-f", "-", "-n", "shop").Nodes[0].Pods).To(HaveKey("shop/web"))
	})

	DescribeTable("refuses",
		func(stdin, args, message string) {
			r := run(stdin, strings.Fields(args)...)
			Expect(r.err).To(MatchError(ContainSubstring(message)))
			Expect(r.stdout).To(BeEmpty())
		},
		Entry("an empty pipe", "", "plan -f -", "found no NodePools"),
		Entry("a missing file", "", "plan -f absent.yaml", "absent.yaml: no such file"),
		Entry("a file without -f", "", "plan a.yaml", "its own -f"),
		Entry("an unknown format", class, "plan -f - -o xml", "table, wide, json"),
		Entry("an unknown policy", class, "plan -f - --preference-policy Maybe", "Respect, Ignore"),
		Entry("a bad scheduler configuration", class, "plan -f - --scheduler-config a:", "--scheduler-config"),
		Entry("a connection flag that would be ignored", class, "plan -f - --as someone", "add --live"),
		Entry("to explain a pod that is not there", class, "explain pod absent -f -", "absent"),
	)
})

var _ = DescribeTable("a catalogue is refused",
	func(old, replacement, message string) {
		Expect(manifest.DecodeCatalog(strings.NewReader(strings.Replace(toyCatalog, old, replacement, 1)), cloudprovider.Labels{}.Sold())).Error().To(MatchError(ContainSubstring(message)))
	},
	Entry("if it is not JSON", `"large",`, `"large"`, "line 3"),
	Entry("if it is empty", toyCatalog, "{}", "instanceTypes is missing"),
	Entry("with a misspelt field", `"price": 5`, `"prize": 5`, "instanceTypes[1].offerings[0].prize"),
	Entry("with no price", `, "price": 5`, "", "large: offerings[0] has no price"),
	Entry("with a negative price", `"price": 5`, `"price": -5`, "large: offerings[0]"),
	Entry("with a price in quotes", `"price": 5`, `"price": "5"`, "instanceTypes[1] (large)"),
	Entry("with a malformed quantity", `"32Gi"`, `"32 GB"`, "instanceTypes[1] (large)"),
	Entry("with a space after a zone", `"zone": "a"`, `"zone": "a "`, `small: offerings[0]: "a " cannot be the label`),
	Entry("with a repeated type", "large", "small", "small is listed twice"),
	Entry("with no pod count", `, "pods": "10"`, "", "small: allocatable has no pods"),
	Entry("with an unknown capacity type", "on-demand", "ondemand", `"ondemand"`),
)

var _ = Describe("explain, on files", func() {
	input := class + pool("{key: node.kubernetes.io/instance-type, operator: In, values: [small]}") + deployment("web", 1, 1) + deployment("big", 1, 6)

	It("names the type for a pod that fits", func() {
		r := run(input, "explain", "pod", "default/web", "-f", "-")
		Expect(r.err).NotTo(HaveOccurred())
		Expect(r.stdout).To(MatchRegexp(`(?s)NodePool general: fits.*small`))
	})

	It("names the requirement to change for one that does not", func() {
		r := run(input, "explain", "pod", "big", "-f", "-", "-o", "json")
		Expect(r.err).To(MatchError(ErrUnplaced))
		Expect(parse[engine.Explanation](r.stdout).Pools).To(ConsistOf(And(HaveField("Fits", false), HaveField("Fix", ContainSubstring("instance-type")))))
	})
})

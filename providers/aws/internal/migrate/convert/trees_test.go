package convert_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// converted returns a tree after --write, and the report. A second run must change nothing.
func converted(before files) (files, string) {
	GinkgoHelper()
	dir := before.inTempDir()
	report := run("", "-f", dir, "--write").report
	Expect(run("", "-f", dir).out).To(BeEmpty())
	return filesIn(dir), strings.ReplaceAll(report, dir+"/", "")
}

var _ = Describe("a tree of several clusters", func() {
	DescribeTable("keeps defaults out of a patch that looks complete", func(kustomization string) {
		before := files{"base/p.yaml": provisioner("consolidation: {enabled: true}"), "prod/patch.yaml": provisioner(""), "prod/kustomization.yaml": kustomization}
		after, report := converted(before)
		Expect(after["prod/patch.yaml"]).To(Equal(before["prod/patch.yaml"]))
		Expect(after["base/p.yaml"]).To(ContainSubstring("kind: NodePool"))
		Expect(report).To(ContainSubstring("prod/patch.yaml:1: error: Provisioner p: this is a Kustomize patch"))
	},
		Entry("under patches", "patches:\n- path: ./patch.yaml\n"),
		Entry("under patchesStrategicMerge", "patchesStrategicMerge: [patch.yaml]\n"),
	)

	It("gives no template the tags of another cluster's settings", func() {
		after, _ := converted(files{
			"prod/values.yaml": "settings:\n  aws: {clusterName: prod, defaultInstanceProfile: prod, tags: {env: prod}}\n", "prod/t.yaml": alphaTemplate,
			"dev/values.yaml": "settings:\n  aws: {clusterName: dev}\n", "dev/t.yaml": alphaTemplate + "  instanceProfile: dev\n",
		})
		Expect(after["prod/t.yaml"]).To(ContainSubstring("env: prod"))
		Expect(after["dev/t.yaml"]).To(And(ContainSubstring("kind: EC2NodeClass"), Not(ContainSubstring("prod"))))
	})

	It("points no cluster's pool to a copy that its migration in place would not make", func() {
		before := files{"base/class.yaml": betaClass, "dev/p.yaml": betaPool("p", ""), "prod/p.yaml": betaPool("p", "maxPods: 20")}
		after, report := converted(before)
		Expect(after["prod/p.yaml"]).To(Equal(before["prod/p.yaml"]))
		Expect(after["base/class.yaml"]).NotTo(ContainSubstring("maxPods"))
		Expect(report).To(ContainSubstring("prod/p.yaml:11: error: NodePool p: the pool of this name in dev/p.yaml"))
	})
})

var _ = DescribeTable("what would break in silence is reported", func(text, want string) {
	_, report := converted(files{"x.yaml": text})
	Expect(report).To(MatchRegexp("x.yaml:" + want))
},
	Entry("a Provisioner that a sync would prune", provisioner(""), "1: note: .*deletes all its nodes"),
	Entry("a patch of a field that has moved", "patches:\n- target: {kind: NodePool}\n  patch: |\n    - {op: add, path: /spec/disruption/expireAfter, value: Never}\n", "4: error: v1 has no field"),
	Entry("a file of such operations", "- {op: add, path: /spec/template/spec/kubelet/maxPods, value: 9}\n", "1: error: v1 has no field"),
	Entry("the old policy in a chart's values", "pools:\n- policy: WhenUnderutilized\n", "2: error: .*WhenEmptyOrUnderutilized"),
	Entry("a query by the label provisioner", `expr: karpenter_nodes_allocatable{provisioner="a"}`, "1: error: .*now nodepool"),
	Entry("metadata options that were set in part", alphaTemplate+"  instanceProfile: p\n  metadataOptions: {httpTokens: required}\n", "9: note: .*set in part"),
	Entry("an old name in an encrypted file", "a: karpenter.sh/do-not-evict\nsops: {mac: x}\n", "1: error: .*encrypted"),
)

var _ = DescribeTable("a file is left as it is", func(text string) {
	Expect(run(text, "-f", "-", "--write").out).To(Equal(text))
},
	Entry("if SOPS has signed it", "a: karpenter.sh/do-not-evict\nsops: {mac: x}\n"),
	Entry("if a pod has an annotation that only nodes obeyed", "kind: Job\nspec: {template: {metadata: {annotations: {karpenter.sh/do-not-consolidate: 'true'}}}}\n"),
	Entry("if it is a release of another chart", "spec:\n  dependsOn: [{name: karpenter}]\n  chart: {spec: {chart: other}}\n  values: {settings: {clusterName: c}, webhook: {a: b}}\n"),
)

var _ = It("keeps the tags by which a template selects", func() {
	Expect(pipe(strings.Replace(alphaTemplate, "Name: private", "karpenter.sh/managed-by: c", 1), "--role=r")).To(ContainSubstring("karpenter.sh/managed-by: c"))
})

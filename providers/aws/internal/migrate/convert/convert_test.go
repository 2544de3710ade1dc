package convert_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/app"
)

var _ = Describe("a GitOps tree", func() {
	// DOVETAIL_UPDATE=1 rewrites the expected files.
	It("becomes testdata/after with testdata/report.txt, and a second run changes nothing", func() {
		before := filesIn("testdata/before")
		dir := before.inTempDir()
		preview := run("", "-f", dir)
		Expect(filesIn(dir)).To(Equal(before))
		Expect(preview.out).To(ContainSubstring("\n-apiVersion: karpenter.sh/v1alpha5\n"))
		Expect(preview.out).NotTo(ContainSubstring("# untouched\n+"))
		report := strings.ReplaceAll(preview.report, dir+"/", "")

		Expect(run("", "-f", dir, "--write").err).To(MatchError(ContainSubstring("7 things could not be converted")))
		after := filesIn(dir)
		if os.Getenv("DOVETAIL_UPDATE") != "" {
			Expect(after.writeTo("testdata/after")).To(Succeed())
			Expect(files{"report.txt": report}.writeTo("testdata")).To(Succeed())
		}
		Expect(after).To(Equal(filesIn("testdata/after")))
		Expect(report).To(Equal(filesIn("testdata")["report.txt"]))
		Expect(run("", "-f", dir).out).To(BeEmpty())
	})

	It("tells CI whether work is left", func() {
		dir := files{"class.yaml": betaClass}.inTempDir()
		Expect(run("", "-f", dir).err).To(MatchError(app.ErrFindings))
		Expect(run("", "-f", dir, "--write").err).To(Succeed())
		Expect(run("", "-f", dir).err).To(Succeed())
		Expect(run("", "-f", filepath.Join(dir, "missing")).err).To(MatchError(ContainSubstring("no such file")))
	})

	It("keeps modes and links, and writes nothing in .git or outside the tree", func() {
		root := files{"tree/class.yaml": betaClass, "tree/.git/x.yaml": betaClass, "outside/class.yaml": betaClass}.inTempDir()
		tree := filepath.Join(root, "tree")
		Expect(os.Chmod(filepath.Join(tree, "class.yaml"), 0o471)).To(Succeed())
		for link, target := range map[string]string{"same.yaml": "class.yaml", "out.yaml": "../outside/class.yaml", "dir": "../outside", "loop": "."} {
			Expect(os.Symlink(target, filepath.Join(tree, link))).To(Succeed())
		}
		got := run("", "-f", tree, "-f", filepath.Join(tree, "same.yaml"), "--write")
		Expect(got.err).To(Succeed())
		Expect(strings.Count(got.report, "leads out of the tree")).To(Equal(2))
		Expect(filesIn(root)).To(Equal(files{"tree/class.yaml": pipe(betaClass), "tree/.git/x.yaml": betaClass, "outside/class.yaml": betaClass}))
		Expect(lo.Must(os.Stat(filepath.Join(tree, "class.yaml"))).Mode()).To(BeEquivalentTo(0o471))

		Expect(run("", "-f", filepath.Join(tree, "out.yaml"), "--write").err).To(Succeed())
		Expect(os.Readlink(filepath.Join(tree, "out.yaml"))).To(Equal("../outside/class.yaml"))
		Expect(filesIn(root)["outside/class.yaml"]).To(Equal(pipe(betaClass)))
		Expect(run("", "-f", filepath.Join(tree, ".git"), "--write").err).To(MatchError(ContainSubstring("belongs to Git")))
	})

	It("gives each cluster's class its own pools' settings", func() {
		dir := files{
			"a/class.yaml": betaClass, "a/pools/p.yaml": betaPool("p", "maxPods: 10"),
			"b/class.yaml": betaClass, "b/pools/p.yaml": betaPool("p", "maxPods: 20"),
		}.inTempDir()
		Expect(run("", "-f", dir, "--write").err).To(Succeed())
		Expect(filesIn(dir)["a/class.yaml"]).To(HaveSuffix("kubelet: {maxPods: 10}\n"))
		Expect(filesIn(dir)["b/class.yaml"]).To(HaveSuffix("kubelet: {maxPods: 20}\n"))
	})

	It("leaves a converted class's settings alone when a pool follows later", func() {
		first := pipe(stream(betaClass, betaPool("a", "maxPods: 10")))
		objects := objectsIn(pipe(stream(first, betaPool("b", ""))))
		Expect(field(objects["EC2NodeClass/default"], "spec.kubelet.maxPods")).To(BeEquivalentTo(10))
		Expect(field(objects["NodePool/b"], "spec.template.spec.nodeClassRef.name")).To(Equal("default-b"))
		Expect(field(objects["EC2NodeClass/default-b"], "spec.kubelet")).To(BeNil())
	})

	It("moves the old default profile and tags from the settings into the class", func() {
		dir := files{"t.yaml": alphaTemplate, "values.yaml": "settings:\n  aws:\n    defaultInstanceProfile: nodes\n    tags: {a: b}\n  batchMaxDuration: 5s\n"}.inTempDir()
		Expect(run("", "-f", dir, "--write").err).To(Succeed())
		Expect(filesIn(dir)["values.yaml"]).To(Equal("settings:\n  batchMaxDuration: 5s\n"))
		Expect(filesIn(dir)["t.yaml"]).To(ContainSubstring("  instanceProfile: nodes\n  tags:\n    a: b\n"))
	})
})

var _ = Describe("the way a file is saved", func() {
	const other = "kind:   Namespace # as it was\napiVersion: v1\nmetadata: {name: x}\n"
	plain := stream(betaClass, other, betaPool("p", "maxPods: 10"))

	DescribeTable("survives", func(save func(string) string) {
		Expect(pipe(save(plain))).To(Equal(save(pipe(plain))))
	},
		Entry("CRLF", func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }),
		Entry("CR", func(text string) string { return strings.ReplaceAll(text, "\n", "\r") }),
		Entry("mixed line ends", func(text string) string {
			return strings.ReplaceAll(text, other, strings.ReplaceAll(other, "\n", "\r\n"))
		}),
		Entry("a byte order mark", func(text string) string { return "\ufeff" + text }),
		Entry("UTF-16", func(text string) string {
			return lo.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
		}),
		Entry("no last line end", func(text string) string { return strings.TrimSuffix(text, "\n") }),
		Entry("empty documents and markers", func(text string) string {
			return "%YAML 1.1\n--- # start\n" + strings.ReplaceAll(text, "---\n", "...\n---\n\n---\n") + "...\n"
		}),
	)

	DescribeTable("does not change the meaning", func(text string) {
		Expect(objectsIn(pipe(stream(betaClass, text)))).To(Equal(objectsIn(pipe(stream(betaClass, betaPool("p", "maxPods: 10"))))))
	},
		Entry("with merge keys", strings.Replace(betaPool("p", "maxPods: 10"), "name: default", "<<: {name: default}", 1)),
		Entry("with an anchor that moves away from its alias", strings.Replace(betaPool("&n p", "maxPods: 10"), "kubelet: {", "kubelet: &k {", 1)),
		Entry("in JSON", string(lo.Must(yaml.YAMLToJSON([]byte(betaPool("p", "maxPods: 10")))))),
		Entry("in flow style", "{apiVersion: karpenter.sh/v1beta1, kind: NodePool, metadata: {name: p},\n"+
			"  spec: {template: {spec: {requirements: [], nodeClassRef: {name: default}, kubelet: {maxPods: 10}}}}}\n"),
	)

	It("keeps user data that ends the file without a line end", func() {
		class := objectsIn(pipe(betaClass + "  userData: |\n    echo hi"))["EC2NodeClass/default"]
		Expect(field(class, "spec.userData")).To(Equal("echo hi"))
	})
})

var _ = DescribeTable("behaviour is kept", func(text, path, want string, args ...string) {
	object := lo.Values(objectsIn(pipe(text, args...)))[0]
	Expect(yaml.Marshal(field(object, path))).To(MatchYAML(want))
},
	Entry("a Provisioner never expires", provisioner(""), "spec.template.spec.expireAfter", "Never"),
	Entry("a Provisioner does not consolidate", provisioner("consolidation: {enabled: no}"), "spec.disruption", "{consolidationPolicy: WhenEmpty, consolidateAfter: Never}"),
	Entry("an empty node may go at once", provisioner("ttlSecondsAfterEmpty: 0"), "spec.disruption", "{consolidationPolicy: WhenEmpty, consolidateAfter: 0s}"),
	Entry("a label or a family stands in for a default", provisioner("labels: {kubernetes.io/arch: arm64, kubernetes.io/os: linux}\n"+
		"  requirements: [{key: karpenter.k8s.aws/instance-family, operator: Exists}]"), "spec.template.spec.requirements",
		"[{key: karpenter.k8s.aws/instance-family, operator: Exists}, {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]"),
	Entry("commas in tags mean or", strings.Replace(alphaTemplate, "{Name: private}", `{a: "1, 2", b: "on,x"}`, 1), "spec.subnetSelectorTerms",
		`[{tags: {a: "1", b: "on"}}, {tags: {a: "1", b: x}}, {tags: {a: "2", b: "on"}}, {tags: {a: "2", b: x}}]`, "--role=r"),
	Entry("an IPv6 cluster keeps its metadata endpoint", alphaTemplate, "spec.metadataOptions",
		"{httpPutResponseHopLimit: 2, httpTokens: required, httpProtocolIPv6: enabled}", "--role=r", "--ipv6"),
	Entry("a hop limit that was chosen stays", betaClass+"  metadataOptions: {httpPutResponseHopLimit: 1}\n", "spec.metadataOptions", "{httpPutResponseHopLimit: 1}"),
	Entry("a pinned alias stays pinned", strings.Replace(betaClass, "metadata:\n", "metadata:\n  annotations: {compatibility.karpenter.k8s.aws/v1-alias-version: v20240807}\n", 1),
		"spec.amiSelectorTerms", "[{alias: al2@v20240807}]"),
)

var _ = DescribeTable("names and values are renamed", func(before, after string) {
	Expect(pipe(before)).To(Equal(after))
},
	Entry("in a JSON pointer", "- path: /metadata/annotations/karpenter.sh~1do-not-evict\n", "- path: /metadata/annotations/karpenter.sh~1do-not-disrupt\n"),
	Entry("in an IAM condition", `{"ec2:ResourceTag/karpenter.sh/managed-by": "x"}`, `{"ec2:ResourceTag/eks:eks-cluster-name": "x"}`),
	Entry("not in a longer name", "a: my-karpenter.sh/do-not-evict karpenter_nodes_created_at\n", "a: my-karpenter.sh/do-not-evict karpenter_nodes_created_at\n"),
	Entry("in a HelmRelease", "chart: karpenter\nvalues:\n  webhook: {enabled: true}\n  settings:\n    aws:\n      clusterName: c\n",
		"chart: karpenter\nvalues:\n  settings:\n    clusterName: c\n"),
	Entry("not in another chart's values", "webhook: {}\nsettings: {clusterName: c}\n", "webhook: {}\nsettings: {clusterName: c}\n"),
)

var _ = DescribeTable("what cannot be converted is named and left", func(text, want string) {
	got := run(text, "-f", "-", "--write")
	Expect(got.err).To(HaveOccurred())
	Expect(got.report).To(MatchRegexp("standard input:" + want))
	Expect(got.out).To(Equal(text))
},
	Entry("kubelet settings without their class", betaPool("p", "maxPods: 10"), "11: error: NodePool p: .*not in the input"),
	Entry("a misspelt field", provisioner("ttlSecondAfterEmpty: 3"), "6: error: .*ttlSecondAfterEmpty.* no such field"),
	Entry("a value of the wrong type", provisioner("ttlSecondsAfterEmpty: soon"), "6: error: .*ttlSecondsAfterEmpty"),
	Entry("settings that exclude each other", provisioner("ttlSecondsAfterEmpty: 3\n  consolidation: {enabled: true}"), "6: error: .*exclude each other"),
	Entry("a value that v1 refuses", provisioner("weight: 500"), "6: error: .*v1 would refuse it: spec.weight"),
	Entry("a template without a profile", alphaTemplate, "5: error: .*--instance-profile"),
	Entry("Ubuntu without images", strings.Replace(betaClass, "AL2", "Ubuntu", 1), "6: error: .*no Ubuntu family"),
	Entry("a misspelt family", strings.Replace(betaClass, "AL2", "al2", 1), `6: error: .*"al2" is not a family`),
	Entry("a misspelt kind", strings.Replace(betaClass, "EC2NodeClass", "NodeClass", 1), `1: error: .*has no kind "NodeClass"`),
	Entry("a patch", "apiVersion: karpenter.sh/v1beta1\nkind: NodePool\nmetadata: {name: p}\nspec: {weight: 1}\n", "4: error: .*patch"),
	Entry("a patch's target", "patches:\n- target: {kind: Provisioner}\n", "2: error: .*older kind"),
	Entry("a manifest in a string", "data:\n  x: |\n    # old\n    apiVersion: karpenter.sh/v1alpha5\n", "4: error: .*by hand"),
	Entry("a name written with escapes", `{"a": "karpenter.sh\/do-not-evict"}`, "1: error: .*escapes"),
	Entry("two keys that disagree", "karpenter.sh/do-not-evict: 'true'\nkarpenter.sh/do-not-disrupt: 'false'\n", "1: error: .*another value"),
	Entry("a key given twice", "# one\n---\n"+betaClass+"  role: other\n", `12: error: .*"role" is given twice`),
	Entry("broken YAML", betaClass+"  tags: [\n", `\d+: error: this document cannot be read`),
	Entry("aliases of aliases", "a0: &a0 [x]\n"+strings.Join(lo.Times(60, func(i int) string {
		return fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}), ""), "1: error: YAML aliases add more than the limit"),
	Entry("many aliases of a long string", "a: &a "+strings.Repeat("x", 1<<16)+"\nb: ["+strings.Repeat("*a,", 1000)+"]\n", "1: error: YAML aliases add more"),
	Entry("aliases spread over documents", strings.Repeat("a: &a ["+strings.Repeat("x,", 200)+"]\nb: ["+strings.Repeat("*a,", 200)+"]\n---\n", 50), "7: error: YAML aliases add more"),
	Entry("an alias within its own anchor", "a: &a [*a]\n", "1: error: YAML aliases add more"),
)

var _ = It("refuses an oversized file, and converts the others", func() {
	dir := files{"big.yaml": "", "class.yaml": betaClass}.inTempDir()
	Expect(os.Truncate(filepath.Join(dir, "big.yaml"), 8<<30)).To(Succeed())
	got := run("", "-f", dir)
	Expect(got.err).To(HaveOccurred())
	Expect(got.report).To(ContainSubstring("big.yaml: error: the file is larger than the limit of 16 MiB"))
	Expect(got.out).To(ContainSubstring("+apiVersion: karpenter.k8s.aws/v1\n"))
})

var _ = It("does not take oversized standard input for an empty file", func() {
	got := run(strings.Repeat("#", 16<<20+1), "-f", "-", "--write")
	Expect(got.err).To(HaveOccurred())
	Expect(got.out).To(BeEmpty())
})

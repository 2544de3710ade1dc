package convert_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/admission"
)

// author makes valid older manifests, and writes them in many styles.
type author struct {
	*rand.Rand
	comments int
}

func (a *author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a *author) maybe(field string) string { return a.pick(field+", ", "") }

func (a *author) kubelet(key string) string {
	return a.maybe(key + ": " + a.pick("{}", "{maxPods: 20}", "{maxPods: 30, systemReserved: {cpu: 100m}}", `{clusterDNS: ["10.0.0.10"], cpuCFSQuota: false}`))
}

func (a *author) constraints() string {
	return a.maybe("taints: [{key: a, value: 'no', effect: NoSchedule}]") + a.maybe("startupTaints: []") + "requirements: [" +
		a.maybe("{key: kubernetes.io/arch, operator: In, values: [arm64, amd64]}") + a.maybe(`{key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ["3"]}`) + "], "
}

func (a *author) instance() string {
	return a.maybe(`userData: "#!/bin/sh\n\n# not a comment\necho 'é: {{x}}'`+a.pick(`"`, `\n"`, `\n\n"`)) + a.maybe(`tags: {team: "007"}`) + a.maybe("detailedMonitoring: false") +
		a.maybe("metadataOptions: {httpTokens: optional}") + a.maybe("blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: "+a.pick("40Gi", "1.5Ti")+"}}]")
}

func (a *author) template() string {
	return a.instance() + a.maybe("amiFamily: "+a.pick("AL2", "Bottlerocket", "Windows2022")) + "instanceProfile: nodes, " +
		a.maybe("amiSelector: "+a.pick(`{aws-ids: "ami-1,ami-2"}`, `{"aws::name": x, env: prod}`, "{env: prod}")) +
		"subnetSelector: " + a.pick(`{Name: "a,b", env: x}`, `{"aws::ids": subnet-1}`, `{Name: "*private*"}`) + ", securityGroupSelector: {Name: nodes}"
}

// team returns a class and three pools, in YAML's flow style.
func (a *author) team(name string) []string {
	object := func(version, kind, name, spec string) string {
		return fmt.Sprintf("{apiVersion: karpenter.%s, kind: %s, metadata: {name: %s}, spec: {%s}}", version, kind, name, spec)
	}
	common := func() string { return a.maybe("weight: 7") }
	if a.IntN(2) == 0 {
		return append(lo.Times(3, func(i int) string {
			return object("sh/v1alpha5", "Provisioner", fmt.Sprint(name, "-", i), common()+a.constraints()+a.kubelet("kubeletConfiguration")+
				a.maybe("labels: {a: b}")+a.maybe("limits: "+a.pick("{}", "{resources: {cpu: 100, memory: 1Ti}}"))+a.maybe("ttlSecondsUntilExpired: 86400")+
				a.maybe(a.pick("ttlSecondsAfterEmpty: 30", "consolidation: {enabled: true}", "consolidation: {}"))+
				a.pick("providerRef: {name: "+name+"}", "providerRef: {name: "+name+", kind: AWSNodeTemplate}", "provider: {"+a.template()+"}"))
		}), object("k8s.aws/v1alpha1", "AWSNodeTemplate", name, a.template()))
	}
	return append(lo.Times(3, func(i int) string {
		return object("sh/v1beta1", "NodePool", fmt.Sprint(name, "-", i), common()+a.maybe("limits: {cpu: 1k}")+
			a.maybe("disruption: {"+a.maybe("expireAfter: "+a.pick("Never", "1h30m"))+a.maybe(`budgets: [{nodes: "0", schedule: "@daily", duration: 2h}]`)+
				a.pick("", "consolidationPolicy: WhenUnderutilized", "consolidateAfter: Never", "consolidationPolicy: WhenEmpty, consolidateAfter: 1m")+"}")+
			"template: {spec: {"+a.constraints()+a.kubelet("kubelet")+"nodeClassRef: {"+a.maybe("apiVersion: karpenter.k8s.aws/v1beta1")+"name: "+name+"}}}")
	}), object("k8s.aws/v1beta1", "EC2NodeClass", name, a.instance()+"role: node, subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{name: x}], "+
		a.pick("amiFamily: AL2023", "amiFamily: Bottlerocket", "amiSelectorTerms: [{id: ami-1}], amiFamily: "+a.pick("AL2", "Ubuntu", "Custom"))))
}

func (a *author) write(flow string) string {
	if a.IntN(4) == 0 {
		flow = "{apiVersion: v1, kind: List, items: [" + flow + "]}"
	}
	if a.IntN(6) == 0 {
		return string(lo.Must(json.MarshalIndent(json.RawMessage(lo.Must(yaml.YAMLToJSON([]byte(flow)))), "", a.pick("  ", "\t")))) + "\n"
	}
	var document yamlv3.Node
	lo.Must0(yamlv3.Unmarshal([]byte(flow), &document))
	var restyle func(n *yamlv3.Node)
	restyle = func(n *yamlv3.Node) {
		if n.Style = 0; n.Kind != yamlv3.MappingNode {
			lo.ForEach(n.Content, func(item *yamlv3.Node, _ int) { restyle(item) })
			return
		}
		entries := lo.Chunk(n.Content, 2)
		a.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
		n.Content = lo.Flatten(entries)
		for _, entry := range entries {
			key, value := entry[0], entry[1]
			if a.comments++; a.IntN(5) == 0 {
				key.HeadComment = fmt.Sprintf("# above %d.", a.comments)
			}
			switch {
			case strings.Contains(value.Value, "\n"):
				value.Style = yamlv3.LiteralStyle
			case value.Kind == yamlv3.ScalarNode && a.IntN(5) == 0:
				value.LineComment = fmt.Sprintf("# beside %d.", a.comments)
			case value.Kind != yamlv3.ScalarNode && a.IntN(6) > 0:
				restyle(value)
			}
		}
	}
	restyle(document.Content[0])
	var text strings.Builder
	encoder := yamlv3.NewEncoder(&text)
	if encoder.SetIndent(2 + 2*a.IntN(2)); a.IntN(2) == 0 {
		encoder.CompactSeqIndent()
	}
	lo.Must0(encoder.Encode(&document))
	return text.String()
}

// corpus returns four files a team, and the same objects as they were made.
func corpus(seed uint64, teams int) (styled files, plain string) {
	a := &author{Rand: rand.New(rand.NewPCG(seed, 0))}
	styled = files{}
	var all []string
	for team := range teams {
		for i, flow := range a.team(fmt.Sprint("team", team)) {
			styled[fmt.Sprintf("team%d/%d.yaml", team, i)] = a.write(flow)
			all = append(all, "# flow\n"+flow+"\n")
		}
	}
	return styled, stream(all...)
}

var _ = Describe("generated manifests", func() {
	It("convert alike however they are written, keep every comment and kubelet setting, and convert only once", func() {
		before, plain := corpus(1, 100)
		dir := before.inTempDir()
		got := run("", "-f", dir, "--write")
		Expect(got.err).NotTo(HaveOccurred(), strings.Join(regexp.MustCompile(".*error.*").FindAllString(got.report, 10), "\n"))
		after := filesIn(dir)
		objects := objectsIn(lo.Values(after)...)
		for name, want := range objectsIn(pipe(plain)) {
			Expect(objects[name]).To(Equal(want), name)
		}

		everything := strings.Join(lo.Values(after), "")
		for name, text := range before {
			for _, comment := range regexp.MustCompile(`# (above|beside) \d+\.`).FindAllString(text, -1) {
				Expect(strings.Contains(everything, comment)).To(BeTrue(), "%s is lost from\n%s\nin\n%s", comment, text, after[name])
			}
		}
		for name, old := range objectsIn(plain) {
			if kind, name, _ := strings.Cut(name, "/"); kind == "Provisioner" || kind == "NodePool" {
				class := objects[fmt.Sprint("EC2NodeClass/", field(objects["NodePool/"+name], "spec.template.spec.nodeClassRef.name"))]
				Expect(class).NotTo(BeNil(), name)
				want, _ := lo.CoalesceOrEmpty(field(old, "spec.kubeletConfiguration"), field(old, "spec.template.spec.kubelet")).(map[string]any)
				has, _ := field(class, "spec.kubelet").(map[string]any)
				Expect(lo.Assign(has)).To(Equal(lo.Assign(want)), name)
			}
		}

		Expect(run("", "-f", dir, "--write").err).To(Succeed())
		Expect(filesIn(dir)).To(Equal(after))
	})

	It("are accepted by a real API server once converted", Label("long"), func(ctx context.Context) {
		_, plain := corpus(2, 100)
		objects := objectsIn(pipe(plain))
		Expect(len(objects)).To(BeNumerically(">", 400))
		AddReportEntry("Objects", len(objects))
		cluster, err := testenv.Start(ctx, testenv.Options{CRDs: admission.CRDs()})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Stop)
		api, err := client.New(cluster.Config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		for name, object := range objects {
			Expect(api.Create(ctx, &unstructured.Unstructured{Object: object}, client.DryRunAll, client.FieldValidation("Strict"))).To(Succeed(), name)
		}
	})
})

// BenchmarkConvert rewrites 1,000 files on disk, each of which holds an older pool or class.
func BenchmarkConvert(b *testing.B) {
	tree, _ := corpus(3, 250)
	for b.Loop() {
		b.StopTimer()
		dir := b.TempDir()
		lo.Must0(tree.writeTo(dir))
		b.StartTimer()
		if got := run("", "-f", dir, "--write"); got.err != nil || !strings.HasSuffix(got.report, "Changed 1000 of 1000 files.\n") {
			b.Fatal(got.err, got.report)
		}
	}
}

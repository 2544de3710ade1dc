package older_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

func TestOlder(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Older APIs")
}

func parse(text string) older.Fields {
	return edit.Of(json.RawMessage(lo.Must(yaml.YAMLToJSON([]byte(text))))).Data().(older.Fields)
}

// vary picks one of the choices of each <a|b>, innermost first.
func vary(random *rand.Rand, text string) string {
	for end := strings.Index(text, ">"); end >= 0; end = strings.Index(text, ">") {
		start := strings.LastIndex(text[:end], "<")
		choices := strings.Split(text[start+1:end], "|")
		text = text[:start] + choices[random.IntN(len(choices))] + text[end+1:]
	}
	return text
}

func other(object older.Fields) older.Fields {
	GinkgoHelper()
	version := object["apiVersion"].(string)
	converted, err := older.ToVersion(object, lo.Ternary(strings.HasSuffix(version, "beta1"), strings.TrimSuffix(version, "beta1"), version+"beta1"))
	Expect(err).NotTo(HaveOccurred())
	return converted
}

const (
	metadata = `metadata: {name: x, <|annotations: {a: b},> creationTimestamp: "2024-01-01T00:00:00Z"}`
	betaNode = `requirements: <[]|[{key: a, operator: Exists, minValues: 2}]>, <|taints: [{key: a, effect: NoSchedule}],>
	  <|kubelet: <{}|{maxPods: 10}|{kubeReserved: {cpu: <1|"1"|0.5>}}>,> <|resources: {},>
	  nodeClassRef: {<|apiVersion: karpenter.k8s.aws/<v1beta1|v1alpha1>,> <|kind: EC2NodeClass,> name: c}`
	v1Node = `requirements: [{key: a, operator: Gte, values: ["1"]}], <|expireAfter: <Never|1h>,> <|terminationGracePeriod: 1h,>
	  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: c}`
	v1Metadata = `metadata: {name: x, <|annotations: {compatibility.karpenter.sh/v1beta1-kubelet-conversion: '{<| >"maxPods":10}'}>}`
	status     = `<|status: {conditions: [<|{type: Empty, status: "True"},> {type: Ready, status: "True", <|severity: Info,> <|reason: R, message: "",>
	  <|observedGeneration: 2,> <|lastTransitionTime: "2024-02-02T00:00:00Z">}]},>`
	classSpec = `role: r, <|userData: "a\n",> <|blockDeviceMappings: [{ebs: {volumeSize: <1Gi|1.5Ti>}}],> <|metadataOptions: {<|httpPutResponseHopLimit: <1|2>>},>`
)

var _ = DescribeTable("a round trip loses nothing", func(shape string) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 150 {
		object := parse(vary(random, strings.ReplaceAll(shape, "\t", " ")))
		there := other(object)
		Expect(there["apiVersion"]).NotTo(Equal(object["apiVersion"]))
		Expect(other(there)).To(Equal(object), "by way of %v", there)
	}
},
	Entry("of a v1beta1 pool", `{apiVersion: karpenter.sh/v1beta1, kind: NodePool, `+metadata+`, `+status+` spec: {template: {spec: {`+betaNode+`}},
	  <|disruption: {<|expireAfter: <Never|720h>,> <|budgets: [{nodes: "1"}],> <|consolidationPolicy: <WhenEmpty|WhenUnderutilized>,> <|consolidateAfter: <Never|0s|1m>>}>}}`),
	Entry("of a v1beta1 claim", `{apiVersion: karpenter.sh/v1beta1, kind: NodeClaim, `+metadata+`, `+status+` spec: {`+betaNode+`}}`),
	Entry("of a v1beta1 class", `{apiVersion: karpenter.k8s.aws/v1beta1, kind: EC2NodeClass, `+status+`
	  metadata: {name: x, <|annotations: {compatibility.karpenter.k8s.aws/v1-alias-version: <v1|latest>}>},
	  spec: {`+classSpec+` amiFamily: <AL2|AL2023|Bottlerocket|Ubuntu|Custom|Windows2022>, <|amiSelectorTerms: [<|{id: ami-1}>]>}}`),
	Entry("of a v1 pool", `{apiVersion: karpenter.sh/v1, kind: NodePool, `+v1Metadata+`, `+status+` spec: {<|replicas: 0,> template: {spec: {`+v1Node+`}},
	  <|disruption: {<|budgets: [{nodes: "1", <|reasons: [Drifted]>}],> consolidationPolicy: <WhenEmpty|WhenEmptyOrUnderutilized|Balanced>, consolidateAfter: <Never|0s|1m>}>}}`),
	Entry("of a v1 claim", `{apiVersion: karpenter.sh/v1, kind: NodeClaim, `+v1Metadata+`, `+status+` spec: {`+v1Node+`}}`),
	Entry("of a v1 class", `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, `+metadata+`, `+status+` spec: {`+classSpec+` <|kubelet: {maxPods: 1},> <|ipPrefixCount: 0,>
	  <amiSelectorTerms: [{alias: al2@<latest|v1>}], <|amiFamily: <AL2|Custom>>|amiFamily: AL2023, amiSelectorTerms: [{ssmParameter: /x}, {id: ami-1}]>}}`),
)

var _ = It("lets an edit in the other version win, and keeps the rest", func() {
	beta := other(parse(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: x}, spec: {
    template: {spec: {terminationGracePeriod: 1h, requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: c}}},
    disruption: {consolidationPolicy: Balanced, consolidateAfter: 5m, budgets: [{nodes: "1", reasons: [Drifted]}]}}}`))
	Expect(beta["spec"]).To(HaveKeyWithValue("disruption", parse(`{consolidationPolicy: WhenUnderutilized, budgets: [{nodes: "1"}]}`)))
	var script edit.Script
	script.Set(edit.At("spec.disruption"), parse(`{consolidationPolicy: WhenEmpty, consolidateAfter: 1m, budgets: [{nodes: "2"}]}`))
	back := other(script.Apply(beta))
	Expect(back["spec"]).To(HaveKeyWithValue("disruption", parse(`{consolidationPolicy: WhenEmpty, consolidateAfter: 1m, budgets: [{nodes: "2"}]}`)))
	Expect(edit.Text(back, edit.At("spec.template.spec.terminationGracePeriod"))).To(Equal("1h"))
})

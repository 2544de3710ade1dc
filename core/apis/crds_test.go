package apis_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

func TestCRDs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "CRDs")
}

var (
	// As many long keys as a large cloud has, so that the rules' cost is put to the test.
	crds = apis.CRDs(apis.Options{RestrictedDomains: []string{"cloud.example"}, WellKnown: append(lo.Times(40, func(i int) string { return fmt.Sprintf("cloud.example/instance-property-with-a-long-name-%d", i) }),
		"cloud.example/size")})
	scheme  = runtime.NewScheme()
	cluster *testenv.Cluster
	kube    client.Client
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var err error
	cluster, err = testenv.Start(ctx, testenv.Options{CRDs: crds})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	Expect(apis.AddToScheme(scheme)).To(Succeed())
	kube = lo.Must(client.New(cluster.Config, client.Options{Scheme: scheme}))
})

const nodeSpec = `{requirements: [], nodeClassRef: {group: cloud.example, kind: Class, name: default}}`

var serial int

// build lays "path: value" lines over a minimal object of the kind. Paths start below spec.
func build(kind string, changes ...string) *unstructured.Unstructured {
	serial++
	object := &unstructured.Unstructured{}
	lo.Must0(yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: karpenter.sh/v1, kind: %s, metadata: {name: object-%d}, spec: %s}",
		kind, serial, lo.Ternary(kind == "NodePool", "{template: {spec: "+nodeSpec+"}}", nodeSpec)), object))
	for _, change := range changes {
		path, text, _ := strings.Cut(change, ": ")
		var value any
		lo.Must0(yaml.Unmarshal([]byte(text), &value))
		lo.Must0(unstructured.SetNestedField(object.Object, value, strings.Split("spec."+path, ".")...))
	}
	return object
}

func repeat(n int, format string) string {
	return strings.Join(lo.Times(n, func(i int) string { return strings.ReplaceAll(format, "#", fmt.Sprint(i)) }), ", ")
}

func requirement(text string) string { return "template.spec.requirements: [{" + text + "}]" }
func budget(text string) string      { return "disruption.budgets: [{" + text + "}]" }

// admit has both the API server and the manifest reader judge an object, which must agree.
func admit(ctx SpecContext, object *unstructured.Unstructured, refusal string) {
	GinkgoHelper()
	read, offline := manifest.Read(ctx, []string{"-"}, manifest.Options{CRDs: crds, Scheme: scheme, Stdin: strings.NewReader(string(lo.Must(object.MarshalJSON())))})
	online := kube.Create(ctx, object)
	if refusal != "" {
		Expect(online).To(MatchError(ContainSubstring(refusal)))
		Expect(offline).To(MatchError(ContainSubstring(refusal)))
		return
	}
	Expect(online).NotTo(HaveOccurred())
	Expect(offline).NotTo(HaveOccurred())
	typed := lo.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(read.Objects[0]))
	Expect(json.Marshal(typed["spec"])).To(MatchJSON(lo.Must(json.Marshal(object.Object["spec"]))), "the typed spec differs from the stored one")
}

var _ = DescribeTable("a NodePool",
	func(ctx SpecContext, refusal string, changes ...string) {
		admit(ctx, build("NodePool", changes...), refusal)
	},
	Entry("may have no requirements", ""),
	Entry("keeps empty lists and maps", "", "disruption.budgets: []", "template.spec.taints: []", "limits: {}", requirement("key: a, operator: Exists, values: []")),
	Entry("keeps the spelling of spans", "", "template.spec.expireAfter: 90m", "disruption.consolidateAfter: Never", "template.spec.terminationGracePeriod: 1h30m"),
	Entry("needs a template", "spec.template", "template: null"),
	Entry("needs a template spec", "spec.template.spec", "template.spec: null"),
	Entry("needs a list of requirements", "requirements: Required", "template.spec.requirements: null"),
	Entry("needs a class", "nodeClassRef: Required", "template.spec.nodeClassRef: null"),
	Entry("needs a class name", "nodeClassRef.name", `template.spec.nodeClassRef.name: ""`),
	Entry("needs a class kind", "nodeClassRef.kind", `template.spec.nodeClassRef.kind: ""`),
	Entry("refuses a version in the class group", "nodeClassRef.group", "template.spec.nodeClassRef.group: a/v1"),

	Entry("takes 100 requirements", "", "template.spec.requirements: ["+repeat(100, "{key: k#, operator: Exists}")+"]"),
	Entry("refuses 101 requirements", "at most 100", "template.spec.requirements: ["+repeat(101, "{key: k#, operator: Exists}")+"]"),
	Entry("refuses a malformed key", "requirements[0].key", requirement("key: a b, operator: Exists")),
	Entry("refuses a long key", "316", requirement("operator: Exists, key: "+strings.Repeat("a", 317))),
	Entry("refuses an unknown operator", "Unsupported value", requirement("key: a, operator: Equals")),
	Entry("refuses In without values", "at least one value", requirement("key: a, operator: In")),
	Entry("takes NotIn without values", "", requirement("key: a, operator: NotIn")),
	Entry("takes Gte 0", "", requirement(`key: a, operator: Gte, values: ["0"]`)),
	Entry("refuses a negative bound", "exactly one value", requirement(`key: a, operator: Gt, values: ["-1"]`)),
	Entry("refuses two bounds", "exactly one value", requirement(`key: a, operator: Lte, values: ["1", "2"]`)),
	Entry("refuses a bound that is no number", "exactly one value", requirement(`key: a, operator: Lt, values: [big]`)),
	Entry("refuses minValues 0", "minValues", requirement("key: a, operator: Exists, minValues: 0")),
	Entry("refuses minValues 51", "minValues", requirement("key: a, operator: Exists, minValues: 51")),
	Entry("refuses fewer values than minValues", "as many values", requirement("key: a, operator: In, values: [b], minValues: 2")),
	Entry("refuses the hostname key", "restricted", requirement("key: kubernetes.io/hostname, operator: Exists")),
	Entry("refuses the pool key", "restricted", requirement("key: karpenter.sh/nodepool, operator: Exists")),
	Entry("refuses a subdomain of karpenter.sh", "restricted", requirement("key: a.karpenter.sh/b, operator: Exists")),
	Entry("refuses unknown keys in the provider's domain", "restricted", requirement("key: cloud.example/colour, operator: Exists")),
	Entry("takes the provider's well-known keys", "", requirement("key: cloud.example/size, operator: Exists")),
	Entry("takes the capacity type", "", requirement("key: karpenter.sh/capacity-type, operator: In, values: [spot]")),

	Entry("takes Kubernetes' and well-known labels", "", `template.metadata.labels: {node-role.kubernetes.io/worker: "", cloud.example/size: big}`),
	Entry("takes 100 labels", "", "template.metadata.labels: {"+repeat(100, "k#: v")+"}"),
	Entry("refuses 101 labels", "at most 100", "template.metadata.labels: {"+repeat(101, "k#: v")+"}"),
	Entry("refuses a malformed label value", "labels.a", "template.metadata.labels: {a: b c}"),
	Entry("refuses a long label value", "63", "template.metadata.labels: {a: "+strings.Repeat("b", 64)+"}"),
	Entry("refuses the hostname label", "restricted", "template.metadata.labels: {kubernetes.io/hostname: a}"),
	Entry("refuses the pool label", "restricted", "template.metadata.labels: {karpenter.sh/nodepool: a}"),
	Entry("refuses a label in the provider's domain", "restricted", "template.metadata.labels: {cloud.example/colour: a}"),

	Entry("refuses a taint without an effect", "effect: Required", "template.spec.taints: [{key: a}]"),
	Entry("refuses an unknown effect", "Unsupported value", "template.spec.startupTaints: [{key: a, effect: Never}]"),
	Entry("refuses a malformed taint key", "taints[0].key", "template.spec.taints: [{key: a b, effect: NoSchedule}]"),
	Entry("refuses a malformed taint value", "taints[0].value", "template.spec.taints: [{key: a, value: b c, effect: NoSchedule}]"),
	Entry("refuses days", "expireAfter", "template.spec.expireAfter: 30d"),
	Entry("refuses fractions", "consolidateAfter", "disruption.consolidateAfter: 1.5h"),
	Entry("refuses a grace period of Never", "terminationGracePeriod", "template.spec.terminationGracePeriod: Never"),

	Entry("takes the Balanced policy", "", "disruption.consolidationPolicy: Balanced"),
	Entry("refuses an unknown policy", "Unsupported value", "disruption.consolidationPolicy: WhenUnderutilized"),
	Entry("takes a scheduled budget", "", budget(`nodes: "0", schedule: 0 9 * * mon-fri, duration: 8h30m0s, reasons: [Drifted, Empty]`)),
	Entry("takes a named schedule", "", budget(`nodes: 100%, schedule: "@daily", duration: 10m`)),
	Entry("refuses 51 budgets", "at most 50", "disruption.budgets: ["+repeat(51, `{nodes: "#"}`)+"]"),
	Entry("refuses more than 100%", "nodes", budget("nodes: 101%")),
	Entry("refuses a negative budget", "nodes", budget(`nodes: "-1"`)),
	Entry("refuses an unknown reason", "Unsupported value", budget("reasons: [Expired]")),
	Entry("refuses a repeated reason", "Duplicate", budget("reasons: [Empty, Empty]")),
	Entry("refuses four cron fields", "schedule", budget("schedule: 0 9 * *, duration: 1h")),
	Entry("refuses seconds in a budget's duration", "duration", budget(`schedule: "@daily", duration: 30s`)),
	Entry("refuses a schedule alone", "together", budget(`schedule: "@daily"`)),
	Entry("refuses a duration alone", "together", budget("duration: 1h")),

	Entry("refuses weight 0", "weight", "weight: 0"),
	Entry("refuses weight 101", "weight", "weight: 101"),
	Entry("refuses negative replicas", "replicas", "replicas: -1"),
	Entry("takes replicas with a limit on nodes", "", "replicas: 0", `limits: {nodes: "3"}`),
	Entry("refuses replicas with a weight", "weight", "replicas: 1", "weight: 1"),
	Entry("refuses replicas with another limit", "no limit but nodes", "replicas: 1", "limits: {nodes: 3, cpu: 8}"),
)

var _ = DescribeTable("a NodeClaim",
	func(ctx SpecContext, refusal string, changes ...string) {
		admit(ctx, build("NodeClaim", changes...), refusal)
	},
	Entry("may name its pool", "", "requirements: [{key: karpenter.sh/nodepool, operator: In, values: [a]}]", `resources.requests: {cpu: "1"}`),
	Entry("refuses other restricted keys", "restricted", "requirements: [{key: cloud.example/colour, operator: Exists}]"),
	Entry("refuses In without values", "at least one value", "requirements: [{key: a, operator: In}]"),
	Entry("refuses an unknown effect", "Unsupported value", "taints: [{key: a, effect: Never}]"),
)

var _ = DescribeTable("a change to a stored object",
	func(ctx SpecContext, kind, initial, patch, refusal string) {
		object := build(kind, lo.Compact([]string{initial})...)
		Expect(kube.Create(ctx, object)).To(Succeed())
		err := kube.Patch(ctx, object, client.RawPatch(types.MergePatchType, lo.Must(yaml.YAMLToJSON([]byte("spec: "+patch)))))
		Expect(err).To(lo.Ternary[OmegaMatcher](refusal == "", Succeed(), MatchError(ContainSubstring(refusal))))
	},
	Entry("may name another class", "NodePool", "", "{template: {spec: {nodeClassRef: {name: b}}}}", ""),
	Entry("may not change the class's group", "NodePool", "", "{template: {spec: {nodeClassRef: {group: b}}}}", "group is immutable"),
	Entry("may not change the class's kind", "NodePool", "", "{template: {spec: {nodeClassRef: {kind: B}}}}", "kind is immutable"),
	Entry("may change replicas", "NodePool", "replicas: 1", "{replicas: 2}", ""),
	Entry("may not add replicas", "NodePool", "", "{replicas: 2}", "cannot be added"),
	Entry("may not remove replicas", "NodePool", "replicas: 1", "{replicas: null}", "cannot be added"),
	Entry("may not touch a claim's spec", "NodeClaim", "", "{expireAfter: 1h}", "immutable"),
)

var _ = Describe("the API server", func() {
	It("fills in a pool's defaults", func(ctx SpecContext) {
		object := build("NodePool")
		Expect(kube.Create(ctx, object)).To(Succeed())
		var pool v1.NodePool
		Expect(kube.Get(ctx, client.ObjectKeyFromObject(object), &pool)).To(Succeed())
		Expect(pool.Spec.Template.Spec.ExpireAfter).To(BeEquivalentTo("720h"))
		Expect(pool.Spec.Disruption).To(Equal(v1.Disruption{
			ConsolidationPolicy: v1.ConsolidationPolicyWhenEmptyOrUnderutilized, ConsolidateAfter: "0s", Budgets: []v1.Budget{{Nodes: "10%"}},
		}))
	})

	It("accepts a typed update of a claim, and a condition without a reason", func(ctx SpecContext) {
		object := build("NodeClaim", "taints: []")
		Expect(kube.Create(ctx, object)).To(Succeed())
		var claim v1.NodeClaim
		Expect(kube.Get(ctx, client.ObjectKeyFromObject(object), &claim)).To(Succeed())
		claim.Finalizers = []string{v1.TerminationFinalizer}
		Expect(kube.Update(ctx, &claim)).To(Succeed())
		claim.Status.Conditions = []metav1.Condition{{Type: v1.ConditionLaunched, Status: metav1.ConditionTrue, LastTransitionTime: metav1.Now()}}
		Expect(kube.Status().Update(ctx, &claim)).To(Succeed())
	})

	It("scales a static pool", func(ctx SpecContext) {
		object := build("NodePool", "replicas: 1")
		Expect(kube.Create(ctx, object)).To(Succeed())
		Expect(discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).RESTClient().Patch(types.MergePatchType).
			AbsPath("/apis/karpenter.sh/v1/nodepools", object.GetName(), "scale").Body([]byte(`{"spec":{"replicas":4}}`)).Do(ctx).Error()).To(Succeed())
		Expect(kube.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
		Expect(object.Object["spec"]).To(HaveKeyWithValue("replicas", int64(4)))
	})

	DescribeTable("prints the columns", func(ctx SpecContext, kind, columns string) {
		object := build(kind)
		object.SetLabels(map[string]string{"node.kubernetes.io/instance-type": "large"})
		Expect(kube.Create(ctx, object)).To(Succeed())
		var table metav1.Table
		Expect(json.Unmarshal(lo.Must(discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).RESTClient().Get().
			AbsPath("/apis/karpenter.sh/v1", strings.ToLower(kind)+"s", object.GetName()).
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(ctx)), &table)).To(Succeed())
		Expect(lo.Map(table.ColumnDefinitions, func(c metav1.TableColumnDefinition, _ int) string {
			return c.Name + strings.Repeat("+", int(c.Priority))
		})).To(Equal(strings.Fields(columns)))
		Expect(table.Rows[0].Cells[1]).To(Equal(lo.Ternary(kind == "NodePool", "default", "large")))
	},
		Entry("of a pool", "NodePool", "Name NodeClass Nodes Ready Age Weight+ CPU+ Memory+"),
		Entry("of a claim", "NodeClaim", "Name Type Capacity Zone Node Ready Age ImageID+ ID+ NodePool+ NodeClass+ Drifted+"),
	)
})

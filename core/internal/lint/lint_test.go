package lint_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lint"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

func TestLint(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lint")
}

// The catalogue has the steady types m0 to m11, and the burstable t0.
var provider = lint.Provider{
	Advisor:   cloudprovider.Advisor{Burstable: func(t *cloudprovider.InstanceType) bool { return t.Name == "t0" }},
	Labels:    cloudprovider.Labels{CapacityTraits: map[string]cloudprovider.Traits{"spot": {Interruptible: true, Notice: 2 * time.Minute}}},
	ClassKind: schema.GroupVersionKind{Group: "toy.example", Version: "v1", Kind: "ToyClass"},
	Catalog: func(cloudprovider.CatalogRequest) (*cloudprovider.Catalog, error) {
		names := append(lo.Times(12, func(i int) string { return fmt.Sprint("m", i) }), "t0")
		return &cloudprovider.Catalog{InstanceTypes: lo.Map(names, func(name string, _ int) *cloudprovider.InstanceType {
			return &cloudprovider.InstanceType{
				Name: name, Labels: map[string]string{"family": name[:1], corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux"},
				Allocatable: corev1.ResourceList{"cpu": resource.MustParse("32"), "pods": resource.MustParse("110")},
				Offerings:   []cloudprovider.Offering{{Zone: "a", CapacityType: "spot"}, {Zone: "a", CapacityType: "on-demand"}},
			}
		})}, nil
	},
}

var crds = apis.CRDs(apis.Options{})

func findings(text string, paths ...string) []lint.Finding {
	scheme := runtime.NewScheme()
	lo.Must0(v1.AddToScheme(scheme))
	entries, err := manifest.Inspect(context.Background(), append(paths, "-"), manifest.Options{CRDs: crds, Scheme: scheme, Stdin: strings.NewReader(text)})
	Expect(err).NotTo(HaveOccurred())
	return lint.Check(entries, provider)
}

func in(key string, values ...string) string {
	return fmt.Sprintf("{key: %s, operator: In, values: [%s]}", key, strings.Join(values, ", "))
}

var (
	steady   = in("family", "m")
	spot     = in(v1.LabelCapacityType, "spot")
	onDemand = in(v1.LabelCapacityType, "on-demand")
)

func pool(requirements ...string) string {
	return `---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {template: {spec: {
 nodeClassRef: {group: toy.example, kind: ToyClass, name: a}, requirements: [` + strings.Join(requirements, ", ") + "]}}}}\n"
}

func with(text, old, addition string) string { return strings.Replace(text, old, addition+", "+old, 1) }

func budgets(list string) string {
	return with(pool(steady), "template:", "disruption: {budgets: ["+list+"]}")
}

func web(replicas int, podFields ...string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, template: {metadata: {labels: {app: web}},
 spec: {containers: [{name: main, resources: {requests: {cpu: 500m}}}], %s}}}}
`, replicas, strings.Join(podFields, ", "))
}

func annotated(annotation string) string {
	return with(web(1), "labels:", "annotations: {"+annotation+"}")
}

var _ = It("No annotation that the reference lists is called unknown", func() {
	beforeTaints, _, _ := strings.Cut(string(lo.Must(os.ReadFile("../../../docs/reference/labels.md"))), "## Taints")
	keys := regexp.MustCompile("(?m)^. `(dovetail.sh/[a-z-]+)`").FindAllStringSubmatch(beforeTaints, -1)
	Expect(keys).NotTo(BeEmpty())
	for _, key := range keys {
		Expect(findings(annotated(key[1]+lo.Ternary(key[1] == "dovetail.sh/on-demand", `: "30%"`, `: "true"`)))).To(BeEmpty(), "add %s to ownAnnotations", key[1])
	}
})

func initContainer(field, cpu string) string {
	return fmt.Sprintf("initContainers: [{name: first, %s, resources: {limits: {cpu: %s}}}]", field, cpu)
}

func pdb(rule string) string {
	return "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, " + rule + "}}\n"
}

const byHost = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]"

var _ = DescribeTable("One warning, with a fix, is given",
	func(text, check, saying string) {
		Expect(findings(text)).To(ConsistOf(And(
			HaveField("Severity", lint.Warning), HaveField("Check", check), HaveField("Message", ContainSubstring(saying)), HaveField("Fix", Not(BeEmpty())),
		)))
	},
	Entry("for requirements that no type meets together", pool(steady, in(corev1.LabelInstanceTypeStable, "t0")), "no-instance-type", "none of the 12"),
	Entry("for a resilience budget without its sign", with(pool(steady), "name: general", `annotations: {dovetail.sh/resilience-budget: "5"}`), "unread-annotation", "not a percentage"),
	Entry("for an opt-out that is no boolean", pool(steady)+with(web(2), "name: web", `annotations: {dovetail.sh/keep-replicas-apart: "no"}`), "unread-annotation", "neither"),
	Entry("for an alias that no type meets", pool(in("beta.kubernetes.io/arch", "arm")), "no-instance-type", "kubernetes.io/arch In [arm]"),
	Entry("for a contradiction in a label of the user's", pool(in("team", "a"), in("team", "b")), "no-instance-type", "contradict"),
	Entry("for minValues beyond the types", pool("{key: family, operator: Exists, minValues: 3}"), "no-instance-type", "have 2"),
	Entry("for spot of few types", pool(spot, in(corev1.LabelInstanceTypeStable, "m0", "m1", "m2", "m3", "m4", "m5")), "few-spot-types", "only 6 types"),
	Entry("for spot that was never asked for", pool(in(corev1.LabelInstanceTypeStable, "m0")), "few-spot-types", "only 1 type "),
	Entry("for a class of another group", strings.Replace(pool(), "toy.example", "toy", 1), "foreign-class", `"toy"`),
	Entry("for a standing budget of zero", budgets(`{nodes: "0"}`), "budget-never-opens", "Empty, Underutilized, Drifted"),
	Entry("for a window that a standing zero overrules", budgets(`{nodes: "0%", reasons: [Drifted]}, {nodes: "2", reasons: [Drifted], schedule: "@daily", duration: 2h}, {nodes: "1"}`),
		"budget-never-opens", "as Drifted"),
	Entry("for closed hours that join up", budgets(`{nodes: "0", schedule: "0 0 * * mon", duration: 120h}, {nodes: "0", schedule: "0 0 * * sat,sun", duration: 24h}`),
		"budget-never-opens", "at all times"),
	Entry("for a closed day that is a day long", budgets(`{nodes: "0", schedule: "@daily", duration: 24h}`), "budget-never-opens", "at all times"),
	Entry("for a schedule that is not cron", budgets(`{nodes: "1", schedule: "0 25 * * *", duration: 1h}`), "budget-never-opens", "above maximum"),
	Entry("for hours that no budget covers", budgets(`{nodes: "0", schedule: "0 9 * * *", duration: 8h}`), "budget-leaves-gap", "Underutilized, Drifted"),
	Entry("for a reason that no budget covers", budgets(`{nodes: "1", reasons: [Underutilized]}`), "budget-leaves-gap", "applies to Drifted"),
	Entry("for a key that looks like a well-known one", pool(steady, in("node.kubernetes.io/capacity-type", "spot")), "lookalike-key", "did you mean karpenter.sh/capacity-type"),
	Entry("for protection that is misspelt", annotated(`karpenter.sh/do-not-disrupts: "true"`), "no-protection", "the annotation is karpenter.sh/do-not-disrupt"),
	Entry("for protection in the wrong domain", annotated(`dovetail.sh/do-not-disrupt: "true"`), "no-protection", "the annotation is"),
	Entry("for protection by its old name", annotated(`karpenter.sh/do-not-evict: "true"`), "no-protection", "the annotation is"),
	Entry("for protection that cannot be read", annotated(`karpenter.sh/do-not-disrupt: "True"`), "no-protection", `"True"`),
	Entry("for protection as a label", with(web(1), "app: web", `karpenter.sh/do-not-disrupt: "true"`), "no-protection", "as a label"),
	Entry("for protection on a pool itself", with(pool(steady), "name: general", `annotations: {karpenter.sh/do-not-disrupt: "true"}`), "no-protection", "only on pods and nodes"),
	Entry("for protection of nodes by a duration", with(pool(steady), "spec: {\n", `metadata: {annotations: {karpenter.sh/do-not-disrupt: 1h}}`), "no-protection", `"1h"`),
	Entry("for protection that cannot be read in a Rollout",
		strings.NewReplacer("apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout").Replace(annotated("karpenter.sh/do-not-disrupt: 7d")), "no-protection", `"7d"`),
	Entry("for an unknown key of Dovetail's", annotated(`dovetail.sh/protect-works: "true"`), "unread-annotation", "no annotation dovetail.sh/protect-works"),
	Entry("for a date that never comes", budgets(`{nodes: "0", schedule: "0 0 30 2 *", duration: 1h}`), "budget-never-applies", "never active"),
	Entry("for a service on burstable types", pool(onDemand)+web(2), "burstable-types", "Deployment default/web"),
	Entry("for a service on burstable types whose CPU is a sidecar's", pool(onDemand)+strings.Replace(web(2, initContainer("restartPolicy: Always", "500m")), "500m", "1m", 1),
		"burstable-types", "Deployment default/web"),
	Entry("for a service that tolerates a burstable pool's taint by comparison",
		with(pool(onDemand), "requirements", `taints: [{key: tier, value: "2", effect: NoSchedule}]`)+web(2, `tolerations: [{key: tier, operator: Gt, value: "1"}]`),
		"burstable-types", "Deployment default/web"),
	Entry("for a PDB of no evictions, without its workload", pdb("maxUnavailable: 0"), "pdb-blocks-drains", "allows no eviction"),
	Entry("for a PDB of all pods", pdb(`minAvailable: "100%"`)+web(5), "pdb-blocks-drains", "allows no eviction"),
	Entry("for a PDB of as many as there are", pdb("minAvailable: 1")+web(1), "pdb-blocks-drains", "among the 1 of"),
	Entry("for a percentage that rounds up to all", pdb(`minAvailable: "80%"`)+web(4), "pdb-blocks-drains", "among the 4 of"),
	Entry("for a PDB too tight for spot", pool(steady, spot)+pdb("maxUnavailable: 1")+web(30), "pdb-too-tight-for-spot", "up to 30 pods"),
	Entry("for a few pods that start slowly on spot", pool(steady, spot)+pdb("maxUnavailable: 1")+with(web(3), "resources", "readinessProbe: {initialDelaySeconds: 60}"),
		"pdb-too-tight-for-spot", "3m20s"),
)

var _ = DescribeTable("Nothing is said",
	func(text string) { Expect(findings(text)).To(BeEmpty()) },
	Entry("of a usual pool, service and PDB", pool(steady)+web(3)+pdb("maxUnavailable: 1")),
	Entry("of zones that the catalogue does not know", pool(steady, in(corev1.LabelTopologyZone, "elsewhere"))),
	Entry("of a pool for reservations", pool(in(v1.LabelCapacityType, "reserved"), in(corev1.LabelInstanceTypeStable, "m0"))),
	Entry("of the system of a class that is not given", pool(steady, in(corev1.LabelOSStable, "windows"))),
	Entry("of one on-demand type", pool(onDemand, in(corev1.LabelInstanceTypeStable, "m0"))),
	Entry("of protection on the pods, and on their Deployment too", with(annotated("karpenter.sh/do-not-disrupt: 2h"), "name: web", `annotations: {karpenter.sh/do-not-disrupt: "true"}`)),
	Entry("of a key of the user's own", pool(steady, in("example.com/zone", "dmz"))),
	Entry("of budgets whose hours join up", budgets(`{nodes: "0", schedule: "0 9 * * *", duration: 8h}, {nodes: "2", schedule: "0 17 * * *", duration: 16h}`)),
	Entry("of closed office hours", budgets(`{nodes: "0", schedule: "0 9 * * mon-fri", duration: 8h}, {nodes: "10%"}`)),
	Entry("of a window of one minute a day", budgets(`{nodes: "0", schedule: "@daily", duration: 23h59m}, {nodes: "1"}`)),
	Entry("of a freeze that lasts all January", budgets(`{nodes: "0", schedule: "0 0 * 1 *", duration: 24h}, {nodes: "1"}`)),
	Entry("of drift turned off on purpose", budgets(`{nodes: "0", reasons: [Drifted]}, {nodes: "10%"}`)),
	Entry("of burstable types that no service can reach", with(pool(onDemand), "requirements", "taints: [{key: dev, effect: NoSchedule}]")+web(2)),
	Entry("of a service that selects steady types", pool(onDemand)+web(2, "nodeSelector: {family: m}")),
	Entry("of burstable types behind a heavier pool", pool(onDemand)+with(strings.Replace(pool(steady), "general", "first", 1), "template:", "weight: 10")+web(2)),
	Entry("of a PDB whose workload is not given", pdb("minAvailable: 1")),
	Entry("of a PDB below an autoscaler's floor", pdb("minAvailable: 2")+web(1)+
		"---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {minReplicas: 3, scaleTargetRef: {kind: Deployment, name: web}}}"),
	Entry("of a PDB in another namespace", with(pdb("minAvailable: 1"), "name: web", "namespace: other")+web(1)),
	Entry("of a tight PDB on on-demand nodes", pool(steady)+pdb("maxUnavailable: 1")+web(30, "nodeSelector: {karpenter.sh/capacity-type: on-demand}")),
	Entry("of a tight PDB over pods with anti-affinity", pool(steady, spot)+pdb("maxUnavailable: 1")+web(30, plantest.Affinity(plantest.Apart(corev1.LabelHostname, "web")))),
	Entry("of a tight PDB over a few pods spread by zone", pool(steady, spot)+pdb("maxUnavailable: 1")+web(12, plantest.Spreads(plantest.Spreading(corev1.LabelTopologyZone, "web", "")))),
	Entry("of a tight PDB over pods spread by host", pool(steady, spot)+pdb("maxUnavailable: 1")+web(30, byHost)),
	Entry("of a tight PDB over pods whose init containers keep them apart", pool(steady, spot)+pdb("maxUnavailable: 1")+web(30, initContainer("image: setup", "20"))),
	Entry("of a PDB of a quarter on spot", pool(steady, spot)+pdb(`maxUnavailable: "25%"`)+web(30)),
	Entry("of a warning that the object silences", with(pdb("maxUnavailable: 0"), "name: web", `annotations: {dovetail.sh/validate-ignore: "a, pdb-blocks-drains"}`)),
	Entry("of a file of values", "image: {tag: latest}"),
)

var _ = Describe("Check", func() {
	It("warns of two PDBs over one pod", func() {
		Expect(findings(web(3) + pdb("maxUnavailable: 1") + strings.Replace(pdb("maxUnavailable: 2"), "name: web", "name: all", 1))).
			To(HaveExactElements(HaveField("Field", "spec.selector"), HaveField("Field", "spec.selector")))
	})

	It("judges each cluster of a tree by its own workloads", func() {
		root := GinkgoT().TempDir()
		for name, text := range map[string]string{"dev/web": web(1), "dev/pdb": pdb("minAvailable: 1"), "prod/web": web(3), "prod/pdb": pdb("minAvailable: 2")} {
			Expect(os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o700)).To(Succeed())
			Expect(os.WriteFile(filepath.Join(root, name+".yaml"), []byte(text), 0o600)).To(Succeed())
		}
		Expect(findings("", root)).To(ConsistOf(HaveField("File", filepath.Join(root, "dev", "pdb.yaml"))))
	})

	It("gives no workload another cluster's autoscaler or second PDB", func() {
		root := GinkgoT().TempDir()
		hpa := "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {minReplicas: %d, scaleTargetRef: {kind: Deployment, name: web}}}\n"
		for name, text := range map[string]string{
			"dev":   web(1) + pdb("minAvailable: 1"),
			"prod":  web(1) + pdb("minAvailable: 2") + fmt.Sprintf(hpa, 3),
			"stage": web(1) + strings.Replace(pdb("minAvailable: 1"), "name: web", "name: other", 1) + fmt.Sprintf(hpa, 2),
		} {
			Expect(os.WriteFile(filepath.Join(root, name+".yaml"), []byte(text), 0o600)).To(Succeed())
		}
		Expect(findings("", root)).To(ConsistOf(HaveField("File", filepath.Join(root, "dev.yaml"))))
	})

	It("gives every error of every object its field", func() {
		bad := with(with(pool("{key: a, operator: In}"), "template:", "weight: 101, limts: {}"), "name: general", "labels: {a: b c}")
		found := findings(strings.Repeat(bad, 10))
		Expect(found).To(HaveEach(And(HaveField("Severity", lint.Error), HaveField("Kind", "NodePool"), HaveField("Name", "general"))))
		Expect(lo.CountValuesBy(found, func(f lint.Finding) string { return f.Field })).To(Equal(map[string]int{
			"spec.limts": 10, "spec.weight": 10, "metadata.labels": 10, "spec.template.spec.requirements[0]": 10,
		}))
	})

	It("tells a pool that is admitted but unusable from one that is refused", func() {
		Expect(findings(pool(in("a", "b c")))).To(ConsistOf(HaveField("Check", "unusable")))
	})

	It("names the field of a number past 32 bits", func() {
		Expect(findings(with(pool(), "template:", "weight: 2147483648"))).To(ConsistOf(And(HaveField("Check", "invalid"), HaveField("Field", "spec.weight"))))
	})

	It("points older APIs to the provider's conversion, if it has one", func() {
		Expect(findings(strings.Replace(pool(), "/v1", "/v1beta1", 1) + "---\n{apiVersion: karpenter.sh/v1alpha5, kind: Provisioner, metadata: {name: a}}")).
			To(And(HaveLen(2), HaveEach(HaveField("Fix", HavePrefix("Rewrite the object for v1")))))
		provider.Convert = "toy convert"
		DeferCleanup(func() { provider.Convert = "" })
		Expect(findings(strings.Replace(pool(), "/v1", "/v1beta1", 1))).To(ConsistOf(HaveField("Fix", HavePrefix("Run `toy convert`"))))
	})
})

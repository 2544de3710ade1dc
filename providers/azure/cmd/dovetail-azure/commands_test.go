package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
)

const example = "../../example.yaml"

func classWith(spec string) string {
	return `{apiVersion: karpenter.azure.com/v1beta1, kind: AKSNodeClass, metadata: {name: default}, spec: ` + spec + `}`
}

var _ = DescribeTable("A plan follows a pod's selector",
	func(selector string, want OmegaMatcher) {
		out, status := run(program(nil, "plan", "-f", "-", "-o", "json"), `{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeSelector: {`+selector+`}, containers: [{name: web, image: web}]}}`)
		Expect(status).To(BeZero(), out)
		var plan engine.Plan
		Expect(json.Unmarshal([]byte(out), &plan)).To(Succeed())
		Expect(plan.Nodes).To(ConsistOf(want))
	},
	Entry("on series and cores", `karpenter.azure.com/sku-series: Eas_v5, karpenter.azure.com/sku-cpu: "4"`, HaveField("InstanceType", "Standard_E4as_v5")),
	Entry("on a zone of another region", `topology.kubernetes.io/zone: westeurope-2`, HaveField("Zone", "westeurope-2")),
	Entry("on a disk's zone", `topology.disk.csi.azure.com/zone: eastus-3`, HaveField("Zone", "eastus-3")),
	Entry("on no zone", `karpenter.azure.com/placement-scope: regional`, HaveField("Zone", "0")),
)

var _ = DescribeTable("validate names a class's field",
	func(spec, finding string) {
		out, status := run(program(nil, "validate", "-f", "-"), classWith(spec))
		Expect(out).To(ContainSubstring(finding))
		Expect(status).NotTo(BeZero())
	},
	Entry("that is not built", `{localDNS: {mode: Required}}`, "spec.localDNS is not supported"),
	Entry("that is out of range", `{maxPods: 5}`, "spec.maxPods"),
	Entry("that has no image", `{fipsMode: FIPS, imageFamily: Ubuntu2404}`, "spec.fipsMode"),
	Entry("that Azure would refuse", `{tags: {"a&b": c}}`, "spec.tags"),
)

var _ = It("reports on a dump of a cluster that has only agent pools, with Azure's what-ifs", func() {
	out, status := run(program(nil, "report", "-f", "-"), lo.Times(3, func(i int) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: n%[1]d, labels: {agentpool: user, kubernetes.io/arch: amd64, kubernetes.io/os: linux,
  node.kubernetes.io/instance-type: Standard_D8s_v3, topology.kubernetes.io/region: eastus, topology.kubernetes.io/zone: "0"}},
  status: {allocatable: {cpu: 7820m, memory: 28Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p%[1]d, namespace: default, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: u, controller: true}]},
  spec: {nodeName: n%[1]d, containers: [{name: web, image: web, resources: {requests: {cpu: "1", memory: 2Gi}}}]}, status: {phase: Running}}`, i)
	})...)
	Expect(status).To(BeZero(), out)
	Expect(out).To(And(ContainSubstring("1.15"), ContainSubstring("Allow ARM"), ContainSubstring("Allow spot")))
})

var _ = It("takes the catalogue from the account when asked", func() {
	out, status := run(program(simulate(azsim.Settings{}), "catalog", "--account", "Standard_E4as_v5"))
	Expect(status).To(BeZero(), out)
	Expect(out).To(And(ContainSubstring("retail prices for eastus"), ContainSubstring("0.2260")))
})

var _ = It("plans nothing beyond the account's quotas", func() {
	azure := simulate(azsim.Settings{Quotas: map[string]int64{azsim.TotalQuota: 0, azsim.SpotQuota: 0}})
	out, status := run(program(azure, "plan", "--account", "-f", example, "-o", "json"))
	Expect(status).To(Equal(2))
	Expect(out).To(ContainSubstring(`"OutOfStock"`))
})

var _ = DescribeTable("doctor, without its flag, creates nothing",
	func(settings azsim.Settings, pool string, want int, finding string) {
		azure := simulate(settings)
		out, status := run(program(azure, "doctor", "--aks-machines-pool-name", pool))
		Expect(out).To(MatchRegexp(finding))
		Expect([]int{status, azure.Calls("create")}).To(Equal([]int{want, 0}))
	},
	Entry("and passes a good account", azsim.Settings{}, azsim.Pool, 0, `ok +The feature PutMachinePreview`),
	Entry("and reads the quotas", azsim.Settings{}, azsim.Pool, 0, `ok +Reading the vCPU quotas`),
	Entry("and only warns if it may not", azsim.Settings{QuotasForbidden: true}, azsim.Pool, 0, `warn +reading the vCPU quotas.*usages/read`),
	Entry("and says how to register the feature", azsim.Settings{Unregistered: true}, azsim.Pool, 2, `FAIL .*az feature register`),
	Entry("and finds a mistyped pool", azsim.Settings{}, "machnies", 2, `FAIL .*machnies`),
)

var _ = It("plans the benchmark's 1,000 services within 2% of the bound, with no replicated workload on one node", func() {
	packed := lo.Must(os.ReadFile("../../../../test/bench/scenarios/services-1k.json.gz"))
	scenario := regexp.MustCompile(`\{"apiVersion":"karpenter.k8s.aws/v1".*\n`).ReplaceAll(lo.Must(io.ReadAll(lo.Must(gzip.NewReader(bytes.NewReader(packed))))), nil)
	out, status := run(program(nil, "plan", "-f", "-", "-o", "json"), classWith("{}"), strings.NewReplacer(
		`"karpenter.k8s.aws","kind":"EC2NodeClass"`, `"karpenter.azure.com","kind":"AKSNodeClass"`, "us-east-1b", "eastus-2",
		"karpenter.k8s.aws/instance-category", "karpenter.azure.com/sku-family", `["c","m","r"]`, `["D","E","F"]`,
		"karpenter.k8s.aws/instance-generation", "karpenter.azure.com/sku-version",
	).Replace(string(scenario)))
	Expect(status).To(BeZero(), out)
	var plan engine.Plan
	Expect(json.Unmarshal([]byte(out), &plan)).To(Succeed())
	Expect(plan.Cost / plan.Bound).To(BeNumerically("~", 1.01, 0.01))
	Expect(plan.Exposure).To(HaveKeyWithValue("node", HaveField("ReplicatedInAll", 0)))
})

var _ = DescribeTable("A plan counts no regional node as a zone",
	func(replicas int, spec, zones string) {
		out, _ := run(program(nil, "plan", "-f", "-"), fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web, resources: {requests: {cpu: "1"}}}], %s}}}}`, replicas, spec))
		Expect(out).To(MatchRegexp(`(?m)^Zones: +` + zones + `$`))
	},
	Entry("under a spread", 8, `topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]`,
		`(eastus-[123][^,]*(, )?){3}`),
	Entry("under anti-affinity", 4, `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}]}}`,
		`(eastus-[123][^,]*(, )?){3}`),
	Entry("where the pod requires one", 1, `nodeSelector: {karpenter.azure.com/placement-scope: regional}`, `1 regional node in no known zone`),
)

package admission_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

// soundManifests use most fields of each kind, for the corpus to spoil.
const soundManifests = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: corpus, labels: {team: a}, annotations: {note: b}}
spec:
  weight: 10
  limits: {cpu: 100, memory: 1Ti}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 1m
    budgets: [{nodes: 10%}, {nodes: "0", reasons: [Drifted, Empty], schedule: "@daily", duration: 1h}]
  template:
    metadata: {labels: {team: a}, annotations: {note: b}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: corpus}
      expireAfter: 720h
      terminationGracePeriod: 1h
      taints: [{key: a, value: b, effect: NoSchedule}]
      startupTaints: [{key: c, effect: NoExecute}]
      requirements:
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m], minValues: 2}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: corpus}
spec:
  role: node
  amiFamily: AL2023
  amiSelectorTerms: [{alias: al2023@v20250620}]
  subnetSelectorTerms: [{tags: {a: b}}, {id: subnet-1}]
  securityGroupSelectorTerms: [{name: nodes}, {id: sg-1}]
  capacityReservationSelectorTerms: [{tags: {a: b}, ownerID: "111122223333"}]
  tags: {team: a}
  detailedMonitoring: true
  instanceStorePolicy: RAID0
  metadataOptions: {httpTokens: required, httpPutResponseHopLimit: 2}
  blockDeviceMappings: [{deviceName: /dev/xvda, rootVolume: true, ebs: {volumeSize: 50Gi, volumeType: gp3, iops: 3000}}]
  kubelet:
    maxPods: 110
    kubeReserved: {cpu: 100m}
    evictionSoft: {memory.available: 5%}
    evictionSoftGracePeriod: {memory.available: 1m}
    imageGCHighThresholdPercent: 85
    imageGCLowThresholdPercent: 80
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: corpus}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: corpus}
  requirements: [{key: karpenter.sh/nodepool, operator: In, values: [a]}]
  resources: {requests: {cpu: 1}}
  taints: [{key: a, effect: NoSchedule}]
  expireAfter: Never
`

var (
	corpusWords = []string{
		"", "a", "b c", "A_", "0", "-1", "7", "101%", "50%", "1h30m", "1d", "Never", "10Gi", "1.5", "Exists", "In", "Lte", "NoSchedule", "Balanced", "Underutilized",
		"Custom", "Bottlerocket", "al2@latest", "windows2022@v1", "ami-1", "* * * * *", "karpenter.sh/nodepool", "karpenter.k8s.aws/other", "kubernetes.io/hostname",
		"kubernetes.io/cluster/a", "pid.available", "é", strings.Repeat("x", 64),
	}
	corpusNumbers = []int64{-1, 0, 1, 3, 51, 64, 80, 100, 101, 1 << 31}
	corpusFields  = []string{"replicas", "instanceProfile", "id", "name", "alias", "tags", "minValues", "values", "duration", "snapshotID", "podsPerCore", "typo"}
)

// mutate changes one value, key or list at any depth.
func mutate(r *rand.Rand, object map[string]any) {
	word := func() string { return corpusWords[r.IntN(len(corpusWords))] }
	number := func() int64 { return corpusNumbers[r.IntN(len(corpusNumbers))] }
	anything := func() any { return []any{word(), number(), 0.5, true, nil, []any{}, map[string]any{}}[r.IntN(7)] }
	var changes []func()
	var visit func(value any, set func(any))
	visit = func(value any, set func(any)) {
		changes = append(changes, func() { set(anything()) })
		switch v := value.(type) {
		case string:
			changes = append(changes, func() { set(word()) }, func() { set(word()) })
		case int64, float64:
			changes = append(changes, func() { set(number()) }, func() { set(number()) })
		case []any:
			for i := range v {
				changes = append(changes, func() { set(append(v, runtime.DeepCopyJSONValue(v[i]))) })
				visit(v[i], func(to any) { v[i] = to })
			}
		case map[string]any:
			changes = append(changes, func() { v[word()] = word() }, func() { v[corpusFields[r.IntN(len(corpusFields))]] = anything() })
			for _, key := range slices.Sorted(maps.Keys(v)) {
				changes = append(changes, func() { delete(v, key) })
				visit(v[key], func(to any) { v[key] = to })
			}
		}
	}
	for _, key := range []string{"metadata", "spec"} {
		visit(object[key], func(to any) { object[key] = to })
	}
	changes[r.IntN(len(changes))]()
}

var _ = It("the CRDs bound every 32-bit number, since the controller cannot decode a larger one", func(ctx context.Context) {
	var visit func(path string, value any)
	visit = func(path string, value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				visit(path, item)
			}
		case map[string]any:
			if value["format"] == "int32" {
				Expect(value).To(And(HaveKeyWithValue("minimum", BeNumerically(">=", math.MinInt32)), HaveKeyWithValue("maximum", BeNumerically("<=", math.MaxInt32))), path)
			}
			for key, item := range value {
				visit(path+"."+key, item)
			}
		}
	}
	for _, crd := range printedObjects(ctx, "crds") {
		visit(crd.GetName(), crd.Object)
	}
})

var _ = DescribeTable("validate refuses exactly the manifests that the API server refuses", func(ctx context.Context, size int) {
	sound := local.MustDecode(soundManifests)
	r, dir := rand.New(rand.NewPCG(1, 2)), GinkgoT().TempDir()
	corpus := lo.Times(size, func(i int) *unstructured.Unstructured {
		object := sound[i%5%len(sound)].DeepCopy()
		for range min(i/len(sound), 1+r.IntN(2)) {
			mutate(r, object.Object)
		}
		Expect(os.WriteFile(filepath.Join(dir, strconv.Itoa(i)+".json"), lo.Must(json.Marshal(object.Object)), 0o600)).To(Succeed())
		return object
	})

	By("asking validate")
	printed, err := dovetail(ctx, "validate", "-f", dir, "-o", "json")
	Expect(err).To(MatchError(ContainSubstring("exit status 2")))
	var report struct {
		Findings []struct{ Check, File, Field, Message string }
	}
	Expect(json.Unmarshal(printed, &report)).To(Succeed())
	refused := map[string]string{}
	for _, f := range report.Findings {
		if f.Check == "invalid" {
			refused[filepath.Base(f.File)] = f.Field + ": " + f.Message
		}
	}

	By("asking the API server")
	answers := make([]error, size)
	workqueue.ParallelizeUntil(ctx, 8, size, func(i int) {
		answers[i] = server.Create(ctx, corpus[i], client.DryRunAll, client.FieldValidation("Strict"))
	})
	var disagreements []string
	for i, err := range answers {
		file := strconv.Itoa(i) + ".json"
		why, isRefused := refused[file]
		if isRefused != (err != nil) || isRefused && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
			disagreements = append(disagreements, fmt.Sprintf("%d: validate: %q; server: %.300v", i, why, err))
		}
	}
	AddReportEntry("corpus", fmt.Sprintf("%d manifests, %d refused, %d disagreements\n%s",
		size, len(refused), len(disagreements), strings.Join(disagreements, "\n")))
	Expect(disagreements).To(BeEmpty())
	Expect(len(refused)).To(BeNumerically("~", size/2, size*2/5), "the corpus needs both good and bad manifests")
},
	Entry("among 500", 500),
	Entry("among 2,000", Label("long"), 2000),
)

package cli

import (
	"context"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	dto "github.com/prometheus/client_model/go"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/dovetail-autoscaler/dovetail/core/internal/observer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view/cmdline"
)

var _ = It("An observer tells what it would save on nodes that have no claim", func(ctx SpecContext) {
	node := parse[corev1.Node](`{metadata: {name: grouped, labels: {node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}},
 status: {conditions: [{type: Ready, status: "True"}], capacity: {cpu: "8", memory: 32Gi, pods: "10"}, allocatable: {cpu: "8", memory: 32Gi, pods: "10"}}}`)
	pod := parse[corev1.Pod](`{metadata: {name: web, namespace: default, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]},
 spec: {nodeName: grouped, ` + podSpec(2) + `}, status: {phase: Running}}`)
	watches := fake.NewClientBuilder().WithScheme(lo.Must(newScheme(toy.AddToScheme))).WithObjects(node, pod).Build()
	lines := gbytes.NewBuffer()
	life, stop := context.WithCancel(log.IntoContext(ctx, funcr.New(func(_, line string) { _, _ = lines.Write([]byte(line + "\n")) }, funcr.Options{})))
	ended := lo.Async(func() error {
		return (&observer.Observer{Source: Observed(toy), Cluster: observer.Cluster{Watches: watches, API: watches}, Flags: new(cmdline.NewFlags())}).Run(life)
	})
	Eventually(lines, "1m").Should(gbytes.Say(`"observed the cluster".*"moves"=0.*\n.*"would settle at" "nodes"=1 "hourlyCost"=1 "hourlySaving"=4 `))
	gauges := map[string]float64{}
	for _, family := range lo.Must(crmetrics.Registry.Gather()) {
		if name, ok := strings.CutPrefix(family.GetName(), "dovetail_observed_"); ok {
			gauges[name] = lo.SumBy(family.GetMetric(), func(m *dto.Metric) float64 { return m.GetGauge().GetValue() })
		}
	}
	Expect(gauges).To(HaveKeyWithValue("timestamp_seconds", BeNumerically("~", time.Now().Unix(), 600)))
	Expect(lo.OmitByKeys(gauges, []string{"timestamp_seconds"})).To(Equal(map[string]float64{
		"nodes": 1, "hourly_cost": 5, "settled_hourly_saving": 4,
		"launches": 0, "launch_hourly_cost": 0, "unplaced_pods": 0, "moves": 0, "moves_evictions": 0, "moves_hourly_saving": 0,
	}))
	stop()
	Eventually(ended, "1m").Should(Receive(Succeed()))
})

package cli

import (
	"context"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/internal/observer"
)

var _ = It("An observer tells what it would save on nodes that have no claim", func(ctx SpecContext) {
	node := parse[corev1.Node](`{metadata: {name: grouped, labels: {node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}},
 status: {conditions: [{type: Ready, status: "True"}], capacity: {cpu: "8", memory: 32Gi, pods: "10"}, allocatable: {cpu: "8", memory: 32Gi, pods: "10"}}}`)
	pod := parse[corev1.Pod](`{metadata: {name: web, namespace: default, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]},
 spec: {nodeName: grouped, ` + podSpec(2) + `}, status: {phase: Running}}`)
	watches := fake.NewClientBuilder().WithScheme(lo.Must(newFollower(toy).newScheme())).WithObjects(node, pod).Build()
	lines := gbytes.NewBuffer()
	life, stop := context.WithCancel(log.IntoContext(ctx, funcr.New(func(_, line string) { _, _ = lines.Write([]byte(line + "\n")) }, funcr.Options{})))
	ended := lo.Async(func() error { return (&observer.Observer{Source: Observed(toy), Watches: watches}).Run(life) })
	Eventually(lines, "1m").Should(gbytes.Say(`"observed the cluster".*"moves"=0.*\n.*"would settle at" "nodes"=1 "hourlyCost"=1 "hourlySaving"=4 `))
	stop()
	Eventually(ended, "1m").Should(Receive(Succeed()))
})

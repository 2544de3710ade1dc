package soak_test

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
	"github.com/dovetail-autoscaler/dovetail/test/internal/observer"
)

// Each pool has a class of its own name. No budget lets the nodes of aging go, so they reach their expiry.
var pools = map[string]observer.Pool{"general": {CPUs: 160, Budget: 5}, "capped": {CPUs: 12, Budget: 1}, "aging": {CPUs: 16, Budget: 0}}

func decode(format string, args ...any) *unstructured.Unstructured {
	return local.MustDecode(fmt.Sprintf(format, args...))[0]
}

func poolNamed(name string) *unstructured.Unstructured {
	class := tested.class(name).GroupVersionKind()
	return decode(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %[1]s}
spec:
  limits: {cpu: %[2]d}
  disruption: {consolidateAfter: 2s, budgets: [{nodes: "%[3]d"}]}
  template:
    metadata: {labels: {example.com/pool: %[1]s}}
    spec:
      nodeClassRef: {group: %[5]s, kind: %[6]s, name: %[1]s}
      %[4]s
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}, %[7]s]
`, name, pools[name].CPUs, pools[name].Budget, poolSpecs[name], class.Group, class.Kind, tested.sizes)
}

var poolSpecs = map[string]string{
	"capped": "taints: [{key: example.com/batch, effect: NoSchedule}]",
	"aging":  "taints: [{key: example.com/session, effect: NoSchedule}]\n      expireAfter: 30s",
}

// app is a Deployment. Its annotations and spec are YAML, for its pods. Only web has a PDB.
type app struct {
	name, cpu, memory, annotations, spec string
	strategy                             appsv1.DeploymentStrategyType
	// most is the most replicas that churn gives it, and calm the most that it keeps once faults stop.
	most, calm int
}

const onGeneral = "nodeSelector: {example.com/pool: general}, "

// apart gives each of the app's pods a node of its own.
func apart(name string) string {
	return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: " + name + "}}}]}},"
}

// giant's pods seldom fit on a node that was launched for others.
var giant = app{name: "giant", cpu: "3", memory: "2Gi", most: 2, calm: 5}

var apps = []app{
	giant,
	{name: "web", cpu: "900m", memory: "1Gi", most: 18, calm: 18, spec: onGeneral +
		"topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}],"},
	{name: "cache", cpu: "500m", memory: "3Gi", most: 5, calm: 5, spec: "nodeSelector: {karpenter.sh/capacity-type: on-demand}, " + apart("cache")},
	{name: "worker", cpu: "1500m", memory: "2Gi", most: 12, calm: 12, annotations: `controller.kubernetes.io/pod-deletion-cost: "7"`},
	{name: "ledger", cpu: "250m", memory: "1Gi", most: 2, calm: 2, annotations: `karpenter.sh/do-not-disrupt: "true"`},
	{name: "single", cpu: "250m", memory: "512Mi", most: 1, calm: 1, annotations: `bench/start-seconds: "4"`},
	{name: "recreated", cpu: "250m", memory: "512Mi", most: 1, calm: 1, strategy: appsv1.RecreateDeploymentStrategyType},
	{name: "slow", cpu: "300m", memory: "512Mi", most: 5, calm: 3, annotations: `bench/start-seconds: "6"`},
	{name: "session", cpu: "1100m", memory: "1Gi", most: 3, calm: 3, annotations: `bench/start-seconds: "3"`,
		spec: "nodeSelector: {example.com/pool: aging}, tolerations: [{key: example.com/session, operator: Exists}], " + apart("session")},
	{name: "batch", cpu: "1700m", memory: "1Gi", most: 13, calm: 3, spec: "nodeSelector: {example.com/pool: capped}, tolerations: [{key: example.com/batch, operator: Exists}],"},
}

// wavering are the apps whose load changes while nodes fade. The second has a deletion cost of its own.
var wavering = lo.Filter(apps, func(a app, _ int) bool { return a.name == "web" || a.name == "worker" })

func (a app) deployment(replicas int) *unstructured.Unstructured {
	return decode(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  strategy: {type: %[7]q}
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}, annotations: {%[3]s}}
    spec: {%[4]s terminationGracePeriodSeconds: 2, containers: [{name: main, image: pause, resources: {requests: {cpu: %[5]s, memory: %[6]s}}}]}
`, a.name, replicas, a.annotations, a.spec, a.cpu, a.memory, a.strategy)
}

// workLength ends the last work at about the time of the last fault.
const workLength = 25 * time.Second

// work returns pods that run to an end: a bare one, a Job that one eviction would fail, and a Job
// that two would.
func work(name string, length time.Duration) []*unstructured.Unstructured {
	const spec = "{restartPolicy: Never, terminationGracePeriodSeconds: 2, containers: [{name: main, image: pause, resources: {requests: {cpu: 200m, memory: 256Mi}}}]}"
	return local.MustDecode(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: bare-%[1]s, namespace: default, annotations: {bench/run-seconds: "%.0[3]f"}}
spec: %[2]s
---
apiVersion: batch/v1
kind: Job
metadata: {name: migration-%[1]s, namespace: default}
spec:
  backoffLimit: 0
  template: {metadata: {annotations: {bench/run-seconds: "%.0[3]f"}}, spec: %[2]s}
---
apiVersion: batch/v1
kind: Job
metadata: {name: render-%[1]s, namespace: default}
spec:
  backoffLimit: 1
  parallelism: 2
  completions: 2
  template: {metadata: {annotations: {bench/run-seconds: "%.0[3]f"}}, spec: %[2]s}
`, name, spec, length.Seconds()))
}

func (s *soak) submitWork(ctx context.Context, name string, length time.Duration) {
	s.say("work is submitted")
	for _, object := range work(name, length) {
		s.insist(ctx, func() error { return client.IgnoreAlreadyExists(s.cluster.Client.Create(ctx, object)) })
	}
}

const scenery = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 2, selector: {matchLabels: {app: web}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: pause, resources: {requests: {cpu: 100m, memory: 128Mi}}}]
`

func (s *soak) deploy(ctx context.Context) error {
	objects := append(local.MustDecode(scenery), work("first", workLength)...)
	for name := range pools {
		objects = append(objects, tested.class(name), poolNamed(name))
	}
	for _, a := range apps {
		s.replicas[a.name] = (a.most + 1) / 2
		objects = append(objects, a.deployment(s.replicas[a.name]))
	}
	return s.cluster.Create(ctx, objects...)
}

// churn grows, shrinks or rolls one app.
func (s *soak) churn(ctx context.Context) {
	a := apps[s.random.IntN(len(apps))]
	if replicas := 1 + s.random.IntN(a.most); s.random.IntN(4) > 0 {
		s.say("%s is scaled to %d", a.name, replicas)
		s.scale(ctx, a, replicas)
		return
	}
	s.say("%s is rolled", a.name)
	s.patch(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: a.name}},
		`{"spec":{"template":{"metadata":{"annotations":{"example.com/release":"%d"}}}}}`, s.random.Uint32())
}

// revise has every node drift. Their successors never expire, or the fleet would never rest.
func (s *soak) revise(ctx context.Context, revision int) {
	for name := range pools {
		s.patch(ctx, poolNamed(name), `{"spec":{"template":{"metadata":{"labels":{"example.com/revision":"%d"}},"spec":{"expireAfter":"Never"}}}}`, revision)
	}
}

func (s *soak) scale(ctx context.Context, a app, replicas int) {
	s.replicas[a.name] = replicas
	s.insist(ctx, func() error { return s.cluster.Scale(ctx, "default", a.name, replicas) })
}

func (s *soak) patch(ctx context.Context, object client.Object, format string, args ...any) {
	s.insist(ctx, func() error { return s.cluster.Merge(ctx, object, fmt.Sprintf(format, args...)) })
}

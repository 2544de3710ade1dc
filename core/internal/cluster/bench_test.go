package cluster

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/trim"
)

const (
	podsPerNode = 30
	replicas    = 25
	mib         = 1 << 20
)

var benchZones = []string{"a", "b", "c"}

// BenchmarkLargestCluster runs the view and the engine at Kubernetes' limit of 5,000 nodes and
// 150,000 pods, and at a tenth of that. Objects arrive as they would from a watch.
func BenchmarkLargestCluster(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes, "-nodes"), func(b *testing.B) {
			var f *fleet
			b.Run("fill", func(b *testing.B) {
				for b.Loop() {
					f = nil
					f = newFleet(nodes)
				}
				reportMemory(b)
			})
			if f == nil {
				f = newFleet(nodes)
			}
			b.Run("pod-event", func(b *testing.B) {
				for b.Loop() {
					f.churn(1)
				}
			})
			b.Run("snapshot-after-100-events", func(b *testing.B) {
				for b.Loop() {
					f.churn(100)
					f.Snapshot()
				}
			})
			b.Run("disruption-pass", f.benchmarkPass)
			b.Run("plan-10-pods", func(b *testing.B) { f.benchmarkPlan(b, 10) })
			b.Run("plan-a-pod-for-each-node", func(b *testing.B) { f.benchmarkPlan(b, nodes) })
		})
	}
}

// reportMemory gives what is in use, and all that the process has ever had from the system.
func reportMemory(b *testing.B) {
	b.Helper()
	runtime.GC()
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"}}
	metrics.Read(samples)
	b.ReportMetric(float64(samples[0].Value.Uint64())/mib, "live-MiB")
	b.ReportMetric(float64(samples[1].Value.Uint64())/mib, "peak-MiB")
}

type fleet struct {
	*Cluster
	nodes     int
	random    *rand.Rand
	transform toolscache.TransformFunc
	// informer stands for the caches, which index every object too.
	informer toolscache.Store
	// apps holds each Deployment's pod as the API server would send it.
	apps [][]byte
}

func newFleet(nodes int) *fleet {
	ref := v1.NodeClassReference{Group: "toy.example", Kind: "ToyClass", Name: "default"}
	f := &fleet{
		Cluster: New(Config{ClassKind: schema.GroupKind{Group: ref.Group, Kind: ref.Kind}}), nodes: nodes, transform: trim.Transform(),
		random:   rand.New(rand.NewPCG(1, 2)), //nolint:gosec // The input must be repeatable.
		informer: toolscache.NewStore(func(object any) (string, error) { return string(object.(client.Object).GetUID()), nil }),
	}
	pool, catalog := &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "general", UID: "general"}}, benchCatalog()
	pool.Spec.Template.Spec.NodeClassRef = ref
	f.arrive(pool)
	f.state.SetCatalog(pool.Name, catalog)
	large := lo.Filter(catalog.InstanceTypes, func(t *cloudprovider.InstanceType, _ int) bool { return strings.HasSuffix(t.Name, ".16") })
	for i := range nodes {
		f.addNode(pool, large[i%len(large)], i)
	}
	template := decoded[corev1.Pod](podText)
	for i := range nodes * podsPerNode / replicas {
		f.addApp(template.DeepCopy(), i)
	}
	for i := range nodes * podsPerNode {
		f.arrive(f.boundPod(i))
	}
	f.Snapshot()
	return f
}

// benchCatalog has 1,000 types in three zones.
func benchCatalog() *cloudprovider.Catalog {
	catalog := &cloudprovider.Catalog{}
	for family := range 125 {
		for _, cpus := range []int64{2, 4, 8, 16, 32, 48, 64, 96} {
			gibPerCPU := int64(2) << (family % 3)
			size := corev1.ResourceList{
				corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourcePods: resource.MustParse("110"),
				corev1.ResourceMemory: *resource.NewQuantity(cpus*gibPerCPU<<30, resource.BinarySI),
			}
			price := float64(cpus) * (0.035 + 0.0035*float64(gibPerCPU)) * (1 + float64(family)/500)
			catalog.InstanceTypes = append(catalog.InstanceTypes, &cloudprovider.InstanceType{
				Name: fmt.Sprintf("f%d.%d", family, cpus), Capacity: size, Allocatable: size,
				Offerings: lo.Map(benchZones, func(zone string, _ int) cloudprovider.Offering {
					return cloudprovider.Offering{Zone: zone, CapacityType: v1.CapacityTypeOnDemand, Price: price}
				}),
			})
		}
	}
	return catalog
}

func (f *fleet) arrive(object client.Object) {
	lo.Must0(f.informer.Update(lo.Must(f.transform(object))))
	f.watched(object)
}

func nodeName(i int) string { return fmt.Sprintf("ip-10-0-%d-%d.internal", i/250, i%250) }

func (f *fleet) addNode(pool *v1.NodePool, typ *cloudprovider.InstanceType, i int) {
	name, born := nodeName(i), metav1.NewTime(time.Now().Add(-24*time.Hour))
	meta := func(name string) metav1.ObjectMeta {
		labels := lo.Assign(typ.NodeLabels(&typ.Offerings[i%len(benchZones)]), map[string]string{v1.LabelNodePool: pool.Name, corev1.LabelHostname: nodeName(i)})
		for k := range 25 {
			labels[fmt.Sprint("toy.example/instance-property-", k)] = fmt.Sprint("value-", k)
		}
		return metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: born, Labels: labels}
	}
	claim := &v1.NodeClaim{ObjectMeta: meta(fmt.Sprint("general-", i)), Status: v1.NodeClaimStatus{
		NodeName: name, ProviderID: "toy://" + name, Capacity: typ.Capacity.DeepCopy(), Allocatable: typ.Allocatable.DeepCopy(),
	}}
	claim.Spec.NodeClassRef = pool.Spec.Template.Spec.NodeClassRef
	claim.Spec.Requirements = []v1.Requirement{{
		Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: lo.Times(120, func(k int) string { return fmt.Sprintf("f%d.16", k) }),
	}}
	for _, kind := range []string{v1.ConditionLaunched, v1.ConditionRegistered, v1.ConditionInitialized, v1.ConditionReady, v1.ConditionConsolidatable} {
		claim.Status.Conditions = append(claim.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, LastTransitionTime: born})
	}
	f.arrive(claim)
	f.arrive(&corev1.Node{ObjectMeta: meta(name), Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID}, Status: corev1.NodeStatus{
		Capacity: typ.Capacity.DeepCopy(), Allocatable: typ.Allocatable.DeepCopy(),
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}})
}

// addApp spreads one app in five over the zones, keeps another to a pod a node, and guards every third with a PDB.
func (f *fleet) addApp(pod *corev1.Pod, i int) {
	name := fmt.Sprint("app-", i)
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	pod.GenerateName, pod.Labels["app"], pod.OwnerReferences[0].Name = name+"-6d4cf56db6-", name, name+"-6d4cf56db6"
	requests := pod.Spec.Containers[0].Resources.Requests
	requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(150+f.random.IntN(400)), resource.DecimalSI)
	for k, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses[k].Resources, pod.Status.ContainerStatuses[k].AllocatedResources = &container.Resources, container.Resources.Requests
	}
	switch i % 5 {
	case 2:
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector,
		}}
	case 4:
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: selector}},
		}}
	}
	if f.apps = append(f.apps, lo.Must(pod.Marshal())); i%3 == 0 {
		f.arrive(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, UID: types.UID("pdb-" + name)},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector}, Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 2},
		})
	}
}

// pod decodes a copy that shares nothing with the others.
func (f *fleet) pod(app, serial int) *corev1.Pod {
	pod := &corev1.Pod{}
	lo.Must0(pod.Unmarshal(f.apps[app]))
	pod.Name, pod.UID = fmt.Sprint(pod.GenerateName, serial), types.UID(fmt.Sprintf("%036d", serial))
	return pod
}

// boundPod puts each app's replicas on consecutive nodes, and so in every zone.
func (f *fleet) boundPod(i int) *corev1.Pod {
	pod := f.pod(i/replicas, i)
	pod.Spec.NodeName = nodeName(i % f.nodes)
	return pod
}

func (f *fleet) churn(events int) {
	for range events {
		f.arrive(f.boundPod(f.random.IntN(f.nodes * podsPerNode)))
	}
}

func (f *fleet) benchmarkPass(b *testing.B) {
	for b.Loop() {
		result := lo.Must(disruption.Plan(b.Context(), disruption.Input{
			Snapshot: f.Snapshot(), Settings: disruption.Settings{
				Pacing: lifecycle.Pacing{SuccessorTimeout: lifecycle.DefaultSuccessorTimeout}, EvictionCost: disruption.DefaultEvictionCost, OutageCost: disruption.DefaultOutageCost,
			},
		}))
		b.ReportMetric(float64(lo.SumBy(result.Moves, func(m *disruption.Move) int { return len(m.Remove) })), "nodes-removed")
	}
	reportMemory(b)
}

// benchmarkPlan adds pods of up to 100 apps that are too large for the room that is left.
func (f *fleet) benchmarkPlan(b *testing.B, pods int) {
	b.Helper()
	for i := range pods {
		pod := f.pod(i%100, f.nodes*podsPerNode+i)
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = model.Quantity(corev1.ResourceCPU, int64(7000+i%100*50))
		pod.Status = corev1.PodStatus{}
		f.arrive(pod)
		defer f.gone(pod)
	}
	for b.Loop() {
		f.churn(100)
		snap := f.Snapshot()
		if plan := lo.Must(provision.Provision(b.Context(), snap, snap.Pending, fit.Policy{})); len(plan.Nodes) == 0 || len(plan.Unplaced) > 0 {
			b.Fatalf("got %d nodes and %d unplaced", len(plan.Nodes), len(plan.Unplaced))
		}
	}
	reportMemory(b)
}

func decoded[T any](text string) *T {
	object := new(T)
	lo.Must0(yaml.UnmarshalStrict([]byte(text), object))
	return object
}

// podText is a running pod with a sidecar, with all that admission and a kubelet add.
const podText = `
metadata:
  namespace: shop
  labels: {app: x, app.kubernetes.io/part-of: shop, app.kubernetes.io/version: 1.24.3, team: payments, pod-template-hash: 6d4cf56db6}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090", checksum/config: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: x, uid: 0b1c7c0e-59a4-4a39-9a53-1f0c3f6e2f11, controller: true, blockOwnerDeletion: true}]
spec:
  serviceAccountName: shop
  schedulerName: default-scheduler
  restartPolicy: Always
  dnsPolicy: ClusterFirst
  priority: 0
  terminationGracePeriodSeconds: 30
  securityContext: {runAsNonRoot: true, fsGroup: 1000}
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  volumes:
    - {name: config, configMap: {name: shop}}
    - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}, {configMap: {name: kube-root-ca.crt}}]}}
  containers:
    - name: main
      image: registry.example/shop/app:1.24.3
      env: [{name: LOG_LEVEL, value: info}, {name: DATABASE, value: db.shop.svc}, {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
      ports: [{name: http, containerPort: 8080, protocol: TCP}]
      resources: {requests: {cpu: 250m, memory: 768Mi}, limits: {memory: 1Gi}}
      readinessProbe: {httpGet: {path: /ready, port: 8080}}
      volumeMounts: [{name: config, mountPath: /etc/app}, {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
    - name: proxy
      image: registry.example/mesh/proxy:2.16.0
      resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 256Mi}}
      volumeMounts: [{name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
status:
  phase: Running
  qosClass: Burstable
  startTime: "2026-01-01T00:00:00Z"
  hostIP: 10.0.0.1
  hostIPs: [{ip: 10.0.0.1}]
  podIP: 10.0.0.2
  podIPs: [{ip: 10.0.0.2}]
  conditions:
    - {type: PodReadyToStartContainers, status: "True"}
    - {type: Initialized, status: "True"}
    - {type: Ready, status: "True"}
    - {type: ContainersReady, status: "True"}
    - {type: PodScheduled, status: "True"}
  containerStatuses:
    - {name: main, ready: true, state: {running: {}}, image: "registry.example/shop/app:1.24.3", containerID: "containerd://9f86d081884c7d659a2feaa0c55ad015"}
    - {name: proxy, ready: true, state: {running: {}}, image: "registry.example/mesh/proxy:2.16.0", containerID: "containerd://a3bf4f1b2b0b822cd15d6c15b0f00a08"}
`

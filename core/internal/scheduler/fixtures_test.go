package scheduler_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

func TestScheduler(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Scheduler")
}

const (
	zoneKey   = corev1.LabelTopologyZone
	hostKey   = corev1.LabelHostname
	cpuKey    = "cloud.test/instance-cpu"
	familyKey = "cloud.test/instance-family"
)

var (
	zones = []string{"a", "b", "c"}
	keys  = cloudprovider.Labels{WellKnown: []string{cpuKey, familyKey}, Aliases: map[string]string{"csi.test/zone": zoneKey}}
)

// catalog has types named like "m4": a family and a number of CPUs. A CPU costs $0.04 with
// 2Gi (c), $0.05 with 4Gi (m), $0.045 with 4Gi on ARM (g) and $0.07 with 8Gi (r).
func catalog(capacityTypes ...string) *cloudprovider.Catalog {
	c := &cloudprovider.Catalog{}
	for _, family := range []struct {
		name, arch string
		gib        int
		price      float64
	}{{"c", "amd64", 2, 0.04}, {"m", "amd64", 4, 0.05}, {"g", "arm64", 4, 0.045}, {"r", "amd64", 8, 0.07}} {
		for _, cpus := range []int{2, 4, 8, 16, 32, 64} {
			resources := list(fmt.Sprintf("{cpu: %d, memory: %dGi, pods: 110}", cpus, cpus*family.gib))
			typ := &cloudprovider.InstanceType{
				Name: family.name + strconv.Itoa(cpus), Capacity: resources, Allocatable: resources,
				Labels: map[string]string{cpuKey: strconv.Itoa(cpus), familyKey: family.name, corev1.LabelArchStable: family.arch},
			}
			for _, zone := range zones {
				for _, capacityType := range lo.CoalesceSliceOrEmpty(capacityTypes, []string{v1.CapacityTypeOnDemand}) {
					price := family.price * float64(cpus) * lo.Ternary(capacityType == v1.CapacityTypeSpot, 0.4, 1)
					typ.Offerings = append(typ.Offerings, cloudprovider.Offering{Zone: zone, CapacityType: capacityType, Price: price})
				}
			}
			c.InstanceTypes = append(c.InstanceTypes, typ)
		}
	}
	return c
}

func decode[T any](text string) *T {
	var value T
	lo.Must0(yaml.UnmarshalStrict([]byte(text), &value))
	return &value
}

func list(text string) corev1.ResourceList { return *decode[corev1.ResourceList](text) }

// pool takes the fields of a NodePool's spec, and those of its template's spec.
func pool(name, spec, template string) *v1.NodePool {
	p := decode[v1.NodePool](fmt.Sprintf("{metadata: {name: %s}, spec: {%s}}", name, spec))
	p.Spec.Template.Spec = *decode[v1.NodeClaimTemplateSpec]("{" + template + "}")
	p.Spec.Template.Spec.NodeClassRef = v1.NodeClassReference{Group: "cloud.test", Kind: "Class", Name: "default"}
	return p
}

func anyPool() *v1.NodePool { return pool("default", "", "") }

func requiring(entries ...string) string { return fmt.Sprintf("requirements: %s", flow(entries...)) }

func flow(entries ...string) string {
	return "[" + lo.Reduce(entries, func(all, e string, _ int) string { return all + e + ", " }, "") + "]"
}

func is(key, operator string, values ...string) string {
	return fmt.Sprintf("{key: %s, operator: %s, values: %s}", key, operator, flow(lo.Map(values, func(v string, _ int) string { return strconv.Quote(v) })...))
}

type replicas []*corev1.Pod

// pods returns pods labelled app=name. spec has further fields of their spec.
func pods(name string, count int, requests, spec string) replicas {
	prototype := decode[corev1.PodSpec]("{" + spec + "}")
	if len(prototype.Containers) == 0 {
		prototype.Containers = []corev1.Container{{}}
	}
	prototype.Containers[0].Resources.Requests = list("{" + requests + "}")
	return lo.Times(count, func(i int) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprintf("%s-%d", name, i), Labels: map[string]string{"app": name}},
			Spec:       *prototype.DeepCopy(),
		}
	})
}

func (r replicas) with(change func(*corev1.Pod)) replicas {
	for _, pod := range r {
		change(pod)
	}
	return r
}

func (r replicas) on(node string) replicas {
	return r.with(func(pod *corev1.Pod) { pod.Name, pod.Spec.NodeName = pod.Name+"-"+node, node })
}

func (r replicas) labelled(key, value string) replicas {
	return r.with(func(pod *corev1.Pod) { pod.Labels[key] = value })
}

func (r replicas) in(namespace string) replicas {
	return r.with(func(pod *corev1.Pod) { pod.Namespace = namespace })
}

func spreading(key, app, more string) string {
	return fmt.Sprintf("{topologyKey: %s, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}, %s}", key, app, more)
}

func spreads(constraints ...string) string {
	return "topologySpreadConstraints: " + flow(constraints...)
}

func term(key, app string) string {
	return fmt.Sprintf("{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}", key, app)
}

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"
)

func near(key, app string) string {
	return fmt.Sprintf("podAffinity: {%s: [%s]}", required, term(key, app))
}
func apart(key, app string) string {
	return fmt.Sprintf("podAntiAffinity: {%s: [%s]}", required, term(key, app))
}
func affinity(parts string) string { return "affinity: {" + parts + "}" }

func anyOf(expressions ...string) string {
	terms := lo.Map(expressions, func(e string, _ int) string { return "{matchExpressions: [" + e + "]}" })
	return fmt.Sprintf("%s: {nodeSelectorTerms: %s}", required, flow(terms...))
}

func node(name, zone string, cpus int) *corev1.Node {
	resources := list(fmt.Sprintf("{cpu: %d, memory: %dGi, pods: 110}", cpus, 4*cpus))
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{zoneKey: zone, hostKey: name}},
		Status:     corev1.NodeStatus{Capacity: resources, Allocatable: resources},
	}
}

func daemonSet(name, requests, spec string) *appsv1.DaemonSet {
	pod := pods(name, 1, requests, spec)[0]
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	set.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
	return set
}

// cluster is objects and pods, and how to plan for them.
type cluster struct {
	objects []runtime.Object
	catalog *cloudprovider.Catalog
	policy  scheduler.Policy
}

func given(objects ...runtime.Object) cluster { return cluster{objects: objects, catalog: catalog()} }

func (c cluster) and(groups ...replicas) cluster {
	c.objects = slices.Clone(c.objects)
	for _, pod := range slices.Concat(groups...) {
		c.objects = append(c.objects, pod)
	}
	return c
}

func (c cluster) plus(objects ...runtime.Object) cluster {
	c.objects = slices.Concat(c.objects, objects)
	return c
}

func (c cluster) selling(catalog *cloudprovider.Catalog) cluster {
	c.catalog = catalog
	return c
}

func (c cluster) under(policy scheduler.Policy) cluster {
	c.policy = policy
	return c
}

func (c cluster) state() *model.State {
	state := model.NewState(keys)
	for _, object := range c.objects {
		state.Set(object)
		if p, ok := object.(*v1.NodePool); ok {
			state.SetCatalog(p.Name, c.catalog)
		}
	}
	return state
}

func (c cluster) plan() *scheduler.Plan {
	snap := c.state().Snapshot(time.Time{})
	return lo.Must(scheduler.Provision(context.Background(), snap, snap.Pending, c.policy))
}

// typesOf returns the new nodes' instance types, sorted.
func typesOf(plan *scheduler.Plan) []string {
	return slices.Sorted(slices.Values(lo.Map(plan.Nodes, func(n *scheduler.NewNode, _ int) string { return n.Type.Name })))
}

// countBy counts the app's planned pods by a label of their node. An app of "" counts all.
func countBy(plan *scheduler.Plan, key, app string) map[string]int {
	counts := map[string]int{}
	for _, placed := range plan.Order {
		if app != "" && placed.Pod.Class.Labels["app"] != app {
			continue
		}
		switch {
		case placed.Existing != nil:
			counts[placed.Existing.Labels[key]] += placed.Count
		case key == hostKey:
			counts[fmt.Sprint("new-", slices.Index(plan.Nodes, placed.New))] += placed.Count
		default:
			counts[placed.New.Labels[key]] += placed.Count
		}
	}
	return counts
}

func unplaced(plan *scheduler.Plan) int {
	return lo.SumBy(plan.Unplaced, func(u scheduler.Unplaced) int { return u.Count })
}

func cpusOf(plan *scheduler.Plan) int64 {
	return lo.SumBy(plan.Nodes, func(n *scheduler.NewNode) int64 { return n.Type.Capacity.Cpu().Value() })
}

type counts = map[string]int

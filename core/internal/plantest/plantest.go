package plantest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/aims"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

const (
	ZoneKey   = corev1.LabelTopologyZone
	HostKey   = corev1.LabelHostname
	CPUKey    = "cloud.test/instance-cpu"
	FamilyKey = "cloud.test/instance-family"
	// Regional is the zone label of a node in no known zone. Only WithRegional sells any.
	Regional = "0"
)

var (
	zones = []string{"a", "b", "c"}
	Keys  = cloudprovider.Labels{WellKnown: []string{CPUKey, FamilyKey}, Aliases: map[string]string{"csi.test/zone": ZoneKey}, RegionalZone: Regional}
)

// Catalog has types named like "m4": a family and a number of CPUs. A CPU costs $0.04 with
// 2Gi (c), $0.05 with 4Gi (m), $0.045 with 4Gi on ARM (g) and $0.07 with 8Gi (r).
func Catalog(capacityTypes ...string) *cloudprovider.Catalog {
	c := &cloudprovider.Catalog{}
	for _, family := range []struct {
		name, arch string
		gib        int
		price      float64
	}{{"c", "amd64", 2, 0.04}, {"m", "amd64", 4, 0.05}, {"g", "arm64", 4, 0.045}, {"r", "amd64", 8, 0.07}} {
		for _, cpus := range []int{2, 4, 8, 16, 32, 64} {
			resources := List(fmt.Sprintf("{cpu: %d, memory: %dGi, pods: 110}", cpus, cpus*family.gib))
			typ := &cloudprovider.InstanceType{
				Name: family.name + strconv.Itoa(cpus), Capacity: resources, Allocatable: resources,
				Labels: map[string]string{CPUKey: strconv.Itoa(cpus), FamilyKey: family.name, corev1.LabelArchStable: family.arch},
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

// WithRegional adds to each type a regional offering for each that it has in zone a. They cost a
// little less, so that price alone would choose them.
func WithRegional(c *cloudprovider.Catalog) *cloudprovider.Catalog {
	for _, typ := range c.InstanceTypes {
		for _, o := range typ.Offerings {
			if o.Zone == "a" {
				typ.Offerings = append(typ.Offerings, cloudprovider.Offering{Zone: Regional, CapacityType: o.CapacityType, Price: 0.95 * o.Price})
			}
		}
	}
	return c
}

func Decode[T any](text string) *T {
	var value T
	lo.Must0(yaml.UnmarshalStrict([]byte(text), &value))
	return &value
}

func List(text string) corev1.ResourceList { return *Decode[corev1.ResourceList](text) }

// Pool takes the fields of a NodePool's spec, and those of its template's spec.
func Pool(name, spec, template string) *v1.NodePool {
	p := Decode[v1.NodePool](fmt.Sprintf("{metadata: {name: %s}, spec: {%s}}", name, spec))
	p.Spec.Template.Spec = *Decode[v1.NodeClaimTemplateSpec]("{" + template + "}")
	p.Spec.Template.Spec.NodeClassRef = v1.NodeClassReference{Group: "cloud.test", Kind: "Class", Name: "default"}
	return p
}

func AnyPool() *v1.NodePool { return Pool("default", "", "") }

func Requiring(entries ...string) string { return fmt.Sprintf("requirements: %s", Flow(entries...)) }

func Flow(entries ...string) string {
	return "[" + lo.Reduce(entries, func(all, e string, _ int) string { return all + e + ", " }, "") + "]"
}

func Is(key, operator string, values ...string) string {
	return fmt.Sprintf("{key: %s, operator: %s, values: %s}", key, operator, Flow(lo.Map(values, func(v string, _ int) string { return strconv.Quote(v) })...))
}

type Replicas []*corev1.Pod

// Pods returns pods labelled app=name. spec has further fields of their spec.
func Pods(name string, count int, requests, spec string) Replicas {
	prototype := Decode[corev1.PodSpec]("{" + spec + "}")
	if len(prototype.Containers) == 0 {
		prototype.Containers = []corev1.Container{{}}
	}
	prototype.Containers[0].Resources.Requests = List("{" + requests + "}")
	return lo.Times(count, func(i int) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprintf("%s-%d", name, i), Labels: map[string]string{"app": name}},
			Spec:       *prototype.DeepCopy(),
		}
	})
}

func (r Replicas) With(change func(*corev1.Pod)) Replicas {
	for _, pod := range r {
		change(pod)
	}
	return r
}

func (r Replicas) On(node string) Replicas {
	return r.With(func(pod *corev1.Pod) { pod.Name, pod.Spec.NodeName = pod.Name+"-"+node, node })
}

func (r Replicas) Labelled(key, value string) Replicas {
	return r.With(func(pod *corev1.Pod) { pod.Labels[key] = value })
}

// Of makes the pods the replicas of a workload of that kind, named after their app.
func (r Replicas) Of(kind string) Replicas {
	return r.With(func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: pod.Labels["app"]}}
	})
}

func (r Replicas) In(namespace string) Replicas {
	return r.With(func(pod *corev1.Pod) { pod.Namespace = namespace })
}

func Spreading(key, app, more string) string {
	return fmt.Sprintf("{topologyKey: %s, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}, %s}", key, app, more)
}

func Spreads(constraints ...string) string {
	return "topologySpreadConstraints: " + Flow(constraints...)
}

func Term(key, app string) string {
	return fmt.Sprintf("{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}", key, app)
}

const (
	Required  = "requiredDuringSchedulingIgnoredDuringExecution"
	Preferred = "preferredDuringSchedulingIgnoredDuringExecution"
)

func Near(key, app string) string {
	return fmt.Sprintf("podAffinity: {%s: [%s]}", Required, Term(key, app))
}

func Apart(key, app string) string {
	return fmt.Sprintf("podAntiAffinity: {%s: [%s]}", Required, Term(key, app))
}

func Affinity(parts string) string { return "affinity: {" + parts + "}" }

func AnyOf(expressions ...string) string {
	terms := lo.Map(expressions, func(e string, _ int) string { return "{matchExpressions: [" + e + "]}" })
	return fmt.Sprintf("%s: {nodeSelectorTerms: %s}", Required, Flow(terms...))
}

func Node(name, zone string, cpus int) *corev1.Node {
	resources := List(fmt.Sprintf("{cpu: %d, memory: %dGi, pods: 110}", cpus, 4*cpus))
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{ZoneKey: zone, HostKey: name}},
		Status:     corev1.NodeStatus{Capacity: resources, Allocatable: resources},
	}
}

func DaemonSet(name, requests, spec string) *appsv1.DaemonSet {
	pod := Pods(name, 1, requests, spec)[0]
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	set.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
	return set
}

// Cluster is objects and pods, and how to plan for them.
type Cluster struct {
	objects []runtime.Object
	Sold    *cloudprovider.Catalog
	Policy  fit.Policy
	// Budget is the cluster's resilience budget. The zero value plans for price alone.
	Budget aims.Budget
}

func Given(objects ...runtime.Object) Cluster { return Cluster{objects: objects, Sold: Catalog()} }

func (c Cluster) And(groups ...Replicas) Cluster {
	c.objects = slices.Clone(c.objects)
	for _, pod := range slices.Concat(groups...) {
		c.objects = append(c.objects, pod)
	}
	return c
}

func (c Cluster) Plus(objects ...runtime.Object) Cluster {
	c.objects = slices.Concat(c.objects, objects)
	return c
}

func (c Cluster) Selling(catalog *cloudprovider.Catalog) Cluster {
	c.Sold = catalog
	return c
}

func (c Cluster) Under(policy fit.Policy) Cluster {
	c.Policy = policy
	return c
}

func (c Cluster) Spending(budget aims.Budget) Cluster {
	c.Budget = budget
	return c
}

func (c Cluster) State() *model.State {
	state := model.NewState(Keys)
	state.SetResilienceBudget(c.Budget)
	for _, object := range c.objects {
		state.Set(object)
		if p, ok := object.(*v1.NodePool); ok {
			state.SetCatalog(p.Name, c.Sold)
		}
	}
	return state
}

func (c Cluster) Plan() *provision.Plan {
	snap := c.State().Snapshot(time.Time{})
	return lo.Must(provision.Provision(context.Background(), snap, snap.Pending, c.Policy))
}

// TypesOf returns the new nodes' instance types, sorted.
func TypesOf(plan *provision.Plan) []string {
	return slices.Sorted(slices.Values(lo.Map(plan.Nodes, func(n *nodeclaim.Planned, _ int) string { return n.Type.Name })))
}

// CountBy counts the app's planned pods by a label of their node. An app of "" counts all.
func CountBy(plan *provision.Plan, key, app string) map[string]int {
	counts := map[string]int{}
	for _, placed := range plan.Order {
		if app != "" && placed.Pod.Group.Labels["app"] != app {
			continue
		}
		switch {
		case placed.Existing != nil:
			counts[placed.Existing.Labels[key]] += placed.Count
		case key == HostKey:
			counts[fmt.Sprint("new-", slices.Index(plan.Nodes, placed.New))] += placed.Count
		default:
			counts[placed.New.Labels[key]] += placed.Count
		}
	}
	return counts
}

func Unplaced(plan *provision.Plan) int {
	return lo.SumBy(plan.Unplaced, func(u provision.Unplaced) int { return u.Count })
}

func CPUsOf(plan *provision.Plan) int64 {
	return lo.SumBy(plan.Nodes, func(n *nodeclaim.Planned) int64 { return n.Type.Capacity.Cpu().Value() })
}

type Counts = map[string]int

func Changed(change func(*cloudprovider.InstanceType, *cloudprovider.Offering)) *cloudprovider.Catalog {
	c := Catalog()
	for _, typ := range c.InstanceTypes {
		for i := range typ.Offerings {
			change(typ, &typ.Offerings[i])
		}
	}
	return c
}

func (c Cluster) Committed(entries ...string) *model.State {
	state := c.State()
	state.SetCommitments(*Decode[[]cloudprovider.Commitment](Flow(entries...)))
	return state
}

func (c Cluster) Limited(limits string, cost float64) *model.State {
	state := c.State()
	state.SetLimits(List(limits), cost)
	return state
}

func Web(count int, spec string) Replicas { return Pods("web", count, "cpu: 500m", spec) }

var (
	ByZone   = Spreads(Spreading(ZoneKey, "web", ""))
	TwoZones = Pool("default", "", Requiring(Is(ZoneKey, "In", "a", "b")))
)

func Tainted(n *corev1.Node) *corev1.Node {
	n.Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
	return n
}

func Listening(port string) string { return "containers: [{ports: [" + port + "]}]" }

func OnNodes(parts string) string { return Affinity("nodeAffinity: {" + parts + "}") }

const InstanceTypeKey = corev1.LabelInstanceTypeStable

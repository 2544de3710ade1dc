package proof

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

const (
	labelZone   = corev1.LabelTopologyZone
	labelFamily = "cloud.example.com/family"
	labelCPUs   = "cloud.example.com/cpus"
	labelRack   = "example.com/rack"
	labelTeam   = "example.com/team"

	resourceGPU corev1.ResourceName = "example.com/gpu"
)

var (
	zones         = []string{"zone-a", "zone-b", "zone-c"}
	namespaces    = []string{"shop", "blog", "lab"}
	racks         = []string{"r1", "r2", "r3"}
	teams         = []string{"red", "blue"}
	architectures = []string{"amd64", "arm64"}
	capacityTypes = []string{v1.CapacityTypeOnDemand, v1.CapacityTypeSpot}
	taints        = []corev1.Taint{
		{Key: "dedicated", Value: "batch", Effect: corev1.TaintEffectNoSchedule},
		{Key: "isolated", Effect: corev1.TaintEffectNoExecute},
	}
)

// Size says how large a cluster to generate, and what to leave out of it.
type Size struct {
	Types, Pools, Nodes, Workloads, Replicas, Pods int
	// Without names the features to leave out.
	Without []string
}

var (
	// Small has every feature.
	Small = Size{Types: 21, Pools: 3, Nodes: 4, Workloads: 7, Replicas: 7, Pods: 40}
	// Tiny is within reach of brute force, which does not know minValues. Its catalogue is
	// too short for a spot NodeClaim to keep 15 types.
	Tiny = Size{Types: 5, Pools: 2, Nodes: 2, Workloads: 3, Replicas: 3, Pods: 5, Without: []string{"minValues"}}
	// TinyByPrice also lacks all that outranks price.
	TinyByPrice = Size{Types: 5, Pools: 2, Nodes: 2, Workloads: 3, Replicas: 3, Pods: 5,
		Without: []string{"minValues", "weights", "several terms", "preferences"}}
)

type generator struct {
	*Cluster
	*rand.Rand
	size     Size
	features map[string]bool
}

// Generate returns the same cluster for the same seed and size.
func Generate(seed int, size Size) *Cluster {
	g := &generator{Cluster: &Cluster{Seed: seed}, Rand: rand.New(rand.NewPCG(uint64(seed), 1)), size: size, features: map[string]bool{}}
	for _, feature := range size.Without {
		g.features[feature] = false
	}
	g.Policy.IgnorePreferences = g.IntN(10) == 0
	g.addCatalog()
	g.addNamespaces()
	g.addStorageClasses()
	for i := range g.upTo(size.Pools) {
		g.addPool(i)
	}
	for i := range 3 {
		if g.uses("daemons", 50) {
			g.addDaemonSet(i)
		}
	}
	for i := range size.Nodes {
		if g.uses("nodes", 60) {
			g.addNode(i)
		}
	}
	for i := range max(g.upTo(size.Workloads), g.upTo(size.Workloads)) {
		g.addWorkload(i)
	}
	return g.Cluster
}

// uses is true so many times in a hundred, in the clusters that have the feature. Each
// cluster lacks some features altogether, since one constraint often hides another's faults.
func (g *generator) uses(feature string, percent int) bool {
	if _, decided := g.features[feature]; !decided {
		g.features[feature] = g.chance(65)
	}
	return g.features[feature] && g.chance(percent)
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) upTo(n int) int { return 1 + g.IntN(n) }

func oneOf[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// someOf returns from one to the given number of the choices, in their order.
func someOf[T any](g *generator, most int, choices []T) []T {
	picked := g.Perm(len(choices))[:g.upTo(min(most, len(choices)))]
	slices.Sort(picked)
	return lo.Map(picked, func(i, _ int) T { return choices[i] })
}

func amounts(milliCPU, mebibytes int) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(mebibytes)<<20, resource.BinarySI),
	}
}

func count(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func (g *generator) addCatalog() {
	var types []*cloudprovider.InstanceType
	for _, cpus := range []int{1, 2, 4, 8, 16} {
		types = append(types, g.instanceType("c", "amd64", cpus, 2, 0.042), g.instanceType("m", "amd64", cpus, 4, 0.048),
			g.instanceType("r", "amd64", cpus, 8, 0.063), g.instanceType("a", "arm64", cpus, 4, 0.039))
	}
	gpu := g.instanceType("g", "amd64", 8, 4, 0.12)
	gpu.Capacity[resourceGPU], gpu.Allocatable[resourceGPU] = count(2), count(2)
	types = append(types, gpu)
	g.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
	g.Catalog = &cloudprovider.Catalog{InstanceTypes: types[:min(g.size.Types, oneOf(g, 4, 8, 21, 21))]}
}

func (g *generator) instanceType(family, arch string, cpus, gibPerCPU int, pricePerCPU float64) *cloudprovider.InstanceType {
	t := &cloudprovider.InstanceType{
		Name:         fmt.Sprint(family, cpus),
		Labels:       map[string]string{corev1.LabelArchStable: arch, corev1.LabelOSStable: "linux", labelFamily: family, labelCPUs: strconv.Itoa(cpus)},
		Capacity:     amounts(cpus*1000, cpus*gibPerCPU*1024),
		Allocatable:  amounts(cpus*1000-70, cpus*gibPerCPU*950-200),
		VolumeLimits: map[string]int32{Driver: int32(2 + cpus/4)},
		DiskPrice:    0.002,
	}
	t.Capacity[corev1.ResourcePods], t.Allocatable[corev1.ResourcePods] = count(4+2*cpus), count(4+2*cpus)
	for _, zone := range zones {
		if g.uses("gaps", 15) {
			continue
		}
		price := pricePerCPU * float64(cpus)
		t.Offerings = append(t.Offerings, cloudprovider.Offering{Zone: zone, CapacityType: v1.CapacityTypeOnDemand, Price: price, Unavailable: g.uses("shortages", 15)})
		if g.uses("spot", 85) {
			price = math.Round(price*(0.3+0.4*g.Float64())*1e4) / 1e4
			t.Offerings = append(t.Offerings, cloudprovider.Offering{Zone: zone, CapacityType: v1.CapacityTypeSpot, Price: price, Unavailable: g.uses("shortages", 25)})
		}
	}
	return t
}

func (g *generator) addNamespaces() {
	for _, name := range namespaces {
		labels := map[string]string{corev1.LabelMetadataName: name, "stage": lo.Ternary(name == "lab", "trial", "live")}
		g.Namespaces = append(g.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	}
}

func (g *generator) addPool(i int) {
	pool := &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pool-", i)}}
	pool.Status.Conditions = []metav1.Condition{{Type: v1.ConditionReady, Status: metav1.ConditionTrue}}
	spec := &pool.Spec.Template.Spec
	spec.NodeClassRef = v1.NodeClassReference{Group: "cloud.example.com", Kind: "NodeClass", Name: "default"}
	require := func(key string, operator corev1.NodeSelectorOperator, values ...string) *v1.Requirement {
		spec.Requirements = append(spec.Requirements, v1.Requirement{Key: key, Operator: operator, Values: values})
		return &spec.Requirements[len(spec.Requirements)-1]
	}
	if g.uses("narrow pools", 35) {
		require(labelZone, corev1.NodeSelectorOpIn, someOf(g, 2, zones)...)
	}
	if g.uses("narrow pools", 40) {
		require(v1.LabelCapacityType, corev1.NodeSelectorOpIn, someOf(g, 2, capacityTypes)...)
	}
	if g.uses("narrow pools", 20) {
		require(corev1.LabelArchStable, corev1.NodeSelectorOpIn, oneOf(g, architectures...))
	}
	if g.uses("narrow pools", 25) {
		require(labelCPUs, oneOf(g, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), oneOf(g, "3", "5"))
	}
	if g.uses("minValues", 25) {
		require(oneOf(g, labelFamily, corev1.LabelInstanceTypeStable), corev1.NodeSelectorOpExists).MinValues = new(2 + g.IntN(2))
	}
	labels := map[string]string{}
	if g.uses("custom labels", 50) {
		require(labelRack, corev1.NodeSelectorOpIn, someOf(g, 3, racks)...)
	} else if g.uses("custom labels", 40) {
		labels[labelRack] = oneOf(g, racks...)
	}
	if g.uses("custom labels", 50) {
		labels[labelTeam] = oneOf(g, teams...)
	}
	pool.Spec.Template.Metadata.Labels = labels
	if i > 0 && g.uses("taints", 50) {
		spec.Taints = []corev1.Taint{oneOf(g, taints...)}
	}
	if g.uses("preferences", 15) {
		spec.Taints = append(spec.Taints, corev1.Taint{Key: "shy", Effect: corev1.TaintEffectPreferNoSchedule})
	}
	if g.uses("taints", 20) {
		spec.StartupTaints = []corev1.Taint{{Key: "starting", Effect: corev1.TaintEffectNoSchedule}}
	}
	if g.uses("weights", 60) {
		pool.Spec.Weight = new(oneOf[int32](g, 10, 50))
	}
	pool.Spec.Limits = corev1.ResourceList{}
	if g.uses("limits", 35) {
		pool.Spec.Limits[corev1.ResourceCPU] = count(g.upTo(g.size.Pods + 10))
	}
	if g.uses("limits", 15) {
		pool.Spec.Limits[corev1.ResourceMemory] = resource.MustParse(fmt.Sprint(4*g.upTo(g.size.Pods+10), "Gi"))
	}
	if g.uses("limits", 25) {
		pool.Spec.Limits[v1.ResourceNodes] = count(g.upTo(g.size.Pods/5 + 2))
	}
	g.Pools = append(g.Pools, pool)
}

func (g *generator) addDaemonSet(i int) {
	name := fmt.Sprint("daemon-", i)
	labels := map[string]string{"daemon": name}
	spec := corev1.PodSpec{Containers: []corev1.Container{container("main", amounts(oneOf(g, 50, 100, 300), oneOf(g, 64, 256)))}}
	if g.chance(60) {
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if g.chance(50) {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.nodeSelector()}}
	}
	if g.uses("ports", 30) {
		spec.Containers[0].Ports = []corev1.ContainerPort{hostPort(8002+i, corev1.ProtocolTCP, "")}
	}
	g.DaemonSets = append(g.DaemonSets, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "lab", Name: name},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	})
}

// addNode adds a node of one of the pools, or an unmanaged one, with most of its daemon pods.
func (g *generator) addNode(i int) {
	name := fmt.Sprintf("old-%d-%d", g.Seed, i)
	t := oneOf(g, g.Catalog.InstanceTypes...)
	host := &Host{Node: readyNode(name, t, t.NodeLabels(&cloudprovider.Offering{Zone: oneOf(g, zones...), CapacityType: oneOf(g, capacityTypes...)}))}
	node := host.Node
	if g.chance(60) {
		pool := oneOf(g, g.Pools...)
		node.Labels[v1.LabelNodePool] = pool.Name
		maps.Copy(node.Labels, pool.Spec.Template.Metadata.Labels)
		node.Spec.Taints = slices.Clone(pool.Spec.Template.Spec.Taints)
	} else {
		delete(node.Labels, v1.LabelCapacityType)
		if g.chance(15) {
			node.Labels[labelZone] = "zone-d"
		}
		if g.uses("taints", 30) {
			node.Spec.Taints = []corev1.Taint{oneOf(g, taints...)}
		}
	}
	if g.uses("custom labels", 50) {
		node.Labels[labelRack] = oneOf(g, racks...)
	}
	if g.chance(8) {
		node.Spec.Unschedulable = true
		node.Spec.Taints = append(node.Spec.Taints, cordon)
	}
	g.Nodes = append(g.Nodes, node)
	g.CSINodes = append(g.CSINodes, CSINode(name, t.VolumeLimits[Driver]))
	g.startDaemons(host)
	g.Bound = append(g.Bound, lo.Filter(host.Pods, func(*corev1.Pod, int) bool { return g.chance(85) })...)
}

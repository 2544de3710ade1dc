package disruption_test

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

var zones = []string{"a", "b", "c"}

// family is a line of instance types, priced by the CPU.
type family struct {
	name      string
	gibPerCPU int64
	perCPU    float64
}

var (
	m5       = family{"m5", 4, 0.048}
	families = []family{{"c5", 2, 0.0425}, m5, {"r5", 8, 0.063}}
)

func catalogOf(families ...family) *cloudprovider.Catalog {
	catalog := &cloudprovider.Catalog{}
	for _, f := range families {
		for i, size := range []string{"large", "xlarge", "2xlarge", "4xlarge", "8xlarge"} {
			cpus := int64(2) << i
			t := &cloudprovider.InstanceType{
				Name:        f.name + "." + size,
				Capacity:    amounts(cpus*1000, cpus*f.gibPerCPU*1024),
				Allocatable: amounts(cpus*1000-80, cpus*f.gibPerCPU*980-600),
			}
			t.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(min(cpus*15, 110), resource.DecimalSI)
			for _, zone := range zones {
				price := f.perCPU * float64(cpus)
				t.Offerings = append(t.Offerings,
					cloudprovider.Offering{Zone: zone, CapacityType: v1.CapacityTypeOnDemand, Price: price},
					cloudprovider.Offering{Zone: zone, CapacityType: v1.CapacityTypeSpot, Price: 0.4 * price})
			}
			catalog.InstanceTypes = append(catalog.InstanceTypes, t)
		}
	}
	return catalog
}

func amounts(milliCPU, mib int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(mib<<20, resource.BinarySI),
	}
}

func requirement(key string, values ...string) v1.Requirement {
	return v1.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// newPool launches on demand, and has no budget and no consolidateAfter.
func newPool() *v1.NodePool {
	pool := &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "general"}}
	pool.Spec.Template.Spec.NodeClassRef = v1.NodeClassReference{Group: "toy.example", Kind: "ToyClass", Name: "default"}
	pool.Spec.Template.Spec.Requirements = []v1.Requirement{requirement(v1.LabelCapacityType, v1.CapacityTypeOnDemand)}
	return pool
}

// app is a Deployment.
type app struct {
	name     string
	template *corev1.Pod
	// maxUnavailable, if set, gives it a PDB.
	maxUnavailable *int
}

func newApp(name string, milliCPU, mib int64, edits ...edit) *app {
	template := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{"app": name}, OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name}},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts(milliCPU, mib)}}}},
	}
	for _, edit := range edits {
		edit(template)
	}
	return &app{name: name, template: template}
}

func (a *app) guarded(maxUnavailable int) *app {
	a.maxUnavailable = &maxUnavailable
	return a
}

func (a *app) daemonSet() *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: a.name},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: a.template.ObjectMeta, Spec: a.template.Spec}},
	}
}

func overZones(p *corev1.Pod) {
	p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels},
	}}
}

func selecting(key, value string) edit {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

var now = podtest.Now

type edit = podtest.Edit

func recreated(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }

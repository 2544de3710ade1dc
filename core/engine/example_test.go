package engine_test

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
)

func machine(name, cpus string, price float64) *cloudprovider.InstanceType {
	resources := corev1.ResourceList{"cpu": resource.MustParse(cpus), "pods": resource.MustParse("100")}
	return &cloudprovider.InstanceType{
		Name: name, Capacity: resources, Allocatable: resources,
		Offerings: []cloudprovider.Offering{{Zone: "north", CapacityType: v1.CapacityTypeOnDemand, Price: price}},
	}
}

func ExampleProvision() {
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	web.Spec.Replicas = new(int32(10))
	web.Spec.Template.Spec.Containers = []corev1.Container{{
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}},
	}}

	plan, err := engine.Provision(context.Background(), engine.Input{
		Objects: []runtime.Object{&v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "general"}}, web},
		Catalogs: map[string]*cloudprovider.Catalog{
			"general": {InstanceTypes: []*cloudprovider.InstanceType{machine("small", "2", 0.10), machine("large", "8", 0.32)}},
		},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, node := range plan.Nodes {
		fmt.Println(node.InstanceType, node.Pods)
	}
	fmt.Printf("$%.2f an hour; no fleet is below $%.2f\n", plan.Cost, plan.Bound)
	// Output:
	// large map[shop/web:8]
	// small map[shop/web:2]
	// $0.42 an hour; no fleet is below $0.40
}

package catalog_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/catalog"
)

func ExampleOffline() {
	pool, class := catalog.Defaults()
	types, err := catalog.Offline(class)
	if err != nil {
		log.Fatal(err)
	}

	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	web.Spec.Replicas = new(int32(7))
	web.Spec.Template.Spec = corev1.PodSpec{
		NodeSelector: map[string]string{awsv1.LabelInstanceFamily: "m5"},
		Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}},
		}},
	}

	plan, err := engine.Provision(context.Background(), engine.Input{
		Objects:  []runtime.Object{pool, web},
		Catalogs: map[string]*cloudprovider.Catalog{pool.Name: types},
		Labels:   catalog.Labels(),
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, node := range plan.Nodes {
		fmt.Println(node.InstanceType, node.Pods)
	}
	// Output: m5.2xlarge map[shop/web:7]
}

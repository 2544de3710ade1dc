package engine_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/manifest"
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

// read returns the manifests and a pool named general, which sells two types.
func read(manifests string) engine.Input {
	const pool = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec: {template: {spec: {requirements: [], nodeClassRef: {group: example.com, kind: Class, name: default}}}}
---`
	scheme := runtime.NewScheme()
	if err := v1.AddToScheme(scheme); err != nil {
		log.Fatal(err)
	}
	files, err := manifest.Read(context.Background(), []string{"-"}, manifest.Options{
		CRDs: apis.CRDs(apis.Options{}), Scheme: scheme, Stdin: strings.NewReader(pool + manifests),
	})
	if err != nil {
		log.Fatal(err)
	}
	in := engine.NewInput(files.Objects, &cloudprovider.Catalog{
		InstanceTypes: []*cloudprovider.InstanceType{machine("small", "2", 0.10), machine("large", "8", 0.32)},
	})
	in.Now = time.Date(2026, time.July, 20, 12, 0, 0, 0, time.UTC)
	return in
}

func ExamplePlan() {
	in := read(oversized + `
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Pod, metadata: {name: api}, spec: {containers: [{name: main, image: api, resources: {requests: {cpu: 2}}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {containers: [{name: main, image: db, resources: {requests: {cpu: 8}}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: solver}, spec: {containers: [{name: main, image: solver, resources: {requests: {cpu: 12}}}]}}`)
	in.NodeClaims = true
	plan, err := engine.Provision(context.Background(), in)
	if err != nil {
		log.Fatal(err)
	}
	for _, placed := range plan.Placements {
		if placed.New == nil {
			fmt.Println(placed.Pod, "goes to", placed.Existing)
			continue
		}
		claim := placed.New.NodeClaim
		fmt.Printf("%s gets NodeClaim %s..., which asks for %s CPUs\n", placed.Pod, claim.GenerateName, claim.Spec.Resources.Requests.Cpu())
	}
	for _, unplaced := range plan.Unplaced {
		fmt.Println(unplaced.Workload, "has no place:", unplaced.Code)
	}
	// Unordered output:
	// default/api goes to node-1
	// default/db gets NodeClaim general-..., which asks for 8 CPUs
	// default/solver has no place: InsufficientResources
}

func ExampleExplain() {
	in := read(`
apiVersion: v1
kind: Pod
metadata: {name: solver}
spec: {containers: [{name: main, image: solver, resources: {requests: {cpu: 12}}}]}`)

	explanation, err := engine.Explain(context.Background(), in, "default", "solver")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(explanation.Summary)
	// Output:
	// It has no place: needs 12 CPUs; the largest type that pool `general` allows (large) has 8 for pods: lower the request to 8.
}

// oversized is a large node, launched a day ago, that runs one small pod.
const oversized = `
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: general-1
  creationTimestamp: "2026-07-19T12:00:00Z"
  labels: {karpenter.sh/nodepool: general}
spec: {requirements: [], nodeClassRef: {group: example.com, kind: Class, name: default}}
status:
  providerID: example://1
  conditions:
    - {type: Initialized, status: "True", lastTransitionTime: "2026-07-19T12:01:00Z"}
    - {type: Consolidatable, status: "True", lastTransitionTime: "2026-07-19T12:01:00Z"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-1
  labels:
    karpenter.sh/nodepool: general
    karpenter.sh/registered: "true"
    karpenter.sh/initialized: "true"
    karpenter.sh/capacity-type: on-demand
    node.kubernetes.io/instance-type: large
    topology.kubernetes.io/zone: north
spec: {providerID: example://1}
status:
  allocatable: {cpu: 8, pods: 100}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true}]
spec:
  nodeName: node-1
  containers: [{name: main, image: web, resources: {requests: {cpu: 1}}}]`

func ExampleDisrupt() {
	plan, err := engine.Disrupt(context.Background(), read(oversized), engine.DisruptionSettings{})
	if err != nil {
		log.Fatal(err)
	}
	for _, move := range plan.Moves {
		fmt.Printf("%s: %s becomes %s, and saves $%.2f an hour\n", move.Cause, move.Remove[0].InstanceType, move.Add[0].InstanceType, move.Saving)
	}
	// Output:
	// Underutilized: large becomes small, and saves $0.22 an hour
}

func ExampleExplainNode() {
	settings := engine.DisruptionSettings{EvictionCost: new(100.0)}
	explanation, err := engine.ExplainNode(context.Background(), read(oversized), settings, "node-1")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(explanation.Node, "stays:", explanation.Stay.Code)
	// Output:
	// node-1 stays: NotWorthEvictions
}

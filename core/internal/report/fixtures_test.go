package report_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

func TestReport(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Report")
}

type objects = []runtime.Object

// sold is an amd64 type named as in plantest.Catalog, with one offering in zone a.
func sold(name string, price float64, edits ...func(*cloudprovider.InstanceType)) *cloudprovider.InstanceType {
	size := Bought("", "", name).Status.Capacity
	typ := &cloudprovider.InstanceType{
		Name: name, Capacity: size, Allocatable: size, Labels: map[string]string{corev1.LabelArchStable: "amd64"},
		Offerings: []cloudprovider.Offering{{Zone: "a", CapacityType: v1.CapacityTypeOnDemand, Price: price}},
	}
	for _, edit := range edits {
		edit(typ)
	}
	return typ
}

func onSpot(price, rank float64) func(*cloudprovider.InstanceType) {
	return func(typ *cloudprovider.InstanceType) {
		typ.Offerings = append(typ.Offerings, cloudprovider.Offering{Zone: "a", CapacityType: v1.CapacityTypeSpot, Price: price, RankPrice: rank})
	}
}

// inputOf sells the types, or else an m2 at $1 and an m8 at $5.
func inputOf(cluster objects, types ...*cloudprovider.InstanceType) report.Input {
	catalog := &cloudprovider.Catalog{InstanceTypes: lo.CoalesceSliceOrEmpty(types, []*cloudprovider.InstanceType{sold("m2", 1), sold("m8", 5)})}
	in := report.Input{NodeCatalogs: map[string]*cloudprovider.Catalog{"linux": catalog}}
	in.Settings = view.Defaults()
	in.Objects, in.Catalogs, in.Now = cluster, map[string]*cloudprovider.Catalog{}, time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, object := range cluster {
		if pool, ok := object.(*v1.NodePool); ok {
			in.Catalogs[pool.Name] = catalog
		}
	}
	return in
}

// reportOn also checks what holds of every report.
func reportOn(in report.Input) *report.Report {
	GinkgoHelper()
	r, err := report.Make(context.Background(), in)
	Expect(err).NotTo(HaveOccurred())
	Expect(r.SettledCost).To(And(BeNumerically("<=", r.CurrentCost), BeNumerically(">=", r.Bound)))
	for _, shares := range [][]report.Share{r.Namespaces, r.Workloads} {
		Expect(lo.SumBy(shares, func(s report.Share) float64 { return s.Cost })).To(about(r.CurrentCost))
	}
	return r
}

func about(cost float64) OmegaMatcher { return BeNumerically("~", cost, 1e-3) }

func whatIf(r *report.Report, name string) report.WhatIf {
	GinkgoHelper()
	found, ok := lo.Find(r.WhatIfs, func(w report.WhatIf) bool { return w.Name == name })
	Expect(ok).To(BeTrue(), "no what-if is named %s", name)
	return found
}

// web is a pod of the Deployment shop/web.
func web(name, node string, cpus int, spec string) *corev1.Pod {
	pod := Pods("web", 1, fmt.Sprintf("cpu: %d, memory: 2Gi", cpus), spec)[0]
	pod.Namespace, pod.Name, pod.Spec.NodeName, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "shop", name, node, "h"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-h", Controller: new(true)}}
	return pod
}

// twoIn is two m8 nodes of the pools, each of which would be better as an m2.
func twoIn(first, second string, more ...runtime.Object) objects {
	return append(objects{Bought("n1", first, "m8"), Bought("n2", second, "m8"), web("p1", "n1", 2, ""), web("p2", "n2", 2, "")}, more...)
}

func two(more ...runtime.Object) objects { return twoIn("", "", more...) }

func pooled(spec, template string) objects {
	return twoIn("general", "general", Pool("general", spec, template))
}

func with[T any](object T, edit func(T)) T {
	edit(object)
	return object
}

// annotating gives the named node or pod an annotation.
func annotating(cluster objects, name, key, value string) objects {
	for _, object := range cluster {
		if named := object.(metav1.Object); named.GetName() == name {
			named.SetAnnotations(map[string]string{key: value})
		}
	}
	return cluster
}

func closedPDB() runtime.Object {
	return Decode[policyv1.PodDisruptionBudget](`{metadata: {name: guard, namespace: shop}, spec: {selector: {matchLabels: {app: web}}},
		status: {observedGeneration: 1, disruptionsAllowed: 0}}`)
}

func buffer(target string) runtime.Object {
	return Decode[v1beta1.CapacityBuffer](`{metadata: {name: spare, namespace: shop},
		spec: {provisioningStrategy: buffer.x-k8s.io/active-capacity, replicas: 2, scalableRef: {apiGroup: apps, kind: Deployment, name: ` + target + `}}}`)
}

var onlyLarge = Requiring(Is(corev1.LabelInstanceTypeStable, "In", "m8"))

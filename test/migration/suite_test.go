// Package migration_test moves a v1beta1 cluster with running nodes to Dovetail. It has a
// cluster of its own, since it replaces the CRDs.
package migration_test

import (
	"context"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

func TestMigration(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(200 * time.Millisecond)
	RunSpecs(t, "Migration")
}

var (
	cluster *local.Cluster
	crdAPI  apiextensions.CustomResourceDefinitionInterface
	// crdNames is by kind.
	crdNames = map[string]string{"NodePool": "nodepools.karpenter.sh", "NodeClaim": "nodeclaims.karpenter.sh", "EC2NodeClass": "ec2nodeclasses.karpenter.k8s.aws"}
)

type object = unstructured.Unstructured

func list(ctx context.Context, kind string) []*object {
	GinkgoHelper()
	_, group, _ := strings.Cut(crdNames[kind], ".")
	found := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": group + "/v1", "kind": kind + "List"}}
	Eventually(func() error { return cluster.Client.List(ctx, found) }).Should(Succeed())
	return lo.ToSlicePtr(found.Items)
}

func field(o *object, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	return value
}

func patch(ctx context.Context, o client.Object, merge string) {
	GinkgoHelper()
	Expect(cluster.Merge(ctx, o, merge)).To(Succeed())
}

func crds(ctx context.Context) map[string]*apiextensionsv1.CustomResourceDefinition {
	return lo.MapValues(crdNames, func(name, _ string) *apiextensionsv1.CustomResourceDefinition {
		return lo.Must(crdAPI.Get(ctx, name, metav1.GetOptions{}))
	})
}

func specs(ctx context.Context) map[string]apiextensionsv1.CustomResourceDefinitionSpec {
	return lo.MapValues(crds(ctx), func(crd *apiextensionsv1.CustomResourceDefinition, _ string) apiextensionsv1.CustomResourceDefinitionSpec {
		return crd.Spec
	})
}

// turnBackTime leaves the nodes running, and puts in the place of Dovetail's objects what
// Karpenter 0.37 would have stored: the given pools and class, and a claim for each node.
func turnBackTime(ctx context.Context, old []*object) {
	claims := list(ctx, "NodeClaim")
	for _, node := range cluster.Fleet().Nodes {
		patch(ctx, node.DeepCopy(), `{"metadata": {"ownerReferences": null, "labels": {"karpenter.k8s.aws/ec2nodeclass": null}}}`)
	}
	for kind := range crdNames {
		for _, o := range list(ctx, kind) {
			patch(ctx, o, `{"metadata": {"finalizers": null, "ownerReferences": null}}`)
		}
	}
	for _, crd := range crds(ctx) {
		Expect(crdAPI.Delete(ctx, crd.Name, metav1.DeleteOptions{})).To(Succeed())
		crd.ObjectMeta, crd.Status = metav1.ObjectMeta{Name: crd.Name}, apiextensionsv1.CustomResourceDefinitionStatus{}
		crd.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1beta1", Served: true, Storage: true,
			Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		}}
		Eventually(func() error { return lo.T2(crdAPI.Get(ctx, crd.Name, metav1.GetOptions{})).B }).Should(MatchError(apierrors.IsNotFound, "is not found"))
		Expect(crdAPI.Create(ctx, crd, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	}

	hashes := map[string]string{
		v1.AnnotationNodePoolHash: "111", v1.AnnotationNodePoolHashVersion: "v2",
		"karpenter.k8s.aws/ec2nodeclass-hash": "222", "karpenter.k8s.aws/ec2nodeclass-hash-version": "v2",
	}
	create := func(o *object) {
		o.SetAnnotations(hashes)
		Eventually(func() error { return cluster.Client.Create(ctx, o) }).Should(Succeed())
	}
	owner := func(o *object) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Name: o.GetName(), UID: o.GetUID(), BlockOwnerDeletion: new(true)}}
	}
	lo.ForEach(old, func(o *object, _ int) { create(o) })
	for _, claim := range claims {
		pool, _ := lo.Find(old, func(o *object) bool { return o.GetName() == claim.GetLabels()[v1.LabelNodePool] })
		beta := &object{Object: map[string]any{"apiVersion": "karpenter.sh/v1beta1", "kind": "NodeClaim", "spec": field(pool.DeepCopy(), "spec.template.spec")}}
		beta.SetName(claim.GetName())
		beta.SetLabels(lo.OmitByKeys(claim.GetLabels(), []string{"karpenter.k8s.aws/ec2nodeclass"}))
		beta.SetFinalizers(claim.GetFinalizers())
		beta.SetOwnerReferences(owner(pool))
		create(beta)
		status := lo.OmitByKeys(field(claim, "status").(map[string]any), []string{"lastPodEventTime"})
		status["conditions"] = lo.Map([]string{"Launched", "Registered", "Initialized", "Ready"}, func(name string, _ int) any {
			return map[string]any{"type": name, "status": "True", "severity": "Info", "lastTransitionTime": field(claim, "metadata.creationTimestamp")}
		})
		beta.Object["status"] = status
		Expect(cluster.Client.Status().Update(ctx, beta)).To(Succeed())

		node := &corev1.Node{}
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Name: status["nodeName"].(string)}, node)).To(Succeed())
		before := node.DeepCopy()
		node.OwnerReferences = owner(beta)
		Expect(cluster.Client.Patch(ctx, node, client.MergeFrom(before))).To(Succeed())
	}
}

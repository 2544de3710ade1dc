package upgrade_test

import (
	"context"
	"encoding/json"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const (
	poolLabel          = "karpenter.sh/nodepool"
	poolHash           = "karpenter.sh/nodepool-hash"
	classHash          = "karpenter.k8s.aws/ec2nodeclass-hash"
	launchAnnotation   = "dovetail.sh/launch"
	moveAnnotation     = "dovetail.sh/move"
	releasedAnnotation = "dovetail.sh/released"
	disruptedTaint     = "karpenter.sh/disrupted"
)

var cluster *local.Cluster

// claim is a NodeClaim, in a form that is short enough to read in a failure.
type claim struct {
	Name, Pool, Class, Node, ProviderID string
	PoolHash, ClassHash                 string
	// Drift is the reason of the condition Drifted, or "".
	Drift string
	// Launching says that it has a launch record.
	Launching bool
	// Move is zero unless it has a move record.
	Move moveRecord
}

type moveRecord struct{ ID, Cause, Step string }

func claimOf(object *unstructured.Unstructured) claim {
	var full v1.NodeClaim
	lo.Must0(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &full))
	c := claim{
		Name: full.Name, Pool: full.Labels[poolLabel], Class: full.Spec.NodeClassRef.Name, Node: full.Status.NodeName, ProviderID: full.Status.ProviderID,
		PoolHash: full.Annotations[poolHash], ClassHash: full.Annotations[classHash], Launching: full.Annotations[launchAnnotation] != "",
	}
	if meta.IsStatusConditionTrue(full.Status.Conditions, "Drifted") {
		c.Drift = meta.FindStatusCondition(full.Status.Conditions, "Drifted").Reason
	}
	if record := full.Annotations[moveAnnotation]; record != "" {
		lo.Must0(json.Unmarshal([]byte(record), &c.Move))
	}
	return c
}

func emptyList(apiVersion, kind string) *unstructured.UnstructuredList {
	return &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion, "kind": kind + "List"}}
}

func list(ctx context.Context, apiVersion, kind string) []*unstructured.Unstructured {
	GinkgoHelper()
	found := emptyList(apiVersion, kind)
	Expect(cluster.Client.List(ctx, found)).To(Succeed())
	return lo.ToSlicePtr(found.Items)
}

func claims(ctx context.Context) []claim {
	GinkgoHelper()
	return lo.Map(list(ctx, "karpenter.sh/v1", "NodeClaim"), func(object *unstructured.Unstructured, _ int) claim { return claimOf(object) })
}

func names(claims []claim) []string {
	return lo.Map(claims, func(c claim, _ int) string { return c.Name })
}

func providerIDs(claims []claim) []string {
	return lo.Map(claims, func(c claim, _ int) string { return c.ProviderID })
}

// hashes holds those that pools and classes are annotated with, by name.
type hashes struct{ Pools, Classes map[string]string }

func readHashes(ctx context.Context) hashes {
	GinkgoHelper()
	byName := func(objects []*unstructured.Unstructured, key string) map[string]string {
		return lo.SliceToMap(objects, func(o *unstructured.Unstructured) (string, string) { return o.GetName(), o.GetAnnotations()[key] })
	}
	return hashes{
		Pools:   byName(list(ctx, "karpenter.sh/v1", "NodePool"), poolHash),
		Classes: byName(list(ctx, "karpenter.k8s.aws/v1", "EC2NodeClass"), classHash),
	}
}

// launched returns the provider ID of every instance there has been.
func launched() []string {
	return lo.Map(cluster.AWS.Instances(), func(i awssim.Instance, _ int) string { return i.ProviderID() })
}

// live returns the provider IDs of the instances that have not been terminated.
func live() []string {
	return lo.FilterMap(cluster.AWS.Instances(), func(i awssim.Instance, _ int) (string, bool) { return i.ProviderID(), i.Live() })
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func nodesTainted(key string) []string {
	return lo.FilterMap(cluster.Nodes(), func(node *corev1.Node, _ int) (string, bool) { return node.Name, hasTaint(node, key) })
}

// liftStartupTaints waits for that many nodes to have the taint, and lets them initialize.
func liftStartupTaints(ctx context.Context, nodes int) {
	GinkgoHelper()
	Eventually(nodesTainted).WithArguments(startupTaint).Should(HaveLen(nodes))
	for _, name := range nodesTainted(startupTaint) {
		Eventually(func() error {
			var node corev1.Node
			if err := cluster.Client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
				return err
			}
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == startupTaint })
			return cluster.Client.Update(ctx, &node)
		}).Should(Succeed())
	}
}

func (a app) among(all []claim) []claim {
	return lo.Filter(all, func(c claim, _ int) bool { return c.Pool == a.name })
}

func (a app) claims(ctx context.Context) []claim { return a.among(claims(ctx)) }

// launched returns the provider ID of every instance that the pool has had.
func (a app) launched() []string {
	return lo.FilterMap(cluster.AWS.Instances(), func(i awssim.Instance, _ int) (string, bool) { return i.ProviderID(), i.Tags[poolLabel] == a.name })
}

// pod is a running pod, in a form that is short enough to read in a failure.
type pod struct {
	Name, Node string
	// Released says that a surge has taken it from its ReplicaSet.
	Ready, Released bool
}

func (a app) pods() []pod {
	return lo.FilterMap(cluster.Fleet().Running, func(p *corev1.Pod, _ int) (pod, bool) {
		return pod{p.Name, p.Spec.NodeName, local.IsReady(p), p.Annotations[releasedAnnotation] != ""}, p.Labels["app"] == a.name
	})
}

func (a app) awaitReady(replicas int) {
	GinkgoHelper()
	Eventually(a.pods).Should(And(HaveLen(replicas), Not(ContainElement(HaveField("Ready", false)))), "the pods of %s", a.name)
}

func (a app) scale(ctx context.Context, replicas int) {
	GinkgoHelper()
	Expect(cluster.Scale(ctx, metav1.NamespaceDefault, a.name, replicas)).To(Succeed())
}

// editPool makes the pool's nodes drift.
func (a app) editPool(ctx context.Context) {
	GinkgoHelper()
	Expect(cluster.Merge(ctx, a.pool(), `{"spec": {"template": {"metadata": {"labels": {"example.com/revision": "second"}}}}}`)).To(Succeed())
}

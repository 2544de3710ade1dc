package inplace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

const (
	oldTaint         = v1.Group + "/disruption"
	doNotConsolidate = v1.Group + "/do-not-consolidate"
	doNotEvict       = v1.Group + "/do-not-evict"
	pageSize         = 500
)

// updateReferences takes v1beta1 out of an object's metadata. Once it is not served, Kubernetes'
// garbage collector cannot find an owner of that version, and server-side apply fails on a manager of it.
func updateReferences(object metav1.Object) {
	update := func(apiVersion *string) bool {
		old := *apiVersion == older.CoreBeta || *apiVersion == older.AWSBeta
		if old {
			*apiVersion = strings.TrimSuffix(*apiVersion, "beta1")
		}
		return old
	}
	owners, managers := object.GetOwnerReferences(), object.GetManagedFields()
	for i := range owners {
		if update(&owners[i].APIVersion) {
			object.SetOwnerReferences(owners)
		}
	}
	for i := range managers {
		if update(&managers[i].APIVersion) {
			object.SetManagedFields(managers)
		}
	}
}

// updateNodes brings Nodes' owners, protection, taints and class labels up to date.
func (m *Migration) updateNodes(ctx context.Context, moved map[string]string) error {
	var nodes corev1.NodeList
	if err := m.Client.List(ctx, &nodes); err != nil {
		return fmt.Errorf("listing Nodes: %w", err)
	}
	for _, before := range nodes.Items {
		node := before.DeepCopy()
		updateReferences(node)
		if node.Annotations[doNotConsolidate] == "true" {
			node.Annotations[v1.AnnotationDoNotDisrupt] = "true"
		}
		if node.DeletionTimestamp == nil {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == oldTaint })
		}
		for _, owner := range node.OwnerReferences {
			if class, ok := moved[owner.Name]; ok && owner.Kind == older.KindClaim && lo.HasKey(node.Labels, awsv1.LabelNodeClass) {
				node.Labels[awsv1.LabelNodeClass] = class
			}
		}
		if equality.Semantic.DeepEqual(&before, node) {
			continue
		}
		if err := m.Client.Patch(ctx, node, client.MergeFromWithOptions(&before, client.MergeFromWithOptimisticLock{})); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("updating Node %s: %w", node.Name, err)
		}
	}
	return nil
}

// checkPods refuses to go on while running pods rely on an annotation that v1 ignores.
func (m *Migration) checkPods(ctx context.Context) error {
	var exposed []string
	for next := ""; ; {
		pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
		err := m.Client.List(ctx, pods, client.Limit(pageSize), client.Continue(next), client.MatchingFields{"status.phase": string(corev1.PodRunning)})
		if err != nil {
			return fmt.Errorf("listing pods: %w", err)
		}
		for _, pod := range pods.Items {
			if pod.Annotations[doNotEvict] == "true" && pod.Annotations[v1.AnnotationDoNotDisrupt] == "" {
				exposed = append(exposed, pod.Namespace+"/"+pod.Name)
			}
		}
		if next = pods.Continue; next == "" {
			break
		}
	}
	if len(exposed) == 0 {
		return nil
	}
	return fmt.Errorf("%s, which v1 ignores, is the only protection of these pods (%d in all): %s; annotate them with %s=true",
		doNotEvict, len(exposed), strings.Join(lo.Slice(exposed, 0, 10), ", "), v1.AnnotationDoNotDisrupt)
}

package inplace

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

// firstHashVersion is what Karpenter later called the hashes that had no version.
const firstHashVersion = "v1"

// hashKeys are the annotations of a hash and of its version.
type hashKeys struct{ hash, version string }

var (
	poolHash  = hashKeys{v1.AnnotationNodePoolHash, v1.AnnotationNodePoolHashVersion}
	classHash = hashKeys{awsv1.AnnotationHash, awsv1.AnnotationHashVersion}
)

// differs reports whether a claim was made from an earlier form of its pool or class, which may be nil.
func (k hashKeys) differs(claim, source *item) bool {
	if source == nil {
		return false
	}
	version := func(annotations map[string]string) string {
		return lo.ValueOr(annotations, k.version, firstHashVersion)
	}
	has, wants := claim.stored.GetAnnotations(), source.stored.GetAnnotations()
	return has[k.hash] != "" && wants[k.hash] != "" && version(has) == version(wants) && has[k.hash] != wants[k.hash]
}

// checkAlphaNodes refuses to replace the only controller that Provisioners' nodes have.
func (m *Migration) checkAlphaNodes(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := m.Client.List(ctx, &nodes, client.HasLabels{v1.Group + "/provisioner-name"}); err != nil {
		return fmt.Errorf("listing Nodes: %w", err)
	}
	if len(nodes.Items) == 0 {
		return nil
	}
	return fmt.Errorf("the nodes of Provisioners (%d in all, such as %s) would be left without a controller; move their pods to NodePools under Karpenter first",
		len(nodes.Items), nodes.Items[0].Name)
}

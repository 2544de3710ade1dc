package launch

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// noteOverlays says on the NodeClaim that overlays touched its types, before the provider reads it.
func (c *Controller) noteOverlays(ctx context.Context, claim *v1.NodeClaim, overlaid model.Overlaid) (*v1.NodeClaim, error) {
	notes := map[string]string{}
	if len(overlaid.Repriced) > 0 {
		notes[v1alpha1.AnnotationPriceOverlayApplied] = "true"
	}
	if len(overlaid.Extended) > 0 {
		notes[v1alpha1.AnnotationCapacityOverlayApplied] = "true"
	}
	if len(notes) == 0 {
		return claim, nil
	}
	return cluster.Patch(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) { claim.Annotations = lo.Assign(claim.Annotations, notes) })
}

// extended returns the instance with the resources that overlays give its type, of which the provider knows nothing.
func extended(instance *cloudprovider.Instance, overlaid model.Overlaid) *cloudprovider.Instance {
	name := instance.Labels[corev1.LabelInstanceTypeStable]
	if !overlaid.Extended[name] {
		return instance
	}
	typ, _ := lo.Find(overlaid.Catalog.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == name })
	out := *instance
	out.Capacity, out.Allocatable = lo.Assign(instance.Capacity, typ.Capacity), lo.Assign(instance.Allocatable, typ.Allocatable)
	return &out
}

package cli

import (
	"slices"

	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
)

// withoutDormant drops a cluster's overlays that no controller has looked at, which is the only
// sign that the feature gate is off.
func (q *question) withoutDormant(present []manifest.Object) []manifest.Object {
	return slices.DeleteFunc(present, func(object manifest.Object) bool {
		overlay, ok := object.(*v1alpha1.NodeOverlay)
		dormant := ok && len(overlay.Status.Conditions) == 0
		if dormant {
			q.warnf("the cluster's NodeOverlay %s is not used: it has no status, so the NodeOverlay feature gate is taken to be off", overlay.Name)
		}
		return dormant
	})
}

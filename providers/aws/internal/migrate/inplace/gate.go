package inplace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

// Finished returns an error while the cluster needs the migration. Until then pools lack their
// kubelet settings and claims their expiry, so a controller would build and replace nodes wrongly.
func Finished(ctx context.Context, server discovery.ServerGroupsInterface, reader client.Reader) error {
	groups, err := server.ServerGroups()
	if err != nil {
		return fmt.Errorf("listing the API's versions: %w", err)
	}
	advice := errors.New("run `dovetail migrate in-place` first, or set conversionWebhook.enabled in the chart")
	for _, version := range metav1.ExtractGroupVersions(groups) {
		if slices.Contains([]string{older.CoreBeta, older.AWSBeta}, version) {
			return fmt.Errorf("the cluster still serves %s: %w", version, advice)
		}
	}
	var pools v1.NodePoolList
	if err := reader.List(ctx, &pools); err != nil {
		return fmt.Errorf("listing NodePools: %w", err)
	}
	for _, pool := range pools.Items {
		if pool.Annotations[older.AnnotationKubelet] != "" {
			return fmt.Errorf("NodePool %s still has its kubelet settings in the annotation %s: %w", pool.Name, older.AnnotationKubelet, advice)
		}
	}
	return nil
}

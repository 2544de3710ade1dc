// Package overlays writes on each NodeOverlay whether it is in use. The overlays themselves
// take effect in the cluster's view, without waiting for that.
package overlays

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// period is short, since a look reads only memory. It polls because a conflict can come and go
// with any overlay, pool or catalogue.
const period = time.Second

// Controller keeps the conditions of overlays.
type Controller struct {
	Cluster *cluster.Cluster
	// Client reads from the cache.
	Client client.Client
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	return controllers.Loop(mgr, c.Cluster, "nodeoverlay", func(ctx context.Context) {
		for ok := true; ok; ok = controllers.Sleep(ctx, period) {
			controllers.Each(ctx, c.Cluster.Overlays(), "writing the status of a NodeOverlay", c.report)
		}
	})
}

func (c *Controller) report(ctx context.Context, judged *model.Overlay) error {
	stored := &v1alpha1.NodeOverlay{}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(judged.NodeOverlay), stored); err != nil {
		return err
	}
	if stored.UID != judged.UID || stored.Generation != judged.Generation {
		return nil
	}
	edited := stored.DeepCopy()
	conditions.OfOverlay(edited).Put(v1.ConditionValidationSucceeded, lo.Ternary(judged.Refusal == "", metav1.ConditionTrue, metav1.ConditionFalse), judged.Refusal, judged.Why)
	if equality.Semantic.DeepEqual(stored.Status, edited.Status) {
		return nil
	}
	err := c.Client.Status().Patch(ctx, edited, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}), client.FieldOwner(cluster.FieldManager))
	if err != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("NodeOverlay %s: %w", stored.Name, err)
	}
	return nil
}

// Package pool keeps a NodePool's status and drift hash current.
package pool

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

// writeGap bounds how often a busy pool's status is written. An idle pool's never is.
const writeGap = 500 * time.Millisecond

// Controller reconciles pools.
type Controller struct {
	Cluster *cluster.Cluster
	Health  *Health
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	return controllers.Queue{Name: "nodepool", Kind: "NodePool", Workers: 4, Delay: writeGap, Keys: c.keys, Reconcile: c.reconcile}.Register(mgr, c.Cluster)
}

func (c *Controller) keys(change cluster.Change) []string {
	switch object := change.Object().(type) {
	case *v1.NodePool:
		return []string{object.Name}
	case *v1.NodeClaim, *corev1.Node:
		if change.Heartbeat() || routine(change) {
			return nil
		}
		return lo.Compact([]string{object.GetLabels()[v1.LabelNodePool]})
	case cloudprovider.NodeClass:
		return controllers.Names(c.Cluster.Pools())
	}
	return nil
}

// routine reports whether the change is only to the status of a NodeClaim whose node speaks for it.
// Each pod that comes or goes makes one, and a reconcile looks at all of the pool's nodes.
func routine(change cluster.Change) bool {
	before, after, _ := cluster.As[*v1.NodeClaim](change)
	return before != nil && after != nil && conditions.OfClaim(before).IsTrue(v1.ConditionInitialized) &&
		before.UID == after.UID && after.DeletionTimestamp == nil && after.Annotations[lifecycle.AnnotationInherited] == "" &&
		maps.Equal(before.Labels, after.Labels) && maps.Equal(before.Annotations, after.Annotations)
}

func (c *Controller) reconcile(ctx context.Context, name string) (time.Duration, error) {
	pool := c.Cluster.Pool(name)
	if pool == nil {
		c.Health.forget(name)
		return 0, nil
	}
	pool, err := cluster.PatchStatus(ctx, c.Cluster, pool, func(pool *v1.NodePool) {
		set := conditions.OfPool(pool)
		if err := c.Cluster.Validate(pool); err != nil {
			set.Put(v1.ConditionValidationSucceeded, metav1.ConditionFalse, "NodePoolValidationFailed", err.Error())
		} else {
			set.True(v1.ConditionValidationSucceeded)
		}
		ref := pool.Spec.Template.Spec.NodeClassRef
		class, classGeneration := c.Cluster.Class(ref.Name), int64(0)
		if class != nil {
			classGeneration = class.GetGeneration()
		}
		judgeClass(set, ref, class)
		c.Health.judge(pool, classGeneration)
		capacity := quota.NewMeter(c.Cluster.Snapshot()).Capacity(pool)
		pool.Status.Resources, pool.Status.Nodes = capacity.List(), capacity[v1.ResourceNodes]
	})
	// The hash of what is left of an unreadable pool would drift all its nodes.
	if err != nil || v1.Unreadable(pool) != nil {
		return 0, err
	}
	return 0, c.stamp(ctx, pool)
}

func judgeClass(set conditions.Set, ref v1.NodeClassReference, class cloudprovider.NodeClass) {
	notReady := func(reason, what string) {
		set.Put(v1.ConditionNodeClassReady, metav1.ConditionFalse, reason, fmt.Sprintf("%s %s %s", ref.Kind, ref.Name, what))
	}
	if class == nil {
		notReady("NodeClassNotFound", "does not exist")
		return
	}
	switch ready := meta.FindStatusCondition(class.StatusConditions(), v1.ConditionReady); {
	case class.GetDeletionTimestamp() != nil:
		notReady("NodeClassTerminating", "is being deleted")
	case v1.Unreadable(class) != nil:
		notReady("NodeClassUnreadable", "cannot be read: "+v1.Unreadable(class).Error())
	case ready == nil || ready.Status == metav1.ConditionUnknown:
		notReady("NodeClassReadinessUnknown", "has not been found ready yet")
	case ready.Status == metav1.ConditionFalse:
		notReady(ready.Reason, "is not ready: "+ready.Message)
	default:
		set.True(v1.ConditionNodeClassReady)
	}
}

package launch

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// classArrival is how long a NodeClaim waits for its class to exist. One `kubectl apply` may create
// the NodeClaim first, and the two kinds have separate watches.
const classArrival = 10 * time.Second

// classWait returns how much longer the NodeClaim waits for a verdict on its class, which may be
// nil. With 0 the launch goes ahead, or is given up if the class is not Ready.
func classWait(claim *v1.NodeClaim, class cloudprovider.NodeClass, launchTimeout time.Duration, now time.Time) time.Duration {
	var patience time.Duration
	switch {
	case class == nil:
		patience = min(classArrival, launchTimeout)
	case metav1.HasAnnotation(claim.ObjectMeta, model.AnnotationLaunch):
		// A recorded launch is settled whatever the class's state.
		return 0
	case awaitsVerdict(class):
		patience = launchTimeout
	default:
		return 0
	}
	return max(claim.CreationTimestamp.Add(patience).Sub(now), 0)
}

// awaitsVerdict reports whether the provider has yet to say that the class, as it is now written, is Ready or not.
func awaitsVerdict(class cloudprovider.NodeClass) bool {
	if cluster.ClassReady(class) || class.GetDeletionTimestamp() != nil || v1.Unreadable(class) != nil {
		return false
	}
	ready := meta.FindStatusCondition(class.StatusConditions(), v1.ConditionReady)
	if ready == nil || ready.Status == metav1.ConditionUnknown {
		return true
	}
	// A provider need not record the generation.
	return ready.ObservedGeneration > 0 && ready.ObservedGeneration < class.GetGeneration()
}

func (c *Controller) noteClassWait(ctx context.Context, claim *v1.NodeClaim) error {
	_, err := cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		if ref := claim.Spec.NodeClassRef; claim.Status.ProviderID == "" {
			conditions.OfClaim(claim).Put(v1.ConditionLaunched, metav1.ConditionUnknown, "NodeClassReadinessUnknown",
				fmt.Sprintf("%s %s has not been found ready yet", ref.Kind, ref.Name))
		}
	})
	return err
}

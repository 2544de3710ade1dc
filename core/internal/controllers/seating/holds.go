package seating

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
)

// Holds is the holder of a live cluster, which this controller shares with those that register
// and replace nodes.
type Holds struct {
	*binding.Holder
	Cluster *cluster.Cluster
}

// Wanted reports whether the NodeClaim's node has pods to seat. After a panic it has none.
func (h *Holds) Wanted(ctx context.Context, claim *v1.NodeClaim) (wanted bool) {
	if err := controllers.Survive(func() error {
		wanted = h.Wants(claim, time.Now(), h.Cluster.Snapshot)
		return nil
	}); err != nil {
		log.FromContext(ctx).Error(err, "registering a node without a hold after a fault in Dovetail; please report it")
	}
	return wanted
}

// Denied reports whether RBAC, an admission policy or a webhook refuses a write, and would again.
func Denied(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) ||
		// A webhook chooses its own status code.
		err != nil && strings.Contains(err.Error(), "denied the request")
}

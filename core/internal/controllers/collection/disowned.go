package collection

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/removal"
)

// collectDisowned deletes the NodeClaims of deleted pools that Kubernetes' collector has overlooked.
// It overlooks them when a pool is deleted and made again while its watch is down, since its next
// list shows the two as one: https://github.com/kubernetes/kubernetes/pull/133565.
func (c *Controller) collectDisowned(ctx context.Context) error {
	known := c.Cluster.Pools()
	suspects := lo.Filter(c.Cluster.Claims(), func(claim *v1.NodeClaim, _ int) bool { return disowned(claim, known) })
	if len(suspects) == 0 {
		return nil
	}
	// This list is later than the NodeClaims, so it holds each of their pools that still exists.
	var list v1.NodePoolList
	if err := c.Cluster.Live().List(ctx, &list); err != nil {
		return fmt.Errorf("listing NodePools: %w", err)
	}
	pools := lo.ToSlicePtr(list.Items)
	var errs []error
	for _, claim := range suspects {
		// Read after the pools, since --cascade=orphan takes the reference off before the pool goes.
		live, err := cluster.Refresh(ctx, c.Cluster, claim)
		if err == nil && disowned(live, pools) && live.OwnerReferences[0].UID == claim.OwnerReferences[0].UID {
			err = c.remove(ctx, live, removal.PoolDeleted, "NodePool "+claim.OwnerReferences[0].Name+" does not exist")
		}
		errs = append(errs, client.IgnoreNotFound(err))
	}
	return errors.Join(errs...)
}

// disowned reports whether Kubernetes would delete the NodeClaim if these were all the pools.
func disowned(claim *v1.NodeClaim, pools []*v1.NodePool) bool {
	missing := func(owner metav1.OwnerReference) bool {
		return owner.APIVersion == v1.GroupVersion.String() && owner.Kind == "NodePool" &&
			!slices.ContainsFunc(pools, func(pool *v1.NodePool) bool { return pool.UID == owner.UID })
	}
	return claim.DeletionTimestamp == nil && len(claim.OwnerReferences) == 1 && missing(claim.OwnerReferences[0])
}

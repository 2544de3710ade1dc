package pool

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

// stamp writes the pool last: its old annotations tell which NodeClaims had truly drifted.
func (c *Controller) stamp(ctx context.Context, pool *v1.NodePool) error {
	now := time.Now()
	for _, claim := range c.Cluster.ClaimsOfPool(pool.Name) {
		if !outdated(claim, pool) && !released(claim, pool, now) {
			continue
		}
		_, err := cluster.Patch(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
			if lifecycle.Foreign(claim.Annotations) {
				claim.Annotations[lifecycle.AnnotationInherited] = now.UTC().Format(time.RFC3339)
			}
			if outdated(claim, pool) {
				claim.Annotations = lo.Assign(claim.Annotations, lifecycle.Restamp(claim, pool))
			}
			if released(claim, pool, now) {
				delete(claim.Annotations, lifecycle.AnnotationInherited)
			}
		})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("restamping NodeClaim %s: %w", claim.Name, err)
		}
	}
	_, err := cluster.Patch(ctx, c.Cluster, pool, func(pool *v1.NodePool) { pool.Annotations = lo.Assign(pool.Annotations, lifecycle.Stamp(pool)) })
	return err
}

// outdated leaves out a NodeClaim that was written by hand, without a hash, for a pool that is ours already.
func outdated(claim *v1.NodeClaim, pool *v1.NodePool) bool {
	version := claim.Annotations[v1.AnnotationNodePoolHashVersion]
	return version != lifecycle.HashVersion && (version != "" || pool.Annotations[v1.AnnotationNodePoolHashVersion] != lifecycle.HashVersion)
}

// released reports whether the NodeClaim's mark is due to go, so that a sync which takes the pool's
// annotation away does not start the wait again. A NodeClaim keeps it while it may yet adopt an instance.
func released(claim *v1.NodeClaim, pool *v1.NodePool, now time.Time) bool {
	if claim.Annotations[lifecycle.AnnotationInherited] == "" || claim.Status.ProviderID == "" {
		return false
	}
	_, waits := lifecycle.WaitsUntil(claim, pool, now)
	return !waits
}

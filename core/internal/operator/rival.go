package operator

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

// leaseSlack is how far a rival's clock may be behind ours.
const leaseSlack = 30 * time.Second

// rivals finds a controller that acts under a Lease of our name in another namespace, which
// leader election cannot exclude.
//
// Anyone with a namespace can write such a Lease. So once Dovetail has run in its own, a rival
// counts only while a pool carries another controller's hash.
type rivals struct {
	// live must not be a cache, and pools may be.
	live, pools client.Reader
	opts        *Options
	// warning is given once. The question is asked again, since an API server that is starting refuses everyone.
	warning sync.Once
}

// atStart returns why the controller must not start, or "".
func (r *rivals) atStart(ctx context.Context) (string, error) {
	why, established, err := r.find(ctx)
	if why == "" || !established {
		return why, err
	}
	foreign, err := r.foreignPool(ctx)
	return lo.Ternary(foreign, why, ""), err
}

// whileRunning returns why the controller must stop, or "". It asks the API server nothing while every pool is ours.
func (r *rivals) whileRunning(ctx context.Context) (string, error) {
	if foreign, err := r.foreignPool(ctx); !foreign {
		return "", err
	}
	why, _, err := r.find(ctx)
	return why, err
}

func (r *rivals) foreignPool(ctx context.Context) (bool, error) {
	var pools v1.NodePoolList
	if err := r.pools.List(ctx, &pools); err != nil && !meta.IsNoMatchError(err) {
		return false, fmt.Errorf("listing NodePools: %w", err)
	}
	return lo.SomeBy(pools.Items, func(pool v1.NodePool) bool { return lifecycle.Foreign(pool.Annotations) }), nil
}

// find also reports whether our own Lease exists.
func (r *rivals) find(ctx context.Context) (why string, established bool, err error) {
	if r.opts.DisableLeaderElection {
		return "", false, nil
	}
	var leases coordinationv1.LeaseList
	err = r.live.List(ctx, &leases, client.MatchingFields{"metadata.name": r.opts.LeaderElectionName})
	if apierrors.IsForbidden(err) {
		r.warning.Do(func() { log.FromContext(ctx).Error(err, "a controller in another namespace would go unnoticed") })
		return "", false, nil
	} else if err != nil {
		return "", false, fmt.Errorf("looking for Lease %s: %w", r.opts.LeaderElectionName, err)
	}
	for _, lease := range leases.Items {
		holder, term := lo.FromPtr(lease.Spec.HolderIdentity), time.Duration(lo.FromPtr(lease.Spec.LeaseDurationSeconds))*time.Second
		if lease.Namespace == r.opts.LeaderElectionNamespace {
			established = true
		} else if holder != "" && time.Since(lo.FromPtr(lease.Spec.RenewTime).Time) < term+leaseSlack {
			why = fmt.Sprintf("%s holds Lease %s in namespace %s, and ours is in %s, so both would act: stop that controller, or set --leader-election-namespace=%[3]s",
				holder, lease.Name, lease.Namespace, r.opts.LeaderElectionNamespace)
		}
	}
	return why, established, nil
}

package registration

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/pool"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/removal"
)

const (
	reasonDied = "InstanceTerminatedBeforeRegistration"
	// concurrentLookups are many, since a provider batches what waits together.
	concurrentLookups = 200
)

// Deaths gives up NodeClaims whose instance ended before its node joined, with the cloud's reason,
// so that their pods need not wait for registration to time out.
type Deaths struct {
	Cluster  *cluster.Cluster
	Provider cloudprovider.Provider
	Events   *events.Recorder
	Health   *pool.Health
	Timing   timing.Waits
}

// Register adds the controller to the manager.
func (d *Deaths) Register(mgr manager.Manager) error {
	return controllers.Loop(mgr, d.Cluster, "nodeclaim.boot", func(ctx context.Context) {
		for controllers.Sleep(ctx, d.Timing.InstancePoll) {
			var checks errgroup.Group
			checks.SetLimit(concurrentLookups)
			for _, claim := range d.Cluster.Claims() {
				if d.booting(claim) {
					checks.Go(func() error { return d.check(ctx, claim) })
				}
			}
			if err := checks.Wait(); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "looking up instances whose nodes have not joined")
			}
		}
	})
}

func (d *Deaths) booting(claim *v1.NodeClaim) bool {
	return claim != nil && claim.Status.ProviderID != "" && claim.DeletionTimestamp == nil &&
		!conditions.OfClaim(claim).IsTrue(v1.ConditionRegistered) && len(d.Cluster.NodesWithID(claim.Status.ProviderID)) == 0
}

func (d *Deaths) check(ctx context.Context, claim *v1.NodeClaim) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, cause := d.Provider.Get(ctx, claim.Status.ProviderID)
	if !errors.Is(cause, cloudprovider.ErrNotFound) {
		return cause
	}
	if !d.booting(d.Cluster.Claim(claim.Name)) {
		return nil
	}
	message := fmt.Sprintf("the instance of NodeClaim %s ended before its node joined: %v", claim.Name, cause)
	claim, err := cluster.PatchStatus(ctx, d.Cluster, claim, func(claim *v1.NodeClaim) {
		conditions.OfClaim(claim).Put(v1.ConditionLaunched, metav1.ConditionFalse, reasonDied, message)
	})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	// The pool's condition keeps the reason in sight once the NodeClaim has gone.
	d.Health.Failed(claim, reasonDied, message)
	return removal.Remover{Cluster: d.Cluster, Events: d.Events}.Remove(ctx, removal.Request{NodeClaim: claim, Cause: removal.DiedBooting, Detail: message})
}

// Package collection removes NodeClaims whose instance or pool has gone, and instances that no NodeClaim names.
// Such an instance is an orphan.
package collection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/launch"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/removal"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// firstPasses come quickly, since a crash is what most often leaks an instance.
	firstPasses = 12
	passTimeout = 2 * time.Minute
)

// Controller compares the cloud with the NodeClaims.
type Controller struct {
	Cluster  *cluster.Cluster
	Provider cloudprovider.Provider
	Timing   timing.Waits
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	return controllers.Loop(mgr, c.Cluster, "garbagecollection", func(ctx context.Context) {
		for passes := 0; controllers.Sleep(ctx, lo.Ternary(passes < firstPasses, c.Timing.FirstCollections, c.Timing.Collection)); passes++ {
			if err := c.pass(ctx); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "collecting garbage")
			}
		}
	})
}

func (c *Controller) pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	instances, err := c.Provider.List(ctx)
	if err != nil {
		return errors.Join(fmt.Errorf("listing instances: %w", err), c.collectDisowned(ctx))
	}
	return errors.Join(c.collectClaims(ctx, instances), c.collectInstances(ctx, instances), c.collectDisowned(ctx))
}

func (c *Controller) collectClaims(ctx context.Context, instances []*cloudprovider.Instance) error {
	listed := lo.KeyBy(instances, func(instance *cloudprovider.Instance) string { return instance.ProviderID })
	var errs []error
	for _, claim := range c.Cluster.Claims() {
		id := claim.Status.ProviderID
		if listed[id] != nil || claim.DeletionTimestamp != nil || !conditions.OfClaim(claim).IsTrue(v1.ConditionRegistered) ||
			slices.ContainsFunc(c.Cluster.NodesWithID(id), model.NodeReady) {
			continue
		}
		// A listing may lag, or miss an instance that has lost its tags.
		_, err := c.Provider.Get(ctx, id)
		if errors.Is(err, cloudprovider.ErrNotFound) {
			err = c.remove(ctx, claim, removal.InstanceGone, "instance "+id+" does not exist")
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (c *Controller) remove(ctx context.Context, claim *v1.NodeClaim, cause removal.Cause, detail string) error {
	return removal.IgnorePaused(removal.Remover{Cluster: c.Cluster}.Remove(ctx, removal.Request{NodeClaim: claim, Cause: cause, Detail: detail}))
}

func (c *Controller) collectInstances(ctx context.Context, instances []*cloudprovider.Instance) error {
	born := time.Now().Add(-c.Timing.OrphanAge)
	suspects := orphans(instances, c.Cluster.Claims(), born)
	if len(suspects) == 0 {
		return nil
	}
	// This list is later than the instances', so it holds the NodeClaim of each instance that has one.
	var claims v1.NodeClaimList
	if err := c.Cluster.Live().List(ctx, &claims); err != nil {
		return fmt.Errorf("listing NodeClaims: %w", err)
	}
	var errs []error
	for _, instance := range orphans(suspects, lo.ToSlicePtr(claims.Items), born) {
		errs = append(errs, c.end(ctx, instance))
	}
	return errors.Join(errs...)
}

// orphans returns the instances, launched before born, that no NodeClaim has or may yet adopt.
func orphans(instances []*cloudprovider.Instance, claims []*v1.NodeClaim, born time.Time) []*cloudprovider.Instance {
	named, unresolved := sets.New[string](), sets.New[string]()
	// A NodeClaim with no record that we can read may own any instance younger than itself.
	var unrecorded, unreadable []time.Time
	for _, claim := range claims {
		switch record, err := launch.Unresolved(claim); {
		case claim.Status.ProviderID != "":
			named.Insert(claim.Status.ProviderID)
		case record != nil:
			unresolved.Insert(record.ID)
		case err != nil:
			unreadable = append(unreadable, claim.CreationTimestamp.Time)
		default:
			unrecorded = append(unrecorded, claim.CreationTimestamp.Time)
		}
	}
	return lo.Reject(instances, func(instance *cloudprovider.Instance, _ int) bool {
		older := func(created time.Time) bool { return created.Before(instance.LaunchTime.Add(launch.ClockSkew)) }
		return instance.Terminating || instance.LaunchTime.After(born) || named.Has(instance.ProviderID) ||
			unresolved.Has(instance.LaunchID) || slices.ContainsFunc(unreadable, older) ||
			instance.LaunchID == "" && slices.ContainsFunc(unrecorded, older)
	})
}

// end leaves an instance that serves as one of our nodes to the drain.
func (c *Controller) end(ctx context.Context, instance *cloudprovider.Instance) error {
	nodes := c.Cluster.NodesWithID(instance.ProviderID)
	if len(nodes) > 0 && lo.EveryBy(nodes, c.draining) {
		return nil
	}
	log.FromContext(ctx).Info("collecting an instance that no nodeclaim names", "providerID", instance.ProviderID)
	if !slices.ContainsFunc(nodes, c.drainable) {
		if err := c.Provider.Delete(ctx, instance.ProviderID); err != nil && !errors.Is(err, cloudprovider.ErrNotFound) {
			return fmt.Errorf("terminating instance %s: %w", instance.ProviderID, err)
		}
	}
	return errors.Join(lo.Map(nodes, func(node *corev1.Node, _ int) error { return c.Cluster.Delete(ctx, node) })...)
}

func (c *Controller) drainable(node *corev1.Node) bool {
	return c.Cluster.Manages(node) && controllerutil.ContainsFinalizer(node, v1.TerminationFinalizer)
}

func (c *Controller) draining(node *corev1.Node) bool {
	return c.drainable(node) && node.DeletionTimestamp != nil
}

// Package launch gives each NodeClaim one instance. It owns a NodeClaim until the NodeClaim has a
// provider ID, through deletion too, so that a launch and its undoing never overlap.
//
// A launch is recorded on its NodeClaims before the provider is called. To settle it is to repeat that
// call after a restart, which starts no second instance. To adopt is to give a NodeClaim the instance
// that another controller started for it and never wrote down.
package launch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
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
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

const callTimeout = 2 * time.Minute

// Controller launches NodeClaims.
type Controller struct {
	Cluster  *cluster.Cluster
	Provider cloudprovider.Provider
	Labels   cloudprovider.Labels
	Events   *events.Recorder
	Health   *pool.Health
	Timing   timing.Waits
	// Workers should be many: each waits on the cloud, and a provider batches what waits together.
	Workers int

	completing sync.Mutex
	completed  bool
	adoptions  adoptions
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	return controllers.Queue{Name: "nodeclaim.launch", Kind: "NodeClaim", Workers: c.Workers, Keys: c.keys, Reconcile: c.reconcile}.Register(mgr, c.Cluster)
}

// keys passes over our own writes, which would otherwise cut each back-off short.
func (c *Controller) keys(change cluster.Change) []string {
	if before, _, isClass := cluster.As[cloudprovider.NodeClass](change); isClass && !cluster.ClassReady(before) {
		return controllers.Names(lo.Filter(c.Cluster.Claims(), func(claim *v1.NodeClaim, _ int) bool {
			return claim.Status.ProviderID == "" && claim.Spec.NodeClassRef.Name == change.Object().GetName()
		}))
	}
	before, after, _ := cluster.As[*v1.NodeClaim](change)
	if after != nil && (before == nil || before.UID != after.UID || !before.DeletionTimestamp.Equal(after.DeletionTimestamp)) {
		return []string{after.Name}
	}
	return nil
}

func (c *Controller) reconcile(ctx context.Context, name string) (time.Duration, error) {
	if err := c.completeRecords(ctx); err != nil {
		return 0, err
	}
	claim := c.Cluster.Claim(name)
	if claim == nil {
		return 0, nil
	}
	var err error
	if claim.Status.ProviderID == "" {
		// Only the API server can say that no earlier attempt got through.
		if claim, err = cluster.Refresh(ctx, c.Cluster, claim); err != nil {
			return 0, err
		}
	}
	claim, err = cluster.Patch(ctx, c.Cluster, claim, tidy)
	switch {
	case err != nil || claim.Status.ProviderID != "":
		return 0, err
	case claim.DeletionTimestamp != nil:
		return 0, c.abandon(ctx, claim)
	}
	if wait := classWait(claim, c.Cluster.Class(claim.Spec.NodeClassRef.Name), c.Timing.Launch, time.Now()); wait > 0 {
		return wait, c.noteClassWait(ctx, claim)
	}
	if instance, wait := c.adopt(ctx, claim); instance != nil {
		return 0, c.launched(ctx, claim, instance)
	} else if wait > 0 {
		return wait, nil
	}
	instance, err := c.attempt(ctx, claim)
	if err != nil {
		return 0, c.failed(ctx, claim, err)
	}
	return 0, c.launched(ctx, claim, instance)
}

func tidy(claim *v1.NodeClaim) {
	if claim.DeletionTimestamp == nil {
		controllerutil.AddFinalizer(claim, v1.TerminationFinalizer)
	}
	if claim.Status.ProviderID != "" {
		delete(claim.Annotations, model.AnnotationLaunch)
	}
}

// attempt calls the provider once. For a deleting NodeClaim it can only settle a recorded launch.
func (c *Controller) attempt(ctx context.Context, claim *v1.NodeClaim) (*cloudprovider.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	recorded, err := Unresolved(claim)
	if err != nil {
		return nil, err
	}
	if err := v1.Unreadable(claim); err != nil && recorded == nil {
		return nil, fmt.Errorf("the NodeClaim cannot be read: %w", err)
	}
	ref := claim.Spec.NodeClassRef
	class := c.Cluster.Class(ref.Name)
	if class == nil || recorded == nil && !cluster.ClassReady(class) {
		return nil, &cloudprovider.ClassNotReadyError{Err: fmt.Errorf("%s %s is missing, deleting or not Ready", ref.Kind, ref.Name)}
	}
	var overlaid model.Overlaid
	if claim.DeletionTimestamp == nil && cluster.ClassReady(class) {
		if overlaid, err = c.Cluster.CatalogFor(ctx, class, claim); err != nil {
			return nil, err
		}
		if claim, err = c.noteOverlays(ctx, claim, overlaid); err != nil {
			return nil, err
		}
	}
	request := cloudprovider.LaunchRequest{Claim: claim, Class: class, Recorded: recorded, Record: (&recorder{cluster: c.Cluster, claim: claim}).record}
	if overlaid.Catalog != nil {
		request.Choices = affordable(claim, nodeclaim.Choices(claim, overlaid.Catalog, c.Labels))
	}
	if len(request.Choices) == 0 && recorded == nil {
		return nil, &cloudprovider.InsufficientCapacityError{Err: errors.New("no offering in stock meets the NodeClaim's requirements and requests")}
	}
	instance, err := c.Provider.Launch(ctx, request)
	if err != nil {
		return nil, err
	}
	if instance == nil || instance.ProviderID == "" {
		return nil, errors.New("the provider returned an instance without a provider ID")
	}
	return extended(instance, overlaid), nil
}

// affordable keeps a replacement under its ceiling, whatever prices have done since its plan.
func affordable(claim *v1.NodeClaim, choices []cloudprovider.Choice) []cloudprovider.Choice {
	const rounding = 1e-9
	record, _ := move.Of(claim)
	return lo.Filter(choices, func(choice cloudprovider.Choice, _ int) bool {
		return record.Ceiling == 0 || cost.Quote{Type: choice.Type, Offering: &choice.Offering}.Billed() <= record.Ceiling+rounding
	})
}

// launched writes the provider ID last: whoever sees it also sees the instance's labels.
func (c *Controller) launched(ctx context.Context, claim *v1.NodeClaim, instance *cloudprovider.Instance) error {
	claim, err := cluster.Patch(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		ref := claim.Spec.NodeClassRef
		claim.Labels = lo.Assign(c.impliedLabels(claim), instance.Labels, map[string]string{ref.LabelKey(): ref.Name}, claim.Labels)
		claim.Annotations = lo.Assign(claim.Annotations, instance.Annotations)
	})
	if err == nil {
		claim, err = cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
			if claim.Status.ProviderID == "" {
				claim.Status.ProviderID, claim.Status.ImageID = instance.ProviderID, instance.ImageID
				claim.Status.Capacity, claim.Status.Allocatable = instance.Capacity, instance.Allocatable
				conditions.OfClaim(claim).True(v1.ConditionLaunched)
				conditions.OfClaim(claim).Put(v1.ConditionRegistered, metav1.ConditionUnknown, "NodeNotFound", "the node has not joined the cluster")
			}
		})
	}
	if apierrors.IsNotFound(err) {
		// Someone took the finalizer off during the launch.
		if err := c.Provider.Delete(ctx, instance.ProviderID); err != nil && !errors.Is(err, cloudprovider.ErrNotFound) {
			log.FromContext(ctx).Error(err, "leaving the instance of a vanished NodeClaim to garbage collection", "providerID", instance.ProviderID)
		}
	}
	if err != nil {
		return fmt.Errorf("writing instance %s to its NodeClaim: %w", instance.ProviderID, err)
	}
	log.FromContext(ctx).Info("launched nodeclaim", "providerID", instance.ProviderID, "instanceType", claim.Labels[corev1.LabelInstanceTypeStable],
		"zone", claim.Labels[corev1.LabelTopologyZone], "capacityType", claim.Labels[v1.LabelCapacityType])
	_, err = cluster.Patch(ctx, c.Cluster, claim, tidy)
	return err
}

// impliedLabels are the custom labels that a NodeClaim written by hand asks for by requirement.
func (c *Controller) impliedLabels(claim *v1.NodeClaim) map[string]string {
	labels := map[string]string{}
	for key, requirement := range requirements.FromAPI(claim.Spec.Requirements, c.Labels.Canonical) {
		if value, ok := requirement.Example(); ok && !requirement.AllowsAbsence() && !c.Labels.IsWellKnown(key) {
			labels[key] = value
		}
	}
	return labels
}

// failed gives the NodeClaim up, or returns the error so that the launch is tried again.
func (c *Controller) failed(ctx context.Context, claim *v1.NodeClaim, cause error) error {
	if ctx.Err() != nil || errors.Is(cause, errDeleting) {
		return ctx.Err()
	}
	remover := removal.Remover{Cluster: c.Cluster, Events: c.Events}
	if noInstance(cause) {
		claim, err := cluster.Patch(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) { delete(claim.Annotations, model.AnnotationLaunch) })
		if err != nil {
			return err
		}
		why := removal.NoCapacity
		if isType[*cloudprovider.ClassNotReadyError](cause) {
			why = removal.ClassNotReady
		}
		return remover.Remove(ctx, removal.Request{NodeClaim: claim, Cause: why, Detail: fmt.Sprintf("NodeClaim %s was given up: %v", claim.Name, cause)})
	}
	reason := "LaunchFailed"
	if launchErr, ok := errors.AsType[*cloudprovider.LaunchError](cause); ok && launchErr.Reason != "" {
		reason = launchErr.Reason
	}
	if time.Since(claim.CreationTimestamp.Time) >= c.Timing.Launch {
		if err := remover.Remove(ctx, removal.Request{NodeClaim: claim, Cause: removal.LaunchTimeout, Detail: cause.Error()}); err != nil {
			return err
		}
		c.Health.Failed(claim, reason, cause.Error())
		return nil
	}
	_, err := cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		if claim.Status.ProviderID == "" {
			conditions.OfClaim(claim).Put(v1.ConditionLaunched, metav1.ConditionUnknown, reason, cause.Error())
		}
	})
	// The cause is not wrapped: a provider's own "not found" must not pass for the NodeClaim's.
	return errors.Join(errors.New("launching: "+cause.Error()), err)
}

// abandon lets a deleting NodeClaim go once it is known to have no instance. If its recorded
// launch did start one, the NodeClaim gets its provider ID and terminates like any other.
func (c *Controller) abandon(ctx context.Context, claim *v1.NodeClaim) error {
	if _, recorded := claim.Annotations[model.AnnotationLaunch]; recorded {
		instance, err := c.attempt(ctx, claim)
		switch {
		case err == nil:
			return c.launched(ctx, claim, instance)
		case noInstance(err) || errors.Is(err, errDeleting):
		case time.Since(claim.DeletionTimestamp.Time) < c.Timing.Launch:
			return errors.New("settling the launch of a deleted NodeClaim: " + err.Error())
		default:
			log.FromContext(ctx).Error(err, "leaving a launch that cannot be settled to garbage collection")
		}
	}
	_, err := cluster.Patch(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		if claim.Status.ProviderID == "" {
			controllerutil.RemoveFinalizer(claim, v1.TerminationFinalizer)
		}
	})
	return err
}

func noInstance(err error) bool {
	return isType[*cloudprovider.InsufficientCapacityError](err) || isType[*cloudprovider.ClassNotReadyError](err)
}

func isType[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Package drift keeps the Drifted condition of each NodeClaim. Package moves acts on it.
package drift

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

// Controller compares claims with their pools and classes.
type Controller struct {
	Cluster  *cluster.Cluster
	Provider cloudprovider.Provider
	Labels   cloudprovider.Labels
	Timing   controllers.Timing
	Workers  int
	// BeforeExpiry is how long before its expiry a claim counts as drifted, at most.
	BeforeExpiry time.Duration

	// matched holds the names of the waiting inherited claims that a whole check has found up to
	// date. A restart forgets them, which only makes their next drift wait.
	matched sync.Map
}

// classSettles is how long after a takeover a class's status may still be the last controller's.
const classSettles = time.Minute

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	return controllers.Queue{Name: "nodeclaim.drift", Kind: "NodeClaim", Workers: c.Workers, Keys: c.keys, Reconcile: c.reconcile}.Register(mgr, c.Cluster)
}

func (c *Controller) keys(change cluster.Change) []string {
	switch object := change.New.(type) {
	case *v1.NodeClaim:
		before, _ := change.Old.(*v1.NodeClaim)
		if before == nil || before.Status.ProviderID != object.Status.ProviderID ||
			!maps.Equal(before.Labels, object.Labels) || !maps.Equal(before.Annotations, object.Annotations) {
			return []string{object.Name}
		}
	case *v1.NodePool:
		if change.Old == nil || change.Old.GetGeneration() != object.Generation || !maps.Equal(change.Old.GetAnnotations(), object.Annotations) {
			return controllers.Names(c.Cluster.ClaimsOfPool(object.Name))
		}
	case cloudprovider.NodeClass:
		return lo.FilterMap(c.Cluster.Claims(), func(claim *v1.NodeClaim, _ int) (string, bool) {
			return claim.Name, claim.Spec.NodeClassRef.Name == object.GetName()
		})
	}
	return nil
}

func (c *Controller) reconcile(ctx context.Context, name string) (time.Duration, error) {
	claim := c.Cluster.Claim(name)
	if claim == nil || claim.Status.ProviderID == "" || claim.DeletionTimestamp != nil {
		c.matched.Delete(name)
		return 0, nil
	}
	pool := c.Cluster.Pool(claim.Labels[v1.LabelNodePool])
	// Until a pool is restamped, its claims' conditions are evidence of what had drifted.
	if pool == nil || pool.Annotations[v1.AnnotationNodePoolHashVersion] != lifecycle.HashVersion || lifecycle.Foreign(claim.Annotations) {
		return 0, nil
	}
	if v1.Unreadable(pool) != nil || v1.Unreadable(claim) != nil {
		return 0, nil //nolint:nilerr // Only an edit can mend it, and an edit brings the claim back.
	}
	again := wait.Jitter(c.Timing.DriftPoll*9/10, 0.1)
	reason := lifecycle.PoolDrift(claim, pool, c.Labels)
	if at, ever := lifecycle.ExpiringFrom(claim, c.BeforeExpiry); ever && time.Until(at) > 0 {
		again = min(again, time.Until(at)+time.Second)
	} else if ever && reason == "" {
		reason = lifecycle.ReasonExpiring
	}
	if reason == "" {
		class := c.Cluster.Class(claim.Spec.NodeClassRef.Name)
		if !cluster.ClassReady(class) {
			// The class cannot say what it would build, so what was last found of it stands.
			return again, c.write(ctx, claim, classReason(claim))
		}
		var err error
		if reason, err = c.classDrift(ctx, claim, class); err != nil {
			return 0, errors.New("checking for drift: " + err.Error())
		}
	}
	until, waits := lifecycle.WaitsUntil(claim, pool, time.Now())
	if reason == "" && waits && time.Since(until.Add(-lifecycle.InheritedWait)) > classSettles {
		c.matched.Store(name, true)
	}
	return again, c.write(ctx, claim, reason)
}

func classReason(claim *v1.NodeClaim) string {
	known := conditions.OfClaim(claim).Get(v1.ConditionDrifted)
	if known == nil || known.Reason == lifecycle.ReasonNodePoolDrifted || known.Reason == lifecycle.ReasonRequirementsDrifted || known.Reason == lifecycle.ReasonExpiring {
		return ""
	}
	return known.Reason
}

func (c *Controller) classDrift(ctx context.Context, claim *v1.NodeClaim, class cloudprovider.NodeClass) (string, error) {
	catalog, err := c.Cluster.Catalog(ctx, class)
	if err != nil {
		return "", err
	}
	if lifecycle.LeftCatalog(claim, catalog, c.Labels, time.Now()) {
		return lifecycle.ReasonInstanceTypeNotFound, nil
	}
	reason, err := c.Provider.Drifted(ctx, claim, class)
	if errors.Is(err, cloudprovider.ErrNotFound) {
		return classReason(claim), nil
	}
	return reason, err
}

func (c *Controller) write(ctx context.Context, claim *v1.NodeClaim, reason string) error {
	if reason != "" && !conditions.OfClaim(claim).IsTrue(v1.ConditionDrifted) {
		log.FromContext(ctx).Info("nodeclaim has drifted", "reason", reason)
	}
	_, err := cluster.PatchStatus(ctx, c.Cluster, claim, func(claim *v1.NodeClaim) {
		if reason == "" {
			conditions.OfClaim(claim).Clear(v1.ConditionDrifted)
		} else {
			conditions.OfClaim(claim).Put(v1.ConditionDrifted, metav1.ConditionTrue, reason, c.message(claim, reason))
		}
	})
	return err
}

// message marks the drift that an inherited claim shows at its first whole check. That may come
// long after the takeover, if the class was not ready or the cloud could not be read.
func (c *Controller) message(claim *v1.NodeClaim, reason string) string {
	if _, waits := lifecycle.WaitsUntil(claim, nil, time.Now()); !waits || lifecycle.Edited(reason) || reason == lifecycle.ReasonExpiring {
		return ""
	}
	if known := conditions.OfClaim(claim).Get(v1.ConditionDrifted); known != nil {
		return lo.Ternary(known.Message == lifecycle.NeverMatched, known.Message, "")
	}
	_, matched := c.matched.Load(claim.Name)
	return lo.Ternary(matched, "", lifecycle.NeverMatched)
}

// Package expiry deletes the claims whose time is up and which no move can replace: those past their
// expireAfter that have no pool or no working node, and those whose node has not initialized or has
// vanished. No budget applies, but a pause does.
package expiry

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/registration"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	causeExpired = lifecycle.CauseExpired
	causeStuck   = "NotInitialized"
	causeGone    = "NodeGone"
)

// Controller deletes claims that hold pods one at a time in each pool, and the others at once.
type Controller struct {
	Cluster *cluster.Cluster
	// Cache holds the Namespaces.
	Cache   client.Reader
	Events  *events.Recorder
	History *history.Writer
	Timing  controllers.Timing
	// InitializationTimeout counts from registration. 0 is none.
	InitializationTimeout time.Duration
	// Forceful has every claim deleted as soon as it is past its expireAfter.
	Forceful bool

	// nodeless holds since when each registered claim has had no Node. Only pass writes it,
	// and a restart starts the wait again.
	nodeless map[types.UID]time.Time
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	return controllers.Loop(mgr, c.Cluster, "nodeclaim.expiration", func(ctx context.Context) {
		for controllers.Sleep(ctx, c.Timing.DisruptionPoll) {
			c.pass(ctx)
		}
	})
}

func (c *Controller) pass(ctx context.Context) {
	claims := c.Cluster.Claims()
	c.nodeless = lo.FilterSliceToMap(claims, func(claim *v1.NodeClaim) (types.UID, time.Time, bool) {
		return claim.UID, lo.ValueOr(c.nodeless, claim.UID, time.Now()),
			conditions.OfClaim(claim).IsTrue(v1.ConditionRegistered) && len(c.Cluster.NodesWithID(claim.Status.ProviderID)) == 0
	})
	// Even a node that never initialized may be doing useful work, and a takeover may find many.
	draining := lo.SliceToMap(lo.Filter(claims, func(claim *v1.NodeClaim, _ int) bool {
		return claim.DeletionTimestamp != nil && time.Since(claim.DeletionTimestamp.Time) < lifecycle.StuckDrain && c.evictions(claim) > 0
	}), func(claim *v1.NodeClaim) (string, bool) { return claim.Labels[v1.LabelNodePool], true })
	due := lo.Filter(claims, func(claim *v1.NodeClaim, _ int) bool {
		cause, _ := c.due(claim)
		if cause == "" || c.paused(ctx, c.Cache, claim, cause) {
			return false
		}
		if pool := claim.Labels[v1.LabelNodePool]; (cause != causeExpired || !c.Forceful) && c.evictions(claim) > 0 {
			if draining[pool] {
				return false
			}
			draining[pool] = true
		}
		return true
	})
	controllers.Each(ctx, due, "removing a nodeclaim whose time is up", c.remove)
}

// due returns why the claim must go now, or "".
func (c *Controller) due(claim *v1.NodeClaim) (cause, detail string) {
	if claim.DeletionTimestamp != nil || v1.Unreadable(claim) != nil {
		return "", ""
	}
	if lifecycle.Overdue(claim, time.Now()) && (c.Forceful || c.expiresInPlace(claim)) {
		return causeExpired, "it reached its expireAfter of " + string(claim.Spec.ExpireAfter)
	}
	if since, gone := c.nodeless[claim.UID]; gone && time.Since(since) >= c.Timing.NodeGone {
		return causeGone, fmt.Sprintf("its Node has been gone for %s", c.Timing.NodeGone)
	}
	set := conditions.OfClaim(claim)
	lacking := set.Get(v1.ConditionInitialized)
	if c.InitializationTimeout == 0 || !set.IsTrue(v1.ConditionRegistered) || lacking == nil || set.IsTrue(v1.ConditionInitialized) ||
		time.Since(set.Get(v1.ConditionRegistered).LastTransitionTime.Time) < c.InitializationTimeout {
		return "", ""
	}
	// Karpenter has no such limit, so one of its nodes may have served pods like this for months.
	_, waits := lifecycle.WaitsUntil(claim, c.Cluster.Pool(claim.Labels[v1.LabelNodePool]), time.Now())
	if (waits || lifecycle.Foreign(claim.Annotations)) && c.evictions(claim) > 0 {
		return "", ""
	}
	// The condition may be stale after a restart, so the node itself is asked.
	nodes := c.Cluster.NodesWithID(claim.Status.ProviderID)
	if slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		return node.Annotations[v1.AnnotationDoNotDisrupt] == "true" || registration.Complete(node, claim)
	}) {
		return "", ""
	}
	return causeStuck, fmt.Sprintf("it did not initialize within %s: %s", c.InitializationTimeout, lacking.Message)
}

// expiresInPlace spares a working node while its pool's new nodes are broken.
func (c *Controller) expiresInPlace(claim *v1.NodeClaim) bool {
	pool, hasNode := c.Cluster.Pool(claim.Labels[v1.LabelNodePool]), len(c.Cluster.NodesWithID(claim.Status.ProviderID)) > 0
	return lifecycle.ExpiresInPlace(claim, hasNode, pool) &&
		(pool == nil || c.evictions(claim) == 0 || lifecycle.NewNodesBroken(pool, c.Cluster.ClaimsOfPool(pool.Name)) == nil)
}

func (c *Controller) paused(ctx context.Context, reader client.Reader, claim *v1.NodeClaim, cause string) bool {
	pauses, err := controllers.ReadPauses(ctx, reader)
	if err != nil {
		if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "keeping a nodeclaim whose time is up", "NodeClaim", claim.Name)
		}
		return true
	}
	why := pauses.Why(claim.Labels[v1.LabelNodePool])
	if why != "" {
		c.Events.Publish(claim, events.Event{Reason: "DisruptionBlocked", Subject: cause, Message: fmt.Sprintf("The node is due to go (%s) but stays: %s", cause, why)})
	}
	return why != ""
}

func (c *Controller) remove(ctx context.Context, claim *v1.NodeClaim) error {
	claim, err := cluster.Refresh(ctx, c.Cluster, claim)
	if err != nil {
		return err
	}
	cause, detail := c.due(claim)
	if cause == "" || c.paused(ctx, c.Cluster.Live(), claim, cause) {
		return nil
	}
	entry := history.Entry{
		ID: rand.String(8), Time: time.Now(), Cause: cause, Outcome: history.Removed, Detail: detail,
		Old: []history.Node{history.NodeOf(claim)}, Evictions: c.evictions(claim),
	}
	metrics.Disrupting(claim, lo.SnakeCase(cause))
	if err := c.Cluster.Delete(ctx, claim); err != nil {
		return err
	}
	log.FromContext(ctx).Info("disrupting node", "move", entry.ID, "cause", cause, "detail", detail, "Node", claim.Status.NodeName, "NodeClaim", claim.Name)
	event := events.Event{Reason: "DisruptionTerminating", Message: fmt.Sprintf("Disrupting Node: %s (move %s); %s", cause, entry.ID, detail)}
	if cause == causeStuck {
		event.Reason, event.Warning = "InitializationTimedOut", true
	}
	c.Events.Publish(claim, event)
	if node := c.Cluster.Node(claim.Status.NodeName); node != nil {
		c.Events.Publish(node, event)
	}
	c.History.Put(ctx, entry)
	return nil
}

func (c *Controller) evictions(claim *v1.NodeClaim) int {
	return lo.CountBy(c.Cluster.PodsOn(claim.Status.NodeName), model.Movable)
}

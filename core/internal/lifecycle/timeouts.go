package lifecycle

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Inventory is what Timeouts looks up.
type Inventory interface {
	Claims() []*v1.NodeClaim
	ClaimsOfPool(pool string) []*v1.NodeClaim
	NodesWithID(providerID string) []*corev1.Node
	PodsOn(node string) []*corev1.Pod
	// Pool returns nil for one that does not exist.
	Pool(name string) *v1.NodePool
}

// Timeouts finds the NodeClaims whose time is up and which no move can replace: those past their
// expireAfter that have no pool or no working node, and those whose node has not initialized or
// has vanished. No budget applies, but a pause does.
type Timeouts struct {
	Cluster Inventory
	// Initialization counts from registration. 0 is none.
	Initialization time.Duration
	// NodeGone is how long a registered NodeClaim may be without its Node.
	NodeGone time.Duration
	// ForcefulExpiry has every NodeClaim deleted as soon as it is past its expireAfter.
	ForcefulExpiry bool
	// Complete reports whether a node lacks nothing to be initialized.
	Complete func(*corev1.Node, *v1.NodeClaim) bool

	// nodeless holds since when each registered NodeClaim has had no Node. Only Due writes it, and a
	// restart starts the wait again.
	nodeless map[types.UID]time.Time
}

// Timeout is a NodeClaim whose time is up.
type Timeout struct {
	Claim  *v1.NodeClaim
	Reason *Reason
}

// Due returns the NodeClaims to delete now, and those that only a pause keeps. NodeClaims that hold pods
// go one at a time in each pool: even a node that never initialized may be doing useful work, and
// a takeover may find many.
func (t *Timeouts) Due(pauses model.Pauses, now time.Time) (due, paused []Timeout) {
	claims, nodeless, draining := t.Cluster.Claims(), map[types.UID]time.Time{}, map[string]bool{}
	for _, claim := range claims {
		if isTrue(claim, v1.ConditionRegistered) && len(t.Cluster.NodesWithID(claim.Status.ProviderID)) == 0 {
			nodeless[claim.UID] = lo.ValueOr(t.nodeless, claim.UID, now)
		}
		if claim.DeletionTimestamp != nil && now.Sub(claim.DeletionTimestamp.Time) < stuckDrain && t.holdsPods(claim) {
			draining[claim.Labels[v1.LabelNodePool]] = true
		}
	}
	t.nodeless = nodeless
	for _, claim := range claims {
		switch reason, pool := t.Check(claim, now), claim.Labels[v1.LabelNodePool]; {
		case reason == nil:
		case pauses.Holds(pool):
			paused = append(paused, Timeout{claim, reason})
		case reason.Code == Expired && t.ForcefulExpiry || !t.holdsPods(claim):
			due = append(due, Timeout{claim, reason})
		case !draining[pool]:
			draining[pool] = true
			due = append(due, Timeout{claim, reason})
		}
	}
	return due, paused
}

// Check says why the NodeClaim's time is up. Ask it again of a fresh copy before deleting the NodeClaim.
func (t *Timeouts) Check(claim *v1.NodeClaim, now time.Time) *Reason {
	switch since, gone := t.nodeless[claim.UID]; {
	case claim.DeletionTimestamp != nil || v1.Unreadable(claim) != nil:
	case Overdue(claim, now) && (t.ForcefulExpiry || t.expiresInPlace(claim)):
		return reasonf(Expired, "it reached its expireAfter of %s", claim.Spec.ExpireAfter)
	case gone && now.Sub(since) >= t.NodeGone:
		return reasonf(NodeGone, "its Node has been gone for %s", t.NodeGone)
	case t.failedToInitialize(claim, now):
		return reasonf(NotInitialized, "it did not initialize within %s: %s", t.Initialization, conditionOf(claim, v1.ConditionInitialized).Message)
	}
	return nil
}

// expiresInPlace spares a working node while its pool's new nodes are broken.
func (t *Timeouts) expiresInPlace(claim *v1.NodeClaim) bool {
	pool, hasNode := t.Cluster.Pool(claim.Labels[v1.LabelNodePool]), len(t.Cluster.NodesWithID(claim.Status.ProviderID)) > 0
	return ExpiresInPlace(claim, hasNode, pool) && (pool == nil || !t.holdsPods(claim) || NewNodesBroken(pool, t.Cluster.ClaimsOfPool(pool.Name)) == nil)
}

func (t *Timeouts) failedToInitialize(claim *v1.NodeClaim, now time.Time) bool {
	registered, initialized := conditionOf(claim, v1.ConditionRegistered), conditionOf(claim, v1.ConditionInitialized)
	waiting := registered.Status == metav1.ConditionTrue && initialized.Type != "" && initialized.Status != metav1.ConditionTrue
	if t.Initialization == 0 || !waiting || now.Sub(registered.LastTransitionTime.Time) < t.Initialization {
		return false
	}
	// Karpenter has no such limit, so one of its nodes may have served pods like this for months.
	_, inherited := WaitsUntil(claim, t.Cluster.Pool(claim.Labels[v1.LabelNodePool]), now)
	if (inherited || Foreign(claim.Annotations)) && t.holdsPods(claim) {
		return false
	}
	// The condition may be stale after a restart, so the node itself is asked.
	return !slices.ContainsFunc(t.Cluster.NodesWithID(claim.Status.ProviderID), func(node *corev1.Node) bool {
		return DoNotDisrupt(node) || t.Complete(node, claim)
	})
}

func (t *Timeouts) holdsPods(claim *v1.NodeClaim) bool {
	return slices.ContainsFunc(t.Cluster.PodsOn(claim.Status.NodeName), model.Movable)
}

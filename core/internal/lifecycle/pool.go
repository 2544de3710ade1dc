package lifecycle

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Conditions of a pool.
const (
	// ConditionReplacementsHealthy is False while its drift is stopped.
	ConditionReplacementsHealthy = "ReplacementsHealthy"
	// ConditionExpiryHeld is True while nodes that are past their expireAfter cannot safely go.
	ConditionExpiryHeld = "ExpiryHeld"
	// ConditionReplicasMet, on a static pool, is False while something keeps it from its replicas.
	ConditionReplicasMet = "ReplicasMet"
	// ReasonGateOff is the reason of that condition while the StaticCapacity feature gate is off.
	ReasonGateOff = "FeatureGateOff"
)

// GateOff reports whether the controller has said that it leaves the static pool alone.
func GateOff(pool *v1.NodePool) bool {
	return lo.FromPtr(meta.FindStatusCondition(pool.Status.Conditions, ConditionReplicasMet)).Reason == ReasonGateOff
}

// Stopped says why the pool's drift is stopped.
func Stopped(pool *v1.NodePool) *Reason {
	return ifFalse(pool, ConditionReplacementsHealthy, ReplacementsFail)
}

// NewNodesBroken says what is known to be wrong with the nodes that the pool launches.
// NodeRegistrationHealthy stays False for several launches after a fault, so one of the pool's
// NodeClaims that has registered since counts for more.
func NewNodesBroken(pool *v1.NodePool, claims []*v1.NodeClaim) *Reason {
	joining := ifFalse(pool, v1.ConditionNodeRegistrationHealthy, RegistrationFails)
	since := lo.FromPtr(meta.FindStatusCondition(pool.Status.Conditions, v1.ConditionNodeRegistrationHealthy)).LastTransitionTime
	if joining != nil && slices.ContainsFunc(claims, func(claim *v1.NodeClaim) bool {
		registered := conditionOf(claim, v1.ConditionRegistered)
		return registered.Status == metav1.ConditionTrue && !registered.LastTransitionTime.Before(&since)
	}) {
		joining = nil
	}
	return cmp.Or(Stopped(pool), joining, ifFalse(pool, v1.ConditionNodeClassReady, NodeClassNotReady))
}

// NewNodesBrokenIn is NewNodesBroken for a pool of the snapshot.
func NewNodesBrokenIn(snap *model.Snapshot, name string) *Reason {
	pool := snap.Pool(name)
	if pool == nil || NewNodesBroken(pool.NodePool, nil) == nil {
		return nil
	}
	return NewNodesBroken(pool.NodePool, lo.FilterMap(snap.Nodes, func(node *model.Node, _ int) (*v1.NodeClaim, bool) {
		return node.Claim, node.Claim != nil && node.Pool == name
	}))
}

func ifFalse(pool *v1.NodePool, kind string, code Code) *Reason {
	if c := meta.FindStatusCondition(pool.Status.Conditions, kind); c != nil && c.Status == metav1.ConditionFalse {
		return &Reason{code, cmp.Or(c.Message, kind+" is False")}
	}
	return nil
}

// conditionOf returns the zero condition if the NodeClaim has none of that type.
func conditionOf(claim *v1.NodeClaim, kind string) metav1.Condition {
	return lo.FromPtr(meta.FindStatusCondition(claim.Status.Conditions, kind))
}

func isTrue(claim *v1.NodeClaim, kind string) bool {
	return meta.IsStatusConditionTrue(claim.Status.Conditions, kind)
}

package lifecycle

import (
	"slices"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Superseded reports whether the node differs from those that its pool launches now. One that has
// drifted only by its age does not.
func Superseded(node *model.Node) bool { return node.Drifted() && !Expiring(node.Claim) }

// Proof returns the node that shows a finished move of the pool's roll to have worked, or nil.
// It runs a pod that moved, and is one of the added nodes or an up-to-date node of the pool.
// If no pod came back, there is no more to learn than that an added node started.
func Proof(pool string, nodes, added []*model.Node, moved func(*model.Pod) bool) *model.Node {
	hosts := lo.Filter(nodes, func(node *model.Node, _ int) bool { return slices.ContainsFunc(node.Pods, moved) })
	proofs := lo.Filter(lo.CoalesceSliceOrEmpty(hosts, added), func(node *model.Node, _ int) bool {
		return node.Claim != nil && !node.Departing && !Superseded(node) && (node.Pool == pool || slices.Contains(added, node))
	})
	return lo.MaxBy(proofs, func(a, b *model.Node) bool {
		return lo.Ternary(a.Pool == b.Pool, a.Claim.CreationTimestamp.After(b.Claim.CreationTimestamp.Time), a.Pool == pool)
	})
}

// Proves reports whether a replacement that has worked, or nil, still vouches for the pool's new
// nodes. It does not once it has drifted, nor for a change that came after it: NodeClaims are marked
// one by one, and its own turn may be the last.
func Proves(proof *v1.NodeClaim, pool string, nodes []*model.Node) bool {
	if proof == nil || isTrue(proof, v1.ConditionDrifted) && !Expiring(proof) {
		return false
	}
	return !slices.ContainsFunc(nodes, func(node *model.Node) bool {
		return node.Pool == pool && Superseded(node) && DriftedSince(node).After(proof.CreationTimestamp.Time)
	})
}

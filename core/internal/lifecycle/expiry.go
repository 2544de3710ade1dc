package lifecycle

import (
	"slices"
	"time"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

// CauseExpired is the cause of a removal for age, and the reason of the NodeClaim's DisruptionReason condition.
const CauseExpired = "Expired"

// ReplacementTime is allowed for each round of replacements that must end by a deadline. It covers
// a slow boot, and the start of the pods.
const ReplacementTime = 10 * time.Minute

// ExpiresAt returns when the NodeClaim's expireAfter runs out, and whether it ever does.
func ExpiresAt(claim *v1.NodeClaim) (time.Time, bool) {
	life, ends := claim.Spec.ExpireAfter.Duration()
	return claim.CreationTimestamp.Add(life), ends && !claim.CreationTimestamp.IsZero()
}

// Overdue reports whether the NodeClaim is past its expireAfter.
func Overdue(claim *v1.NodeClaim, now time.Time) bool {
	at, ever := ExpiresAt(claim)
	return ever && !now.Before(at)
}

// EndsBy returns the longest that the NodeClaim's node may live, if it has both an expireAfter and a
// terminationGracePeriod: the sum of the two.
func EndsBy(claim *v1.NodeClaim) (time.Time, bool) {
	at, expires := ExpiresAt(claim)
	grace, bounded := claim.Spec.TerminationGracePeriod.Duration()
	return at.Add(grace), expires && bounded
}

// ExpiresInPlace reports whether no move can replace the NodeClaim, so that it is deleted first and its
// pods are given room during the drain. The pool may be nil.
func ExpiresInPlace(claim *v1.NodeClaim, hasNode bool, pool *v1.NodePool) bool {
	if pool == nil || !hasNode || !isTrue(claim, v1.ConditionInitialized) {
		return true
	}
	return pool.Spec.Replicas != nil && (GateOff(pool) || *pool.Spec.Replicas >= int64(quota.MaxNodes(pool)))
}

// MustStart returns the NodeClaims of one pool whose replacement must begin now, for all to be gone by
// their expireAfter plus their terminationGracePeriod, when pace of them are replaced at a time.
// The first goes alone, as a trial. None is cut short of half its life.
//
// With deadlines of 12:00 for five NodeClaims and a pace of two, all five are due from 11:30.
func MustStart(claims []*v1.NodeClaim, pace int, now time.Time) []*v1.NodeClaim {
	deadline := func(claim *v1.NodeClaim) time.Time { return lo.T2(EndsBy(claim)).A }
	queue := lo.Filter(claims, func(claim *v1.NodeClaim, _ int) bool { return lo.T2(EndsBy(claim)).B })
	slices.SortStableFunc(queue, func(a, b *v1.NodeClaim) int { return deadline(a).Compare(deadline(b)) })
	due := 0
	for i, claim := range queue {
		if rounds := (i+pace-1)/pace + 1; !now.Add(time.Duration(rounds) * ReplacementTime).Before(deadline(claim)) {
			due = i + 1
		}
	}
	return lo.Filter(queue[:due], func(claim *v1.NodeClaim, _ int) bool {
		at, _ := ExpiresAt(claim)
		return now.Sub(claim.CreationTimestamp.Time) >= at.Sub(now)
	})
}

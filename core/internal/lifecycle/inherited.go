package lifecycle

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

const (
	// AnnotationInherited, on a NodeClaim that another controller made, holds the RFC 3339 time of the takeover.
	AnnotationInherited = "dovetail.sh/inherited"
	// AnnotationRepack, if "true" on a NodePool, ends the wait of its inherited nodes.
	AnnotationRepack = "dovetail.sh/repack-inherited"

	// InheritedWait is how long an inherited node is left as it is. A day is enough to watch
	// one daily cycle, and to hand the cluster back with its nodes unchanged.
	InheritedWait = 24 * time.Hour
	// NeverMatched ends the message of an inherited NodeClaim's drift, if no check since the takeover has found none.
	// NodeClaims store it, and the reason is the provider's, so this text is a code and must not change.
	NeverMatched = "no check since the takeover has found the node up to date"
	// firstLook is the time after a takeover in which drift is not taken for a change. Every
	// NodeClaim has been checked once by then.
	firstLook = 5 * time.Minute
)

// Foreign reports whether a pool's or NodeClaim's annotations hold another controller's hash.
func Foreign(annotations map[string]string) bool {
	version := annotations[v1.AnnotationNodePoolHashVersion]
	return version != "" && !strings.HasPrefix(version, "dovetail-")
}

// WaitsUntil returns when the wait of an inherited NodeClaim ends, and whether it still waits. The pool may be nil.
func WaitsUntil(claim *v1.NodeClaim, pool *v1.NodePool, now time.Time) (until time.Time, waits bool) {
	since, inherited := inheritedAt(claim)
	until = since.Add(InheritedWait)
	return until, inherited && now.Before(until) && (pool == nil || pool.Annotations[AnnotationRepack] != "true")
}

// FoundByTakeover reports whether an inherited NodeClaim's Drifted condition shows a difference between
// the two controllers, and not an edit: it came just as the controller changed, and rests on no hash.
func FoundByTakeover(claim *v1.NodeClaim, drifted *metav1.Condition) bool {
	takeover, _ := inheritedAt(claim)
	after := drifted.LastTransitionTime.Sub(takeover)
	return after >= 0 && (after <= firstLook || neverMatched(drifted)) && !Edited(drifted.Reason)
}

func neverMatched(drifted *metav1.Condition) bool {
	return strings.HasSuffix(drifted.Message, NeverMatched)
}

func inheritedAt(claim *v1.NodeClaim) (time.Time, bool) {
	at, err := time.Parse(time.RFC3339, claim.Annotations[AnnotationInherited])
	return at, err == nil
}

// Package conditions writes the conditions of NodeClaims, pools and overlays, and keeps Ready in step with them.
package conditions

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
)

const (
	reasonAwaiting = "AwaitingReconciliation"
	// maxMessage is well within the schema's limit, which a cloud's error can exceed.
	maxMessage = 2000
)

// Set is one object's conditions.
type Set struct {
	list       *[]metav1.Condition
	generation int64
	readyNeeds []string
}

// OfClaim returns the NodeClaim's conditions. Writing to them changes the NodeClaim.
func OfClaim(claim *v1.NodeClaim) Set {
	return Set{&claim.Status.Conditions, claim.Generation, []string{v1.ConditionLaunched, v1.ConditionRegistered, v1.ConditionInitialized}}
}

// OfPool returns the pool's conditions. Writing to them changes the pool.
func OfPool(pool *v1.NodePool) Set {
	return Set{&pool.Status.Conditions, pool.Generation, []string{v1.ConditionValidationSucceeded, v1.ConditionNodeClassReady}}
}

// OfOverlay returns the overlay's conditions. Writing to them changes the overlay.
func OfOverlay(overlay *v1alpha1.NodeOverlay) Set {
	return Set{&overlay.Status.Conditions, overlay.Generation, []string{v1.ConditionValidationSucceeded}}
}

// Get returns the condition, or nil.
func (s Set) Get(kind string) *metav1.Condition { return meta.FindStatusCondition(*s.list, kind) }

// IsTrue reports whether the condition is present and True.
func (s Set) IsTrue(kind string) bool { return meta.IsStatusConditionTrue(*s.list, kind) }

// True sets the condition to True, with its type as the reason.
func (s Set) True(kind string) { s.Put(kind, metav1.ConditionTrue, kind, "") }

// Reset marks the condition as not yet evaluated.
func (s Set) Reset(kind string) { s.Put(kind, metav1.ConditionUnknown, reasonAwaiting, "") }

// Clear removes a condition that Ready does not depend on.
func (s Set) Clear(kind string) { meta.RemoveStatusCondition(s.list, kind) }

// Put sets the condition. Its transition time moves only if its status does.
func (s Set) Put(kind string, status metav1.ConditionStatus, reason, message string) {
	s.put(kind, status, cmp.Or(reason, kind), message)
	ready, reason := metav1.ConditionTrue, v1.ConditionReady
	var lacking []string
	for _, need := range s.readyNeeds {
		if s.Get(need) == nil {
			s.put(need, metav1.ConditionUnknown, reasonAwaiting, "")
		}
		status := s.Get(need).Status
		if status == metav1.ConditionTrue {
			continue
		}
		lacking = append(lacking, need+"="+string(status))
		if status == metav1.ConditionFalse {
			ready, reason = status, "UnhealthyDependents"
		} else if ready != metav1.ConditionFalse {
			ready, reason = metav1.ConditionUnknown, "ReconcilingDependents"
		}
	}
	s.put(v1.ConditionReady, ready, reason, strings.Join(lacking, ", "))
}

func (s Set) put(kind string, status metav1.ConditionStatus, reason, message string) {
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	meta.SetStatusCondition(s.list, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: s.generation,
	})
}

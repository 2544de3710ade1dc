package model

import (
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Class is PodGroup.
type Class = PodGroup

// ClassOf is PodGroupOf.
func ClassOf(pod *corev1.Pod) *PodGroup { return PodGroupOf(pod) }

// WithAll is WithPods.
func (n *Node) WithAll(pods ...*Pod) *Node { return n.WithPods(pods...) }

// With is WithCopies.
func (n *Node) With(pod *Pod, count int) *Node { return n.WithCopies(pod, count) }

// Suppose is WithDeleting and WithNodeClaims.
func (s *Snapshot) Suppose(deleting []string, claims []*v1.NodeClaim) *Snapshot {
	return s.WithDeleting(deleting...).WithNodeClaims(claims...)
}

package seating

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
)

// Lift is now binding.Release.
func (h *Holds) Lift(node *corev1.Node) { binding.Release(node) }

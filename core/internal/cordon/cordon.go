// Package cordon sets and lifts the cordons that are ours. Each comes with a mark: an annotation on
// the node that says what it is for. Someone else's cordon is never lifted.
//
// The package is pure: the caller writes the node.
package cordon

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FieldManager is the name under which the controller writes, and so what tells its cordons from others'.
const FieldManager = "dovetail"

// Place cordons and marks the node, unless it is cordoned already.
func Place(node *corev1.Node, mark, value string) {
	if !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, mark, value)
	}
}

// Lift removes the mark, and the cordon with it unless that has become someone else's.
func Lift(node *corev1.Node, mark string) {
	if metav1.HasAnnotation(node.ObjectMeta, mark) && !ByOthers(node) {
		node.Spec.Unschedulable = false
	}
	delete(node.Annotations, mark)
}

// ByOthers reports whether the API server credits anyone but us with the node's cordon.
func ByOthers(node *corev1.Node) bool {
	return node.Spec.Unschedulable &&
		slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != FieldManager && Owns(entry) })
}

// Owns reports whether the manager has set spec.unschedulable. The cache keeps only such entries, without their fields.
func Owns(entry metav1.ManagedFieldsEntry) bool {
	return entry.FieldsV1 == nil || bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
}

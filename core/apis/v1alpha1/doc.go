// Package v1alpha1 holds the karpenter.sh/v1alpha1 resource, NodeOverlay.
//
// +kubebuilder:object:generate=true
// +groupName=karpenter.sh
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: v1.Group, Version: "v1alpha1"}

// Annotations of a claim.
const (
	// AnnotationPriceOverlayApplied is "true" if a NodeOverlay set the price of an instance type that the claim lists.
	AnnotationPriceOverlayApplied = v1.Group + "/price-overlay-applied"
	// AnnotationCapacityOverlayApplied is "true" if a NodeOverlay gave resources to an instance type that the claim lists.
	AnnotationCapacityOverlayApplied = v1.Group + "/capacity-overlay-applied"
)

// AddToScheme registers NodeOverlay and its list.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &NodeOverlay{}, &NodeOverlayList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

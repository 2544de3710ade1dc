// Package v1alpha1 holds SimNodeClass, the node class of the simulated cloud.
//
// +kubebuilder:object:generate=true
// +groupName=sim.dovetail.sh
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "sim.dovetail.sh", Version: "v1alpha1"}

// AddToScheme registers SimNodeClass and its list.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &SimNodeClass{}, &SimNodeClassList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// SimNodeClass says how to build a simulated node.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=`.spec.image`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type SimNodeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec SimNodeClassSpec `json:"spec,omitzero"`
	// +optional
	Status SimNodeClassStatus `json:"status,omitzero"`
}

// SimNodeClassSpec is what a user asks of a class.
type SimNodeClassSpec struct {
	// Image is what machines boot. Changing it drifts those that run another.
	// +kubebuilder:default=base
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image,omitempty"`
	// MaxPods is how many pods a new node takes.
	// +kubebuilder:default=110
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	MaxPods int32 `json:"maxPods,omitempty"`
}

// SimNodeClassStatus is what was last seen of a class.
type SimNodeClassStatus struct {
	// Conditions hold Ready.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// StatusConditions returns status.conditions.
func (c *SimNodeClass) StatusConditions() []metav1.Condition { return c.Status.Conditions }

// SimNodeClassList is a list of SimNodeClasses.
//
// +kubebuilder:object:root=true
type SimNodeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SimNodeClass `json:"items"`
}

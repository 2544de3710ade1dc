package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StrategyActiveCapacity keeps the room on nodes that run.
const StrategyActiveCapacity = "buffer.x-k8s.io/active-capacity"

// Conditions of a buffer.
const (
	// ConditionReadyForProvisioning is True once the placeholders' shape and number are known.
	ConditionReadyForProvisioning = "ReadyForProvisioning"
	// ConditionProvisioning is True while nodes that run have room for every placeholder.
	ConditionProvisioning = "Provisioning"
)

// CapacityBuffer keeps spare room for placeholder pods, which are never created.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=capacitybuffers,scope=Namespaced,categories=autoscaling,shortName=cb
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Strategy",type=string,JSONPath=`.spec.provisioningStrategy`
// +kubebuilder:printcolumn:name="PodTemplate",type=string,JSONPath=`.status.podTemplateRef.name`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="ConditionsType",type=string,JSONPath=`.status.conditions[*].type`
// +kubebuilder:printcolumn:name="ConditionsStatus",type=string,JSONPath=`.status.conditions[*].status`
// +kubebuilder:printcolumn:name="ConditionsReason",type=string,JSONPath=`.status.conditions[*].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CapacityBuffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CapacityBufferSpec `json:"spec"`
	// +optional
	Status CapacityBufferStatus `json:"status,omitzero"`
}

// CapacityBufferSpec gives the shape and the number of the placeholders.
// +kubebuilder:validation:XValidation:rule="!has(self.podTemplateRef) || has(self.replicas) || has(self.limits)",message="podTemplateRef needs replicas or limits"
// +kubebuilder:validation:XValidation:rule="!has(self.podTemplateRef) || !has(self.scalableRef)",message="podTemplateRef and scalableRef cannot both be set"
type CapacityBufferSpec struct {
	// ProvisioningStrategy says how the room is kept. Only the default is supported.
	// +kubebuilder:default="buffer.x-k8s.io/active-capacity"
	// +optional
	ProvisioningStrategy *string `json:"provisioningStrategy,omitempty"`
	// PodTemplateRef names the PodTemplate, in this namespace, that gives the placeholders their shape.
	// +optional
	PodTemplateRef *LocalObjectRef `json:"podTemplateRef,omitempty"`
	// ScalableRef names the workload, in this namespace, whose pod template gives the placeholders their shape.
	// +optional
	ScalableRef *ScalableRef `json:"scalableRef,omitempty"`
	// Replicas is the number of placeholders, unless percentage gives more.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// Percentage is the number of placeholders as a share of the workload's replicas, rounded up.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Percentage *int32 `json:"percentage,omitempty"`
	// Limits cap the placeholders' summed requests. Without replicas and percentage, there are as many as fit.
	// +optional
	Limits corev1.ResourceList `json:"limits,omitzero"`
}

// LocalObjectRef names an object in the buffer's namespace.
type LocalObjectRef struct {
	// Name is the object's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// ScalableRef names a workload in the buffer's namespace.
type ScalableRef struct {
	// APIGroup is the workload's group. Empty stands for apps.
	// +optional
	APIGroup string `json:"apiGroup,omitempty"`
	// Kind is Deployment, StatefulSet or ReplicaSet.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Name is the workload's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// CapacityBufferStatus says what the buffer came to, and whether its room is there.
type CapacityBufferStatus struct {
	// PodTemplateRef names the PodTemplate in use, if the shape comes from one.
	// +optional
	PodTemplateRef *LocalObjectRef `json:"podTemplateRef,omitempty"`
	// PodTemplateGeneration is that PodTemplate's generation.
	// +optional
	PodTemplateGeneration *int64 `json:"podTemplateGeneration,omitempty"`
	// Replicas is the number of placeholders.
	// +kubebuilder:validation:Minimum=-2147483648
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// ProvisioningStrategy is the strategy in use.
	// +optional
	ProvisioningStrategy *string `json:"provisioningStrategy,omitempty"`
	// Conditions are ReadyForProvisioning and Provisioning.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CapacityBufferList is a list of CapacityBuffers.
// +kubebuilder:object:root=true
type CapacityBufferList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CapacityBuffer `json:"items"`
}

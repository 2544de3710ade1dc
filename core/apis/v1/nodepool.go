package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodePool says which nodes may be launched, how many, and when they may be disrupted.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nodepools,scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.nodes
// +kubebuilder:printcolumn:name="NodeClass",type=string,JSONPath=`.spec.template.spec.nodeClassRef.name`
// +kubebuilder:printcolumn:name="Nodes",type=string,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Weight",type=integer,JSONPath=`.spec.weight`,priority=1
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.status.resources.cpu`,priority=1
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.resources.memory`,priority=1
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec NodePoolSpec `json:"spec"`
	// +optional
	Status NodePoolStatus `json:"status,omitzero"`
}

// NodePoolSpec is what a user asks of a NodePool.
// +kubebuilder:validation:XValidation:rule="has(self.replicas) == has(oldSelf.replicas)",message="replicas cannot be added to or removed from an existing NodePool"
// +kubebuilder:validation:XValidation:rule="!has(self.replicas) || !has(self.weight)",message="a NodePool with replicas cannot have a weight"
// +kubebuilder:validation:XValidation:rule="!has(self.replicas) || !has(self.limits) || self.limits.size() == ('nodes' in self.limits ? 1 : 0)",message="a NodePool with replicas can have no limit but nodes"
type NodePoolSpec struct {
	// Template is what the NodePool's NodeClaims are made from.
	Template NodeClaimTemplate `json:"template"`
	// Disruption says when the NodePool's nodes may be removed or replaced.
	// +kubebuilder:default={consolidateAfter: "0s"}
	// +optional
	Disruption Disruption `json:"disruption,omitzero"`
	// Limits caps the summed capacity of the NodePool's nodes. The name "nodes" caps their number.
	// +optional
	Limits corev1.ResourceList `json:"limits,omitzero"`
	// Weight orders NodePools: a heavier one is tried first. Unset counts as 0.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	Weight *int32 `json:"weight,omitempty"`
	// Replicas makes the NodePool static: it keeps this many nodes, whatever pods are pending.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Replicas *int64 `json:"replicas,omitempty"`
}

// NodeClaimTemplate describes the claims of a pool.
type NodeClaimTemplate struct {
	// +optional
	Metadata TemplateMetadata      `json:"metadata,omitzero"`
	Spec     NodeClaimTemplateSpec `json:"spec"`
}

// TemplateMetadata is put on a NodePool's NodeClaims and nodes.
type TemplateMetadata struct {
	// Labels are put on every node, and pods may select on them.
	// +kubebuilder:validation:MaxProperties=100
	// +optional
	Labels map[string]string `json:"labels,omitzero"`
	// Annotations are put on every node.
	// +optional
	Annotations map[string]string `json:"annotations,omitzero"`
}

// NodeClaimTemplateSpec is the part of a NodeClaim's spec that a NodePool decides.
type NodeClaimTemplateSpec struct {
	// Requirements must all hold for the node's labels. The list may be empty, but not null.
	// +kubebuilder:validation:MaxItems=100
	Requirements []Requirement `json:"requirements"`
	// NodeClassRef names the class that says how to build the node.
	NodeClassRef NodeClassReference `json:"nodeClassRef"`
	// Taints are put on the node.
	// +optional
	Taints []corev1.Taint `json:"taints,omitzero"`
	// StartupTaints are put on the node for something else to remove. Pods need not tolerate them.
	// +optional
	StartupTaints []corev1.Taint `json:"startupTaints,omitzero"`
	// ExpireAfter is how long the node may live, such as "720h", or "Never".
	// +kubebuilder:default="720h"
	// +kubebuilder:validation:Pattern=`^(([0-9]+[smh])+|Never)$`
	// +optional
	ExpireAfter Span `json:"expireAfter,omitempty"`
	// TerminationGracePeriod is how long a drain may take before the remaining pods are
	// deleted, whatever protects them. Unset, there is no deadline.
	// +kubebuilder:validation:Pattern=`^([0-9]+[smh])+$`
	// +optional
	TerminationGracePeriod Span `json:"terminationGracePeriod,omitempty"`
}

// Disruption says when a pool's nodes may be removed or replaced.
type Disruption struct {
	// ConsolidationPolicy says which nodes may be consolidated.
	// +kubebuilder:default=WhenEmptyOrUnderutilized
	// +optional
	ConsolidationPolicy ConsolidationPolicy `json:"consolidationPolicy,omitempty"`
	// ConsolidateAfter is how long a node's pods must have been unchanged before it may be
	// consolidated, or "Never".
	// +kubebuilder:default="0s"
	// +kubebuilder:validation:Pattern=`^(([0-9]+[smh])+|Never)$`
	// +optional
	ConsolidateAfter Span `json:"consolidateAfter,omitempty"`
	// Budgets cap how many nodes are disrupted at once. The strictest active one applies.
	// +kubebuilder:default={{nodes: "10%"}}
	// +kubebuilder:validation:MaxItems=50
	// +optional
	Budgets []Budget `json:"budgets,omitzero"`
}

// ConsolidationPolicy says which nodes may be consolidated.
// +kubebuilder:validation:Enum=WhenEmpty;WhenEmptyOrUnderutilized;Balanced
type ConsolidationPolicy string

// Consolidation policies.
const (
	ConsolidationPolicyWhenEmpty                ConsolidationPolicy = "WhenEmpty"
	ConsolidationPolicyWhenEmptyOrUnderutilized ConsolidationPolicy = "WhenEmptyOrUnderutilized"
	ConsolidationPolicyBalanced                 ConsolidationPolicy = "Balanced"
)

// Budget caps how many of a pool's nodes are disrupted at once.
// +kubebuilder:validation:XValidation:rule="has(self.schedule) == has(self.duration)",message="schedule and duration must be set together"
type Budget struct {
	// Nodes is a number of nodes, or a percentage of the NodePool's.
	// +kubebuilder:default="10%"
	// +kubebuilder:validation:Pattern=`^([0-9]+|([0-9]{1,2}|100)%)$`
	// +optional
	Nodes string `json:"nodes,omitempty"`
	// Reasons are the disruptions that the budget applies to. Unset, it applies to all.
	// +kubebuilder:validation:MaxItems=50
	// +listType=set
	// +optional
	Reasons []DisruptionReason `json:"reasons,omitzero"`
	// Schedule says when the budget becomes active, as five cron fields in UTC or a name such
	// as "@daily". Unset, it is always active.
	// +kubebuilder:validation:Pattern=`^(@(annually|yearly|monthly|weekly|daily|midnight|hourly)|\s*\S+(\s+\S+){4}\s*)$`
	// +optional
	Schedule string `json:"schedule,omitempty"`
	// Duration is how long the budget stays active each time, in hours and minutes.
	// +kubebuilder:validation:Pattern=`^([0-9]+h|[0-9]+m|[0-9]+h[0-9]+m)(0s)?$`
	// +optional
	Duration Span `json:"duration,omitempty"`
}

// DisruptionReason is why a node is disrupted.
// +kubebuilder:validation:Enum=Underutilized;Empty;Drifted
type DisruptionReason string

// Disruption reasons.
const (
	DisruptionReasonUnderutilized DisruptionReason = "Underutilized"
	DisruptionReasonEmpty         DisruptionReason = "Empty"
	DisruptionReasonDrifted       DisruptionReason = "Drifted"
)

// NodePoolStatus is what was last seen of a NodePool.
type NodePoolStatus struct {
	// Resources sums the capacity of the NodePool's nodes, without those on their way out.
	// +optional
	Resources corev1.ResourceList `json:"resources,omitempty"`
	// Nodes counts the same nodes.
	// +kubebuilder:default=0
	// +optional
	Nodes int64 `json:"nodes"`
	// NodeClassObservedGeneration is the generation of the class when it was last seen.
	// +optional
	NodeClassObservedGeneration int64 `json:"nodeClassObservedGeneration,omitempty"`
	// Conditions say whether the NodePool can be used.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodePoolList is a list of NodePools.
// +kubebuilder:object:root=true
type NodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodePool `json:"items"`
}

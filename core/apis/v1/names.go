package v1

import corev1 "k8s.io/api/core/v1"

// Labels of claims and nodes.
const (
	// LabelNodePool is the name of the NodePool that made the NodeClaim.
	LabelNodePool = Group + "/nodepool"
	// LabelCapacityType is how the instance was bought: on-demand, spot or reserved, unless its provider has other names.
	LabelCapacityType = Group + "/capacity-type"
	// LabelRegistered is "true" on a Node once it has its NodeClaim's labels and taints.
	LabelRegistered = Group + "/registered"
	// LabelInitialized is "true" on a Node once it is Ready, has lost its startup taints and offers its resources.
	LabelInitialized = Group + "/initialized"
	// LabelDoNotSyncTaints, if "true" on a Node, stops its NodeClaim's taints being copied to it.
	LabelDoNotSyncTaints = Group + "/do-not-sync-taints"
)

// Values of [LabelCapacityType], unless a provider names its own.
const (
	CapacityTypeOnDemand = "on-demand"
	CapacityTypeSpot     = "spot"
	CapacityTypeReserved = "reserved"
)

// Annotations.
const (
	// AnnotationDoNotDisrupt is set by users on a Pod or Node: "true", or on a Pod a duration.
	AnnotationDoNotDisrupt = Group + "/do-not-disrupt"
	// AnnotationNodePoolHash fingerprints a NodePool's template, on the NodePool and its NodeClaims.
	AnnotationNodePoolHash = Group + "/nodepool-hash"
	// AnnotationNodePoolHashVersion names the way in which that hash was made. Only hashes of one version are compared.
	AnnotationNodePoolHashVersion = Group + "/nodepool-hash-version"
	// AnnotationTerminationTimestamp is a NodeClaim's drain deadline, in RFC 3339.
	AnnotationTerminationTimestamp = Group + "/nodeclaim-termination-timestamp"
	// AnnotationMinValuesRelaxed says whether a NodeClaim has fewer choices than its NodePool asks for.
	AnnotationMinValuesRelaxed = Group + "/nodeclaim-min-values-relaxed"
	// AnnotationRequestedDrivers lists, with commas, the drivers for dynamic resource allocation that a NodeClaim's node is launched for.
	AnnotationRequestedDrivers = Group + "/requested-dra-drivers"
)

// Taint keys.
const (
	// TaintKeyUnregistered is a NoExecute taint, on a node from when it joins until it is registered.
	TaintKeyUnregistered = Group + "/unregistered"
	// TaintKeyDisrupted is a NoSchedule taint, on a node that is chosen for disruption or terminating.
	TaintKeyDisrupted = Group + "/disrupted"
)

// TerminationFinalizer holds a NodeClaim and its Node until the instance has ended.
const TerminationFinalizer = Group + "/termination"

// ResourceNodes counts nodes in a pool's limits and status.
const ResourceNodes corev1.ResourceName = "nodes"

// ConditionReady sums up the other conditions of a pool, claim or class.
const ConditionReady = "Ready"

// Conditions of a NodePool. It is Ready when the first two are True.
const (
	ConditionValidationSucceeded     = "ValidationSucceeded"
	ConditionNodeClassReady          = "NodeClassReady"
	ConditionNodeRegistrationHealthy = "NodeRegistrationHealthy"
)

// Conditions of a NodeClaim. It is Ready when the first three are True.
const (
	ConditionLaunched             = "Launched"
	ConditionRegistered           = "Registered"
	ConditionInitialized          = "Initialized"
	ConditionConsolidatable       = "Consolidatable"
	ConditionDrifted              = "Drifted"
	ConditionDisruptionReason     = "DisruptionReason"
	ConditionDrained              = "Drained"
	ConditionVolumesDetached      = "VolumesDetached"
	ConditionInstanceTerminating  = "InstanceTerminating"
	ConditionConsistentStateFound = "ConsistentStateFound"
)

package v1

import corev1 "k8s.io/api/core/v1"

// Labels of claims and nodes.
const (
	LabelNodeClass = Group + "/ec2nodeclass"
	LabelZoneID    = "topology.k8s.aws/zone-id"

	LabelInstanceFamily                  = Group + "/instance-family"
	LabelInstanceSize                    = Group + "/instance-size"
	LabelInstanceCategory                = Group + "/instance-category"
	LabelInstanceGeneration              = Group + "/instance-generation"
	LabelInstanceCapabilityFlex          = Group + "/instance-capability-flex"
	LabelInstanceCPU                     = Group + "/instance-cpu"
	LabelInstanceCPUManufacturer         = Group + "/instance-cpu-manufacturer"
	LabelInstanceCPUClockSpeed           = Group + "/instance-cpu-sustained-clock-speed-mhz"
	LabelInstanceMemory                  = Group + "/instance-memory"
	LabelInstanceHypervisor              = Group + "/instance-hypervisor"
	LabelInstanceEncryptionInTransit     = Group + "/instance-encryption-in-transit-supported"
	LabelInstanceLocalNVMe               = Group + "/instance-local-nvme"
	LabelInstanceEBSBandwidth            = Group + "/instance-ebs-bandwidth"
	LabelInstanceNetworkBandwidth        = Group + "/instance-network-bandwidth"
	LabelInstanceGPUName                 = Group + "/instance-gpu-name"
	LabelInstanceGPUManufacturer         = Group + "/instance-gpu-manufacturer"
	LabelInstanceGPUCount                = Group + "/instance-gpu-count"
	LabelInstanceGPUMemory               = Group + "/instance-gpu-memory"
	LabelInstanceAcceleratorName         = Group + "/instance-accelerator-name"
	LabelInstanceAcceleratorManufacturer = Group + "/instance-accelerator-manufacturer"
	LabelInstanceAcceleratorCount        = Group + "/instance-accelerator-count"
	LabelInstanceTenancy                 = Group + "/instance-tenancy"

	LabelCapacityReservationID            = Group + "/capacity-reservation-id"
	LabelCapacityReservationType          = Group + "/capacity-reservation-type"
	LabelCapacityReservationInterruptible = Group + "/capacity-reservation-interruptible"
	LabelPlacementGroupID                 = Group + "/placement-group-id"
	LabelPlacementGroupPartition          = Group + "/placement-group-partition"
)

// Annotations.
const (
	// AnnotationHash fingerprints a class's spec, on the class and its claims.
	AnnotationHash        = Group + "/ec2nodeclass-hash"
	AnnotationHashVersion = Group + "/ec2nodeclass-hash-version"
	// AnnotationInstanceProfile names the profile that a claim was launched with.
	AnnotationInstanceProfile = Group + "/instance-profile-name"
	// AnnotationTagged and AnnotationClusterNameTagged are "true" on a claim whose instance has all its tags.
	AnnotationTagged            = Group + "/tagged"
	AnnotationClusterNameTagged = "compatibility." + Group + "/cluster-name-tagged"
)

// TerminationFinalizer holds a class until its claims, launch templates and profiles are gone.
const TerminationFinalizer = Group + "/termination"

// Extended resources of EC2 nodes.
const (
	ResourceNVIDIAGPU          corev1.ResourceName = "nvidia.com/gpu"
	ResourceAMDGPU             corev1.ResourceName = "amd.com/gpu"
	ResourceHabanaGaudi        corev1.ResourceName = "habana.ai/gaudi"
	ResourceNeuron             corev1.ResourceName = "aws.amazon.com/neuron"
	ResourceNeuronCore         corev1.ResourceName = "aws.amazon.com/neuroncore"
	ResourceEFA                corev1.ResourceName = "vpc.amazonaws.com/efa"
	ResourcePodENI             corev1.ResourceName = "vpc.amazonaws.com/pod-eni"
	ResourcePrivateIPv4Address corev1.ResourceName = "vpc.amazonaws.com/PrivateIPv4Address"
)

// Conditions of an EC2NodeClass. It is Ready when all are True.
const (
	ConditionSubnetsReady              = "SubnetsReady"
	ConditionSecurityGroupsReady       = "SecurityGroupsReady"
	ConditionAMIsReady                 = "AMIsReady"
	ConditionInstanceProfileReady      = "InstanceProfileReady"
	ConditionPlacementGroupReady       = "PlacementGroupReady"
	ConditionCapacityReservationsReady = "CapacityReservationsReady"
	ConditionValidationSucceeded       = "ValidationSucceeded"
)

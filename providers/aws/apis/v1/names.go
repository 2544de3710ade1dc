package v1

import corev1 "k8s.io/api/core/v1"

// Labels of claims and nodes.
const (
	// LabelNodeClass is the name of the EC2NodeClass.
	LabelNodeClass = Group + "/ec2nodeclass"
	// LabelZoneID is the zone's ID, which is the same in every account, such as use1-az2.
	LabelZoneID = "topology.k8s.aws/zone-id"

	// LabelInstanceFamily is the type's name before the dot, such as m7g.
	LabelInstanceFamily = Group + "/instance-family"
	// LabelInstanceSize is the type's name after the dot, such as 2xlarge.
	LabelInstanceSize = Group + "/instance-size"
	// LabelInstanceCategory is the family's leading letters, such as c, m, r, or t for burstable types.
	LabelInstanceCategory = Group + "/instance-category"
	// LabelInstanceGeneration is the number that follows the category, such as 7.
	LabelInstanceGeneration = Group + "/instance-generation"
	// LabelInstanceCapabilityFlex is "true" for a flex family, such as m7i-flex, and otherwise "false".
	LabelInstanceCapabilityFlex = Group + "/instance-capability-flex"
	// LabelInstanceCPU is the number of vCPUs.
	LabelInstanceCPU = Group + "/instance-cpu"
	// LabelInstanceCPUManufacturer is the processor's maker, such as intel, amd or aws.
	LabelInstanceCPUManufacturer = Group + "/instance-cpu-manufacturer"
	// LabelInstanceCPUClockSpeed is the sustained clock speed in MHz.
	LabelInstanceCPUClockSpeed = Group + "/instance-cpu-sustained-clock-speed-mhz"
	// LabelInstanceMemory is the memory in MiB.
	LabelInstanceMemory = Group + "/instance-memory"
	// LabelInstanceHypervisor is "nitro" or "xen", or empty on bare metal.
	LabelInstanceHypervisor = Group + "/instance-hypervisor"
	// LabelInstanceEncryptionInTransit is "true" if traffic between instances is encrypted.
	LabelInstanceEncryptionInTransit = Group + "/instance-encryption-in-transit-supported"
	// LabelInstanceLocalNVMe is the size of the NVMe instance store in GB, if there is one.
	LabelInstanceLocalNVMe = Group + "/instance-local-nvme"
	// LabelInstanceEBSBandwidth is the bandwidth to EBS in Mbit/s.
	LabelInstanceEBSBandwidth = Group + "/instance-ebs-bandwidth"
	// LabelInstanceNetworkBandwidth is the network bandwidth in Mbit/s.
	LabelInstanceNetworkBandwidth = Group + "/instance-network-bandwidth"
	// LabelInstanceGPUName is the GPU's model, such as t4.
	LabelInstanceGPUName = Group + "/instance-gpu-name"
	// LabelInstanceGPUManufacturer is the GPU's maker, such as nvidia.
	LabelInstanceGPUManufacturer = Group + "/instance-gpu-manufacturer"
	// LabelInstanceGPUCount is the number of GPUs.
	LabelInstanceGPUCount = Group + "/instance-gpu-count"
	// LabelInstanceGPUMemory is the GPU memory in MiB.
	LabelInstanceGPUMemory = Group + "/instance-gpu-memory"
	// LabelInstanceAcceleratorName is the accelerator's model, such as inferentia.
	LabelInstanceAcceleratorName = Group + "/instance-accelerator-name"
	// LabelInstanceAcceleratorManufacturer is the accelerator's maker, such as aws.
	LabelInstanceAcceleratorManufacturer = Group + "/instance-accelerator-manufacturer"
	// LabelInstanceAcceleratorCount is the number of accelerators.
	LabelInstanceAcceleratorCount = Group + "/instance-accelerator-count"
	// LabelInstanceTenancy is "default" or "dedicated".
	LabelInstanceTenancy = Group + "/instance-tenancy"

	// LabelCapacityReservationID is the reservation that a reserved node runs in.
	LabelCapacityReservationID = Group + "/capacity-reservation-id"
	// LabelCapacityReservationType is "default" or "capacity-block".
	LabelCapacityReservationType = Group + "/capacity-reservation-type"
	// LabelCapacityReservationInterruptible is "true" if the reservation's owner can take it back.
	LabelCapacityReservationInterruptible = Group + "/capacity-reservation-interruptible"
	// LabelPlacementGroupID is the placement group that the node runs in.
	LabelPlacementGroupID = Group + "/placement-group-id"
	// LabelPlacementGroupPartition is the node's partition of a partition placement group.
	LabelPlacementGroupPartition = Group + "/placement-group-partition"
)

// Annotations.
const (
	// AnnotationHash fingerprints a class's spec, on the class and its NodeClaims.
	AnnotationHash = Group + "/ec2nodeclass-hash"
	// AnnotationHashVersion names the way in which that hash was made.
	AnnotationHashVersion = Group + "/ec2nodeclass-hash-version"
	// AnnotationInstanceProfile names the profile that a NodeClaim was launched with.
	AnnotationInstanceProfile = Group + "/instance-profile-name"
	// AnnotationTagged is "true" on a NodeClaim whose instance has all its tags.
	AnnotationTagged = Group + "/tagged"
	// AnnotationClusterNameTagged is "true" on a NodeClaim whose instance has the tag with the cluster's name.
	AnnotationClusterNameTagged = "compatibility." + Group + "/cluster-name-tagged"
	// AnnotationNVIDIAConsumableCapacity, on a class, repeats the consumableShares setting of NVIDIA's driver
	// for dynamic resource allocation: "disabled", "memory", "unlimited", or the number of shares in a GPU.
	AnnotationNVIDIAConsumableCapacity = Group + "/nvidia-consumable-capacity"
)

// TerminationFinalizer holds a class until its NodeClaims, launch templates and profiles are gone.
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

// Drivers for dynamic resource allocation on EC2 nodes.
const (
	DriverNVIDIA = "gpu.nvidia.com"
	DriverNeuron = "neuron.aws.com"
	DriverEFA    = "dra.net"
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

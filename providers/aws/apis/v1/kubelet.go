package v1

// KubeletConfiguration is a part of the kubelet's configuration file, under the same names.
// +kubebuilder:validation:XValidation:rule="!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCHighThresholdPercent > self.imageGCLowThresholdPercent",message="imageGCHighThresholdPercent must be greater than imageGCLowThresholdPercent"
// +kubebuilder:validation:XValidation:rule="!has(self.evictionSoft) || self.evictionSoft.all(k, has(self.evictionSoftGracePeriod) && k in self.evictionSoftGracePeriod)",message="each key of evictionSoft needs an evictionSoftGracePeriod"
// +kubebuilder:validation:XValidation:rule="!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(k, has(self.evictionSoft) && k in self.evictionSoft)",message="each key of evictionSoftGracePeriod needs an evictionSoft threshold"
type KubeletConfiguration struct {
	// ClusterDNS defaults to the address of the Service kube-system/kube-dns.
	ClusterDNS []string `json:"clusterDNS,omitempty"`
	// MaxPods replaces the family's limit of pods on a node.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxPods *int32 `json:"maxPods,omitempty"`
	// PodsPerCore, if positive, also limits pods by the number of vCPUs.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	PodsPerCore *int32 `json:"podsPerCore,omitempty"`
	// KubeReserved is kept for Kubernetes' own daemons. It replaces the defaults key by key.
	KubeReserved Reservations `json:"kubeReserved,omitempty"`
	// SystemReserved is kept for the operating system.
	SystemReserved Reservations `json:"systemReserved,omitempty"`
	// EvictionHard holds the thresholds at which pods are evicted at once.
	EvictionHard Thresholds `json:"evictionHard,omitempty"`
	// EvictionSoft holds the thresholds at which pods are evicted after a grace period.
	EvictionSoft Thresholds `json:"evictionSoft,omitempty"`
	// EvictionSoftGracePeriod is how long each soft threshold may be passed.
	// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])",message="the keys must be among memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree and pid.available"
	EvictionSoftGracePeriod map[string]GracePeriod `json:"evictionSoftGracePeriod,omitempty"`
	// EvictionMaxPodGracePeriod is the most seconds that a pod gets to end in a soft eviction.
	// +kubebuilder:validation:Minimum=-2147483648
	// +kubebuilder:validation:Maximum=2147483647
	EvictionMaxPodGracePeriod *int32 `json:"evictionMaxPodGracePeriod,omitempty"`
	// ImageGCHighThresholdPercent is the disk usage above which images are collected.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ImageGCHighThresholdPercent *int32 `json:"imageGCHighThresholdPercent,omitempty"`
	// ImageGCLowThresholdPercent is the disk usage at which image collection stops.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ImageGCLowThresholdPercent *int32 `json:"imageGCLowThresholdPercent,omitempty"`
	// CPUCFSQuota says whether containers' CPU limits are enforced.
	CPUCFSQuota *bool `json:"cpuCFSQuota,omitempty"`
}

// Reservations are amounts of a node's resources that pods cannot have.
// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['cpu', 'memory', 'ephemeral-storage', 'pid'])",message="the keys must be among cpu, memory, ephemeral-storage and pid"
type Reservations map[string]Amount

// Amount is a quantity that is not negative.
// +kubebuilder:validation:Pattern=`^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$`
type Amount string

// Thresholds maps eviction signals to their thresholds.
// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])",message="the keys must be among memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree and pid.available"
type Thresholds map[string]Threshold

// Threshold is a quantity, or a percentage of capacity.
// +kubebuilder:validation:Pattern=`^(([0-9]{1,2}(\.[0-9]+)?|100(\.0+)?)%|\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?)$`
type Threshold string

// GracePeriod is a duration such as 90s or 1m30s.
// +kubebuilder:validation:Pattern=`^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$`
type GracePeriod string

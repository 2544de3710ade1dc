package v1

// BlockDeviceMapping is one disk of a node.
type BlockDeviceMapping struct {
	// DeviceName is the disk's name in the instance, such as /dev/xvda.
	DeviceName string `json:"deviceName,omitempty"`
	// RootVolume marks the disk that holds the kubelet's directory, and so the ephemeral storage.
	RootVolume bool         `json:"rootVolume,omitempty"`
	EBS        *BlockDevice `json:"ebs,omitempty"`
}

// BlockDevice is an EBS volume that is made with the instance.
// +kubebuilder:validation:XValidation:rule="has(self.volumeSize) || has(self.snapshotID)",message="volumeSize or snapshotID must be set"
// +kubebuilder:validation:XValidation:rule="!has(self.volumeInitializationRate) || (has(self.snapshotID) && size(self.snapshotID) > 0)",message="volumeInitializationRate needs a snapshotID"
type BlockDevice struct {
	// VolumeSize is a whole number of Gi (to 59000), G (64000), Ti (58) or T (64). It is rounded up to GiB.
	// +kubebuilder:validation:Pattern=`^(([1-9][0-9]{0,3}|[1-4][0-9]{4}|5[0-8][0-9]{3}|59000)Gi|([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-3][0-9]{3}|64000)G|([1-9]|[1-4][0-9]|5[0-8])Ti|([1-9]|[1-5][0-9]|6[0-4])T)$`
	VolumeSize string `json:"volumeSize,omitempty"`
	// VolumeType is the kind of EBS volume.
	// +kubebuilder:validation:Enum=standard;io1;io2;gp2;gp3;sc1;st1
	VolumeType string `json:"volumeType,omitempty"`
	// IOPS is the provisioned number of operations a second.
	IOPS *int64 `json:"iops,omitempty"`
	// Throughput is a gp3 volume's provisioned MiB a second.
	Throughput *int64 `json:"throughput,omitempty"`
	// Encrypted encrypts the volume.
	Encrypted *bool `json:"encrypted,omitempty"`
	// DeleteOnTermination deletes the volume with its instance.
	DeleteOnTermination *bool `json:"deleteOnTermination,omitempty"`
	// KMSKeyID names the key that encrypts the volume.
	KMSKeyID string `json:"kmsKeyID,omitempty"`
	// SnapshotID names the snapshot that the volume starts as.
	SnapshotID string `json:"snapshotID,omitempty"`
	// VolumeInitializationRate is how fast the snapshot is copied in, in MiB a second.
	// +kubebuilder:validation:Minimum=100
	// +kubebuilder:validation:Maximum=300
	VolumeInitializationRate *int32 `json:"volumeInitializationRate,omitempty"`
}

// MetadataOptions configure the instance metadata service.
type MetadataOptions struct {
	// HTTPEndpoint turns the instance metadata service on or off.
	// +kubebuilder:default=enabled
	// +kubebuilder:validation:Enum=enabled;disabled
	HTTPEndpoint string `json:"httpEndpoint,omitempty"`
	// HTTPProtocolIPv6 turns its IPv6 endpoint on or off.
	// +kubebuilder:default=disabled
	// +kubebuilder:validation:Enum=enabled;disabled
	HTTPProtocolIPv6 string `json:"httpProtocolIPv6,omitempty"`
	// HTTPPutResponseHopLimit must be 2 or more for pods off the host network to reach the service.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=64
	HTTPPutResponseHopLimit int64 `json:"httpPutResponseHopLimit,omitempty"`
	// HTTPTokens says whether callers need a session token, as in IMDSv2.
	// +kubebuilder:default=required
	// +kubebuilder:validation:Enum=required;optional
	HTTPTokens string `json:"httpTokens,omitempty"`
}

// NetworkInterface is one interface that a node is launched with.
type NetworkInterface struct {
	// NetworkCardIndex is the network card that it is attached to.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	NetworkCardIndex int32 `json:"networkCardIndex"`
	// DeviceIndex is the interface's position on its network card.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	DeviceIndex int32 `json:"deviceIndex"`
	// InterfaceType is the kind of interface.
	// +kubebuilder:validation:Enum=interface;efa-only
	InterfaceType string `json:"interfaceType"`
}

// InterfaceTypeEFAOnly is an interface with no IP address.
const InterfaceTypeEFAOnly = "efa-only"

// ConnectionTracking holds the time-outs of idle connections, in seconds.
// +kubebuilder:validation:XValidation:rule="has(self.tcpEstablishedTimeout) || has(self.udpStreamTimeout) || has(self.udpTimeout)",message="at least one time-out must be set"
type ConnectionTracking struct {
	// TCPEstablishedTimeout is how many seconds an idle TCP connection is tracked.
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=432000
	TCPEstablishedTimeout *int32 `json:"tcpEstablishedTimeout,omitempty"`
	// UDPStreamTimeout is how many seconds an idle UDP flow is tracked after several exchanges.
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=180
	UDPStreamTimeout *int32 `json:"udpStreamTimeout,omitempty"`
	// UDPTimeout is how many seconds an idle UDP flow is tracked after one exchange at most.
	// +kubebuilder:validation:Minimum=30
	// +kubebuilder:validation:Maximum=60
	UDPTimeout *int32 `json:"udpTimeout,omitempty"`
}

// CPUOptions configure the processor.
type CPUOptions struct {
	// NestedVirtualization, if enabled, limits the class to the types that support it.
	// +kubebuilder:validation:Enum=enabled;disabled
	NestedVirtualization string `json:"nestedVirtualization,omitempty"`
}

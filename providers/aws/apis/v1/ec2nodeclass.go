package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// EC2NodeClass says how to build a node on EC2.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=ec2nodeclasses,scope=Cluster,categories=karpenter,shortName={ec2nc,ec2ncs}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Role",type=string,JSONPath=`.spec.role`,priority=1
type EC2NodeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec EC2NodeClassSpec `json:"spec"`
	// +optional
	Status EC2NodeClassStatus `json:"status,omitzero"`
}

// StatusConditions returns status.conditions.
func (c *EC2NodeClass) StatusConditions() []metav1.Condition { return c.Status.Conditions }

// EC2NodeClassList is a list of EC2NodeClasses.
// +kubebuilder:object:root=true
type EC2NodeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EC2NodeClass `json:"items"`
}

// EC2NodeClassSpec is a node's network, image, identity, disks and kubelet settings.
// +kubebuilder:validation:XValidation:rule="has(self.role) != has(self.instanceProfile)",message="exactly one of role and instanceProfile must be set"
// +kubebuilder:validation:XValidation:rule="has(self.amiFamily) || self.amiSelectorTerms.exists(t, has(t.alias))",message="amiFamily must be set unless amiSelectorTerms has an alias"
// +kubebuilder:validation:XValidation:rule="!has(self.amiFamily) || self.amiFamily == 'Custom' || self.amiSelectorTerms.all(t, !has(t.alias) || t.alias.find('^[^@]*') == self.amiFamily.lowerAscii())",message="with an alias, amiFamily must be the alias's family or Custom"
type EC2NodeClassSpec struct {
	// SubnetSelectorTerms choose the subnets that nodes may be launched in. A subnet must match one term.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="self.all(t, has(t.tags) || has(t.id))",message="each term needs tags or id"
	// +kubebuilder:validation:XValidation:rule="!self.all(t, has(t.id) && has(t.tags))",message="id cannot be combined with tags"
	SubnetSelectorTerms []SubnetSelectorTerm `json:"subnetSelectorTerms"`

	// SecurityGroupSelectorTerms choose the nodes' security groups: every group that matches a term.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="self.all(t, has(t.tags) || has(t.id) || has(t.name))",message="each term needs tags, id or name"
	// +kubebuilder:validation:XValidation:rule="!self.all(t, has(t.id) && (has(t.tags) || has(t.name)))",message="id cannot be combined with tags or name"
	// +kubebuilder:validation:XValidation:rule="!self.all(t, has(t.name) && (has(t.tags) || has(t.id)))",message="name cannot be combined with tags or id"
	SecurityGroupSelectorTerms []SecurityGroupSelectorTerm `json:"securityGroupSelectorTerms"`

	// AMISelectorTerms choose the images. Of those that suit an instance type, the newest is used.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="self.all(t, has(t.alias) || has(t.id) || has(t.name) || has(t.tags) || has(t.ssmParameter))",message="each term needs alias, id, name, tags or ssmParameter"
	// +kubebuilder:validation:XValidation:rule="!self.exists(t, has(t.id) && (has(t.alias) || has(t.name) || has(t.owner) || has(t.tags)))",message="id cannot be combined with alias, name, owner or tags"
	// +kubebuilder:validation:XValidation:rule="!self.exists(t, has(t.alias) && (has(t.id) || has(t.name) || has(t.owner) || has(t.tags)))",message="alias cannot be combined with id, name, owner or tags"
	// +kubebuilder:validation:XValidation:rule="self.size() == 1 || !self.exists(t, has(t.alias))",message="an alias must be the only term"
	AMISelectorTerms []AMISelectorTerm `json:"amiSelectorTerms"`

	// AMIFamily decides the user data and default disks. With an alias it defaults to the alias's family.
	AMIFamily AMIFamily `json:"amiFamily,omitempty"`

	// Role is the nodes' IAM role. An instance profile is made for it.
	// +kubebuilder:validation:MinLength=1
	Role string `json:"role,omitempty"`
	// InstanceProfile names an existing instance profile, in place of Role.
	// +kubebuilder:validation:MinLength=1
	InstanceProfile string `json:"instanceProfile,omitempty"`

	// CapacityReservationSelectorTerms choose the reservations that nodes may use.
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="self.all(t, has(t.id) || has(t.tags) || has(t.instanceMatchCriteria))",message="each term needs id, tags or instanceMatchCriteria"
	// +kubebuilder:validation:XValidation:rule="self.size() == 0 || !self.all(t, has(t.id) && (has(t.tags) || has(t.ownerID) || has(t.instanceMatchCriteria)))",message="id cannot be combined with tags, ownerID or instanceMatchCriteria"
	CapacityReservationSelectorTerms []CapacityReservationSelectorTerm `json:"capacityReservationSelectorTerms,omitempty"`

	// PlacementGroupSelector names the placement group that nodes are launched in.
	PlacementGroupSelector *PlacementGroupSelector `json:"placementGroupSelector,omitempty"`

	// UserData is merged with the family's own. For the Custom family it is the whole user data.
	UserData string `json:"userData,omitempty"`

	// Tags are put on instances, volumes, network interfaces and launch templates.
	// +kubebuilder:validation:XValidation:rule="self.all(k, k != '')",message="a tag's key cannot be empty"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.startsWith('kubernetes.io/cluster'))",message="tags that start with kubernetes.io/cluster are restricted"
	// +kubebuilder:validation:XValidation:rule="!('eks:eks-cluster-name' in self)",message="tag eks:eks-cluster-name is restricted"
	// +kubebuilder:validation:XValidation:rule="!('karpenter.sh/nodepool' in self)",message="tag karpenter.sh/nodepool is restricted"
	// +kubebuilder:validation:XValidation:rule="!('karpenter.sh/nodeclaim' in self)",message="tag karpenter.sh/nodeclaim is restricted"
	// +kubebuilder:validation:XValidation:rule="!('karpenter.k8s.aws/ec2nodeclass' in self)",message="tag karpenter.k8s.aws/ec2nodeclass is restricted"
	Tags map[string]string `json:"tags,omitempty"`

	// Kubelet holds kubelet settings. Those that size a node also change the allocatable that is planned with.
	Kubelet *KubeletConfiguration `json:"kubelet,omitempty"`

	// BlockDeviceMappings, if any, replace all of the family's default disks.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:XValidation:rule="self.filter(m, has(m.rootVolume) && m.rootVolume).size() <= 1",message="at most one mapping can be the rootVolume"
	BlockDeviceMappings []BlockDeviceMapping `json:"blockDeviceMappings,omitempty"`

	// InstanceStorePolicy RAID0 puts the node's ephemeral storage on its local disks.
	// +kubebuilder:validation:Enum=RAID0
	InstanceStorePolicy string `json:"instanceStorePolicy,omitempty"`

	// MetadataOptions configure the instance metadata service. By default only the host network reaches it.
	// +kubebuilder:default={httpEndpoint:enabled,httpProtocolIPv6:disabled,httpPutResponseHopLimit:1,httpTokens:required}
	MetadataOptions *MetadataOptions `json:"metadataOptions,omitempty"`

	// DetailedMonitoring turns on one-minute CloudWatch metrics.
	DetailedMonitoring *bool `json:"detailedMonitoring,omitempty"`
	// AssociatePublicIPAddress, if set, overrides the subnet's setting.
	AssociatePublicIPAddress *bool `json:"associatePublicIPAddress,omitempty"`
	// IPPrefixCount is how many address prefixes the interface starts with: IPv6 ones in an IPv6 cluster.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	IPPrefixCount *int32 `json:"ipPrefixCount,omitempty"`

	// NetworkInterfaces, if any, are the interfaces that a node is launched with.
	// +kubebuilder:validation:MaxItems=150
	// +kubebuilder:validation:XValidation:rule="self.size() == 0 || self.exists(n, n.networkCardIndex == 0 && n.deviceIndex == 0 && n.interfaceType == 'interface')",message="device 0 of card 0 must be listed, with type interface"
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a.networkCardIndex == b.networkCardIndex && a.deviceIndex == b.deviceIndex))",message="each pair of networkCardIndex and deviceIndex can be listed only once"
	// +kubebuilder:validation:XValidation:rule="self.all(a, a.interfaceType != 'efa-only' || self.exists_one(b, a.networkCardIndex == b.networkCardIndex && b.interfaceType == 'efa-only'))",message="a card can have at most one efa-only interface"
	NetworkInterfaces []NetworkInterface `json:"networkInterfaces,omitempty"`

	// ConnectionTracking sets the time-outs of idle connections. Only Nitro types support it.
	ConnectionTracking *ConnectionTracking `json:"connectionTracking,omitempty"`
	// CPUOptions configure the processor.
	CPUOptions *CPUOptions `json:"cpuOptions,omitempty"`
	// Context is passed to CreateFleet.
	Context string `json:"context,omitempty"`
}

// AMIFamily is a kind of operating system image.
// +kubebuilder:validation:Enum=AL2;AL2023;Bottlerocket;Custom;Windows2019;Windows2022;Windows2025
// +kubebuilder:validation:MaxLength=30
type AMIFamily string

// The image families.
const (
	AMIFamilyAL2          AMIFamily = "AL2"
	AMIFamilyAL2023       AMIFamily = "AL2023"
	AMIFamilyBottlerocket AMIFamily = "Bottlerocket"
	AMIFamilyCustom       AMIFamily = "Custom"
	AMIFamilyWindows2019  AMIFamily = "Windows2019"
	AMIFamilyWindows2022  AMIFamily = "Windows2022"
	AMIFamilyWindows2025  AMIFamily = "Windows2025"
)

// InstanceStorePolicyRAID0 is the one value of instanceStorePolicy.
const InstanceStorePolicyRAID0 = "RAID0"

package v1

// TagSelector matches a resource that has all of these tags. The value * matches any value.
// +kubebuilder:validation:MaxProperties=20
// +kubebuilder:validation:XValidation:rule="self.all(k, size(k) > 0 && size(self[k]) > 0)",message="a tag's key and value cannot be empty"
type TagSelector map[string]string

// SubnetSelectorTerm matches subnets by tags or by ID.
type SubnetSelectorTerm struct {
	Tags TagSelector `json:"tags,omitempty"`
	// ID is a subnet's ID.
	// +kubebuilder:validation:Pattern=`subnet-[0-9a-z]+`
	ID string `json:"id,omitempty"`
}

// SecurityGroupSelectorTerm matches security groups by tags, by ID or by name.
type SecurityGroupSelectorTerm struct {
	Tags TagSelector `json:"tags,omitempty"`
	// ID is a security group's ID.
	// +kubebuilder:validation:Pattern=`sg-[0-9a-z]+`
	ID string `json:"id,omitempty"`
	// Name is the group's own name, not its Name tag.
	Name string `json:"name,omitempty"`
}

// AMISelectorTerm matches the images that satisfy all of its fields.
type AMISelectorTerm struct {
	// Alias names an EKS-optimized image as family@version, such as al2023@latest or al2023@v20240625.
	// +kubebuilder:validation:MaxLength=30
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-zA-Z0-9]+@.+$')",message="an alias has the form family@version"
	// +kubebuilder:validation:XValidation:rule="self.find('^[^@]*') in ['al2', 'al2023', 'bottlerocket', 'windows2019', 'windows2022', 'windows2025']",message="the family must be al2, al2023, bottlerocket, windows2019, windows2022 or windows2025"
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('windows') || self.matches('^[^@]*@latest$')",message="the version of a Windows family must be latest"
	Alias string `json:"alias,omitempty"`
	// ID is an image's ID.
	// +kubebuilder:validation:Pattern=`ami-[0-9a-z]+`
	ID string `json:"id,omitempty"`
	// Name is the image's name, and may hold wildcards. Without Owner, the owners are self and amazon.
	Name string `json:"name,omitempty"`
	// Owner is an account ID, self, amazon or aws-marketplace.
	Owner string      `json:"owner,omitempty"`
	Tags  TagSelector `json:"tags,omitempty"`
	// SSMParameter names a parameter whose value is an image ID.
	SSMParameter string `json:"ssmParameter,omitempty"`
}

// CapacityReservationSelectorTerm matches the reservations that satisfy all of its fields.
type CapacityReservationSelectorTerm struct {
	// ID is a reservation's ID.
	// +kubebuilder:validation:Pattern=`^cr-[0-9a-z]+$`
	ID   string      `json:"id,omitempty"`
	Tags TagSelector `json:"tags,omitempty"`
	// OwnerID is the account that owns the reservation.
	// +kubebuilder:validation:Pattern=`^[0-9]{12}$`
	OwnerID string `json:"ownerID,omitempty"`
	// InstanceMatchCriteria selects reservations by how they accept instances.
	// +kubebuilder:validation:Enum=open;targeted
	InstanceMatchCriteria string `json:"instanceMatchCriteria,omitempty"`
}

// PlacementGroupSelector names one placement group.
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.id)",message="exactly one of name and id must be set"
type PlacementGroupSelector struct {
	// Name is the group's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name,omitempty"`
	// ID is the group's ID.
	// +kubebuilder:validation:Pattern=`^pg-[0-9a-z]+$`
	ID string `json:"id,omitempty"`
}

package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EC2NodeClassStatus is what the spec's selectors resolve to.
type EC2NodeClassStatus struct {
	// Subnets are listed with the most free addresses first.
	Subnets        []Subnet        `json:"subnets,omitempty"`
	SecurityGroups []SecurityGroup `json:"securityGroups,omitempty"`
	// AMIs are listed newest first. An instance type gets the first that suits it.
	AMIs                 []AMI                 `json:"amis,omitempty"`
	CapacityReservations []CapacityReservation `json:"capacityReservations,omitempty"`
	// InstanceProfile is the name of the profile that nodes are launched with.
	InstanceProfile string             `json:"instanceProfile,omitempty"`
	Conditions      []metav1.Condition `json:"conditions,omitempty"`
}

// Subnet is a selected subnet.
type Subnet struct {
	ID     string `json:"id"`
	Zone   string `json:"zone"`
	ZoneID string `json:"zoneID,omitempty"`
}

// SecurityGroup is a selected security group.
type SecurityGroup struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
}

// AMI is a selected image.
type AMI struct {
	ID         string `json:"id"`
	Name       string `json:"name,omitempty"`
	Deprecated bool   `json:"deprecated,omitempty"`
	// Requirements say which instance types the image suits.
	Requirements []corev1.NodeSelectorRequirement `json:"requirements"`
}

// CapacityReservation is a selected reservation.
type CapacityReservation struct {
	// +kubebuilder:validation:Pattern=`^cr-[0-9a-z]+$`
	ID               string `json:"id"`
	AvailabilityZone string `json:"availabilityZone"`
	InstanceType     string `json:"instanceType"`
	// +kubebuilder:validation:Pattern=`^[0-9]{12}$`
	OwnerID string `json:"ownerID"`
	// +kubebuilder:validation:Enum=open;targeted
	InstanceMatchCriteria string       `json:"instanceMatchCriteria"`
	EndTime               *metav1.Time `json:"endTime,omitempty"`
	Interruptible         bool         `json:"interruptible,omitempty"`
	// +kubebuilder:default=default
	// +kubebuilder:validation:Enum=default;capacity-block
	ReservationType string `json:"reservationType,omitempty"`
	// State is expiring in the last 40 minutes of a capacity block.
	// +kubebuilder:default=active
	// +kubebuilder:validation:Enum=active;expiring
	State string `json:"state,omitempty"`
}

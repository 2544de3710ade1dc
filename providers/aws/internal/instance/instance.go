// Package instance reads, tags and terminates EC2 instances, allowing for the time that EC2
// takes to admit that a new one exists.
package instance

import (
	"fmt"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

// Instance is an EC2 instance. It is immutable once returned.
type Instance struct {
	ID           string
	Type         string
	Zone         string
	CapacityType string
	ImageID      string
	SubnetID     string
	// ZoneID is empty until EC2 has described the instance.
	ZoneID string
	// ReservationID names the capacity reservation that the instance runs in, once EC2 has described it.
	ReservationID string
	// SecurityGroups is empty until EC2 has described the instance, and again once it ends.
	SecurityGroups []string
	State          types.InstanceStateName
	// StateReason is why the instance stopped or ended.
	StateReason string
	// LaunchTime is when it was last started.
	LaunchTime time.Time
	ProfileARN string
	Tags       map[string]string
}

func fromEC2(in *types.Instance) *Instance {
	return &Instance{
		ID:             aws.ToString(in.InstanceId),
		Type:           string(in.InstanceType),
		Zone:           aws.ToString(lo.FromPtr(in.Placement).AvailabilityZone),
		ZoneID:         aws.ToString(lo.FromPtr(in.Placement).AvailabilityZoneId),
		CapacityType:   capacityType(in),
		ImageID:        aws.ToString(in.ImageId),
		SubnetID:       aws.ToString(in.SubnetId),
		ReservationID:  aws.ToString(in.CapacityReservationId),
		SecurityGroups: securityGroups(in),
		State:          lo.FromPtr(in.State).Name,
		StateReason:    aws.ToString(lo.FromPtr(in.StateReason).Message),
		ProfileARN:     aws.ToString(lo.FromPtr(in.IamInstanceProfile).Arn),
		LaunchTime:     aws.ToTime(in.LaunchTime),
		Tags:           tags.FromEC2(in.Tags),
	}
}

func capacityType(in *types.Instance) string {
	switch {
	case in.InstanceLifecycle == types.InstanceLifecycleTypeSpot:
		return v1.CapacityTypeSpot
	case aws.ToString(in.CapacityReservationId) != "", in.InstanceLifecycle == types.InstanceLifecycleTypeCapacityBlock,
		in.InstanceLifecycle == types.InstanceLifecycleTypeInterruptibleCapacityReservation:
		return v1.CapacityTypeReserved
	}
	return v1.CapacityTypeOnDemand
}

// securityGroups are those of the primary interface: a CNI may attach others with groups of their own.
func securityGroups(in *types.Instance) []string {
	groups := in.SecurityGroups
	for _, n := range in.NetworkInterfaces {
		if at := n.Attachment; at != nil && aws.ToInt32(at.DeviceIndex) == 0 && aws.ToInt32(at.NetworkCardIndex) == 0 && len(n.Groups) > 0 {
			groups = n.Groups
		}
	}
	return lo.Map(groups, func(g types.GroupIdentifier, _ int) string { return aws.ToString(g.GroupId) })
}

// ProviderID is the ID under which the instance's Node registers.
func (i *Instance) ProviderID() string { return "aws:///" + i.Zone + "/" + i.ID }

// Ending reports whether termination has begun or finished.
func (i *Instance) Ending() bool { return i.State == types.InstanceStateNameShuttingDown || i.ended() }

func (i *Instance) ended() bool { return i.State == types.InstanceStateNameTerminated }

// Neutral describes the instance in the terms that every cloud shares.
func (i *Instance) Neutral() *cloudprovider.Instance {
	labels := lo.PickByKeys(i.Tags, []string{tags.NodePool, tags.NodeClass})
	// A NodeClaim without a pool is launched with an empty pool tag, which IAM demands.
	labels = lo.OmitByValues(labels, []string{""})
	labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelTopologyZone], labels[v1.LabelCapacityType] = i.Type, i.Zone, i.CapacityType
	return &cloudprovider.Instance{
		ProviderID: i.ProviderID(), LaunchID: i.Tags[tags.LaunchID], LaunchTime: i.LaunchTime,
		ImageID: i.ImageID, Terminating: i.Ending(), Labels: labels,
	}
}

// providerIDSyntax admits no wildcard, since the ID goes into a filter.
var providerIDSyntax = regexp.MustCompile(`^aws://[^/]*/[^/]*/(i-[0-9a-z]+)$`)

// IDOf returns the instance that a provider ID names, or "".
func IDOf(providerID string) string {
	id, _ := parseProviderID(providerID)
	return id
}

// parseProviderID calls a malformed ID not found: no instance has it, and any other error would be
// retried for ever. An instance that the NodeClaim once named is then collected as an orphan.
func parseProviderID(providerID string) (string, error) {
	parts := providerIDSyntax.FindStringSubmatch(providerID)
	if parts == nil {
		return "", fmt.Errorf("%w: provider ID %q is not of the form aws:///ZONE/INSTANCE", cloudprovider.ErrNotFound, providerID)
	}
	return parts[1], nil
}

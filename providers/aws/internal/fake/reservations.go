package fake

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
)

// Capacity holds a region's reservations and placement groups.
type Capacity struct {
	Reservations []types.CapacityReservation
	Groups       []types.PlacementGroup
}

// Reservation returns an active, ordinary reservation.
func Reservation(id, instanceType, zone string, left int32) types.CapacityReservation {
	return types.CapacityReservation{
		CapacityReservationId: &id, InstanceType: &instanceType, AvailabilityZone: &zone, AvailableInstanceCount: &left,
		OwnerId: aws.String("111122223333"), InstanceMatchCriteria: "targeted", State: "active", Tenancy: "default",
	}
}

func (c *Capacity) DescribeCapacityReservations(_ context.Context, in *ec2.DescribeCapacityReservationsInput, _ ...func(*ec2.Options)) (*ec2.DescribeCapacityReservationsOutput, error) {
	named := lo.Filter(c.Reservations, func(r types.CapacityReservation, _ int) bool {
		return len(in.CapacityReservationIds) == 0 || slices.Contains(in.CapacityReservationIds, *r.CapacityReservationId)
	})
	if len(named) < len(in.CapacityReservationIds) {
		return nil, Error(400, "InvalidCapacityReservationId.NotFound", "")
	}
	return &ec2.DescribeCapacityReservationsOutput{CapacityReservations: lo.Filter(named, func(r types.CapacityReservation, _ int) bool {
		return matches(in.Filters, r.Tags, map[string]*string{
			"state": new(string(r.State)), "owner-id": r.OwnerId, "instance-match-criteria": new(string(r.InstanceMatchCriteria)),
		})
	})}, nil
}

func (c *Capacity) DescribePlacementGroups(_ context.Context, in *ec2.DescribePlacementGroupsInput, _ ...func(*ec2.Options)) (*ec2.DescribePlacementGroupsOutput, error) {
	found := lo.Filter(c.Groups, func(g types.PlacementGroup, _ int) bool {
		return (len(in.GroupIds) == 0 || slices.Contains(in.GroupIds, *g.GroupId)) && matches(in.Filters, nil, map[string]*string{"group-name": g.GroupName})
	})
	if len(found) < len(in.GroupIds) {
		return nil, Error(400, "InvalidPlacementGroup.Unknown", "")
	}
	return &ec2.DescribePlacementGroupsOutput{PlacementGroups: found}, nil
}

package launchtemplate

import (
	"hash/crc32"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/reservation"
)

// MarketInterruptible is the market of a reservation that its owner can take back.
const MarketInterruptible = "interruptible-capacity-reservation"

// Placement is what tells apart the offerings of one type, zone and capacity type. It is zero
// for an ordinary launch. Its JSON form is stored with launches.
type Placement struct {
	ReservationID string `json:"reservation,omitempty"`
	// Market is empty unless the reservation is a block or is interruptible.
	Market    string `json:"market,omitempty"`
	Dedicated bool   `json:"dedicated,omitempty"`
	GroupID   string `json:"group,omitempty"`
	Partition int32  `json:"partition,omitempty"`
}

// PlacementOf reads an offering's labels.
func PlacementOf(offering *cloudprovider.Offering) Placement {
	labels := offering.Labels
	p := Placement{
		ReservationID: labels[awsv1.LabelCapacityReservationID],
		Dedicated:     labels[awsv1.LabelInstanceTenancy] == string(types.TenancyDedicated),
		GroupID:       labels[awsv1.LabelPlacementGroupID],
	}
	if text, ok := labels[awsv1.LabelPlacementGroupPartition]; ok {
		partition, _ := strconv.ParseInt(text, 10, 32)
		p.Partition = int32(partition)
	}
	if labels[awsv1.LabelCapacityReservationType] == reservation.TypeBlock {
		p.Market = reservation.TypeBlock
	} else if labels[awsv1.LabelCapacityReservationInterruptible] == "true" {
		p.Market = MarketInterruptible
	}
	return p
}

// Place returns the placement of the best choice, and the choices that share it. A NodeClaim that
// may take several partitions is given one by its name, so that NodeClaims spread over them.
func Place(claim *v1.NodeClaim, choices []cloudprovider.Choice) (Placement, []cloudprovider.Choice) {
	if len(choices) == 0 {
		return Placement{}, nil
	}
	placements := lo.Map(choices, func(c cloudprovider.Choice, _ int) Placement { return PlacementOf(&c.Offering) })
	equals := lo.Filter(lo.Uniq(placements), func(p Placement, _ int) bool {
		p.Partition = placements[0].Partition
		return p == placements[0]
	})
	chosen := equals[crc32.ChecksumIEEE([]byte(claim.Name))%uint32(len(equals))]
	return chosen, lo.Filter(choices, func(_ cloudprovider.Choice, i int) bool { return placements[i] == chosen })
}

// FleetCapacityType returns CreateFleet's name for a capacity type under this placement.
func (p Placement) FleetCapacityType(capacityType string) string {
	switch {
	case p.Market == MarketInterruptible:
		return "reserved-capacity"
	case p.Market != "":
		return p.Market
	case capacityType == v1.CapacityTypeReserved:
		return v1.CapacityTypeOnDemand
	}
	return capacityType
}

func (p Placement) apply(data *types.RequestLaunchTemplateData) {
	if p.ReservationID != "" {
		data.CapacityReservationSpecification = &types.LaunchTemplateCapacityReservationSpecificationRequest{
			CapacityReservationPreference: types.CapacityReservationPreferenceCapacityReservationsOnly,
			CapacityReservationTarget:     &types.CapacityReservationTarget{CapacityReservationId: &p.ReservationID},
		}
	}
	if p.Market != "" {
		data.InstanceMarketOptions = &types.LaunchTemplateInstanceMarketOptionsRequest{MarketType: types.MarketType(p.Market)}
	}
	if p.Dedicated || p.GroupID != "" {
		data.Placement = &types.LaunchTemplatePlacementRequest{
			Tenancy: lo.Ternary(p.Dedicated, types.TenancyDedicated, ""),
			GroupId: lo.EmptyableToPtr(p.GroupID), PartitionNumber: lo.EmptyableToPtr(p.Partition),
		}
	}
}

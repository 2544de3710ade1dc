package launch

import (
	"encoding/json"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launchtemplate"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

// An order's version must change whenever another release would make a different call from it, or
// share out its instances differently. No release wrote version 1.
const (
	plainVersion = 2
	// prioritizedVersion is given only to an order that sets Prioritized.
	prioritizedVersion = 3
)

// order is one CreateFleet call. It is stored on NodeClaims as a launch's parameters, so it is
// compact, and the call is made from nothing else.
type order struct {
	Version      int                      `json:"version"`
	CapacityType string                   `json:"capacityType"`
	Context      string                   `json:"context,omitempty"`
	Tags         map[string]string        `json:"tags"`
	Subnets      []orderSubnet            `json:"subnets"`
	Templates    []orderTemplate          `json:"templates"`
	Placement    launchtemplate.Placement `json:"placement,omitzero"`
	// Prioritized has EC2 choose among spot pools by our order, since it does not know our prices.
	Prioritized bool `json:"prioritized,omitempty"`
	// ClassHash and Profile are what the class was when the order was made.
	ClassHash string `json:"classHash"`
	Profile   string `json:"profile"`
}

type orderSubnet struct {
	ID   string `json:"id"`
	Zone string `json:"zone"`
	// ZoneID only labels metrics, so it is not recorded.
	ZoneID string `json:"-"`
}

type orderTemplate struct {
	Name    string      `json:"name"`
	ImageID string      `json:"image"`
	Types   []orderType `json:"types"`
}

type orderType struct {
	Name string `json:"t"`
	// Priorities has an entry for each of the order's subnets: 1 is best, and 0 is not offered.
	Priorities []int `json:"p"`
}

func readOrder(record *cloudprovider.LaunchRecord) (*order, error) {
	var o order
	if err := json.Unmarshal(record.Parameters, &o); err != nil {
		return nil, fmt.Errorf("reading the record of launch %s: %w", record.ID, err)
	}
	if o.Version != plainVersion && o.Version != prioritizedVersion {
		return nil, fmt.Errorf("the record of launch %s has version %d, and this release reads %d and %d", record.ID, o.Version, plainVersion, prioritizedVersion)
	}
	return &o, nil
}

func (o *order) instanceTags(record *cloudprovider.LaunchRecord) map[string]string {
	return lo.Assign(o.Tags, map[string]string{tags.LaunchID: record.ID})
}

func (o *order) input(record *cloudprovider.LaunchRecord) *ec2.CreateFleetInput {
	market := o.Placement.FleetCapacityType(o.CapacityType)
	input := &ec2.CreateFleetInput{
		Type:        types.FleetTypeInstant,
		ClientToken: &record.ID,
		Context:     lo.EmptyableToPtr(o.Context),
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity:       aws.Int32(int32(len(record.Claims))),
			DefaultTargetCapacityType: types.DefaultTargetCapacityType(market),
		},
		TagSpecifications: []types.TagSpecification{
			{ResourceType: types.ResourceTypeInstance, Tags: tags.ToEC2(o.instanceTags(record))},
			{ResourceType: types.ResourceTypeVolume, Tags: tags.ToEC2(o.Tags)},
			{ResourceType: types.ResourceTypeFleet, Tags: tags.ToEC2(o.Tags)},
		},
	}
	switch {
	case o.Prioritized:
		input.SpotOptions = &types.SpotOptionsRequest{AllocationStrategy: types.SpotAllocationStrategyCapacityOptimizedPrioritized}
	case market == v1.CapacityTypeSpot:
		input.SpotOptions = &types.SpotOptionsRequest{AllocationStrategy: types.SpotAllocationStrategyPriceCapacityOptimized}
	case o.Placement.Market == launchtemplate.MarketInterruptible:
		input.ReservedCapacityOptions = &types.ReservedCapacityOptionsRequest{ReservationTypes: []types.FleetReservationType{launchtemplate.MarketInterruptible}}
	case market == v1.CapacityTypeOnDemand:
		input.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: types.FleetOnDemandAllocationStrategyPrioritized}
	}
	for _, template := range o.Templates {
		config := types.FleetLaunchTemplateConfigRequest{
			LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &template.Name, Version: aws.String("$Latest")},
		}
		for _, t := range template.Types {
			for i, priority := range t.Priorities {
				if priority == 0 || i >= len(o.Subnets) {
					continue
				}
				override := types.FleetLaunchTemplateOverridesRequest{
					InstanceType: types.InstanceType(t.Name), SubnetId: &o.Subnets[i].ID, AvailabilityZone: &o.Subnets[i].Zone,
				}
				if input.OnDemandOptions != nil || o.Prioritized {
					override.Priority = aws.Float64(float64(priority))
				}
				config.Overrides = append(config.Overrides, override)
			}
		}
		input.LaunchTemplateConfigs = append(input.LaunchTemplateConfigs, config)
	}
	return input
}

// place is a type in a subnet.
type place struct {
	instanceType string
	orderSubnet
}

// places returns everything that the order offers.
func (o *order) places() []place {
	var places []place
	for _, template := range o.Templates {
		for _, t := range template.Types {
			for i, subnet := range o.Subnets {
				if i < len(t.Priorities) && t.Priorities[i] > 0 {
					places = append(places, place{t.Name, subnet})
				}
			}
		}
	}
	return places
}

// named returns the places that an override echoed by EC2 stands for: all of them if it names nothing.
func (o *order) named(echo *types.LaunchTemplateAndOverridesResponse) []place {
	override := lo.FromPtr(lo.FromPtr(echo).Overrides)
	agrees := func(said, ours string) bool { return said == "" || said == ours }
	return lo.Filter(o.places(), func(p place, _ int) bool {
		if !agrees(string(override.InstanceType), p.instanceType) {
			return false
		}
		if override.SubnetId != nil {
			return agrees(*override.SubnetId, p.ID)
		}
		return agrees(aws.ToString(override.AvailabilityZone), p.Zone)
	})
}

func (o *order) imageOf(instanceType string) string {
	template, _ := lo.Find(o.Templates, func(t orderTemplate) bool {
		return lo.SomeBy(t.Types, func(t orderType) bool { return t.Name == instanceType })
	})
	return template.ImageID
}

package instancetype

import (
	"maps"
	"slices"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

func zonesWithoutAddresses(class *awsv1.EC2NodeClass, shortages unavailable.Set) []string {
	zones := slices.Sorted(maps.Keys(zonesOf(class)))
	return slices.DeleteFunc(zones, func(zone string) bool {
		return slices.ContainsFunc(class.Status.Subnets, func(s awsv1.Subnet) bool { return s.Zone == zone && !shortages.Has(unavailable.Scope{Subnet: s.ID}) })
	})
}

package instancetype

import (
	"maps"
	"slices"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/stock"
)

func zonesWithoutAddresses(class *awsv1.EC2NodeClass, shortages stock.Shortages) []string {
	zones := slices.Sorted(maps.Keys(zonesOf(class)))
	return slices.DeleteFunc(zones, func(zone string) bool {
		return slices.ContainsFunc(class.Status.Subnets, func(s awsv1.Subnet) bool { return s.Zone == zone && !shortages.HasSubnet(s.ID) })
	})
}

// markShortages copies only the types that it changes.
func markShortages(class string, types []*cloudprovider.InstanceType, shortages stock.Shortages, fullZones []string) []*cloudprovider.InstanceType {
	marked := slices.Clone(types)
	for i, t := range types {
		for j, offering := range t.Offerings {
			if !shortages.HasOffering(class, t.Name, offering.Zone, offering.CapacityType) && !slices.Contains(fullZones, offering.Zone) {
				continue
			}
			if marked[i] == t {
				marked[i] = new(*t)
				marked[i].Offerings = slices.Clone(t.Offerings)
			}
			marked[i].Offerings[j].Unavailable = true
		}
	}
	return marked
}

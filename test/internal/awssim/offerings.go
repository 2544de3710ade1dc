package awssim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// CheckSelector returns an error that says why, if the selector matches no offering in the cluster's zones.
func (s *Simulator) CheckSelector(selector Offering) error {
	zones := s.clusterZones()
	var sold []Offering
	for _, offering := range s.types.offerings {
		for _, offering.CapacityType = range []string{onDemand, spot} {
			if _, priced := s.Price(offering); priced && slices.Contains(zones, offering.Zone) {
				sold = append(sold, offering)
			}
		}
	}
	matchesAny := func(part Offering) bool { return slices.ContainsFunc(sold, part.selects) }
	switch {
	case !matchesAny(Offering{Type: selector.Type}):
		return fmt.Errorf("no instance type %q is sold in the cluster's zones; `dovetail catalog` lists the types", selector.Type)
	case !matchesAny(Offering{Zone: selector.Zone}):
		return fmt.Errorf("the cluster has no zone %q; it has %s", selector.Zone, strings.Join(zones, ", "))
	case !matchesAny(Offering{CapacityType: selector.CapacityType}):
		return fmt.Errorf("the capacity type is %q; it must be %s or %s", selector.CapacityType, onDemand, spot)
	case !matchesAny(selector):
		return fmt.Errorf("%s is not sold in that zone or with that capacity type", selector.Type)
	}
	return nil
}

func (s *Simulator) clusterZones() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return lo.FilterMap(s.subnets, func(n *subnet, _ int) (string, bool) { return n.Zone, n.Tags[discoveryTag] == s.options.Cluster.Name })
}

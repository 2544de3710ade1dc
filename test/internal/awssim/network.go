package awssim

import (
	"fmt"
)

const (
	vpcID        = "vpc-0d07e7a1100000001"
	discoveryTag = "karpenter.sh/discovery"
	otherCluster = "another-cluster"
)

type subnet struct {
	ID     string `xml:"subnetId"`
	VPC    string `xml:"vpcId"`
	State  string `xml:"state"`
	Zone   string `xml:"availabilityZone"`
	ZoneID string `xml:"availabilityZoneId"`
	CIDR   string `xml:"cidrBlock"`
	Free   int    `xml:"availableIpAddressCount"`
	Tags   Tags   `xml:"tagSet"`

	index, leased int
}

func newSubnets(cluster string) []*subnet {
	var subnets []*subnet
	for i, owner := range []string{cluster, cluster, cluster, otherCluster} {
		zone := Region + string(rune('a'+i))
		subnets = append(subnets, &subnet{
			ID: fmt.Sprintf("subnet-0%016x", 0xa+i), VPC: vpcID, State: "available", Zone: zone, ZoneID: zoneID(zone),
			CIDR: fmt.Sprintf("10.%d.0.0/16", i), Free: 1<<16 - 5, index: i,
			Tags: Tags{discoveryTag: owner, "Name": owner + "-" + zone},
		})
	}
	return subnets
}

// lease takes an address. None is used twice, so node names are unique.
func (n *subnet) lease() string {
	n.Free--
	n.leased++
	return fmt.Sprintf("10.%d.%d.%d", n.index, n.leased/240, 10+n.leased%240)
}

func (s *Simulator) describeSubnets(p params) (reply, error) {
	id := func(n *subnet) string { return n.ID }
	return describe(listing[*subnet]{
		set: "subnetSet", maxPage: 1000,
		keys: []key[*subnet]{{"SubnetId", "InvalidSubnetID.NotFound", id}},
		tags: func(n *subnet) Tags { return n.Tags },
		filters: map[string]func(*subnet) []string{
			"subnet-id":         one(id),
			"vpc-id":            one(func(n *subnet) string { return n.VPC }),
			"state":             one(func(n *subnet) string { return n.State }),
			"availability-zone": one(func(n *subnet) string { return n.Zone }),
		},
	}, p, s.subnets, func(n *subnet) subnet { return *n })
}

type securityGroup struct {
	ID   string `xml:"groupId"`
	Name string `xml:"groupName"`
	VPC  string `xml:"vpcId"`
	Tags Tags   `xml:"tagSet"`
}

func newSecurityGroups(cluster string) []securityGroup {
	return []securityGroup{
		{"sg-0000000000000000a", cluster + "-nodes", vpcID, Tags{discoveryTag: cluster}},
		{"sg-0000000000000000b", otherCluster + "-nodes", vpcID, Tags{discoveryTag: otherCluster}},
	}
}

func (s *Simulator) describeSecurityGroups(p params) (reply, error) {
	id := func(g securityGroup) string { return g.ID }
	return describe(listing[securityGroup]{
		set: "securityGroupInfo", maxPage: 1000,
		keys: []key[securityGroup]{{"GroupId", "InvalidGroup.NotFound", id}},
		tags: func(g securityGroup) Tags { return g.Tags },
		filters: map[string]func(securityGroup) []string{
			"group-id":   one(id),
			"group-name": one(func(g securityGroup) string { return g.Name }),
			"vpc-id":     one(func(g securityGroup) string { return g.VPC }),
		},
	}, p, s.groups, itself)
}

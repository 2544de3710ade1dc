// Package instancetype works out what a node class can launch: each EC2 type's labels,
// allocatable resources and offerings. The same arithmetic serves `plan` and the controller.
package instancetype

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/digest"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/ec2data"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/image"
)

// unknownSpotRank ranks spot of unknown price just ahead of on-demand, without promising a saving.
const unknownSpotRank = 0.99

// market is where and at what price types are sold.
type market struct {
	region string
	types  []ec2data.Type
	// zones maps the class's zones to their IDs.
	zones map[string]string
	// everywhere means that the types' own zones are of another region, and say nothing.
	everywhere bool
	spotPrices map[placement]float64
}

type placement struct{ instanceType, zone string }

// Offline returns the class's catalogue from the embedded table, in the zones of the class's
// status or else in those of the table.
func Offline(class *awsv1.EC2NodeClass) (*cloudprovider.Catalog, error) {
	table := ec2data.Embedded()
	m := market{region: table.Region, types: table.Types, zones: zonesOf(class)}
	if len(m.zones) == 0 {
		m.zones = mainZones(table)
	} else if region := regionOfZone.FindString(class.Status.Subnets[0].Zone); region != table.Region {
		m.region, m.everywhere = region, true
	}
	types, err := build(class, m, DefaultSettings)
	if err != nil {
		return nil, err
	}
	return &cloudprovider.Catalog{Version: table.Date + "/" + classVersion(class), Source: source(m), InstanceTypes: types}, nil
}

var regionOfZone = regexp.MustCompile(`^[a-z-]+[0-9]+`)

func zonesOf(class *awsv1.EC2NodeClass) map[string]string {
	return lo.SliceToMap(class.Status.Subnets, func(s awsv1.Subnet) (string, string) { return s.Zone, s.ZoneID })
}

// mainZones leaves out a zone that sells few types, such as us-east-1e. Clusters avoid those,
// and spreading pods into one would inflate a plan.
func mainZones(table *ec2data.Table) map[string]string {
	zones := map[string]string{}
	for zone, n := range lo.CountValues(lo.FlatMap(table.Types, func(t ec2data.Type, _ int) []string { return t.Zones })) {
		if n > len(table.Types)/2 {
			zones[zone] = ""
		}
	}
	return zones
}

// classVersion changes with whatever part of the class a catalogue depends on.
func classVersion(class *awsv1.EC2NodeClass) string {
	return digest.Of(struct {
		Name  string
		Spec  *awsv1.EC2NodeClassSpec
		Zones map[string]string
		AMIs  []awsv1.AMI
	}{class.Name, &class.Spec, zonesOf(class), class.Status.AMIs})
}

func source(m market) string {
	table := ec2data.Embedded()
	text := fmt.Sprintf("AWS list prices for %s on %s", table.Region, table.Date)
	if m.region != table.Region {
		text += ", standing in for those of " + m.region
	}
	return text + lo.Ternary(len(m.spotPrices) > 0, "; current spot prices", "; spot counted at the on-demand price")
}

func build(class *awsv1.EC2NodeClass, m market, settings Settings) ([]*cloudprovider.InstanceType, error) {
	sizer, err := newSizer(&class.Spec, settings)
	if err != nil {
		return nil, err
	}
	zoneLabels := lo.MapValues(m.zones, func(id, _ string) map[string]string {
		return lo.OmitByValues(map[string]string{
			corev1.LabelTopologyRegion: m.region, awsv1.LabelZoneID: id,
			awsv1.LabelInstanceTenancy: "default", awsv1.LabelNodeClass: class.Name,
		}, []string{""})
	})
	zones := lo.Keys(m.zones)
	slices.Sort(zones)
	images, disks, ownDisks := image.NewPicker(class.Status.AMIs), diskPrice(&class.Spec), len(family.Disks(&class.Spec))

	types := make([]*cloudprovider.InstanceType, 0, len(m.types))
	for i := range m.types {
		t := &m.types[i]
		if t.Price <= 0 || !supports(t, &class.Spec, sizer.family) {
			continue
		}
		labels, offerings := labelsOf(t, sizer.family), m.offerings(t, zones, zoneLabels)
		if len(offerings) == 0 || len(class.Status.AMIs) > 0 && images.Pick(labels) == "" {
			continue
		}
		capacity := sizer.capacity(t)
		types = append(types, &cloudprovider.InstanceType{
			Name: t.Name, Labels: labels, Capacity: capacity, Allocatable: sizer.allocatable(t, capacity),
			VolumeLimits: volumeLimits(t, ownDisks), DiskPrice: disks, Offerings: offerings,
		})
	}
	return types, nil
}

func (m market) offerings(t *ec2data.Type, zones []string, zoneLabels map[string]map[string]string) []cloudprovider.Offering {
	offerings := make([]cloudprovider.Offering, 0, 2*len(zones))
	for _, zone := range zones {
		if !m.everywhere && !slices.Contains(t.Zones, zone) {
			continue
		}
		offering := cloudprovider.Offering{Zone: zone, CapacityType: v1.CapacityTypeOnDemand, Price: t.Price, Labels: zoneLabels[zone]}
		if slices.Contains(t.UsageClasses, v1.CapacityTypeOnDemand) {
			offerings = append(offerings, offering)
		}
		if slices.Contains(t.UsageClasses, v1.CapacityTypeSpot) {
			offering.CapacityType = v1.CapacityTypeSpot
			if price, known := m.spotPrices[placement{t.Name, zone}]; known {
				offering.Price = price
			} else {
				offering.RankPrice = t.Price * unknownSpotRank
			}
			offerings = append(offerings, offering)
		}
	}
	return offerings
}

// supports reports whether the type can be built as the class asks.
func supports(t *ec2data.Type, spec *awsv1.EC2NodeClassSpec, f family.Family) bool {
	switch {
	case f.Name == awsv1.AMIFamilyAL2023 && strings.HasPrefix(t.Name, "a1."),
		f.WindowsBuild != "" && t.Architecture == "arm64",
		// Bare metal names no hypervisor, but is built on Nitro.
		spec.ConnectionTracking != nil && t.Hypervisor == "xen",
		lo.FromPtr(spec.CPUOptions).NestedVirtualization == "enabled" && !slices.Contains(t.CPUFeatures, "nested-virtualization"),
		len(spec.NetworkInterfaces) > 0 && t.ENA == "unsupported",
		lo.CountBy(spec.NetworkInterfaces, isEFAOnly) > t.EFAs:
		return false
	}
	return lo.EveryBy(spec.NetworkInterfaces, func(n awsv1.NetworkInterface) bool {
		return int(n.DeviceIndex) < t.Interfaces(int(n.NetworkCardIndex))
	})
}

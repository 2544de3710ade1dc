package sizes

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
)

const (
	// DefaultOverhead is the share of a VM's memory that its kernel does not see.
	DefaultOverhead = 0.075
	// OverlayMaxPods is AKS's default where pods have a network of their own.
	OverlayMaxPods = 250
	defaultDiskGB  = 128
	diskDriver     = "disk.csi.azure.com"
	// regionalRank puts an offering without a zone behind the zonal ones of its price.
	regionalRank  = 1.001
	hoursPerMonth = 730
)

// diskTiers are the monthly list prices of premium managed disks in eastus, by their size in GiB.
var diskTiers = []struct {
	gib   int32
	price float64
}{{32, 5.28}, {64, 10.21}, {128, 19.71}, {256, 38.02}, {512, 73.22}, {1024, 135.17}, {2048, 259.05}}

// ClusterLabels are the keys that have one value throughout a cluster.
var ClusterLabels = []string{v1beta1.LabelCluster, v1beta1.LabelDataplane, v1beta1.LabelOverlay, v1beta1.LabelPodNetworkType}

// Labels are the keys that a catalogue sets.
func Labels() cloudprovider.Labels {
	return cloudprovider.Labels{
		WellKnown: append([]string{
			v1beta1.LabelClass, v1beta1.LabelSKUName, v1beta1.LabelSKUFamily, v1beta1.LabelSKUSeries, v1beta1.LabelSKUVersion, v1beta1.LabelSKUCPU, v1beta1.LabelSKUMemory,
			v1beta1.LabelGPUName, v1beta1.LabelGPUManufacturer, v1beta1.LabelGPUCount, v1beta1.LabelAcceleratedNetwork, v1beta1.LabelPremiumStorage,
			v1beta1.LabelEphemeralOSMaxSize, v1beta1.LabelUltraSSD, v1beta1.LabelPlacementScope, v1beta1.LabelDiskZone, v1beta1.LabelAKSCPU, v1beta1.LabelAKSMemory,
			v1beta1.LabelPriority, v1beta1.LabelScaleSetPriority, v1beta1.LabelMode, v1beta1.LabelOSSKU, v1beta1.LabelFIPS, v1beta1.LabelRole,
		}, ClusterLabels...),
		RestrictedDomains: []string{v1beta1.Group},
		CapacityTypes:     []string{v1.CapacityTypeOnDemand, v1.CapacityTypeSpot},
		RegionalZone:      v1beta1.RegionalZone,
	}
}

// Market is what one cluster can buy.
type Market struct {
	Region string
	Sizes  []Size
	Prices map[string]Price
	// Source says where the prices come from.
	Source string
	// Labels have the values of ClusterLabels.
	Labels map[string]string
	// MaxPods is for a class that sets none.
	MaxPods  int32
	Overhead float64
}

// Catalog returns what the class can launch, without a version.
func (m *Market) Catalog(class *v1beta1.AKSNodeClassSpec) *cloudprovider.Catalog {
	return &cloudprovider.Catalog{Source: m.Source, InstanceTypes: lo.FilterMap(m.Sizes, func(s Size, _ int) (*cloudprovider.InstanceType, bool) {
		if !s.usable() || !s.suits(class) {
			return nil, false
		}
		return m.instanceType(s, class), true
	})}
}

func (s Size) suits(class *v1beta1.AKSNodeClassSpec) bool {
	return (s.gpuMaker() != "amd" || class.GPU.Mode == "None") && (s.Arch != "arm64" || !class.ArtifactStreaming.Enabled) &&
		(s.EncryptionAtHost || !class.Security.EncryptionAtHost) && (s.TrustedLaunch || class.Security.TrustedLaunch == v1beta1.TrustedLaunch{})
}

// DiskGB returns the size of the class's disks.
func DiskGB(class *v1beta1.AKSNodeClassSpec) int32 { return cmp.Or(class.OSDiskSizeGB, defaultDiskGB) }

func (m *Market) instanceType(s Size, class *v1beta1.AKSNodeClassSpec) *cloudprovider.InstanceType {
	t := &cloudprovider.InstanceType{
		Name: s.Name, Labels: m.labels(s, class), ExplicitMaxPods: class.MaxPods > 0, VolumeLimits: lo.OmitByValues(map[string]int32{diskDriver: s.DataDisks}, []int32{0}),
	}
	t.Capacity, t.Allocatable = m.resources(s, class)
	if int64(DiskGB(class)) > s.EphemeralGB {
		for _, tier := range slices.Backward(diskTiers) {
			t.DiskPrice = lo.Ternary(tier.gib >= DiskGB(class), tier.price/hoursPerMonth, t.DiskPrice)
		}
	}
	price := m.Prices[s.Name]
	for _, number := range append(slices.Clip(s.Zones), "") {
		// What has no price or is no longer sold is still listed, or its running nodes would drift.
		spot := m.offering(s, number, v1.CapacityTypeSpot, cmp.Or(price.Spot, price.OnDemand))
		spot.Unavailable = spot.Unavailable || !s.Spot || price.Spot == 0
		t.Offerings = append(t.Offerings, m.offering(s, number, v1.CapacityTypeOnDemand, price.OnDemand), spot)
	}
	return t
}

// Zone returns the label of the region's zone of that number, which is "" for none.
func Zone(region, number string) string {
	return lo.Ternary(number == "", v1beta1.RegionalZone, region+"-"+number)
}

func (m *Market) offering(s Size, number, capacityType string, price float64) cloudprovider.Offering {
	zone, regional, priority := Zone(m.Region, number), number == "", lo.Ternary(capacityType == v1.CapacityTypeSpot, "spot", "regular")
	return cloudprovider.Offering{
		Zone: zone, CapacityType: capacityType, Price: price, RankPrice: lo.Ternary(regional, price*regionalRank, 0),
		Unavailable: price == 0 || slices.Contains(s.Restricted, number) || slices.Contains(s.Restricted, ""),
		Labels: map[string]string{
			v1beta1.LabelPlacementScope: lo.Ternary(regional, "regional", "zonal"), v1beta1.LabelDiskZone: lo.Ternary(regional, "", zone),
			v1beta1.LabelPriority: priority, v1beta1.LabelScaleSetPriority: priority,
		},
	}
}

func (m *Market) labels(s Size, class *v1beta1.AKSNodeClassSpec) map[string]string {
	name, whole := ParseName(s.Name), func(n int64) string { return strconv.FormatInt(n, 10) }
	cpus, memory := whole(s.CPUs), whole(int64(s.MemoryGiB*1024))
	return lo.Assign(m.Labels, lo.OmitByValues(map[string]string{
		corev1.LabelArchStable: s.Arch, corev1.LabelOSStable: string(corev1.Linux), corev1.LabelTopologyRegion: m.Region,
		v1beta1.LabelSKUName: s.Name, v1beta1.LabelSKUFamily: name.Family[:1], v1beta1.LabelSKUSeries: name.Series(), v1beta1.LabelSKUVersion: strconv.Itoa(name.Version),
		v1beta1.LabelSKUCPU: cpus, v1beta1.LabelSKUMemory: memory, v1beta1.LabelAKSCPU: cpus, v1beta1.LabelAKSMemory: memory,
		v1beta1.LabelGPUCount: whole(s.GPUs), v1beta1.LabelGPUManufacturer: s.gpuMaker(), v1beta1.LabelGPUName: lo.Ternary(s.GPUs > 0, name.Accelerator, ""),
		v1beta1.LabelAcceleratedNetwork: strconv.FormatBool(s.AcceleratedNetwork), v1beta1.LabelPremiumStorage: strconv.FormatBool(s.Premium),
		v1beta1.LabelEphemeralOSMaxSize: lo.Ternary(s.EphemeralGB > 0, whole(s.EphemeralGB), ""), v1beta1.LabelUltraSSD: "false",
		v1beta1.LabelMode: "user", v1beta1.LabelRole: "agent", v1beta1.LabelOSSKU: lo.Ternary(class.ImageFamily == "AzureLinux", "AzureLinux", "Ubuntu"),
		v1beta1.LabelFIPS: lo.Ternary(class.FIPSMode == "FIPS", "true", ""),
	}, []string{""}))
}

// resources follows AKS's reservations since 1.29:
//
//	CPU:    100m of 2 cores, 140m of 4, and 10m of each further one
//	memory: min(20 MiB × maxPods + 50 MiB, a quarter of the nominal), and 100 MiB for eviction
//	disk:   a tenth for eviction
func (m *Market) resources(s Size, class *v1beta1.AKSNodeClassSpec) (capacity, allocatable corev1.ResourceList) {
	pods, nominal, disk := int64(cmp.Or(class.MaxPods, m.MaxPods)), s.MemoryGiB*1024, int64(DiskGB(class))*1e9
	memory := int64(nominal * (1 - m.Overhead))
	list := func(millicores, mebibytes, diskBytes int64) corev1.ResourceList {
		all := corev1.ResourceList{
			corev1.ResourceCPU: *resource.NewMilliQuantity(millicores, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
			corev1.ResourceEphemeralStorage: *resource.NewQuantity(diskBytes, resource.DecimalSI), corev1.ResourcePods: *resource.NewQuantity(pods, resource.DecimalSI),
		}
		if s.GPUs > 0 {
			all[corev1.ResourceName(s.gpuMaker()+".com/gpu")] = *resource.NewQuantity(s.GPUs, resource.DecimalSI)
		}
		return all
	}
	reservedCPU := 60 + 20*min(s.CPUs, 4) + 10*max(s.CPUs-4, 0)
	return list(1000*s.CPUs, memory, disk), list(1000*s.CPUs-reservedCPU, memory-min(20*pods+50, int64(nominal/4))-100, disk/10*9)
}

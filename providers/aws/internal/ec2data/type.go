// Package ec2data holds facts about EC2 instance types: what DescribeInstanceTypes says of
// them, and an embedded table with list prices and the figures that no API returns.
package ec2data

import (
	"cmp"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
)

// Type is one instance type. Fields hold EC2's own spelling; a zero stands for an absent fact.
// Each field is a column of the table, in this order.
type Type struct {
	Name string `csv:"name"`
	// Price is the Linux on-demand list price, in dollars an hour.
	Price float64 `csv:"price"`
	// Zones are where the type is sold.
	Zones        []string `csv:"zones"`
	UsageClasses []string `csv:"usage_classes"`

	Architecture    string   `csv:"architecture"`
	VCPUs           int      `csv:"vcpus"`
	MemoryMiB       int      `csv:"memory_mib"`
	CPUManufacturer string   `csv:"cpu_manufacturer"`
	ClockMHz        int      `csv:"clock_mhz"`
	CPUFeatures     []string `csv:"cpu_features"`
	// Hypervisor is empty on bare metal.
	Hypervisor string `csv:"hypervisor"`

	LocalDiskGB int    `csv:"local_disk_gb"`
	LocalNVMe   string `csv:"local_nvme"`

	EBSOptimized       string `csv:"ebs_optimized"`
	EBSMbps            int    `csv:"ebs_mbps"`
	EBSAttachments     int    `csv:"ebs_attachments"`
	EBSAttachmentLimit string `csv:"ebs_attachment_limit"`

	// CardInterfaces is the most network interfaces that each network card takes.
	CardInterfaces      []int  `csv:"card_interfaces"`
	DefaultCard         int    `csv:"default_card"`
	IPv4PerInterface    int    `csv:"ipv4_per_interface"`
	ENA                 string `csv:"ena"`
	EFAs                int    `csv:"efas"`
	EncryptionInTransit bool   `csv:"encryption_in_transit"`
	NetworkMbps         int    `csv:"network_mbps"`
	// PodENIs is the limit of branch interfaces, for security groups per pod.
	PodENIs int `csv:"pod_enis"`

	GPUName         string `csv:"gpu_name"`
	GPUManufacturer string `csv:"gpu_manufacturer"`
	GPUs            int    `csv:"gpus"`
	GPUMemoryMiB    int    `csv:"gpu_memory_mib"`

	AcceleratorName         string `csv:"accelerator_name"`
	AcceleratorManufacturer string `csv:"accelerator_manufacturer"`
	Accelerators            int    `csv:"accelerators"`
	// NeuronCores is the number of cores in one accelerator, if it is a Neuron device.
	NeuronCores int `csv:"neuron_cores"`

	PlacementStrategies []string `csv:"placement_strategies"`
}

// FromAPI converts EC2's description. It reports false for a type that cannot be a node,
// such as a Mac. Price, Zones and PodENIs are left for the caller.
func FromAPI(info *types.InstanceTypeInfo) (Type, bool) {
	cpu := lo.FromPtr(info.ProcessorInfo)
	architecture, ok := lo.Find(cpu.SupportedArchitectures, func(a types.ArchitectureType) bool {
		return a == types.ArchitectureTypeX8664 || a == types.ArchitectureTypeArm64
	})
	if !ok {
		return Type{}, false
	}
	disks, ebs := lo.FromPtr(info.InstanceStorageInfo), lo.FromPtr(info.EbsInfo)
	t := Type{
		Name:                string(info.InstanceType),
		UsageClasses:        words(info.SupportedUsageClasses),
		Architecture:        string(architecture),
		VCPUs:               number(lo.FromPtr(info.VCpuInfo).DefaultVCpus),
		MemoryMiB:           number(lo.FromPtr(info.MemoryInfo).SizeInMiB),
		CPUManufacturer:     aws.ToString(cpu.Manufacturer),
		ClockMHz:            thousandths(aws.ToFloat64(cpu.SustainedClockSpeedInGhz)),
		CPUFeatures:         words(cpu.SupportedFeatures),
		Hypervisor:          string(info.Hypervisor),
		LocalDiskGB:         number(disks.TotalSizeInGB),
		LocalNVMe:           string(disks.NvmeSupport),
		EBSOptimized:        string(ebs.EbsOptimizedSupport),
		EBSMbps:             number(lo.FromPtr(ebs.EbsOptimizedInfo).MaximumBandwidthInMbps),
		EBSAttachments:      number(ebs.MaximumEbsAttachments),
		EBSAttachmentLimit:  string(ebs.AttachmentLimitType),
		PlacementStrategies: words(lo.FromPtr(info.PlacementGroupInfo).SupportedStrategies),
	}
	t.readNetwork(lo.FromPtr(info.NetworkInfo))
	t.readDevices(info)
	return t, true
}

func (t *Type) readNetwork(network types.NetworkInfo) {
	cards := slices.SortedFunc(slices.Values(network.NetworkCards), func(a, b types.NetworkCardInfo) int {
		return cmp.Compare(number(a.NetworkCardIndex), number(b.NetworkCardIndex))
	})
	for _, card := range cards {
		t.CardInterfaces = append(t.CardInterfaces, number(card.MaximumNetworkInterfaces))
		t.NetworkMbps += thousandths(aws.ToFloat64(card.BaselineBandwidthInGbps))
	}
	t.DefaultCard = number(network.DefaultNetworkCardIndex)
	t.IPv4PerInterface = number(network.Ipv4AddressesPerInterface)
	t.ENA = string(network.EnaSupport)
	t.EFAs = number(lo.FromPtr(network.EfaInfo).MaximumEfaInterfaces)
	t.EncryptionInTransit = aws.ToBool(network.EncryptionInTransitSupported)
}

// readDevices keeps a type's devices when they are all of one model, as on every type so far.
func (t *Type) readDevices(info *types.InstanceTypeInfo) {
	if gpus := lo.FromPtr(info.GpuInfo).Gpus; len(gpus) == 1 {
		t.GPUName, t.GPUManufacturer = aws.ToString(gpus[0].Name), aws.ToString(gpus[0].Manufacturer)
		t.GPUs, t.GPUMemoryMiB = number(gpus[0].Count), number(lo.FromPtr(gpus[0].MemoryInfo).SizeInMiB)
	}
	if neurons := lo.FromPtr(info.NeuronInfo).NeuronDevices; len(neurons) == 1 {
		t.AcceleratorName, t.AcceleratorManufacturer = aws.ToString(neurons[0].Name), "AWS"
		t.Accelerators, t.NeuronCores = number(neurons[0].Count), number(lo.FromPtr(neurons[0].CoreInfo).Count)
	} else if others := lo.FromPtr(info.InferenceAcceleratorInfo).Accelerators; len(others) == 1 {
		t.AcceleratorName, t.AcceleratorManufacturer = aws.ToString(others[0].Name), aws.ToString(others[0].Manufacturer)
		t.Accelerators = number(others[0].Count)
	}
}

// KeepUnpublished copies from an older record the two figures that EC2's API does not give
// reliably: the branch interface limit and the documented network bandwidth.
func (t *Type) KeepUnpublished(known *Type) {
	t.PodENIs, t.NetworkMbps = known.PodENIs, known.NetworkMbps
}

// Interfaces returns how many network interfaces a card takes, or 0 if there is no such card.
func (t *Type) Interfaces(card int) int {
	if card < 0 || card >= len(t.CardInterfaces) {
		return 0
	}
	return t.CardInterfaces[card]
}

func number[T int32 | int64](p *T) int { return int(lo.FromPtr(p)) }

func thousandths(f float64) int { return int(math.Round(f * 1000)) }

func words[T ~string](values []T) []string {
	var out []string
	for _, v := range values {
		out = append(out, string(v))
	}
	slices.Sort(out)
	return out
}

package awssim

import "github.com/samber/lo"

type typeInfo struct {
	Name           string   `xml:"instanceType"`
	UsageClasses   []string `xml:"supportedUsageClasses>item"`
	Virtualization string   `xml:"supportedVirtualizationTypes>item"`
	BareMetal      bool     `xml:"bareMetal"`
	Hypervisor     string   `xml:"hypervisor,omitempty"`
	VCPUs          int      `xml:"vCpuInfo>defaultVCpus"`
	MemoryMiB      int      `xml:"memoryInfo>sizeInMiB"`
	Placement      []string `xml:"placementGroupInfo>supportedStrategies>item"`

	Processor    processorInfo `xml:"processorInfo"`
	EBS          ebsInfo       `xml:"ebsInfo"`
	Network      networkInfo   `xml:"networkInfo"`
	Disks        *diskInfo     `xml:"instanceStorageInfo"`
	GPU          *deviceInfo   `xml:"gpuInfo>gpus>item"`
	Neuron       *deviceInfo   `xml:"neuronInfo>neuronDevices>item"`
	Accelerators *deviceInfo   `xml:"inferenceAcceleratorInfo>accelerators>member"`
}

type processorInfo struct {
	Architecture string   `xml:"supportedArchitectures>item"`
	Manufacturer string   `xml:"manufacturer,omitempty"`
	ClockGHz     float64  `xml:"sustainedClockSpeedInGhz,omitempty"`
	Features     []string `xml:"supportedFeatures>item"`
}

type ebsInfo struct {
	Optimized       string `xml:"ebsOptimizedSupport,omitempty"`
	Mbps            int    `xml:"ebsOptimizedInfo>maximumBandwidthInMbps,omitempty"`
	Attachments     int    `xml:"maximumEbsAttachments,omitempty"`
	AttachmentLimit string `xml:"attachmentLimitType,omitempty"`
}

type networkInfo struct {
	Cards       []cardInfo `xml:"networkCards>item"`
	DefaultCard int        `xml:"defaultNetworkCardIndex"`
	Addresses   int        `xml:"ipv4AddressesPerInterface"`
	ENA         string     `xml:"enaSupport,omitempty"`
	EFAs        int        `xml:"efaInfo>maximumEfaInterfaces,omitempty"`
	Encryption  bool       `xml:"encryptionInTransitSupported"`
}

type cardInfo struct {
	Index      int     `xml:"networkCardIndex"`
	Interfaces string  `xml:"maximumNetworkInterfaces"`
	Gbps       float64 `xml:"baselineBandwidthInGbps"`
}

type diskInfo struct {
	GB   int    `xml:"totalSizeInGB"`
	NVMe string `xml:"nvmeSupport,omitempty"`
}

type deviceInfo struct {
	Name         string `xml:"name"`
	Manufacturer string `xml:"manufacturer"`
	Count        int    `xml:"count"`
	MemoryMiB    int    `xml:"memoryInfo>sizeInMiB,omitempty"`
	Cores        int    `xml:"coreInfo>count,omitempty"`
}

func renderType(t instanceType) typeInfo {
	cards := t.list("card_interfaces")
	info := typeInfo{
		Name: t["name"], UsageClasses: t.list("usage_classes"), Virtualization: "hvm",
		BareMetal: t["hypervisor"] == "", Hypervisor: t["hypervisor"],
		VCPUs: t.number("vcpus"), MemoryMiB: t.number("memory_mib"), Placement: t.list("placement_strategies"),
		Processor: processorInfo{t["architecture"], t["cpu_manufacturer"], t.float("clock_mhz") / 1000, t.list("cpu_features")},
		EBS:       ebsInfo{t["ebs_optimized"], t.number("ebs_mbps"), t.number("ebs_attachments"), t["ebs_attachment_limit"]},
		Network: networkInfo{
			Cards: lo.Map(cards, func(interfaces string, i int) cardInfo {
				return cardInfo{i, interfaces, t.float("network_mbps") / 1000 / float64(len(cards))}
			}),
			DefaultCard: t.number("default_card"), Addresses: t.number("ipv4_per_interface"),
			ENA: t["ena"], EFAs: t.number("efas"), Encryption: t["encryption_in_transit"] == "true",
		},
	}
	if gb := t.number("local_disk_gb"); gb > 0 {
		info.Disks = &diskInfo{gb, t["local_nvme"]}
	}
	if t["gpu_name"] != "" {
		info.GPU = &deviceInfo{Name: t["gpu_name"], Manufacturer: t["gpu_manufacturer"], Count: t.number("gpus"), MemoryMiB: t.number("gpu_memory_mib")}
	}
	accelerator := &deviceInfo{Name: t["accelerator_name"], Manufacturer: t["accelerator_manufacturer"], Count: t.number("accelerators"), Cores: t.number("neuron_cores")}
	if accelerator.Cores > 0 {
		info.Neuron = accelerator
	} else if accelerator.Name != "" {
		info.Accelerators = accelerator
	}
	return info
}

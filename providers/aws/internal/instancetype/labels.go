package instancetype

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/ec2data"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
)

// LabelKeys returns the label keys that AWS adds to those of every cloud.
func LabelKeys() cloudprovider.Labels {
	return cloudprovider.Labels{
		WellKnown: []string{
			awsv1.LabelNodeClass, awsv1.LabelZoneID,
			awsv1.LabelInstanceFamily, awsv1.LabelInstanceSize, awsv1.LabelInstanceCategory, awsv1.LabelInstanceGeneration,
			awsv1.LabelInstanceCapabilityFlex, awsv1.LabelInstanceCPU, awsv1.LabelInstanceCPUManufacturer,
			awsv1.LabelInstanceCPUClockSpeed, awsv1.LabelInstanceMemory, awsv1.LabelInstanceHypervisor,
			awsv1.LabelInstanceEncryptionInTransit, awsv1.LabelInstanceLocalNVMe, awsv1.LabelInstanceEBSBandwidth,
			awsv1.LabelInstanceNetworkBandwidth, awsv1.LabelInstanceTenancy,
			awsv1.LabelInstanceGPUName, awsv1.LabelInstanceGPUManufacturer, awsv1.LabelInstanceGPUCount, awsv1.LabelInstanceGPUMemory,
			awsv1.LabelInstanceAcceleratorName, awsv1.LabelInstanceAcceleratorManufacturer, awsv1.LabelInstanceAcceleratorCount,
			awsv1.LabelCapacityReservationID, awsv1.LabelCapacityReservationType, awsv1.LabelCapacityReservationInterruptible,
			awsv1.LabelPlacementGroupID, awsv1.LabelPlacementGroupPartition,
		},
		Aliases:           map[string]string{"topology.ebs.csi.aws.com/zone": corev1.LabelTopologyZone},
		RestrictedDomains: []string{awsv1.Group},
	}
}

// typeName matches the category and generation, as in m7i, inf2 and u-6tb1.
var typeName = regexp.MustCompile(`^([a-z]+)(?:-[0-9]+tb)?([0-9]+)`)

func labelsOf(t *ec2data.Type, f family.Family) map[string]string {
	typeFamily, size, _ := strings.Cut(t.Name, ".")
	labels := make(map[string]string, 24)
	labels[corev1.LabelInstanceTypeStable] = t.Name
	labels[corev1.LabelArchStable] = lo.Ternary(t.Architecture == "x86_64", "amd64", t.Architecture)
	labels[corev1.LabelOSStable] = string(corev1.Linux)
	labels[awsv1.LabelInstanceFamily] = typeFamily
	labels[awsv1.LabelInstanceSize] = size
	labels[awsv1.LabelInstanceCapabilityFlex] = strconv.FormatBool(strings.Contains(typeFamily, "-flex"))
	labels[awsv1.LabelInstanceCPU] = strconv.Itoa(t.VCPUs)
	labels[awsv1.LabelInstanceCPUClockSpeed] = strconv.Itoa(t.ClockMHz)
	labels[awsv1.LabelInstanceMemory] = strconv.Itoa(t.MemoryMiB)
	labels[awsv1.LabelInstanceHypervisor] = t.Hypervisor
	labels[awsv1.LabelInstanceEncryptionInTransit] = strconv.FormatBool(t.EncryptionInTransit)
	if f.WindowsBuild != "" {
		labels[corev1.LabelOSStable], labels[corev1.LabelWindowsBuild] = string(corev1.Windows), f.WindowsBuild
	}
	if parts := typeName.FindStringSubmatch(typeFamily); parts != nil {
		labels[awsv1.LabelInstanceCategory], labels[awsv1.LabelInstanceGeneration] = parts[1], parts[2]
	}
	if t.CPUManufacturer != "" {
		labels[awsv1.LabelInstanceCPUManufacturer] = slug(t.CPUManufacturer)
	}
	if t.LocalDiskGB > 0 && t.LocalNVMe != "unsupported" {
		labels[awsv1.LabelInstanceLocalNVMe] = strconv.Itoa(t.LocalDiskGB)
	}
	if t.EBSMbps > 0 && t.EBSOptimized == "default" {
		labels[awsv1.LabelInstanceEBSBandwidth] = strconv.Itoa(t.EBSMbps)
	}
	if t.NetworkMbps > 0 {
		labels[awsv1.LabelInstanceNetworkBandwidth] = strconv.Itoa(t.NetworkMbps)
	}
	if t.GPUName != "" {
		labels[awsv1.LabelInstanceGPUName] = slug(t.GPUName)
		labels[awsv1.LabelInstanceGPUManufacturer] = slug(t.GPUManufacturer)
		labels[awsv1.LabelInstanceGPUCount] = strconv.Itoa(t.GPUs)
		labels[awsv1.LabelInstanceGPUMemory] = strconv.Itoa(t.GPUMemoryMiB)
	}
	if t.AcceleratorName != "" {
		labels[awsv1.LabelInstanceAcceleratorName] = slug(t.AcceleratorName)
		labels[awsv1.LabelInstanceAcceleratorManufacturer] = slug(t.AcceleratorManufacturer)
		labels[awsv1.LabelInstanceAcceleratorCount] = strconv.Itoa(t.Accelerators)
	}
	return labels
}

func slug(name string) string { return strings.ReplaceAll(strings.ToLower(name), " ", "-") }

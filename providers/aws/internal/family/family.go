// Package family holds what differs between the image families: disks, pod limits and the operating system.
package family

import (
	"strings"

	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/amount"
)

// Family is how one kind of image sizes a node.
type Family struct {
	Name awsv1.AMIFamily
	// WindowsBuild is empty for Linux.
	WindowsBuild string
	// DefaultPods is the pod limit; 0 means as many as the network interfaces have addresses for.
	DefaultPods int
	// ReservesByInterfaces means that reserved memory follows the interfaces' pod limit, whatever maxPods says.
	ReservesByInterfaces bool
	IgnoresPodsPerCore   bool
	// DataDevice holds ephemeral storage. If empty, the last mapping does.
	DataDevice string
	// SystemDevice, if set, holds only the operating system, whatever a mapping's rootVolume says.
	SystemDevice string

	defaultDisks []awsv1.BlockDeviceMapping
}

var families = []Family{
	{Name: awsv1.AMIFamilyAL2, ReservesByInterfaces: true, DataDevice: "/dev/xvda", defaultDisks: disk("/dev/xvda", "20Gi")},
	{Name: awsv1.AMIFamilyAL2023, ReservesByInterfaces: true, DataDevice: "/dev/xvda", defaultDisks: disk("/dev/xvda", "20Gi")},
	{
		Name: awsv1.AMIFamilyBottlerocket, IgnoresPodsPerCore: true, DataDevice: "/dev/xvdb", SystemDevice: "/dev/xvda",
		defaultDisks: append(disk("/dev/xvda", "4Gi"), disk("/dev/xvdb", "20Gi")...),
	},
	windows(awsv1.AMIFamilyWindows2019, "10.0.17763"),
	windows(awsv1.AMIFamilyWindows2022, "10.0.20348"),
	windows(awsv1.AMIFamilyWindows2025, "10.0.26100"),
}

func windows(name awsv1.AMIFamily, build string) Family {
	return Family{Name: name, WindowsBuild: build, DefaultPods: 110, DataDevice: "/dev/sda1", defaultDisks: disk("/dev/sda1", "50Gi")}
}

func disk(device, size string) []awsv1.BlockDeviceMapping {
	return []awsv1.BlockDeviceMapping{{DeviceName: device, EBS: &awsv1.BlockDevice{VolumeSize: size, VolumeType: "gp3", Encrypted: new(true)}}}
}

// Of returns the class's family: amiFamily, else that of its alias, else Custom.
func Of(spec *awsv1.EC2NodeClassSpec) Family {
	name := string(spec.AMIFamily)
	if name == "" {
		name, _ = Alias(spec)
	}
	return Named(name)
}

// Named returns the family of that name in any case, else Custom.
func Named(name string) Family {
	for _, f := range families {
		if strings.EqualFold(string(f.Name), name) {
			return f
		}
	}
	return Family{Name: awsv1.AMIFamilyCustom, ReservesByInterfaces: true}
}

// Windows returns the family of a Windows build, or Windows2022 if there is none.
func Windows(build string) Family {
	return lo.FindOrElse(families, Named(string(awsv1.AMIFamilyWindows2022)), func(f Family) bool { return build != "" && f.WindowsBuild == build })
}

// Alias returns the two parts of the class's alias, which are empty if it has none.
func Alias(spec *awsv1.EC2NodeClassSpec) (name, version string) {
	if len(spec.AMISelectorTerms) > 0 {
		name, version, _ = strings.Cut(spec.AMISelectorTerms[0].Alias, "@")
	}
	return name, version
}

// Disks returns the mappings that the class's nodes are launched with. With none, the image's own apply.
func Disks(spec *awsv1.EC2NodeClassSpec) []awsv1.BlockDeviceMapping {
	if len(spec.BlockDeviceMappings) > 0 {
		return spec.BlockDeviceMappings
	}
	return Of(spec).defaultDisks
}

// assumedDiskBytes stands for a disk whose size only the image or a snapshot knows.
const assumedDiskBytes = 20 << 30

// diskBytes returns the size that a mapping states, or 0.
func diskBytes(mapping awsv1.BlockDeviceMapping) int64 {
	if mapping.EBS == nil {
		return 0
	}
	size, err := amount.Parse(mapping.EBS.VolumeSize)
	if err != nil {
		return 0
	}
	return size.Value()
}

// DiskGiB returns the size that a mapping states, rounded up as EC2 needs it, or 0.
func DiskGiB(mapping awsv1.BlockDeviceMapping) int64 { return (diskBytes(mapping) + 1<<30 - 1) >> 30 }

// DataDiskBytes returns the size of the EBS volume that holds ephemeral storage.
func DataDiskBytes(spec *awsv1.EC2NodeClassSpec) int64 {
	f, mappings := Of(spec), spec.BlockDeviceMappings
	for _, m := range mappings {
		if m.RootVolume && diskBytes(m) > 0 && (f.SystemDevice == "" || m.DeviceName != f.SystemDevice) {
			return diskBytes(m)
		}
	}
	if f.DataDevice == "" && len(mappings) > 0 && diskBytes(mappings[len(mappings)-1]) > 0 {
		return diskBytes(mappings[len(mappings)-1])
	}
	for _, candidates := range [][]awsv1.BlockDeviceMapping{mappings, f.defaultDisks} {
		for _, m := range candidates {
			if m.DeviceName == f.DataDevice && diskBytes(m) > 0 {
				return diskBytes(m)
			}
		}
	}
	return assumedDiskBytes
}

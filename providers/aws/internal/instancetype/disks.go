package instancetype

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/ec2data"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
)

const (
	ebsDriver     = "ebs.csi.aws.com"
	hoursPerMonth = 730
	// assumedGiB is priced for a disk whose size only the image or a snapshot knows.
	assumedGiB = 20
)

// ebsRate is a volume type's list price in us-east-1, in dollars a month.
type ebsRate struct {
	perGiB, perMiBps float64
	freeMiBps        int64
	// iops is in rising order.
	iops []tier
}

// tier is the price of each unit beyond a number, up to the next tier.
type tier struct {
	beyond int64
	price  float64
}

func (r ebsRate) ofIOPS(n int64) (total float64) {
	for _, t := range slices.Backward(r.iops) {
		total, n = total+t.price*float64(max(n-t.beyond, 0)), min(n, t.beyond)
	}
	return total
}

var ebsRates = map[string]ebsRate{
	"gp3":      {perGiB: 0.08, perMiBps: 0.04, freeMiBps: 125, iops: []tier{{3000, 0.005}}},
	"gp2":      {perGiB: 0.10},
	"io1":      {perGiB: 0.125, iops: []tier{{0, 0.065}}},
	"io2":      {perGiB: 0.125, iops: []tier{{0, 0.065}, {32000, 0.046}, {64000, 0.032}}},
	"st1":      {perGiB: 0.045},
	"sc1":      {perGiB: 0.015},
	"standard": {perGiB: 0.05},
}

// diskPrice returns the hourly price of the volumes that come with each of the class's nodes.
func diskPrice(spec *awsv1.EC2NodeClassSpec) float64 {
	disks := family.Disks(spec)
	if len(disks) == 0 {
		return assumedGiB * ebsRates["gp3"].perGiB / hoursPerMonth
	}
	return lo.SumBy(disks, func(disk awsv1.BlockDeviceMapping) float64 {
		if disk.EBS == nil {
			return 0
		}
		rate := ebsRates[cmp.Or(disk.EBS.VolumeType, "gp2")]
		return rate.perGiB*float64(cmp.Or(family.DiskGiB(disk), assumedGiB)) + rate.ofIOPS(lo.FromPtr(disk.EBS.IOPS)) +
			rate.perMiBps*float64(max(lo.FromPtr(disk.EBS.Throughput)-rate.freeMiBps, 0))
	}) / hoursPerMonth
}

// volumeLimits returns how many more volumes a node is sure to be able to attach. EC2's figure
// already allows for local disks and the first network interface. Where Nitro shares the limit
// with further interfaces, the VPC CNI may come to attach them all.
func volumeLimits(t *ec2data.Type, ownDisks int) map[string]int32 {
	if t.EBSAttachments == 0 {
		return nil
	}
	limit := t.EBSAttachments - max(ownDisks, 1)
	if t.EBSAttachmentLimit == "shared" && t.Hypervisor != "xen" {
		limit -= t.Interfaces(t.DefaultCard) - 1
	}
	return map[string]int32{ebsDriver: int32(max(limit, 1))}
}

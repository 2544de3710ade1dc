package instancetype_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instancetype"
)

// These hold without the reference catalogue. A name with no value must be absent.
var _ = DescribeTable("An instance type's labels", func(name, labels string) {
	got := byName(instancetype.Offline(fake.Class("")))[name].Labels
	for pair := range strings.FieldsSeq(labels) {
		if key, value, present := strings.Cut("karpenter.k8s.aws/instance-"+pair, "="); present {
			Expect(got).To(HaveKeyWithValue(key, value))
		} else {
			Expect(got).NotTo(HaveKey(key))
		}
	}
},
	Entry("tell of GPUs and disks", "g5.12xlarge", `family=g5 size=12xlarge category=g generation=5 cpu=48 memory=196608 cpu-manufacturer=amd
		cpu-sustained-clock-speed-mhz=3300 hypervisor=nitro encryption-in-transit-supported=true local-nvme=3800 ebs-bandwidth=16000
		network-bandwidth=40000 gpu-name=a10g gpu-manufacturer=nvidia gpu-count=4 gpu-memory=22888 capability-flex=false accelerator-name`),
	Entry("tell of accelerators", "inf2.xlarge", "category=inf generation=2 accelerator-name=inferentia2 accelerator-manufacturer=aws accelerator-count=1 gpu-count"),
	Entry("have no spaces", "g4ad.xlarge", "gpu-name=radeon-pro-v520"),
	Entry("skip a memory size in the name", "u-6tb1.56xlarge", "category=u generation=1"),
	Entry("mark flex types", "m7i-flex.large", "capability-flex=true"),
	Entry("give metal an empty hypervisor", "m5.metal", "hypervisor="),
	Entry("leave out what an old type lacks, and keep its documented bandwidth", "c3.8xlarge", "local-nvme ebs-bandwidth network-bandwidth=10000"),
)

var _ = DescribeTable("A device is offered under its maker's resource", func(name string, resource corev1.ResourceName, count int) {
	amount := byName(instancetype.Offline(fake.Class("")))[name].Capacity[resource]
	Expect(amount.Value()).To(BeEquivalentTo(count))
},
	Entry("by AMD", "g4ad.xlarge", corev1.ResourceName("amd.com/gpu"), 1),
	Entry("by Habana", "dl1.24xlarge", corev1.ResourceName("habana.ai/gaudi"), 8),
)

var _ = It("A class with nested virtualization has only the types that support it", func() {
	Expect(byName(instancetype.Offline(fake.Class("cpuOptions: {nestedVirtualization: enabled}")))).NotTo(HaveKey("m5.large"))
})

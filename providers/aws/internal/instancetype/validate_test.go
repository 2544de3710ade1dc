package instancetype_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instancetype"
)

var _ = DescribeTable("A kubelet setting that no node can be sized by is refused",
	func(kubelet, field string) {
		var spec awsv1.EC2NodeClassSpec
		Expect(yaml.UnmarshalStrict([]byte("kubelet: "+kubelet), &spec)).To(Succeed())
		Expect(instancetype.Validate(&spec)).To(MatchError(HavePrefix("spec.kubelet." + field)))
	},
	Entry("when it is too minute to parse", `{kubeReserved: {cpu: "1e-999999999"}}`, "kubeReserved.cpu"),
	Entry("when it is too vast to subtract", `{systemReserved: {memory: "1e999999999"}}`, "systemReserved.memory"),
	Entry("when it would overflow", `{evictionHard: {memory.available: "1e30"}}`, "evictionHard[memory.available]"),
	Entry("when it would add to the node", `{kubeReserved: {memory: "-1Gi"}}`, "kubeReserved.memory"),
	Entry("when it is no percentage", `{evictionHard: {nodefs.available: "NaN%"}}`, "evictionHard[nodefs.available]"),
	Entry("when it is a negative count", `{maxPods: -1}`, "maxPods"),
)

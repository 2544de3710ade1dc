package validate_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/validate"
)

func TestValidate(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Validation")
}

var _ = DescribeTable("validating a pool after admission",
	func(template, fault string) {
		var pool v1.NodePool
		Expect(yaml.UnmarshalStrict([]byte(template), &pool.Spec.Template)).To(Succeed())
		if fault == "" {
			Expect(validate.Pool(&pool, nil)).To(Succeed())
		} else {
			Expect(validate.Pool(&pool, nil)).To(MatchError(ContainSubstring(fault)))
		}
	},
	Entry("refuses a malformed label key", "metadata: {labels: {a b: c}}", "labels[a b]"),
	Entry("refuses a malformed requirement value", "spec: {requirements: [{key: a, operator: In, values: [b c]}]}", "requirements[0].values[0]"),
	Entry("refuses a malformed annotation key", "metadata: {annotations: {a b: c}}", "annotations[a b]"),
	Entry("refuses a class name that no label can hold", "spec: {nodeClassRef: {name: "+strings.Repeat("a", 64)+"}}", "nodeClassRef.name"),
	Entry("refuses an unknown operator", "spec: {requirements: [{key: a, operator: Equals}]}", "requirements[0].operator"),
	Entry("refuses a comparison with a word", "spec: {requirements: [{key: a, operator: Gt, values: [b]}]}", "requirements[0].values"),
	Entry("refuses a negative minValues", "spec: {requirements: [{key: a, operator: Exists, minValues: -1}]}", "requirements[0].minValues"),
	Entry("refuses an unknown effect", "spec: {taints: [{key: a, effect: Never}]}", "taints[0].effect"),
	Entry("refuses a life in days", "spec: {expireAfter: 30d}", "expireAfter"),
	Entry("refuses a long taint key", "spec: {taints: [{effect: NoSchedule, key: "+strings.Repeat("a", 64)+"}]}", "taints[0].key"),
	Entry("refuses a taint that is also a startup taint",
		"spec: {taints: [{key: a, effect: NoSchedule}], startupTaints: [{key: a, value: b, effect: NoSchedule}]}", "startupTaints[0]: Duplicate"),
	Entry("takes one key with two effects", "spec: {taints: [{key: a, effect: NoSchedule}, {key: a, effect: NoExecute}]}", ""),
	Entry("refuses only unknown capacity types", "spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [ondemand]}]}", "at least 1"),
	Entry("takes an unknown capacity type beside a known one", "spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [x, spot]}]}", ""),
	Entry("refuses fewer known capacity types than minValues",
		"spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [x, spot, spot], minValues: 2}]}", "at least 2"),
)

var _ = It("judges a pool's capacity types by those that its provider sells", func() {
	var pool v1.NodePool
	pool.Spec.Template.Spec.Requirements = []v1.Requirement{{Key: v1.LabelCapacityType, Operator: "In", Values: []string{"leased"}}}
	Expect(validate.Pool(&pool, []string{"leased", "borrowed"})).To(Succeed())
	Expect(validate.Pool(&pool, []string{"owned"})).To(MatchError(ContainSubstring(`at least 1 of ["owned"]`)))
})

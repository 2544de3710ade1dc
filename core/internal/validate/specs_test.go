package validate_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/validate"
)

// blame matches an error that names the field, or no error if there is none.
func blame(field string) types.GomegaMatcher {
	if field == "" {
		return Succeed()
	}
	return MatchError(ContainSubstring(field))
}

var _ = DescribeTable("validating an overlay",
	func(spec, field string) {
		var overlay v1alpha1.NodeOverlay
		Expect(yaml.UnmarshalStrict([]byte(spec), &overlay.Spec)).To(Succeed())
		Expect(validate.Overlay(&overlay)).To(blame(field))
	},
	Entry("accepts a discount and a device", `{requirements: [{key: a, operator: In, values: [b]}], priceAdjustment: "-10%", capacity: {example.com/fuse: 1}}`, ""),
	Entry("refuses In without values", `{requirements: [{key: a, operator: In}]}`, "requirements[0].values"),
	Entry("refuses a price that is no number", `{price: NaN}`, "spec.price"),
	Entry("refuses a vast adjustment", `{priceAdjustment: "+1e10"}`, "spec.priceAdjustment"),
	Entry("refuses negative capacity", `{capacity: {example.com/fuse: -1}}`, "capacity[example.com/fuse]"),
)

var _ = DescribeTable("validating a buffer",
	func(spec, field string) {
		var buffer v1beta1.CapacityBuffer
		Expect(yaml.UnmarshalStrict([]byte(spec), &buffer.Spec)).To(Succeed())
		Expect(validate.Buffer(&buffer)).To(blame(field))
	},
	Entry("accepts a share of a Deployment", `{scalableRef: {apiGroup: apps, kind: Deployment, name: web}, percentage: 10}`, ""),
	Entry("refuses another strategy", `{podTemplateRef: {name: a}, replicas: 1, provisioningStrategy: standby}`, "provisioningStrategy"),
	Entry("refuses another group", `{scalableRef: {apiGroup: example.com, kind: Deployment, name: web}, replicas: 1}`, "scalableRef.apiGroup"),
	Entry("refuses another kind", `{scalableRef: {kind: Job, name: web}, replicas: 1}`, "scalableRef.kind"),
	Entry("refuses one without a shape", `{replicas: 1}`, "podTemplateRef"),
	Entry("refuses one without a number", `{podTemplateRef: {name: a}}`, "spec.replicas"),
	Entry("refuses a negative share", `{podTemplateRef: {name: a}, percentage: -1}`, "spec.percentage"),
	Entry("refuses a negative limit", `{podTemplateRef: {name: a}, limits: {cpu: -1}}`, "limits[cpu]"),
)

package apis_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

var _ = DescribeTable("a CapacityBuffer",
	func(ctx SpecContext, refusal, spec string) {
		serial++
		object := &unstructured.Unstructured{}
		lo.Must0(yaml.Unmarshal(fmt.Appendf(nil,
			"{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {namespace: default, name: object-%d}, spec: {%s}}", serial, spec), object))
		admit(ctx, object, refusal)
	},
	Entry("gets the default strategy", "", "podTemplateRef: {name: a}, replicas: 0"),
	Entry("takes limits for a number", "", "podTemplateRef: {name: a}, limits: {memory: 1Gi}"),
	Entry("takes a workload without a group", "", "scalableRef: {kind: Deployment, name: a}, percentage: 150"),
	Entry("needs a number with a template", "needs replicas or limits", "podTemplateRef: {name: a}, percentage: 5"),
	Entry("refuses two sources", "cannot both be set", "podTemplateRef: {name: a}, scalableRef: {kind: Deployment, name: a}, replicas: 1"),
	Entry("needs the workload's kind", "scalableRef.kind", "scalableRef: {name: a}, replicas: 1"),
	Entry("refuses negative replicas", "spec.replicas", "podTemplateRef: {name: a}, replicas: -1"),
	Entry("refuses a negative percentage", "spec.percentage", "scalableRef: {kind: Deployment, name: a}, percentage: -1"),
)

package buffer_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/buffer"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

func TestBuffer(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Buffer")
}

const shape = "template: {spec: {containers: [{resources: {requests: {cpu: 2}}}]}}"

var sources = []runtime.Object{
	Decode[corev1.PodTemplate]("{metadata: {name: web}, " + shape + "}"),
	Decode[corev1.PodTemplate]("metadata: {name: empty}"),
	Decode[appsv1.Deployment]("{metadata: {name: web}, spec: {replicas: 10, " + shape + "}}"),
	Decode[appsv1.StatefulSet]("{metadata: {name: web}, spec: {replicas: 4, " + shape + "}}"),
	Decode[appsv1.ReplicaSet]("{metadata: {name: web}, spec: {" + shape + "}}"),
}

func resolve(spec string) buffer.Resolution {
	b := Decode[v1beta1.CapacityBuffer]("spec: {" + spec + "}")
	source, _ := lo.Find(sources, func(o runtime.Object) bool { return buffer.IsSource(buffer.SourceOf(b), o) })
	return buffer.Resolve(b, source)
}

var _ = DescribeTable("A buffer's placeholders number",
	func(spec string, want int) { Expect(resolve(spec).Placeholders).To(HaveField("Count", want)) },
	Entry("its replicas", "podTemplateRef: {name: web}, replicas: 3", 3),
	Entry("a percentage of its workload, rounded up", "scalableRef: {kind: Deployment, name: web}, percentage: 25", 3),
	Entry("the larger of the two", "scalableRef: {kind: StatefulSet, name: web}, percentage: 50, replicas: 1", 2),
	Entry("no more than its limits hold", "scalableRef: {kind: ReplicaSet, name: web}, replicas: 9, limits: {cpu: 5}", 2),
)

var _ = DescribeTable("A buffer has no placeholders",
	func(spec, reason, message string) {
		Expect(resolve(spec)).To(And(HaveField("Placeholders", BeNil()), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
	},
	Entry("if it is not valid", "replicas: 1", buffer.ResolutionFailed, "podTemplateRef"),
	Entry("without its template", "podTemplateRef: {name: db}, replicas: 1", buffer.PodTemplateNotFound, "db"),
	Entry("without its workload", "scalableRef: {kind: Deployment, name: db}, replicas: 1", buffer.ScalableRefNotFound, "db"),
	Entry("without containers", "podTemplateRef: {name: empty}, replicas: 1", buffer.ResolutionFailed, "no containers"),
	Entry("if nothing bounds them", "podTemplateRef: {name: web}, limits: {memory: 1Gi}", buffer.ResolutionFailed, "none of these resources"),
	Entry("if they would be too many", "podTemplateRef: {name: web}, replicas: 10001", buffer.ResolutionFailed, "the limit is 10000"),
)

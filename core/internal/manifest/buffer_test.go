package manifest_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
)

var _ = Describe("a CapacityBuffer", func() {
	const spare = `{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare}, spec: {podTemplateRef: {name: unit}, replicas: 2}}
---
{apiVersion: v1, kind: PodTemplate, metadata: {name: unit}, template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}}
`
	read := func(text string) (*manifest.Result, error) {
		scheme := runtime.NewScheme()
		lo.Must0(apis.AddToScheme(scheme))
		return manifest.Read(GinkgoT().Context(), []string{"-"}, manifest.Options{CRDs: apis.CRDs(apis.Options{}), Scheme: scheme, Namespace: "shop", Stdin: strings.NewReader(text)})
	}

	It("is read into a namespace with its template, among other projects' kinds of its group", func() {
		Expect(read(spare + "---\n{apiVersion: autoscaling.x-k8s.io/v1, kind: ProvisioningRequest, metadata: {name: a}}")).To(And(
			HaveField("Objects", And(HaveLen(2), HaveEach(HaveField("GetNamespace()", "shop")))), HaveField("Warnings", BeEmpty())))
	})

	DescribeTable("is refused", func(old, replacement, message string) {
		Expect(read(edit(spare, old, replacement))).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry("in another version", "v1beta1", "v1alpha1", `write it as apiVersion "autoscaling.x-k8s.io/v1beta1"`),
		Entry("without a source", "podTemplateRef: {name: unit}, ", "", "CapacityBuffer shop/spare: spec.podTemplateRef: Required"),
		Entry("with a negative limit", "replicas: 2", "limits: {cpu: -1}", "spec.limits[cpu]"),
		Entry("with a bad request in its template", "cpu: 1", "cpu: -1", "PodTemplate shop/unit: template.spec.containers[0]"),
	)
})

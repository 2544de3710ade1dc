package decoding_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/decoding"
)

func TestDecoding(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Decoding")
}

var pod = reflect.TypeFor[corev1.Pod]()

var _ = It("DropUnfit drops and names each value that does not fit, and keeps the rest", func() {
	kept, faults := decoding.DropUnfit([]byte(`{"metadata": {"name": "a", "creationTimestamp": "today"}, "new": [1],
		"spec": {"priority": 2147483648, "overhead": {"cpu": "1e1.5", "memory": "1Gi"}, "containers": [7, {"name": true, "image": "b"}], "volumes": {}}}`), pod)
	Expect(kept).To(MatchJSON(`{"metadata": {"name": "a"}, "new": [1], "spec": {"overhead": {"memory": "1Gi"}, "containers": [{"image": "b"}]}}`))
	Expect(faults).To(HaveExactElements(
		MatchError(`metadata.creationTimestamp: Invalid value: "today": must be a time, such as 2028-03-01T00:00:00Z`),
		MatchError(`spec.priority: Invalid value: 2147483648: must be a whole number (int32)`),
		MatchError(`spec.overhead.cpu: Invalid value: "1e1.5": must be a quantity, such as 500m, 2 or 4Gi`),
		MatchError(`spec.containers[0]: Invalid value: 7: must be a map of names to values`),
		MatchError(`spec.containers[1].name: Invalid value: true: must be a string; put it in quotes`),
		MatchError(`spec.volumes: Invalid value: {}: must be a list`),
	))
})

var _ = DescribeTable("A quantity that would stall arithmetic is refused",
	func(value string) {
		Expect(decoding.CheckQuantities([]byte(`{"spec":{"overhead":{"cpu":`+value+`}}}`), pod)).To(MatchError(HavePrefix("spec.overhead.cpu: Invalid value")))
	},
	Entry("when minute", `"1e-999999999"`),
	Entry("when vast", `"1E+999999999"`),
	Entry("when it is zero", `"0e999999999"`),
	Entry("when negative, with a fraction", `"-.5e1000"`),
	Entry("when its exponent wraps round", `"1e3294967296"`),
	Entry("when it is a bare number", `1e-999999999`),
	Entry("when it has spaces round it", `" 1e999999999 "`),
	Entry("when it has too many digits", `"`+strings.Repeat("9", 41)+`"`),
	Entry("when a later one of its name is sound", `"1e-999999999","cpu":"1"`),
)

var _ = It("Text that only looks like such a quantity passes", func() {
	Expect(decoding.CheckQuantities([]byte(`{"metadata":{"labels":{"commit":"12e45678","n":"1e-9999"}},"spec":{"overhead":{"cpu":"1e999"}}}`), pod)).To(Succeed())
})

var _ = It("Locate names the field behind an error, or else returns that error", func() {
	cause := errors.New("the decoder's own")
	Expect(decoding.Locate([]byte(`{"spec": {"priority": "high"}}`), pod, cause)).To(MatchError(ContainSubstring("spec.priority")))
	Expect(decoding.Locate([]byte(`{"spec": {"priority": 1}}`), pod, cause)).To(MatchError(cause))
})

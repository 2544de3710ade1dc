package requirements_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/requirements"
)

func TestRequirements(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Requirements")
}

var _ = Describe("A set of requirements", func() {
	It("allows everything as its zero value", func() {
		Expect(requirements.Set{}.Allows("shape", "oak")).To(BeTrue())
		Expect(requirements.Set{}.Matches(nil)).To(BeTrue())
	})

	It("holds a label to a requirement on its alias", func() {
		set := requirements.FromAPI([]v1.Requirement{{Key: "SHAPE", Operator: "In", Values: []string{"oak"}}}, strings.ToLower)
		Expect(set.Allows("shape", "oak")).To(BeTrue())
		Expect(set.Allows("shape", "elm")).To(BeFalse())
	})

	It("allows nothing under an unknown operator", func() {
		set := requirements.FromAPI([]v1.Requirement{{Key: "shape", Operator: "Like", Values: []string{"oak"}}}, nil)
		Expect(set.Allows("shape", "oak")).To(BeFalse())
	})
})

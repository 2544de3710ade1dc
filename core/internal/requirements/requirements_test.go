package requirements_test

import (
	"math/rand/v2"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

func TestRequirements(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Requirements")
}

const absent = "(absent)"

var states = []string{absent, "0", "1", "2", "3", "4", "a", "b"}

func allowed(r requirements.Requirement) []string {
	return lo.Filter(states, func(state string, _ int) bool {
		return requirements.Set{"key": r}.Matches(lo.Ternary(state == absent, nil, map[string]string{"key": state}))
	})
}

func unchanged(key string) string { return key }

var _ = DescribeTable("An operator allows",
	func(operator string, values []string, want ...string) {
		Expect(allowed(requirements.New(corev1.NodeSelectorOperator(operator), values...))).To(ConsistOf(want))
	},
	Entry("the listed values for In", "In", []string{"b", "1"}, "1", "b"),
	Entry("other values, and absence, for NotIn", "NotIn", []string{"0", "1", "2", "a"}, absent, "3", "4", "b"),
	Entry("any value for Exists", "Exists", nil, "0", "1", "2", "3", "4", "a", "b"),
	Entry("only absence for DoesNotExist", "DoesNotExist", nil, absent),
	Entry("larger integers for Gt", "Gt", []string{"2"}, "3", "4"),
	Entry("its own bound too for Gte", "Gte", []string{"3"}, "3", "4"),
	Entry("smaller integers for Lt", "Lt", []string{"1"}, "0"),
	Entry("its own bound too for Lte", "Lte", []string{"1"}, "0", "1"),
	Entry("nothing above the largest integer", "Gt", []string{"9223372036854775807"}),
	Entry("nothing for a comparison with a word", "Gt", []string{"two"}),
	Entry("nothing when it is unknown", "Near", []string{"1"}),
)

var _ = Describe("Requirements on one key", func() {
	It("combine to what each allows, survive the API's form, and give an allowed example", func() {
		random := rand.New(rand.NewPCG(1, 1))
		operators := []corev1.NodeSelectorOperator{"In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"}
		for range 3000 {
			var entries []v1.Requirement
			want := states
			for range 1 + random.IntN(3) {
				entry := v1.Requirement{Key: "key", Operator: operators[random.IntN(len(operators))], Values: []string{states[2+random.IntN(4)]}}
				if entry.Operator == "In" || entry.Operator == "NotIn" {
					entry.Values = append(entry.Values, states[1+random.IntN(7)])
				}
				entries, want = append(entries, entry), lo.Intersect(want, allowed(requirements.New(entry.Operator, entry.Values...)))
			}
			set := requirements.FromAPI(entries, unchanged)
			Expect(allowed(set["key"])).To(ConsistOf(want), "%v", entries)
			Expect(allowed(requirements.FromAPI(set.ToAPI(), unchanged)["key"])).To(ConsistOf(want), "%v as %v", entries, set)
			if example, ok := set["key"].Example(); ok {
				Expect(set["key"].Allows(example)).To(BeTrue(), "%v", entries)
			} else {
				Expect(lo.Without(want, absent)).To(BeEmpty(), "%v", entries)
			}
		}
	})

	It("are stored with inclusive bounds and the largest minValues", func() {
		set := requirements.FromAPI([]v1.Requirement{
			{Key: "cpu", Operator: "Gt", Values: []string{"2"}, MinValues: new(2)},
			{Key: "cpu", Operator: "Lt", Values: []string{"17"}, MinValues: new(3)},
		}, unchanged)
		Expect(set.String()).To(Equal("cpu Gte 3, cpu Lte 16"))
		Expect(set.ToAPI()[0].MinValues).To(HaveValue(Equal(3)))
	})
})

var _ = It("A requirement has a list of values only if it allows no others", func() {
	values, isList := requirements.New(corev1.NodeSelectorOpIn, "b", "a").Values()
	Expect(values).To(Equal([]string{"a", "b"}))
	Expect(isList).To(BeTrue())
	_, isList = requirements.New(corev1.NodeSelectorOpNotIn, "a").Values()
	Expect(isList).To(BeFalse())
})

var _ = It("A requirement that allows no value is satisfiable only if the label may be missing", func() {
	Expect(requirements.New(corev1.NodeSelectorOpDoesNotExist).Satisfiable()).To(BeTrue())
	Expect(requirements.New(corev1.NodeSelectorOpIn).Satisfiable()).To(BeFalse())
})

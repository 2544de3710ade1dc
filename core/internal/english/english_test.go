package english_test

import (
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
)

func TestEnglish(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "English")
}

var _ = DescribeTable("A count",
	func(n int, want string) { Expect(english.Count(n, "pod")).To(Equal(want)) },
	Entry("of none is plural", 0, "0 pods"),
	Entry("of one is singular", 1, "1 pod"),
	Entry("separates thousands", 1200, "1,200 pods"),
)

var _ = DescribeTable("A list with a limit of two",
	func(names []string, want string) { Expect(english.List(names, 2)).To(Equal(want)) },
	Entry("may be empty", nil, ""),
	Entry("keeps the order", []string{"b", "a"}, "b, a"),
	Entry("counts the rest", []string{"a", "b", "c"}, "a, b and 1 more"),
	Entry("separates thousands", slices.Repeat([]string{"a"}, 1202), "a, a and 1,200 more"),
)

package vector_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

var _ = DescribeTable("Copies and Fits",
	func(size, free []int64, want int) {
		Expect(vector.Copies(size, free, 10)).To(Equal(want))
		Expect(vector.Fits(size, free)).To(Equal(want > 0))
	},
	Entry("stop at the scarcest resource", []int64{1, 2}, []int64{8, 6}, 3),
	Entry("take an exact fit", []int64{8, 6}, []int64{8, 6}, 1),
	Entry("ignore an overcommitted resource that is not requested", []int64{2, 0}, []int64{4, -1}, 2),
	Entry("fit none into one that is", []int64{2, 1}, []int64{4, -1}, 0),
	Entry("cap an empty request at the limit", []int64{0, 0}, []int64{4, 4}, 10),
)

var _ = It("A vector has the amounts of its dimensions, and of no other resource", func() {
	Expect(vector.Dimensions{"cpu", "pods"}.Of(model.Resources{"pods": 1, "memory": 5})).To(Equal([]int64{0, 1}))
})

var _ = It("AddTimes subtracts for a negative count", func() {
	sum := []int64{10, 1}
	vector.AddTimes(sum, []int64{3, 1}, -2)
	Expect(sum).To(Equal([]int64{4, -1}))
})

package vector

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Dimensions are the resources that a plan counts. Sizes and rooms are indexed alike.
type Dimensions []corev1.ResourceName

// Of returns the amounts as a vector. It leaves out resources that are not among the dimensions.
func (dims Dimensions) Of(amounts model.Resources) []int64 {
	out := make([]int64, len(dims))
	for d, name := range dims {
		out[d] = amounts[name]
	}
	return out
}

// Fits reports whether size fits in room. It ignores resources that are not requested, as kube-scheduler does.
func Fits(size, room []int64) bool {
	for d, need := range size {
		if need > room[d] && need > 0 {
			return false
		}
	}
	return true
}

// Copies reports how many pods of that size fit in free, up to limit.
func Copies(size, free []int64, limit int) int {
	for d, need := range size {
		if need > free[d] && need > 0 {
			return 0
		}
		if need > 0 && limit > 1 {
			limit = int(min(int64(limit), free[d]/need))
		}
	}
	return limit
}

// AddTimes adds times × size to sum.
func AddTimes(sum, size []int64, times int) {
	for d, amount := range size {
		sum[d] += amount * int64(times)
	}
}

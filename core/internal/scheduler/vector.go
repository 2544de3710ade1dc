package scheduler

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// attachPrefix turns a CSI driver's attachment slots into a resource. No real name has a space.
const attachPrefix = "volumes of "

// dimensions are the resources that a plan counts. Sizes and rooms are indexed alike.
type dimensions []corev1.ResourceName

func dimensionsOf(requests []*request, daemons []*model.Daemon) dimensions {
	names := map[corev1.ResourceName]bool{corev1.ResourcePods: true}
	for _, r := range requests {
		for name := range r.class.Requests {
			names[name] = true
		}
		for _, volume := range r.volumes.attachments {
			names[attachResource(volume.driver)] = true
		}
	}
	for _, daemon := range daemons {
		for name := range daemon.Class.Requests {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func attachResource(driver string) corev1.ResourceName {
	return corev1.ResourceName(attachPrefix + driver)
}

func driverOf(name corev1.ResourceName) (string, bool) {
	return strings.CutPrefix(string(name), attachPrefix)
}

func (dims dimensions) vector(amounts model.Resources) []int64 {
	out := make([]int64, len(dims))
	for d, name := range dims {
		out[d] = amounts[name]
	}
	return out
}

// within ignores resources that are not requested, as kube-scheduler does.
func within(size, room []int64) bool {
	for d, need := range size {
		if need > room[d] && need > 0 {
			return false
		}
	}
	return true
}

// copies reports how many pods of that size fit in free, up to limit.
func copies(size, free []int64, limit int) int {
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

// addTimes adds times × size to sum.
func addTimes(sum, size []int64, times int) {
	for d, amount := range size {
		sum[d] += amount * int64(times)
	}
}

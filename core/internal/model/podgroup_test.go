package model_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

var _ = DescribeTable("A pod whose own requests are 1 CPU, and whose status says 2, takes",
	func(conditions []corev1.PodCondition, want int) {
		cpus := func(n string) *corev1.ResourceRequirements {
			return &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(n)}}
		}
		pod := &corev1.Pod{Spec: corev1.PodSpec{Resources: cpus("1")}, Status: corev1.PodStatus{Resources: cpus("2"), Conditions: conditions}}
		Expect(model.PodGroupOf(pod).Requests[corev1.ResourceCPU]).To(BeEquivalentTo(want))
	},
	Entry("2 while it is being resized", []corev1.PodCondition{{Type: corev1.PodResizeInProgress}}, 2000),
	Entry("1 otherwise", nil, 1000),
)

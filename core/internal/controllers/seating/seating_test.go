package seating

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func TestSeating(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Seating")
}

var _ = DescribeTable("Binding to a node that has just registered",
	func(taints []corev1.Taint, after time.Duration, want bool) {
		node := &model.Node{Claim: &v1.NodeClaim{}, Object: &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true, Taints: taints}}}
		conditions.OfClaim(node.Claim).True(v1.ConditionRegistered)
		Expect(settled(node, time.Now().Add(after), time.Hour)).To(Equal(want))
	},
	Entry("waits while kube-controller-manager would still delete the pod", nil, time.Duration(0), false),
	Entry("starts once it has answered the cordon", []corev1.Taint{{Key: corev1.TaintNodeUnschedulable}}, time.Duration(0), true),
	Entry("starts in the end if it never does", nil, 2*time.Hour, true),
)

package launch

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

func TestLaunch(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Launch")
}

var _ = It("leaves a choosy claim its only instance, and gives none to two claims", func() {
	a, b := &cloudprovider.Instance{ProviderID: "a"}, &cloudprovider.Instance{ProviderID: "b"}
	Expect(match([][]*cloudprovider.Instance{{a, b}, {a}, {a, b}, nil})).To(Equal(map[int]*cloudprovider.Instance{0: b, 1: a}))
})

var _ = DescribeTable("An instance that the last controller started suits a claim",
	func(label, value string, age time.Duration, want int) {
		claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Now(), Labels: map[string]string{v1.LabelNodePool: "general", "class": "default"}}}
		instance := &cloudprovider.Instance{LaunchTime: time.Now().Add(-age), Labels: map[string]string{
			v1.LabelNodePool: "general", "class": "default", corev1.LabelInstanceTypeStable: "small", corev1.LabelTopologyZone: "a", v1.LabelCapacityType: "spot",
		}}
		instance.Labels[label] = value
		choice := cloudprovider.Choice{Type: &cloudprovider.InstanceType{Name: "small"}, Offering: cloudprovider.Offering{Zone: "a", CapacityType: "spot"}}
		Expect(suiting(claim, []cloudprovider.Choice{choice}, []*cloudprovider.Instance{instance}, cloudprovider.Labels{})).To(HaveLen(want))
	},
	Entry("if it is one of its choices", "other", "label", time.Second, 1),
	Entry("not if it is older than the claim", "other", "label", time.Hour, 0),
	Entry("not if it is another pool's", v1.LabelNodePool, "batch", time.Second, 0),
	Entry("not if it is another class's", "class", "gpu", time.Second, 0),
	Entry("not if it is in another zone", corev1.LabelTopologyZone, "b", time.Second, 0),
	Entry("not if it is of another type", corev1.LabelInstanceTypeStable, "large", time.Second, 0),
)

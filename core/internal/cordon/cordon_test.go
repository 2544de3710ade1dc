package cordon_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cordon"
)

func TestCordon(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Cordon")
}

var _ = DescribeTable("Placing and lifting a cordon",
	func(cordonedBefore bool, manager string, staysCordoned bool) {
		node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: cordonedBefore}}
		cordon.Place(node, "mark", "true")
		Expect(node.Spec.Unschedulable).To(BeTrue())
		node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager}}
		cordon.Lift(node, "mark")
		Expect(node.Spec.Unschedulable).To(Equal(staysCordoned))
		Expect(node.Annotations).To(BeEmpty())
	},
	Entry("leaves the node open", false, cordon.FieldManager, false),
	Entry("leaves a cordon that was there before", true, cordon.FieldManager, true),
	Entry("leaves a cordon that someone has taken over", false, "kubectl-cordon", true),
)

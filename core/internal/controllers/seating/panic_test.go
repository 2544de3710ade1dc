package seating

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
)

var _ = It("A pass releases the held nodes when the engine panics", func(ctx SpecContext) {
	api := fake.NewClientBuilder().Build()
	view := cluster.New(cluster.Config{Client: api, Live: api})

	c := &Controller{Cluster: view, Holds: &Holds{Cluster: view}}
	// A node that is not ready keeps its hold until the deadline.
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "new", UID: "1", Labels: map[string]string{v1.NodeClassReference{}.LabelKey(): "default"}}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	binding.Hold(node, time.Now())
	Expect(api.Create(ctx, node)).To(Succeed())
	node, err := cluster.Refresh(ctx, view, node)
	Expect(err).NotTo(HaveOccurred())

	// The nil holder panics.
	for _, holder := range []*binding.Holder{{Enabled: true}, nil} {
		c.Holds.Holder = holder
		held := holder != nil
		c.pass(log.IntoContext(ctx, GinkgoLogr), []*corev1.Node{node})
		var stored corev1.Node
		Expect(api.Get(ctx, client.ObjectKeyFromObject(node), &stored)).To(Succeed())
		Expect(stored.Spec.Unschedulable).To(Equal(held))
		Expect(binding.Marked(&stored)).To(Equal(held))
	}
})

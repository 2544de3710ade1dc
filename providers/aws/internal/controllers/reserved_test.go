package controllers_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/controllers/reserved"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
)

var _ = It("A reserved node carries on as on-demand once EC2 says that it has left its reservation, unless that was a block", func() {
	claim := newClaim("default", "", "")
	claim.Labels = map[string]string{v1.LabelCapacityType: "reserved", awsv1.LabelCapacityReservationID: "cr-1", awsv1.LabelCapacityReservationType: "default"}
	Expect(api.Update(ctx, claim)).To(Succeed())
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Status.NodeName, Labels: claim.DeepCopy().Labels}}
	Expect(api.Create(ctx, node)).To(Succeed())
	DeferCleanup(func() error { return api.Delete(ctx, node) })
	labelsWith := func(claim *v1.NodeClaim, running instance.Instance) map[string]string {
		GinkgoHelper()
		r := &reserved.Reconciler{Client: api, Instance: func(context.Context, string) (*instance.Instance, error) { return &running, nil }}
		Expect(r.Reconcile(ctx, claim)).To(HaveField("RequeueAfter", time.Minute))
		return claim.Labels
	}

	for _, running := range []instance.Instance{{State: "running", ReservationID: "cr-1"}, {State: "pending"}, {State: "shutting-down"}} {
		Expect(labelsWith(claim, running)).To(HaveLen(3))
	}
	inBlock := claim.DeepCopy()
	inBlock.Labels[awsv1.LabelCapacityReservationType] = "capacity-block"
	Expect(labelsWith(inBlock, instance.Instance{State: "running"})).To(HaveLen(3))

	onDemand := map[string]string{v1.LabelCapacityType: "on-demand"}
	Expect(labelsWith(claim, instance.Instance{State: "running"})).To(Equal(onDemand))
	Expect(api.Get(ctx, client.ObjectKeyFromObject(node), node)).To(Succeed())
	Expect(node.Labels).To(Equal(onDemand))
})

package controllers_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/controllers/reserved"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
)

var _ = Describe("A reserved node", func() {
	var (
		clock   *clocktesting.FakeClock
		running *instance.Instance
		class   *awsv1.EC2NodeClass
	)
	BeforeEach(func() {
		clock, running, class = clocktesting.NewFakeClock(time.Now()), &instance.Instance{State: "running", ReservationID: "cr-1"}, fake.Class("")
		class.Name, class.GenerateName = "", "class-"
		Expect(api.Create(ctx, class)).To(Succeed())
		for id, kind := range map[string]string{"cr-block": "capacity-block", "cr-1": "default"} {
			class.Status.CapacityReservations = append(class.Status.CapacityReservations, awsv1.CapacityReservation{
				ID: id, ReservationType: kind, OwnerID: "111122223333", InstanceMatchCriteria: "open", EndTime: new(metav1.NewTime(clock.Now().Add(time.Hour))),
			})
		}
		Expect(api.Status().Update(ctx, class)).To(Succeed())
	})
	claimIn := func(id, kind string) *v1.NodeClaim {
		claim := newClaim(class.Name, "", "")
		claim.Labels = map[string]string{v1.LabelCapacityType: "reserved", awsv1.LabelCapacityReservationID: id, awsv1.LabelCapacityReservationType: kind}
		Expect(api.Update(ctx, claim)).To(Succeed())
		return claim
	}
	survives := func(claim *v1.NodeClaim) bool {
		GinkgoHelper()
		r := &reserved.Reconciler{
			Client: api, Recorder: &record.FakeRecorder{}, Clock: clock,
			Instance: func(context.Context, string) (*instance.Instance, error) { return running, nil },
		}
		Expect(r.Reconcile(ctx, claim)).To(HaveField("RequeueAfter", time.Minute))
		return !apierrors.IsNotFound(api.Get(ctx, client.ObjectKeyFromObject(claim), &v1.NodeClaim{}))
	}

	It("is deleted 40 minutes before its own block ends, and no other is", func() {
		ending, unlisted, ordinary := claimIn("cr-block", "capacity-block"), claimIn("cr-unlisted", "capacity-block"), claimIn("cr-1", "default")
		clock.Step(19 * time.Minute)
		Expect(survives(ending)).To(BeTrue())
		clock.Step(time.Minute)
		Expect([]bool{survives(ending), survives(unlisted), survives(ordinary)}).To(Equal([]bool{false, true, true}))
	})

	It("carries on as on-demand once EC2 says that it has left its reservation", func() {
		claim := claimIn("cr-1", "default")
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Status.NodeName, Labels: claim.DeepCopy().Labels}}
		Expect(api.Create(ctx, node)).To(Succeed())
		DeferCleanup(func() error { return api.Delete(ctx, node) })
		for _, running = range []*instance.Instance{running, {State: "pending"}, {State: "shutting-down"}} {
			Expect(survives(claim)).To(BeTrue())
			Expect(claim.Labels).To(HaveLen(3))
		}
		running.State = "running"
		Expect(survives(claim)).To(BeTrue())
		Expect(api.Get(ctx, client.ObjectKeyFromObject(node), node)).To(Succeed())
		Expect([]map[string]string{claim.Labels, node.Labels}).To(HaveEach(map[string]string{v1.LabelCapacityType: "on-demand"}))
	})
})

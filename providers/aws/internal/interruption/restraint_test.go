package interruption_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/interruption"
)

var _ = Describe("A node that has long failed its status checks", func() {
	var (
		w      *world
		clock  *clocktesting.FakeClock
		checks *interruption.StatusChecks
	)
	BeforeEach(func() {
		w, clock = newWorld(), clocktesting.NewFakeClock(time.Now())
		w.events = record.NewFakeRecorder(100)
		w.handler.Clock, w.handler.Recorder, w.claim.Labels[v1.LabelNodePool] = clock, w.events, "own"
		w.statuses = []types.InstanceStatus{{InstanceId: new("i-1"), SystemStatus: failing(time.Hour)}}
		checks = &interruption.StatusChecks{API: w, Handler: w.handler}
	})
	// add gives the pool more nodes, some of which have just begun to fail.
	add := func(pool string, healthy, impaired int) {
		for i := range healthy + impaired {
			other, id := w.claim.DeepCopy(), fmt.Sprintf("i-%s%d", pool, i)
			other.Labels[v1.LabelNodePool], other.Status.ProviderID = pool, "aws:///a/"+id
			if w.others = append(w.others, *other); i < impaired {
				w.statuses = append(w.statuses, types.InstanceStatus{InstanceId: &id, InstanceStatus: failing(0)})
			}
		}
	}
	expectKept := func(ctx context.Context, why string) {
		GinkgoHelper()
		Expect(checks.Poll(ctx)).To(Succeed())
		Expect(w.deletions).To(BeZero())
		Expect(w.claim.Annotations).To(BeEmpty())
		Expect(w.events.Events).To(Receive(And(ContainSubstring("NodeRepairBlocked"), ContainSubstring(why))))
	}

	It("goes while a fifth of its pool fails, rounded up, whatever other clusters' instances do", func(ctx context.Context) {
		add("own", 4, 1)
		w.statuses = append(w.statuses, lo.Times(9, func(i int) types.InstanceStatus {
			return types.InstanceStatus{InstanceId: new(fmt.Sprint("i-foreign", i)), SystemStatus: failing(time.Hour)}
		})...)
		Expect(checks.Poll(ctx)).To(Succeed())
		Expect(w.deletions).To(Equal(1))
	})

	It("stays while more of its pool does, and for five minutes after", func(ctx context.Context) {
		add("own", 3, 1)
		add("other", 20, 0)
		expectKept(ctx, "2 of the 5 nodes of NodePool own")
		w.statuses = w.statuses[:1]
		clock.Step(4 * time.Minute)
		expectKept(ctx, "a moment ago")
		clock.Step(time.Minute)
		Expect(checks.Poll(ctx)).To(Succeed())
		Expect(w.deletions).To(Equal(1))
	})

	It("stays when a fleet of one-node pools fails at once", func(ctx context.Context) {
		add("second", 0, 1)
		add("third", 0, 1)
		expectKept(ctx, "3 of the 3 nodes of the cluster")
	})

	DescribeTable("stays in a pause", func(ctx context.Context, key string) {
		w.pauses = map[string]string{key: ""}
		expectKept(ctx, "paused")
	}, Entry("of the cluster", "dovetail.sh/paused"), Entry("of its pool", "paused.dovetail.sh/own"))

	It("stays if the other nodes' checks cannot all be read", func(ctx context.Context) {
		w.statusFails, w.statusAnswers = errors.New("down"), 1
		Expect(checks.Poll(ctx)).NotTo(Succeed())
		Expect(w.deletions).To(BeZero())
	})

	It("gets no deadline that would cut a later drain short, if it could not be deleted", func(ctx context.Context) {
		w.deleteFails = errors.New("down")
		Expect(checks.Poll(ctx)).NotTo(Succeed())
		Expect(w.claim.Annotations).To(BeEmpty())
	})
})

package removal_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/removal"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func TestRemoval(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Removal")
}

var _ = Describe("Removing a NodeClaim", func() {
	var (
		claim   *v1.NodeClaim
		system  *corev1.Namespace
		server  client.Client
		sink    *record.FakeRecorder
		remover removal.Remover
	)
	BeforeEach(func() {
		claim = &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{
			Name: "claim", UID: uuid.NewUUID(), Labels: map[string]string{v1.LabelNodePool: "general"}, Finalizers: []string{v1.TerminationFinalizer},
		}}
		system = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: model.PauseNamespace}}
		scheme := runtime.NewScheme()
		Expect((&runtime.SchemeBuilder{corev1.AddToScheme, apis.AddToScheme}).AddToScheme(scheme)).To(Succeed())
		server, sink = fake.NewClientBuilder().WithScheme(scheme).WithObjects(claim, system).Build(), record.NewFakeRecorder(10)
		remover = removal.Remover{
			Cluster: cluster.New(cluster.Config{Client: server, Live: server}), Events: events.NewRecorder(sink), History: &history.Writer{Live: server, Client: server},
		}
	})
	deleted := func(ctx SpecContext) bool {
		Expect(server.Get(ctx, client.ObjectKeyFromObject(claim), claim)).To(Succeed())
		return claim.DeletionTimestamp != nil
	}

	DescribeTable("in a pause",
		func(ctx SpecContext, cause removal.Cause, held bool) {
			system.Annotations = map[string]string{model.PauseKey("general"): ""}
			Expect(server.Update(ctx, system)).To(Succeed())
			Expect(removal.IgnorePaused(remover.Remove(ctx, removal.Request{NodeClaim: claim, Cause: cause}))).To(Succeed())
			Expect(deleted(ctx)).To(Equal(!held))
		},
		Entry("is held for a scale-down", removal.ScaledDown, true),
		Entry("is held for expiry", removal.Expired, true),
		Entry("is held for a node that did not initialize", removal.NotInitialized, true),
		Entry("is held for a Node that has gone", removal.NodeGone, true),
		Entry("is held for repair", removal.Unhealthy, true),
		Entry("is held for a deleted pool", removal.PoolDeleted, true),
		Entry("is held for failed health checks", removal.Impaired, true),
		Entry("goes ahead for an interruption", removal.Interrupted, false),
		Entry("goes ahead for a Node that a user deleted", removal.NodeDeleted, false),
		Entry("goes ahead for a launch that failed", removal.NoCapacity, false),
	)

	DescribeTable("reports once",
		func(ctx SpecContext, req removal.Request, metric, event string, entries int) {
			req.NodeClaim = claim
			for range 2 {
				Expect(remover.Remove(ctx, req)).To(Succeed())
				Expect(deleted(ctx)).To(BeTrue())
			}
			Expect(metrics.IntentFor(claim).Reason).To(Equal(metric))
			Expect(sink.Events).To(Receive(MatchRegexp(event)))
			Expect(history.Load(ctx, server)).To(HaveLen(entries))
		},
		Entry("of expiry, as a move", removal.Request{Cause: removal.Expired, Detail: "why"}, "expired", `^Normal DisruptionTerminating .*Expired \(move \w+\); why$`, 1),
		Entry("of repair", removal.Request{Cause: removal.Unhealthy, Condition: "Ready"}, "unhealthy", "^Normal DisruptionTerminating", 1),
		Entry("of a move's node, whose history is the move's", removal.Request{Cause: removal.Moved, MoveID: "m", MoveCause: "Empty"}, "", `Empty \(move m\)$`, 0),
		Entry("of an interruption, by the provider's reason", removal.Request{Cause: removal.Interrupted, Metric: "spot"}, "spot", "^Warning TerminatingOnInterruption", 0),
	)

	It("fails if the pauses cannot be read", func(ctx SpecContext) {
		Expect(server.Delete(ctx, system)).To(Succeed())
		Expect(client.IgnoreNotFound(remover.Remove(ctx, removal.Request{NodeClaim: claim, Cause: removal.Expired}))).To(MatchError(ContainSubstring("pauses")))
		Expect(deleted(ctx)).To(BeFalse())
	})

	It("fails for a cause that the table lacks", func(ctx SpecContext) {
		Expect(remover.Remove(ctx, removal.Request{NodeClaim: claim})).To(MatchError(ContainSubstring("unknown cause")))
		Expect(deleted(ctx)).To(BeFalse())
	})
})

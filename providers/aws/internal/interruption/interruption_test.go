package interruption_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/interruption"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/reservation"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

func TestInterruption(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Interruptions")
}

// world is the claim of instance i-1, a queue, EC2, and core's side of the reports.
type world struct {
	client.Client
	handler *interruption.Handler
	ec2     *fake.EC2
	claim   *v1.NodeClaim
	class   awsv1.EC2NodeClass

	// reports holds each call that had notices.
	reports     [][]cloudprovider.Interruption
	reportFails error
	inbox       chan string
	drained     context.CancelFunc
	consumed    int
	statuses    []types.InstanceStatus
	statusFails error
	// statusAnswers is how many calls succeed before statusFails applies.
	statusAnswers int
}

func (w *world) report(_ context.Context, notices ...cloudprovider.Interruption) error {
	if len(notices) > 0 {
		w.reports = append(w.reports, notices)
	}
	return w.reportFails
}

func (w *world) reported() []cloudprovider.Interruption { return slices.Concat(w.reports...) }

func (w *world) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	if new(client.ListOptions).ApplyOptions(options).LabelSelector.Matches(labels.Set(w.claim.Labels)) {
		list.(*v1.NodeClaimList).Items = []v1.NodeClaim{*w.claim}
	}
	return nil
}

func (w *world) Get(_ context.Context, _ client.ObjectKey, class client.Object, _ ...client.GetOption) error {
	w.class.DeepCopyInto(class.(*awsv1.EC2NodeClass))
	return nil
}

func (w *world) Patch(_ context.Context, edited client.Object, _ client.Patch, _ ...client.PatchOption) error {
	w.claim.Annotations = edited.GetAnnotations()
	return nil
}

func (*world) GetQueueUrl(context.Context, *sqs.GetQueueUrlInput, ...func(*sqs.Options)) (*sqs.GetQueueUrlOutput, error) {
	return &sqs.GetQueueUrlOutput{}, nil
}

func (w *world) ReceiveMessage(context.Context, *sqs.ReceiveMessageInput, ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error) {
	if body, ok := <-w.inbox; ok {
		return &sqs.ReceiveMessageOutput{Messages: []sqstypes.Message{{Body: &body}}}, nil
	}
	w.drained()
	return nil, context.Canceled
}

func (w *world) DeleteMessage(context.Context, *sqs.DeleteMessageInput, ...func(*sqs.Options)) (*sqs.DeleteMessageOutput, error) {
	w.consumed++
	return &sqs.DeleteMessageOutput{}, nil
}

// DescribeInstanceStatus ignores filters.
func (w *world) DescribeInstanceStatus(context.Context, *ec2.DescribeInstanceStatusInput, ...func(*ec2.Options)) (*ec2.DescribeInstanceStatusOutput, error) {
	w.statusAnswers--
	return &ec2.DescribeInstanceStatusOutput{InstanceStatuses: w.statuses}, lo.Ternary(w.statusAnswers < 0, w.statusFails, nil)
}

// hear returns once the message has been dealt with.
func (w *world) hear(body string) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// Each reader comes back for more when it is done, and the last of them ends the run.
	idle := make(chan struct{}, 4)
	w.inbox, w.drained = make(chan string, 1), func() {
		if idle <- struct{}{}; len(idle) == cap(idle) {
			cancel()
		}
		<-ctx.Done()
	}
	w.inbox <- body
	close(w.inbox)
	(&interruption.Queue{API: w, Handler: w.handler}).Watch(ctx, w.report)
}

func (w *world) poll(ctx context.Context) error {
	return (&interruption.StatusChecks{API: w, Handler: w.handler}).Poll(ctx, w.report)
}

func (w *world) poolAvoided() bool {
	return w.handler.Unavailable.Current().Covers("", "m5.large", "a", "spot")
}

func event(kind, detail string) string {
	return fmt.Sprintf(`{"source":%q,"detail-type":%q,"time":"2020-01-02T03:04:05Z","resources":"any","detail":{%s}}`,
		lo.Ternary(kind == health, "aws.health", "aws.ec2"), kind, detail)
}

const (
	warning   = "EC2 Spot Instance Interruption Warning"
	rebalance = "EC2 Instance Rebalance Recommendation"
	change    = "EC2 Instance State-change Notification"
	health    = "AWS Health Event"
	ours      = `"instance-id":"i-1"`
	scheduled = `"service":"EC2","eventTypeCategory":"scheduledChange","startTime":"Wed, 2 Jan 2030 03:00:00 GMT",` +
		`"affectedEntities":[{"entityValue":"i-9"},{"entityValue":"i-1"}]`
)

func newWorld() *world {
	w := &world{ec2: fake.NewEC2(), claim: &v1.NodeClaim{}}
	w.claim.Labels = map[string]string{corev1.LabelInstanceTypeStable: "m5.large", corev1.LabelTopologyZone: "a"}
	w.claim.Status.ProviderID = "aws:///a/i-1"
	w.ec2.Instances = []*types.Instance{{InstanceId: new("i-1"), State: &types.InstanceState{Name: types.InstanceStateNameRunning}}}
	now := clock.RealClock{}
	w.handler = &interruption.Handler{
		Client: w, Clock: now, Unavailable: &unavailable.Cache{Clock: now}, Reservations: &reservation.Book{},
		Instances: &instance.Instances{API: w.ec2, Cluster: "demo", Clock: now},
		ClaimOf: func(_ context.Context, id string) (*v1.NodeClaim, error) {
			return lo.Ternary(id == "i-1", w.claim.DeepCopy(), nil), nil
		},
	}
	return w
}

func failing(period time.Duration) *types.InstanceStatusSummary {
	return &types.InstanceStatusSummary{Status: "impaired", Details: []types.InstanceStatusDetails{{Status: "failed", ImpairedSince: new(time.Now().Add(-period))}}}
}

var _ = Describe("Interruption handling", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	DescribeTable("reports and counts a message", func(body string, kind cloudprovider.InterruptionKind, reason, messageType string) {
		metrics.MessagesReceived.Reset()
		w.hear(body)
		want := And(HaveField("ProviderID", "aws:///a/i-1"), HaveField("Kind", kind), HaveField("Reason", reason), HaveField("MetricReason", messageType))
		Expect(w.reported()).To(ConsistOf(want))
		Expect(w.consumed).To(Equal(1))
		Expect(count(metrics.MessagesReceived, messageType)).To(Equal(1.0))
		Expect(w.poolAvoided()).To(Equal(reason == "SpotInterrupted"))
		if kind == cloudprovider.Reclaiming {
			Expect(w.reported()[0].Deadline.Format(time.RFC3339)).To(Equal("2020-01-02T03:06:05Z"))
		}
	},
		Entry("of a spot warning", event(warning, ours), cloudprovider.Reclaiming, "SpotInterrupted", "spot_interrupted"),
		Entry("of a stop", event(change, ours+`,"state":"stopping"`), cloudprovider.Stopped, "InstanceStopping", "instance_stopped"),
		Entry("of a termination", event(change, ours+`,"state":"terminated"`), cloudprovider.Terminated, "InstanceTerminating", "instance_terminated"),
		Entry("of maintenance", event(health, scheduled), cloudprovider.Maintenance, "InstanceUnhealthy", "scheduled_change"),
		Entry("of a reservation's recall", event("EC2 Capacity Reservation Instance Interruption Warning", ours),
			cloudprovider.Reclaiming, "CapacityReservationInstanceInterrupted", "capacity_reservation_interrupted"),
	)

	DescribeTable("only discards a message", func(body string) {
		w.hear(body)
		Expect([]int{len(w.reports), w.consumed}).To(Equal([]int{0, 1}))
		Expect(w.poolAvoided()).To(BeFalse())
	},
		Entry("that is empty", ""),
		Entry("that is cut short", event(warning, ours)[:90]),
		Entry("that is not an object", "[1]"),
		Entry("with no detail", `{"source":"aws.ec2","detail-type":"`+warning+`"}`),
		Entry("with no instance", event(warning, "")),
		Entry("with a field of the wrong type", event(warning, `"instance-id":["i-1"]`)),
		Entry("about another instance", event(warning, `"instance-id":"i-2"`)),
		Entry("from another source", strings.Replace(event(warning, ours), "aws.ec2", "custom", 1)),
		Entry("of an unknown type", event("EC2 Fleet State Change", ours)),
		Entry("about a start", event(change, ours+`,"state":"running"`)),
		Entry("about another service", event(health, strings.Replace(scheduled, "EC2", "RDS", 1))),
		Entry("about maintenance that is over", event(health, scheduled+`,"statusCode":"closed"`)),
	)

	It("ignores a late message about a stop from which the instance has restarted", func() {
		w.ec2.Instances[0].LaunchTime = new(time.Now())
		w.hear(event(change, ours+`,"state":"stopped"`))
		Expect([]int{len(w.reports), w.consumed}).To(Equal([]int{0, 1}))
	})

	It("keeps a message that it could not act on", func() {
		w.reportFails = errors.New("down")
		w.hear(event(warning, ours))
		Expect(w.consumed).To(BeZero())
	})

	It("keeps a message about a new instance that its claim does not name yet", func() {
		w.handler.Instances.Remember(&instance.Instance{
			ID: "i-2", LaunchTime: time.Now(), Tags: map[string]string{tags.ClusterName: "demo", tags.NodeClass: "a", tags.NodePool: "a"},
		})
		w.hear(event(warning, `"instance-id":"i-2"`))
		Expect(w.consumed).To(BeZero())
	})

	DescribeTable("passes on a rebalance recommendation", func(replace bool, drift string) {
		w.handler.ReplaceOnRebalance = replace
		w.hear(event(rebalance, ours))
		Expect(w.reported()).To(ConsistOf(And(HaveField("Kind", cloudprovider.AtRisk), HaveField("Reason", "SpotRebalanceRecommendation"))))
		Expect(w.handler.Drifted(w.claim)).To(Equal(drift))
		Expect(w.poolAvoided()).To(Equal(replace))
	}, Entry("as an event", false, ""), Entry("as drift if asked to", true, "RebalanceRecommended"))

	retiring := func(text string) []types.InstanceStatusEvent {
		return []types.InstanceStatusEvent{{Code: "instance-retirement", Description: &text}}
	}
	DescribeTable("judges an instance's status", func(ctx context.Context, status func() types.InstanceStatus, want ...cloudprovider.InterruptionKind) {
		w.statuses = []types.InstanceStatus{status(), {InstanceId: new("i-foreign"), SystemStatus: failing(time.Hour)}}
		w.statuses[0].InstanceId = new("i-1")
		Expect(w.poll(ctx)).To(Succeed())
		Expect(len(w.reports)).To(BeNumerically("<=", 1), "core must get them in one call")
		Expect(lo.Map(w.reported(), func(n cloudprovider.Interruption, _ int) cloudprovider.InterruptionKind { return n.Kind })).To(HaveExactElements(want))
	},
		Entry("healthy", func() types.InstanceStatus {
			return types.InstanceStatus{SystemStatus: &types.InstanceStatusSummary{Status: "ok"}}
		}),
		Entry("just impaired", func() types.InstanceStatus { return types.InstanceStatus{InstanceStatus: failing(0)} }, cloudprovider.Failing),
		Entry("long impaired", func() types.InstanceStatus { return types.InstanceStatus{SystemStatus: failing(3 * time.Minute)} }, cloudprovider.Failed),
		Entry("to be retired", func() types.InstanceStatus { return types.InstanceStatus{Events: retiring("Degraded")} }, cloudprovider.Maintenance),
		Entry("long impaired and to be retired", func() types.InstanceStatus {
			return types.InstanceStatus{SystemStatus: failing(time.Hour), Events: retiring("Degraded")}
		}, cloudprovider.Failed, cloudprovider.Maintenance),
		Entry("no longer to be retired", func() types.InstanceStatus { return types.InstanceStatus{Events: retiring("[Canceled] Degraded")} }),
	)

	It("does without status checks under a policy that forbids them", func(ctx context.Context) {
		w.statusFails = fake.Error(403, "UnauthorizedOperation", "")
		Expect(w.poll(ctx)).To(Succeed())
	})

	It("reports no failed check if the other nodes' checks cannot all be read", func(ctx context.Context) {
		w.statuses = []types.InstanceStatus{{InstanceId: new("i-1"), SystemStatus: failing(time.Hour)}}
		w.statusFails, w.statusAnswers = errors.New("down"), 1
		Expect(w.poll(ctx)).NotTo(Succeed())
		Expect(w.reports).To(BeEmpty())
	})

	DescribeTable("judges a reserved node", func(ctx context.Context, id, reservationType string, left time.Duration, reports int) {
		w.claim.Labels = map[string]string{v1.LabelCapacityType: "reserved", awsv1.LabelCapacityReservationID: id, awsv1.LabelCapacityReservationType: reservationType}
		w.class.Status.CapacityReservations = []awsv1.CapacityReservation{{ID: "cr-1", ReservationType: reservationType, EndTime: new(metav1.NewTime(time.Now().Add(left)))}}
		Expect(w.handler.PollBlocks(ctx, w.report)).To(Succeed())
		Expect(w.reported()).To(HaveExactElements(slices.Repeat([]OmegaMatcher{HaveField("Kind", cloudprovider.ReservationEnding)}, reports)))
	},
		Entry("40 minutes before its block ends", "cr-1", "capacity-block", 40*time.Minute, 1),
		Entry("earlier than that", "cr-1", "capacity-block", 45*time.Minute, 0),
		Entry("of a block that its class does not list", "cr-2", "capacity-block", time.Minute, 0),
		Entry("of an ordinary reservation", "cr-1", "default", time.Minute, 0),
	)
})

package launch_test

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"github.com/samber/lo/parallel"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launchtemplate"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

// zoneDown fails, as EC2 does, each call that names no instance or names i-1.
type zoneDown struct{ *fake.EC2 }

var errUnavailable = fake.Error(503, "Unavailable", "")

func (z zoneDown) DescribeInstances(ctx context.Context, in *ec2.DescribeInstancesInput, _ ...func(*ec2.Options)) (*ec2.DescribeInstancesOutput, error) {
	switch {
	case len(in.InstanceIds) == 0 || slices.Contains(in.InstanceIds, "i-1"):
		return nil, errUnavailable
	case slices.Contains(in.InstanceIds, "i-9"):
		return nil, fake.Error(400, "InvalidInstanceID.NotFound", "")
	}
	return z.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: []types.Filter{sdk.Filter("instance-id", in.InstanceIds...)}, NextToken: in.NextToken})
}

var _ = It("While a zone is down, instances in the others are terminated, and none in it is called gone", func(ctx context.Context) {
	w := newWorld("")
	inB := w.launchAnother().ProviderID
	w.choices = w.choices[1:]
	inA := w.launchAnother().ProviderID
	w.restart()
	w.Instances.API = zoneDown{w.ec2}
	Expect(parallel.Map([]string{inB, inA, "aws:///" + zoneA + "/i-9"}, func(id string, _ int) error { return w.Instances.Terminate(ctx, id) })).
		To(HaveExactElements(MatchError(errUnavailable), Succeed(), MatchError(cloudprovider.ErrNotFound)))
	Expect(w.ec2.Instances).To(HaveExactElements(
		HaveField("State.Name", types.InstanceStateNamePending), HaveField("State.Name", types.InstanceStateNameShuttingDown)))
})

var _ = It("A call that EC2 is still working on keeps its record, so that no second one is made", func() {
	w := newWorld("")
	w.ec2.LoseReply = fake.Error(400, "IdempotentCallInProgress", "")
	Expect(w.launch()).Error().To(HaveOccurred())
	Expect(w.record).NotTo(BeNil())
	w.ec2.LoseReply = nil
	Expect(w.launch()).To(HaveField("ProviderID", HaveSuffix("/i-1")))
	Expect(w.ec2.Instances).To(HaveLen(1))
})

var _ = Describe("A refusal of unknown cause", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld("")
		w.choices = nil
		w.offer("spot", "m5.large", "m6g.large")
		w.offer("on-demand", "m5.xlarge")
	})

	It("does not keep spot from falling back when only one type meets it", func() {
		w.ec2.Refuse = func(capacityType string, o override) string {
			return lo.If(capacityType != "spot", "").ElseIf(o.InstanceType == "m5.large", "InvalidFleetConfiguration").Else("InsufficientInstanceCapacity")
		}
		Expect(w.launchAnother().Labels).To(HaveKeyWithValue(v1.LabelCapacityType, "on-demand"))
		Expect(w.Unavailable.Current().Covers("other", "m5.large", zoneA, "spot")).To(BeFalse())
	})

	It("is reported, and blocks nothing, when every type meets it", func() {
		w.ec2.Refuse = func(string, override) string { return "InvalidFleetConfiguration" }
		Expect(w.launch()).Error().To(HaveField("Reason", "LaunchFailed"))
		Expect(w.Unavailable.Current().Version).To(BeZero())
	})
})

var _ = It("An instance with room for one more tag gets its name", func(ctx context.Context) {
	w := newWorld("")
	w.class.Spec.Tags = lo.SliceToMap(lo.Range(44), func(i int) (string, string) { return strconv.Itoa(i), "" })
	id := w.launchAnother().ProviderID
	Expect(w.Instances.AddTags(ctx, id, map[string]string{tags.Name: "node", tags.NodeClaim: "claim"})).To(Succeed())
	Expect(tags.FromEC2(w.ec2.Instances[0].Tags)).To(And(HaveLen(50), HaveKey(tags.Name)))
})

var _ = It("Idle templates are swept sooner when there are hundreds", func(ctx context.Context) {
	w := newWorld("")
	for pods := range int32(501) {
		lo.Must(w.Templates.Ensure(ctx, w.class, w.claim, launchtemplate.Variant{MaxPods: pods}))
	}
	w.clock.Step(11 * time.Minute)
	inUse := lo.Must(w.Templates.Ensure(ctx, w.class, w.claim, launchtemplate.Variant{}))
	Expect(w.Templates.Sweep(ctx)).To(Succeed())
	Expect(lo.Keys(w.ec2.Templates)).To(ConsistOf(inUse))
})

var _ = DescribeTable("A search that comes back empty does not make a running instance count as gone",
	func(ctx context.Context, then func(*world)) {
		w := newWorld("")
		id := w.launchAnother().ProviderID
		w.clock.Step(time.Hour)
		then(w)
		w.ec2.EmptySearches = true
		Expect(w.Instances.Terminate(ctx, id)).To(Succeed())
		Expect(w.ec2.Instances).To(HaveExactElements(HaveField("State.Name", types.InstanceStateNameShuttingDown)))
	},
	Entry("when it has been seen", func(*world) {}),
	Entry("after a restart", (*world).restart),
)

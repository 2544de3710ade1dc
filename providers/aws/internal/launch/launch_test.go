package launch_test

import (
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/drift"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instancetype"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

type override = types.FleetLaunchTemplateOverridesRequest

var outOfCapacity = BeAssignableToTypeOf(&cloudprovider.InsufficientCapacityError{})

func retriedAs(reason string) OmegaMatcher {
	return And(BeAssignableToTypeOf(&cloudprovider.LaunchError{}), HaveField("Reason", reason))
}

var _ = Describe("A launch", func() {
	var w *world
	BeforeEach(func() { w = newWorld("tags: {team: a}") })
	failure := func() error {
		GinkgoHelper()
		_, err := w.launch()
		Expect(err).To(HaveOccurred())
		return err
	}
	refuse := func(code string, when func(capacityType string, o override) bool) {
		w.ec2.Refuse = func(capacityType string, o override) string { return lo.Ternary(when(capacityType, o), code, "") }
	}
	always := func(string, override) bool { return true }

	It("starts the first choice, and describes it in full", func() {
		launched := w.launchAnother()
		Expect(launched).To(And(HaveField("ProviderID", "aws:///us-east-1b/i-1"), HaveField("ImageID", "ami-x86"), HaveField("LaunchID", w.record.ID)))
		Expect(launched.Labels).To(And(HaveKeyWithValue(corev1.LabelInstanceTypeStable, "m5.large"),
			HaveKeyWithValue(awsv1.LabelZoneID, "use1-az2"), HaveKeyWithValue(awsv1.LabelInstanceCPU, "2")))
		Expect(launched.Allocatable.Cpu().String()).To(Equal("1930m"))
		Expect(launched.Annotations).To(HaveKeyWithValue(awsv1.AnnotationHash, drift.Hash(w.class, "")))
		Expect(w.ec2.Fleets[0].OnDemandOptions.AllocationStrategy).To(BeEquivalentTo("prioritized"))
	})

	It("leaves the choice among spot pools to EC2, unless an overlay has changed their prices", func() {
		w.choices = nil
		w.offer("spot", "m5.xlarge", "m5.large")
		w.launchAnother()
		w.claim.Annotations = map[string]string{"karpenter.sh/price-overlay-applied": "true"}
		w.launchAnother()
		Expect(w.ec2.Fleets[0].SpotOptions.AllocationStrategy).To(BeEquivalentTo("price-capacity-optimized"))
		Expect(w.ec2.Fleets[1].SpotOptions.AllocationStrategy).To(BeEquivalentTo("capacity-optimized-prioritized"))
		overrides := lo.FlatMap(w.ec2.Fleets[1].LaunchTemplateConfigs, func(c types.FleetLaunchTemplateConfigRequest, _ int) []override { return c.Overrides })
		Expect(lo.MinBy(overrides, func(a, b override) bool { return *a.Priority < *b.Priority }).InstanceType).To(BeEquivalentTo("m5.xlarge"))
	})

	It("tags all that it makes as the standard IAM policy demands", func() {
		w.launchAnother()
		want := map[string]string{
			"team": "a", "kubernetes.io/cluster/demo": "owned", "eks:eks-cluster-name": "demo",
			"karpenter.sh/nodepool": "pool", "karpenter.k8s.aws/ec2nodeclass": "default",
		}
		fleet := w.ec2.Fleets[0].TagSpecifications
		Expect(tags.FromEC2(fleet[0].Tags)).To(Equal(lo.Assign(want, map[string]string{"dovetail.sh/launch-id": w.record.ID})))
		for _, list := range [][]types.Tag{fleet[1].Tags, fleet[2].Tags, w.template().TagSpecifications[0].Tags, w.template().LaunchTemplateData.TagSpecifications[0].Tags} {
			Expect(tags.FromEC2(list)).To(Equal(want))
		}
	})

	It("offers at most 60 types, in a small record", func() {
		w.choices = nil
		w.offer("on-demand", lo.Map(lo.Must(instancetype.Offline(w.class)).InstanceTypes, func(t *cloudprovider.InstanceType, _ int) string { return t.Name })...)
		w.launchAnother()
		overrides := lo.FlatMap(w.ec2.Fleets[0].LaunchTemplateConfigs, func(c types.FleetLaunchTemplateConfigRequest, _ int) []override { return c.Overrides })
		Expect(lo.UniqBy(overrides, func(o override) types.InstanceType { return o.InstanceType })).To(HaveLen(60))
		Expect(len(w.record.Parameters)).To(BeNumerically("<", 5000))
	})

	It("falls through to the next choice with its own image, and remembers the shortage", func() {
		refuse("InsufficientInstanceCapacity", func(_ string, o override) bool { return o.InstanceType == "m5.large" })
		Expect(w.launchAnother().ImageID).To(Equal("ami-arm"))
		Expect(w.Unavailable.Current().Covers("other", "m5.large", zoneA, "on-demand")).To(BeTrue())
		Expect(w.Unavailable.Current().Covers("other", "m5.large", zoneA, "spot")).To(BeFalse())
		w.clock.Step(3 * time.Minute)
		Expect(w.Unavailable.Current().Covers("other", "m5.large", zoneA, "on-demand")).To(BeFalse())
	})

	It("holds an unsupported offering against its own class only", func() {
		refuse("Unsupported", always)
		Expect(failure()).To(outOfCapacity)
		Expect(w.Unavailable.Current().Covers("default", "m5.large", zoneA, "on-demand")).To(BeTrue())
		Expect(w.Unavailable.Current().Covers("other", "m5.large", zoneA, "on-demand")).To(BeFalse())
	})

	It("takes a quota to hold in every zone", func() {
		refuse("VcpuLimitExceeded", always)
		Expect(failure()).To(And(outOfCapacity, MatchError(ContainSubstring("VcpuLimitExceeded"))))
		Expect(w.Unavailable.Current().Covers("default", "m5.large", "us-east-1f", "on-demand")).To(BeTrue())
		Expect(w.ec2.Fleets).To(HaveLen(1))
		Expect(w.record).To(BeNil())
	})

	It("moves from a full subnet to another in the zone", func() {
		w.choices = w.choices[1:2]
		refuse("InsufficientFreeAddressesInSubnet", func(_ string, o override) bool { return *o.SubnetId == "a1" })
		w.launchAnother()
		Expect(*w.ec2.Instances[0].SubnetId).To(Equal("a2"))
	})

	Context("that may be spot", func() {
		BeforeEach(func() {
			w.choices = nil
			w.offer("spot", "m5.large", "m5.xlarge")
			w.offer("on-demand", "m5.large")
		})
		It("is spot", func() { Expect(w.launchAnother().Labels).To(HaveKeyWithValue(v1.LabelCapacityType, "spot")) })
		It("leaves out spot that costs more than on-demand", func() {
			w.choices[2].Offering.RankPrice, w.choices[3].Offering.RankPrice = 0, 0
			w.launchAnother()
			Expect(w.ec2.Fleets[0].LaunchTemplateConfigs).To(HaveExactElements(HaveField("Overrides", HaveEach(HaveField("InstanceType", BeEquivalentTo("m5.large"))))))
		})
		DescribeTable("falls back to on-demand under a new token",
			func(code string) {
				refuse(code, func(capacityType string, _ override) bool { return capacityType == "spot" })
				Expect(w.launchAnother().Labels).To(HaveKeyWithValue(v1.LabelCapacityType, "on-demand"))
				Expect(*w.ec2.Fleets[1].ClientToken).To(And(Equal(w.record.ID), Not(Equal(*w.ec2.Fleets[0].ClientToken))))
			},
			Entry("when spot runs out", "UnfulfillableCapacity"),
			Entry("at the spot quota", "MaxSpotInstanceCountExceeded"),
			Entry("without the spot service role", "AuthFailure.ServiceLinkedRoleCreationNotPermitted"),
		)
	})

	It("makes a deleted template again", func() {
		w.launchAnother()
		clear(w.ec2.Templates)
		w.clock.Step(time.Minute)
		Expect(w.launchAnother().ProviderID).To(HaveSuffix("i-2"))
	})

	DescribeTable("that fails as a call",
		func(err error, want OmegaMatcher, keepsRecord bool) {
			w.ec2.Fail["CreateFleet"] = err
			Expect(failure()).To(want)
			Expect(w.record != nil).To(Equal(keepsRecord))
		},
		Entry("at the fleet quota is given up", fake.Error(400, "MaxFleetCountExceeded", ""), outOfCapacity, false),
		Entry("for lack of capacity is given up", fake.Error(500, "InsufficientInstanceCapacity", ""), outOfCapacity, false),
		Entry("for lack of permission starts afresh", fake.Error(403, "UnauthorizedOperation", ""), retriedAs("Unauthorized"), false),
		Entry("on a new profile starts afresh", fake.Error(400, "InvalidParameterValue", "Invalid IAM Instance Profile name"), retriedAs("InstanceProfileNameInvalid"), false),
		Entry("when throttled is repeated", fake.Error(503, "RequestLimitExceeded", ""), retriedAs("RequestLimitExceeded"), true),
		Entry("inside EC2 is repeated", fake.Error(500, "InternalError", ""), retriedAs("InternalError"), true),
		Entry("on the network is repeated", errors.New("connection reset"), retriedAs("LaunchFailed"), true),
	)

	It("is not given up, and blocks nothing, for a fault of the class", func() {
		refuse("InvalidAMIID.NotFound", always)
		Expect(failure()).To(retriedAs("AMINotFound"))
		Expect(w.Unavailable.Current().Version).To(BeZero())
	})

	It("is not made unless it was recorded", func() {
		w.recordFails = errors.New("conflict")
		Expect(failure()).To(MatchError(w.recordFails))
		Expect(w.ec2.Fleets).To(BeEmpty())
	})

	It("waits for the status of an edited class, and gives up on one that is not ready", func() {
		w.class.Generation++
		Expect(failure()).To(retriedAs("NodeClassReadinessUnknown"))
		w.class.Status.Conditions[0] = metav1.Condition{Type: v1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: w.class.Generation}
		Expect(failure()).To(BeAssignableToTypeOf(&cloudprovider.ClassNotReadyError{}))
		Expect(w.ec2.Fleets).To(BeEmpty())
	})

	Context("whose reply was lost in a crash", func() {
		var hash string
		BeforeEach(func() {
			hash = drift.Hash(w.class, "")
			w.ec2.LoseReply = errors.New("killed")
			Expect(failure()).To(retriedAs("LaunchFailed"))
			w.ec2.LoseReply = nil
			w.restart()
		})
		firstInstance := HaveField("ProviderID", HaveSuffix("/i-1"))

		It("adopts the instance, with no choices left and the class no longer ready", func() {
			w.choices, w.class.Status.Conditions = nil, nil
			Expect(w.launch()).To(And(firstInstance, HaveField("Labels", HaveKey(awsv1.LabelZoneID)), HaveField("Allocatable", Not(BeEmpty()))))
			Expect(w.ec2.Fleets).To(HaveLen(1))
		})

		It("repeats the very same call while EC2 lags, whatever has changed since", func() {
			w.ec2.Lagging, w.choices = true, w.choices[2:]
			w.class.Spec.Tags["team"] = "b"
			Expect(w.launch()).To(And(firstInstance, HaveField("Annotations", HaveKeyWithValue(awsv1.AnnotationHash, hash))))
			Expect(w.ec2.Fleets[1]).To(Equal(w.ec2.Fleets[0]))
			Expect(w.ec2.Instances).To(HaveLen(1))
		})

		It("starts nothing new when the repeat is rejected", func() {
			w.ec2.Lagging = true
			w.ec2.Fail["CreateFleet"] = fake.Error(400, "InvalidLaunchTemplateName.NotFoundException", "")
			Expect(failure()).To(retriedAs("LaunchTemplateNotFound"))
			w.ec2.Lagging = false
			Expect(w.launch()).To(firstInstance)
			Expect(w.ec2.Instances).To(HaveLen(1))
		})

		It("starts afresh once a rejected repeat is older than any lag", func() {
			w.ec2.Instances = nil
			w.record.ID = "never-arrived"
			clear(w.ec2.Templates)
			w.clock.Step(instance.VisibilityLag + time.Second)
			Expect(w.launch()).To(HaveField("LaunchID", Not(Equal("never-arrived"))))
		})

		It("starts nothing while instances cannot be listed", func() {
			w.ec2.Fail["DescribeInstances"] = errors.New("down")
			Expect(failure()).NotTo(outOfCapacity)
			Expect(w.ec2.Fleets).To(HaveLen(1))
		})

		It("starts another if the instance has died", func() {
			w.ec2.Instances[0].State.Name = types.InstanceStateNameTerminated
			Expect(w.launch()).To(HaveField("ProviderID", HaveSuffix("/i-2")))
		})

		It("can adopt from a later release's record, but never repeats it", func() {
			w.record.Parameters, w.ec2.Lagging = []byte(`{"version":99}`), true
			Expect(failure()).To(MatchError(ContainSubstring("version 99")))
			w.ec2.Lagging = false
			Expect(w.launch()).To(firstInstance)
			Expect(w.ec2.Fleets).To(HaveLen(1))
		})
	})
})

package launch_test

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instancetype"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
)

var _ = Describe("A refusal of an on-demand m5.xlarge in one zone", func() {
	// Each offering is a class, type, zone and capacity type.
	offerings := map[string][4]string{
		"itself": {"default", "m5.xlarge", zoneB, "on-demand"}, "other class": {"other", "m5.xlarge", zoneB, "on-demand"},
		"other zone": {"default", "m5.xlarge", zoneA, "on-demand"}, "spot": {"default", "m5.xlarge", zoneB, "spot"},
		"smaller": {"default", "m5.large", zoneB, "on-demand"}, "larger": {"default", "c7i.metal-24xl", zoneB, "on-demand"},
		"inferentia": {"default", "inf2.8xlarge", zoneB, "on-demand"},
	}
	DescribeTable("blocks its true scope", func(code, message, warning string, want ...string) {
		w := newWorld("")
		w.choices = w.choices[4:5]
		w.ec2.Fail["CreateFleet"] = fake.Error(400, code, message)
		Expect(w.launch()).Error().To(outOfCapacity)
		Expect(w.ec2.Calls["CreateFleet"]).To(Equal(1))
		Expect(lo.Keys(lo.PickBy(offerings, func(_ string, o [4]string) bool { return w.Unavailable.Current().Covers(o[0], o[1], o[2], o[3]) }))).
			To(ConsistOf(append(want, "itself")))
		Expect(lo.FirstOrEmpty(w.warnings)).To(Equal(warning))
	},
		Entry("no capacity", "InsufficientInstanceCapacity", "", "", "other class"),
		Entry("unsupported", "Unsupported", "", ""),
		Entry("a vCPU quota", "VcpuLimitExceeded", "", "VCPULimitExceeded", "other class", "other zone", "larger"),
		Entry("the fleet quota", "MaxFleetCountExceeded", "", "FleetQuotaExceeded", "other class", "other zone", "spot", "smaller", "larger", "inferentia"),
		Entry("a full spread group", "InsufficientInstanceCapacity", "You've reached the limit of instances in this spread placement group", "",
			"spot", "smaller", "larger", "inferentia"),
		Entry("the Free Tier", "InvalidParameterCombination", "The type is not eligible for Free Tier", "", "other class", "other zone", "spot"),
	)
})

var _ = Describe("A launch that may use a reservation", func() {
	var w *world
	reserve := func(ctx context.Context, id, kind, interruptible string) {
		lo.Must(w.Reservations.Resolve(ctx, []awsv1.CapacityReservationSelectorTerm{{ID: id}}))
		reserved := w.choices[0]
		reserved.Offering.CapacityType, reserved.Offering.Labels = v1.CapacityTypeReserved, map[string]string{
			awsv1.LabelCapacityReservationID: id, awsv1.LabelCapacityReservationType: kind, awsv1.LabelCapacityReservationInterruptible: interruptible,
		}
		w.choices = slices.Insert(w.choices, 0, reserved)
	}
	BeforeEach(func() { w = newWorld("") })

	DescribeTable("fills it, and then falls back", func(ctx context.Context, kind, interruptible, market string) {
		reserve(ctx, "cr-1", kind, interruptible)
		for range 2 {
			Expect(w.launchAnother().Labels).To(And(HaveKeyWithValue(v1.LabelCapacityType, "reserved"), HaveKeyWithValue(awsv1.LabelCapacityReservationID, "cr-1")))
		}
		Expect(w.ec2.Fleets[0].TargetCapacitySpecification.DefaultTargetCapacityType).To(BeEquivalentTo(market))
		Expect(*w.template().LaunchTemplateData.CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId).To(Equal("cr-1"))
		Expect(w.launchAnother().Labels).To(And(HaveKeyWithValue(v1.LabelCapacityType, "on-demand"), Not(HaveKey(awsv1.LabelCapacityReservationID))))
	},
		Entry("an ordinary one", "default", "false", "on-demand"),
		Entry("a block", "capacity-block", "false", "capacity-block"),
		Entry("an interruptible one", "default", "true", "reserved-capacity"),
	)

	It("moves on from one that another launch has filled, and blocks nothing else", func(ctx context.Context) {
		reserve(ctx, "cr-2", "default", "false")
		reserve(ctx, "cr-1", "default", "false")
		w.ec2.Refuse = func(string, override) string {
			return lo.Ternary(len(w.ec2.Fleets) == 1, "ReservationCapacityExceeded", "")
		}
		Expect(w.launchAnother().Labels).To(HaveKeyWithValue(awsv1.LabelCapacityReservationID, "cr-2"))
		Expect(w.Reservations.Left("cr-1")).To(BeZero())
		Expect(w.Unavailable.Current().Version).To(BeZero())
	})
})

var _ = It("An instance that has died is not found, with EC2's reason", func(ctx context.Context) {
	w := newWorld("")
	id := w.launchAnother().ProviderID
	w.ec2.Instances[0].State.Name = types.InstanceStateNameTerminated
	w.ec2.Instances[0].StateReason = &types.StateReason{Message: new("Client.InvalidKMSKey.InvalidState")}
	Expect(w.Instances.Get(ctx, id)).Error().To(MatchError(And(ContainSubstring("not found"), ContainSubstring("InvalidKMSKey"))))
})

var _ = Describe("A zone that refuses type after type", func() {
	var w *world
	short := func(instanceType, zone, capacityType string) bool {
		return w.Unavailable.Current().Covers("default", instanceType, zone, capacityType)
	}
	// offerMany gives the claim hundreds of types in zone B, of which so many have run out.
	offerMany := func(missing int) {
		w = newWorld("")
		w.choices = nil
		w.offer("on-demand", lo.FilterMap(lo.Must(instancetype.Offline(w.class)).InstanceTypes, func(t *cloudprovider.InstanceType, _ int) (string, bool) {
			return t.Name, (t.Name[0] == 'c' || t.Name[0] == 'm') && !strings.Contains(t.Name, "metal")
		})...)
		w.choices = lo.Filter(w.choices, func(c cloudprovider.Choice, _ int) bool { return c.Offering.Zone == zoneB })
		gone := lo.Map(lo.Slice(w.choices, 0, missing), func(c cloudprovider.Choice, _ int) string { return c.Type.Name })
		w.ec2.Refuse = func(_ string, o override) string {
			return lo.Ternary(slices.Contains(gone, string(o.InstanceType)), "InsufficientInstanceCapacity", "")
		}
	}

	It("is taken to be sold out of ordinary types after two calls, for a minute", func() {
		offerMany(1000)
		Expect(w.launch()).Error().To(outOfCapacity)
		Expect(w.ec2.Fleets).To(HaveLen(2))
		Expect(short("r5.large", zoneB, "on-demand")).To(BeTrue())
		Expect([]bool{short("g5.xlarge", zoneB, "on-demand"), short("r5.large", zoneB, "spot"), short("r5.large", zoneA, "on-demand")}).To(HaveEach(false))
		w.clock.Step(time.Minute)
		Expect(short("r5.large", zoneB, "on-demand")).To(BeFalse())
	})

	It("is not while it still supplies one", func() {
		offerMany(110)
		w.launchAnother()
		Expect(short("r5.large", zoneB, "on-demand")).To(BeFalse())
	})
})

var _ = DescribeTable("A refusal is counted under Karpenter's name for it", func(code, message, reason string) {
	w, counter := newWorld(""), metrics.LaunchFailures.WithLabelValues(zoneB, "use1-az2", "on-demand", reason)
	var before, after dto.Metric
	Expect(counter.Write(&before)).To(Succeed())
	w.ec2.Fail["CreateFleet"] = fake.Error(400, code, message)
	Expect(w.launch()).Error().To(HaveOccurred())
	Expect(counter.Write(&after)).To(Succeed())
	Expect(after.GetCounter().GetValue()).To(BeNumerically(">", before.GetCounter().GetValue()))
},
	func(_, _, reason string) string { return reason },
	Entry(nil, "VcpuLimitExceeded", "", "VCPULimitExceeded"),
	Entry(nil, "MaxSpotInstanceCountExceeded", "", "SpotQuotaExceeded"),
	Entry(nil, "MaxFleetCountExceeded", "", "FleetQuotaExceeded"),
	Entry(nil, "InsufficientFreeAddressesInSubnet", "", "InsufficientFreeAddressesInSubnet"),
	Entry(nil, "AuthFailure.ServiceLinkedRoleCreationNotPermitted", "", "SpotSLRCreationFailed"),
	Entry(nil, "InvalidAMIID.NotFound", "", "AMINotFound"),
	Entry(nil, "InvalidAMIID.Malformed", "", "InvalidAMIID"),
	Entry(nil, "InvalidParameter", "They belong to different networks", "SecurityGroupSubnetVPCMismatch"),
	Entry(nil, "InvalidUserData.Malformed", "User data is limited to 16384 bytes", "UserDataSizeLimitExceeded"),
	Entry(nil, "AuthFailure", "Not authorized for images: [ami-1]", "AMIAuthorizationFailure"),
	Entry(nil, "PendingVerification", "", "AccountPendingVerification"),
	Entry(nil, "InvalidParameterCombination", "The type is not eligible for Free Tier", "FreeTierIneligible"),
)

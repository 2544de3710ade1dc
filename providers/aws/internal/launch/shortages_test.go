package launch_test

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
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
		Expect(lo.Keys(lo.PickBy(offerings, func(_ string, o [4]string) bool { return w.Stock.Current().HasOffering(o[0], o[1], o[2], o[3]) }))).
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
		Expect(w.Stock.Current().Version).To(BeZero())
	})
})

var _ = It("An instance that has died is not found, with EC2's reason", func(ctx context.Context) {
	w := newWorld("")
	id := w.launchAnother().ProviderID
	w.ec2.Instances[0].State.Name = types.InstanceStateNameTerminated
	w.ec2.Instances[0].StateReason = &types.StateReason{Message: new("Client.InvalidKMSKey.InvalidState")}
	Expect(w.Instances.Get(ctx, id)).Error().To(MatchError(And(ContainSubstring("not found"), ContainSubstring("InvalidKMSKey"))))
})

package launchtemplate_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launchtemplate"
)

func TestLaunchTemplates(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Launch templates")
}

func choice(labels ...string) cloudprovider.Choice {
	return cloudprovider.Choice{Offering: cloudprovider.Offering{Labels: lo.SliceToMap(lo.Chunk(labels, 2), func(pair []string) (string, string) { return pair[0], pair[1] })}}
}

var _ = Describe("A template", func() {
	var templates *launchtemplate.Templates
	BeforeEach(func() { templates = &launchtemplate.Templates{Cluster: &cluster.Cluster{Name: "demo"}} })
	content := func(ctx context.Context, spec string, variant launchtemplate.Variant) *types.RequestLaunchTemplateData {
		return lo.Must(templates.Content(ctx, fake.Class("amiSelectorTerms: [{alias: bottlerocket@latest}]\n"+spec), &v1.NodeClaim{}, variant))
	}
	placed := func(labels ...string) launchtemplate.Variant {
		return launchtemplate.Variant{Placement: launchtemplate.PlacementOf(new(choice(labels...).Offering))}
	}

	It("turns enclaves on only for pods that ask, and passes the class's hardware settings on", func(ctx context.Context) {
		data := content(ctx, "cpuOptions: {nestedVirtualization: enabled}\nconnectionTracking: {udpTimeout: 45}", launchtemplate.Variant{})
		Expect(data.EnclaveOptions).To(BeNil())
		Expect(data.CpuOptions.NestedVirtualization).To(BeEquivalentTo("enabled"))
		Expect(data.NetworkInterfaces[0].ConnectionTrackingSpecification.UdpTimeout).To(HaveValue(BeEquivalentTo(45)))
		claim := &v1.NodeClaim{}
		claim.Spec.Resources.Requests = corev1.ResourceList{"eks.amazonaws.com/nip-slots": resource.MustParse("1")}
		data = lo.Must(templates.Content(ctx, fake.Class("amiSelectorTerms: [{alias: bottlerocket@latest}]"), claim, launchtemplate.Variant{}))
		Expect(data.EnclaveOptions.Enabled).To(HaveValue(BeTrue()))
	})

	DescribeTable("names its reservation",
		func(ctx context.Context, kind, interruptible, market, fleetType string) {
			variant := placed(awsv1.LabelCapacityReservationID, "cr-1", awsv1.LabelCapacityReservationType, kind, awsv1.LabelCapacityReservationInterruptible, interruptible)
			data := content(ctx, "", variant)
			Expect(data.CapacityReservationSpecification.CapacityReservationPreference).To(BeEquivalentTo("capacity-reservations-only"))
			Expect(*data.CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId).To(Equal("cr-1"))
			Expect(lo.FromPtr(data.InstanceMarketOptions).MarketType).To(BeEquivalentTo(market))
			Expect(variant.Placement.FleetCapacityType("reserved")).To(Equal(fleetType))
		},
		Entry("that is ordinary", "default", "false", "", "on-demand"),
		Entry("that is a block", "capacity-block", "false", "capacity-block", "capacity-block"),
		Entry("that is interruptible", "default", "true", "interruptible-capacity-reservation", "reserved-capacity"),
	)

	It("stays out of open reservations unless told otherwise", func(ctx context.Context) {
		Expect(content(ctx, "", placed()).CapacityReservationSpecification.CapacityReservationPreference).To(BeEquivalentTo("none"))
		templates.OpenReservations = true
		Expect(content(ctx, "", placed()).CapacityReservationSpecification).To(BeNil())
	})

	It("names its tenancy, group and partition", func(ctx context.Context) {
		Expect(content(ctx, "", placed(awsv1.LabelInstanceTenancy, "default")).Placement).To(BeNil())
		variant := placed(awsv1.LabelInstanceTenancy, "dedicated", awsv1.LabelPlacementGroupID, "pg-1", awsv1.LabelPlacementGroupPartition, "3")
		Expect(content(ctx, "", variant).Placement).To(Equal(&types.LaunchTemplatePlacementRequest{Tenancy: "dedicated", GroupId: new("pg-1"), PartitionNumber: new(int32(3))}))
	})

	It("gives each card an EFA, and the first the IPv6 address", func(ctx context.Context) {
		templates.Cluster.DNS = "fd00::a"
		Expect(lo.Map(content(ctx, "ipPrefixCount: 1", launchtemplate.Variant{EFAs: 2}).NetworkInterfaces,
			func(n types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest, _ int) string {
				return fmt.Sprint(*n.InterfaceType, " ", *n.NetworkCardIndex, *n.DeviceIndex, lo.FromPtr(n.PrimaryIpv6), *n.Ipv6PrefixCount)
			})).To(Equal([]string{"efa 0 0 true 1", "efa 1 1 false 1"}))
	})
})

var _ = Describe("Placing a claim", func() {
	It("keeps the choices that share the best one's reservation and tenancy", func() {
		plain, dedicated, reserved := choice(), choice(awsv1.LabelInstanceTenancy, "dedicated"), choice(awsv1.LabelCapacityReservationID, "cr-1")
		_, kept := launchtemplate.Place(&v1.NodeClaim{}, []cloudprovider.Choice{plain, dedicated, reserved, plain})
		Expect(kept).To(Equal([]cloudprovider.Choice{plain, plain}))
	})

	It("spreads claims over the partitions that they allow", func() {
		choices := []cloudprovider.Choice{choice(awsv1.LabelPlacementGroupPartition, "1"), choice(awsv1.LabelPlacementGroupPartition, "3")}
		Expect(lo.Uniq(lo.Times(20, func(i int) int32 {
			claim := &v1.NodeClaim{}
			claim.Name = fmt.Sprint("claim-", i)
			placement, _ := launchtemplate.Place(claim, choices)
			return placement.Partition
		}))).To(ConsistOf(int32(1), int32(3)))
	})
})

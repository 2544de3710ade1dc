package zonalshift_test

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/zonalshift"
)

func TestZonalShift(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Zonal shift")
}

// account has a class in three zones, and the cluster's shifts.
type account struct {
	client.Reader
	shifts arczonalshift.GetManagedResourceOutput
}

func (*account) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if classes, ok := list.(*awsv1.EC2NodeClassList); ok {
		classes.Items = []awsv1.EC2NodeClass{{Status: awsv1.EC2NodeClassStatus{
			Subnets: []awsv1.Subnet{{Zone: "a", ZoneID: "az3"}, {Zone: "b", ZoneID: "az1"}, {Zone: "c", ZoneID: "az2"}},
		}}}
	}
	return nil
}

func (a *account) GetManagedResource(context.Context, *arczonalshift.GetManagedResourceInput, ...func(*arczonalshift.Options)) (*arczonalshift.GetManagedResourceOutput, error) {
	return &a.shifts, nil
}

var _ = It("A zone is unavailable while a shift away from it is applied", func(ctx context.Context) {
	now, a := clocktesting.NewFakeClock(time.Now()), &account{}
	watcher := &zonalshift.Watcher{API: a, EKS: &fake.EKS{Version: "1.34"}, Classes: a, Unavailable: &unavailable.Cache{Clock: now}}
	avoided := func() []string {
		now.Step(2 * time.Minute)
		Expect(watcher.Poll(ctx)).To(Succeed())
		return lo.Filter([]string{"a", "b", "c"}, func(zone string, _ int) bool {
			return watcher.Unavailable.Current().Covers("", "m5.large", zone, "spot")
		})
	}
	a.shifts.ZonalShifts = []types.ZonalShiftInResource{{AwayFrom: new("az1"), AppliedStatus: "APPLIED"}, {AwayFrom: new("az2"), AppliedStatus: "NOT_APPLIED"}}
	Expect(avoided()).To(ConsistOf("b"))
	a.shifts.ZonalShifts, a.shifts.Autoshifts = nil, []types.AutoshiftInResource{{AwayFrom: new("az3"), AppliedStatus: "APPLIED"}}
	Expect(avoided()).To(ConsistOf("a"))
	a.shifts.Autoshifts = nil
	Expect(avoided()).To(BeEmpty())
})

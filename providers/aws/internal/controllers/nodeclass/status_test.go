package nodeclass

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	clocktesting "k8s.io/utils/clock/testing"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/image"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launchtemplate"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/network"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/placementgroup"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/profile"
)

func TestNodeClass(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Class status")
}

type throttled struct{}

func (throttled) DescribePlacementGroups(context.Context, *ec2.DescribePlacementGroupsInput, ...func(*ec2.Options)) (*ec2.DescribePlacementGroupsOutput, error) {
	return nil, fake.Error(503, "RequestLimitExceeded", "")
}

var _ = DescribeTable("A class is not ready",
	func(ctx context.Context, spec string, retried bool, want map[string]string) {
		region, clock := fake.NewEC2(), clocktesting.NewFakeClock(time.Now())
		region.Subnets = []types.Subnet{{SubnetId: new("subnet-1")}}
		region.Groups = []types.SecurityGroup{{GroupId: new("sg-1")}}
		region.Images = []types.Image{{ImageId: new("ami-1"), Architecture: "x86_64", State: "available"}}
		home := &cluster.Cluster{Name: "demo", EKS: &fake.EKS{Version: "1.33", ServiceCIDR: "10.100.0.0/16"}, VersionFromEKS: true}
		r := &Reconciler{
			Clock: clock, Network: &network.Network{API: region}, Groups: &placementgroup.Groups{API: throttled{}},
			Images:    &image.Resolver{EC2: region, Clock: clock, KubernetesVersion: home.Version},
			Profiles:  &profile.Profiles{API: fake.IAM{}, Cluster: home.Name},
			Templates: &launchtemplate.Templates{Cluster: home, Clock: clock},
		}
		class := fake.Class("{amiFamily: AL2, amiSelectorTerms: [{id: ami-1}], subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}], " + spec + "}")
		_, err := r.resolve(ctx, class)
		Expect(err != nil).To(Equal(retried), "%v", err)
		for kind, state := range want {
			condition := meta.FindStatusCondition(class.Status.Conditions, kind)
			Expect(string(condition.Status)+"/"+condition.Reason).To(Equal(state), condition.Message)
		}
	},
	Entry("while its placement group cannot be looked up", "placementGroupSelector: {name: close}", true, map[string]string{
		awsv1.ConditionPlacementGroupReady: "Unknown/PlacementGroupResolutionFailed",
		awsv1.ConditionValidationSucceeded: "Unknown/DependenciesNotReady",
		"Ready":                            "Unknown/ReconcilingDependents",
	}),
	Entry("with a kubelet setting that cannot be passed on", "kubelet: {evictionSoft: {memory.available: '1Gi --v=9'}}", false, map[string]string{
		awsv1.ConditionValidationSucceeded: "False/InvalidKubeletConfiguration",
		"Ready":                            "False/UnhealthyDependents",
	}),
)

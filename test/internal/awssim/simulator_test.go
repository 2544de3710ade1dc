package awssim_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gomegatypes "github.com/onsi/gomega/types"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

func TestSimulator(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	RunSpecs(t, "AWS simulator")
}

const userData = `MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="//"

--//
Content-Type: text/x-shellscript

echo hello
--//
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec: {kubelet: {flags: ["--node-labels=team=a,tier=user"]}}
--//
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: demo, apiServerEndpoint: "https://127.0.0.1:1", certificateAuthority: Y2E=, cidr: 10.100.0.0/16}
  kubelet:
    config: {registerWithTaints: [{key: new, effect: NoExecute}]}
    flags: ['--node-labels="tier=ours"']
--//--
`

// account is a simulator, reached through the real SDK. It records the machines that boot and end.
type account struct {
	*awssim.Simulator
	config  aws.Config
	ec2     *ec2.Client
	subnets []types.Subnet

	mu     sync.Mutex
	booted []testenv.Machine
	ended  []string
}

func (a *account) Boot(machine testenv.Machine) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.booted = append(a.booted, machine)
}

func (a *account) End(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended = append(a.ended, name)
}

func (a *account) machines() (booted []testenv.Machine, ended []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.booted, a.ended
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func newAccount(ctx context.Context) *account {
	a := &account{}
	a.Simulator = must(awssim.New(awssim.Options{
		TypesFile: "../../../providers/aws/internal/ec2data/us-east-1.csv",
		Cluster:   awssim.Cluster{Name: "demo", Endpoint: "https://127.0.0.1:1", CA: []byte("ca"), Version: "1.34"},
		Machines:  a,
	}))
	server := httptest.NewServer(a)
	DeferCleanup(server.Close)
	a.config = aws.Config{Region: awssim.Region, BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}
	a.ec2 = ec2.NewFromConfig(a.config)
	a.subnets = must(a.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: filter("tag:karpenter.sh/discovery", "demo")})).Subnets
	profiles := iam.NewFromConfig(a.config)
	must(profiles.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: new("nodes"), Tags: lo.MapToSlice(owned, func(key, value string) iamtypes.Tag {
		return iamtypes.Tag{Key: &key, Value: &value}
	})}))
	must(profiles.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: new("nodes"), RoleName: new("node")}))
	return a
}

// owned has the tags that the stock policy demands of anything.
var owned = map[string]string{
	"kubernetes.io/cluster/demo": "owned", "eks:eks-cluster-name": "demo", "karpenter.sh/nodepool": "pool",
	"karpenter.k8s.aws/ec2nodeclass": "class", "topology.kubernetes.io/region": awssim.Region, "owner": "a/b",
}

func tagged(kinds ...types.ResourceType) []types.TagSpecification {
	return lo.Map(kinds, func(kind types.ResourceType, _ int) types.TagSpecification {
		return types.TagSpecification{ResourceType: kind, Tags: lo.MapToSlice(owned, func(key, value string) types.Tag { return types.Tag{Key: &key, Value: &value} })}
	})
}

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

func haveCode(code string) gomegatypes.GomegaMatcher {
	return MatchError(func(err error) bool {
		failure, ok := lo.ErrorsAs[smithy.APIError](err)
		return ok && failure.ErrorCode() == code
	}, "has the code "+code)
}

// fleet makes a template for an image such as x86_64/standard, and returns a request for one
// instance in the first zone. Priorities follow the order of the types.
func (a *account) fleet(ctx context.Context, image, userData string, instanceTypes ...string) *ec2.CreateFleetInput {
	GinkgoHelper()
	path := fmt.Sprintf("/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/%s/recommended/image_id", image)
	groups := must(a.ec2.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{Filters: filter("group-name", "demo-*")})).SecurityGroups
	name := strings.ReplaceAll(image, "/", "-")
	must(a.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: &types.RequestLaunchTemplateData{
		ImageId:            must(ssm.NewFromConfig(a.config).GetParameter(ctx, &ssm.GetParameterInput{Name: &path})).Parameter.Value,
		UserData:           new(base64.StdEncoding.EncodeToString([]byte(userData))),
		IamInstanceProfile: &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new("nodes")},
		SecurityGroupIds:   []string{*groups[0].GroupId},
	}, TagSpecifications: tagged("launch-template")}))
	return &ec2.CreateFleetInput{
		Type: types.FleetTypeInstant,
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity: new(int32(1)), DefaultTargetCapacityType: types.DefaultTargetCapacityTypeOnDemand,
		},
		TagSpecifications: tagged("fleet", "instance", "volume", "network-interface", "spot-instances-request"),
		LaunchTemplateConfigs: []types.FleetLaunchTemplateConfigRequest{{
			LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &name, Version: new("$Latest")},
			Overrides: lo.Map(instanceTypes, func(t string, i int) types.FleetLaunchTemplateOverridesRequest {
				return types.FleetLaunchTemplateOverridesRequest{InstanceType: types.InstanceType(t), SubnetId: a.subnets[0].SubnetId, Priority: new(float64(i))}
			}),
		}},
	}
}

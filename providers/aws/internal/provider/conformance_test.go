package provider

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/conformance"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/drift"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instancetype"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/interruption"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launch"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launchtemplate"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/network"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/reservation"
)

var _ = conformance.Describe("On a fake EC2, the provider", func() conformance.Cloud { return &fakeRegion{EC2: fake.NewEC2(), opened: time.Now()} })

const fakeZone = "us-east-1a"

var fakeTypes = []types.InstanceType{"c5.large", "m5.large"}

// fakeRegion sells two types in one zone.
type fakeRegion struct {
	*fake.EC2
	opened time.Time
	// queue holds the provider ID of a machine whose warning has not been deleted. A reader
	// gets it every time.
	queue atomic.Pointer[string]
}

func (r *fakeRegion) Interrupt(_ context.Context, providerID string) { r.queue.Store(&providerID) }

func (*fakeRegion) GetQueueUrl(context.Context, *sqs.GetQueueUrlInput, ...func(*sqs.Options)) (*sqs.GetQueueUrlOutput, error) {
	return &sqs.GetQueueUrlOutput{}, nil
}

func (r *fakeRegion) ReceiveMessage(ctx context.Context, _ *sqs.ReceiveMessageInput, _ ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error) {
	providerID := r.queue.Load()
	if providerID == nil {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	body := `{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning","detail":{"instance-id":"` + instance.IDOf(*providerID) + `"}}`
	return &sqs.ReceiveMessageOutput{Messages: []sqstypes.Message{{Body: &body}}}, nil
}

func (r *fakeRegion) DeleteMessage(context.Context, *sqs.DeleteMessageInput, ...func(*sqs.Options)) (*sqs.DeleteMessageOutput, error) {
	r.queue.Store(nil)
	return &sqs.DeleteMessageOutput{}, nil
}

func (*fakeRegion) DescribeInstanceStatus(context.Context, *ec2.DescribeInstanceStatusInput, ...func(*ec2.Options)) (*ec2.DescribeInstanceStatusOutput, error) {
	return &ec2.DescribeInstanceStatusOutput{}, nil
}

// noObjects is a cache without NodeClaims.
type noObjects struct{ client.Client }

func (noObjects) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func (*fakeRegion) DescribeInstanceTypes(context.Context, *ec2.DescribeInstanceTypesInput, ...func(*ec2.Options)) (*ec2.DescribeInstanceTypesOutput, error) {
	return &ec2.DescribeInstanceTypesOutput{InstanceTypes: lo.Map(fakeTypes, func(name types.InstanceType, _ int) types.InstanceTypeInfo {
		return types.InstanceTypeInfo{
			InstanceType: name, SupportedUsageClasses: []types.UsageClassType{"on-demand", "spot"},
			ProcessorInfo: &types.ProcessorInfo{SupportedArchitectures: []types.ArchitectureType{"x86_64"}},
			VCpuInfo:      &types.VCpuInfo{DefaultVCpus: aws.Int32(2)}, MemoryInfo: &types.MemoryInfo{SizeInMiB: aws.Int64(8192)},
			NetworkInfo: &types.NetworkInfo{Ipv4AddressesPerInterface: aws.Int32(10), NetworkCards: []types.NetworkCardInfo{{MaximumNetworkInterfaces: aws.Int32(3)}}},
		}
	})}, nil
}

func (*fakeRegion) DescribeInstanceTypeOfferings(context.Context, *ec2.DescribeInstanceTypeOfferingsInput, ...func(*ec2.Options)) (*ec2.DescribeInstanceTypeOfferingsOutput, error) {
	return &ec2.DescribeInstanceTypeOfferingsOutput{InstanceTypeOfferings: lo.Map(fakeTypes, func(name types.InstanceType, _ int) types.InstanceTypeOffering {
		return types.InstanceTypeOffering{InstanceType: name, Location: aws.String(fakeZone)}
	})}, nil
}

func (*fakeRegion) DescribeSpotPriceHistory(context.Context, *ec2.DescribeSpotPriceHistoryInput, ...func(*ec2.Options)) (*ec2.DescribeSpotPriceHistoryOutput, error) {
	return &ec2.DescribeSpotPriceHistoryOutput{}, nil
}

// DescribeInstances adds the launch time, which the fake does not keep.
func (r *fakeRegion) DescribeInstances(ctx context.Context, in *ec2.DescribeInstancesInput, options ...func(*ec2.Options)) (*ec2.DescribeInstancesOutput, error) {
	out, err := r.EC2.DescribeInstances(ctx, in, options...)
	for _, page := range lo.FromPtr(out).Reservations {
		for i := range page.Instances {
			page.Instances[i].LaunchTime = &r.opened
		}
	}
	return out, err
}

func (*fakeRegion) Labels() cloudprovider.Labels { return Definition().Labels }

func (*fakeRegion) classWith(spec string) cloudprovider.NodeClass {
	class := fake.Class(spec)
	class.Status = awsv1.EC2NodeClassStatus{
		Subnets: []awsv1.Subnet{{ID: "subnet-a", Zone: fakeZone, ZoneID: "use1-az1"}}, SecurityGroups: []awsv1.SecurityGroup{{ID: "sg-1"}},
		AMIs: []awsv1.AMI{{ID: "ami-1"}}, InstanceProfile: "profile",
		Conditions: []metav1.Condition{{Type: v1.ConditionReady, Status: metav1.ConditionTrue}},
	}
	return class
}

func (r *fakeRegion) Class() cloudprovider.NodeClass       { return r.classWith("") }
func (r *fakeRegion) EditedClass() cloudprovider.NodeClass { return r.classWith("role: other") }

func (r *fakeRegion) Start(ctx context.Context, name string) cloudprovider.Provider {
	now := clock.RealClock{}
	home := &cluster.Cluster{Name: name, EKS: &fake.EKS{ServiceCIDR: "10.100.0.0/16"}}
	catalogs := &instancetype.Live{
		API: r, Region: "us-east-1", Settings: instancetype.DefaultSettings, Unavailable: &unavailable.Cache{Clock: now},
		Reservations: &reservation.Book{API: &fake.Capacity{}, Clock: now},
	}
	Expect(catalogs.RefreshTypes(ctx)).To(Succeed())
	instances := &instance.Instances{API: r, Cluster: name, Clock: now, LaunchTime: func(context.Context, string) (time.Time, error) { return time.Time{}, nil }}
	handler := &interruption.Handler{
		Client: noObjects{}, Clock: now, Instances: instances, Unavailable: catalogs.Unavailable,
		ClaimOf: func(_ context.Context, id string) (*v1.NodeClaim, error) {
			return &v1.NodeClaim{Status: v1.NodeClaimStatus{ProviderID: (&instance.Instance{ID: id, Zone: fakeZone}).ProviderID()}}, nil
		},
	}
	return &provider{
		types: catalogs, instances: instances, interruptions: handler,
		checks: &interruption.StatusChecks{API: r, Handler: handler}, queue: &interruption.Queue{API: r, Handler: handler},
		drift: &drift.Detector{TypeLabels: catalogs.Labels, Instance: instances.Recent},
		launcher: &launch.Launcher{
			API: r, Clock: now, Batching: launch.DefaultBatching, Instances: instances, Network: &network.Network{API: r},
			Templates: &launchtemplate.Templates{API: r, Cluster: home, Clock: now},
			Catalog:   catalogs.Catalog, Unavailable: catalogs.Unavailable, Reservations: catalogs.Reservations,
			ClaimOf: func(context.Context, string) (*v1.NodeClaim, error) { return nil, nil },
		},
	}
}

func (r *fakeRegion) Machines(context.Context) int {
	return lo.CountBy(r.Instances, func(i *types.Instance) bool { return i.State.Name != types.InstanceStateNameTerminated })
}

// Taints reads the NodeConfig in the user data of the last fleet.
func (r *fakeRegion) Taints(context.Context, string) []corev1.Taint {
	template := r.Templates[*lo.LastOrEmpty(r.Fleets).LaunchTemplateConfigs[0].LaunchTemplateSpecification.LaunchTemplateName]
	_, part, _ := strings.Cut(string(lo.Must(base64.StdEncoding.DecodeString(*template.LaunchTemplateData.UserData))), "application/node.eks.aws\n")
	part, _, _ = strings.Cut(part, "\n--")
	var config struct {
		Spec struct {
			Kubelet struct {
				Config struct{ RegisterWithTaints []corev1.Taint }
			}
		}
	}
	Expect(yaml.Unmarshal([]byte(part), &config)).To(Succeed())
	return config.Spec.Kubelet.Config.RegisterWithTaints
}

func (r *fakeRegion) SellOut(_ context.Context, choices ...cloudprovider.Choice) {
	r.Refuse = func(capacityType string, o types.FleetLaunchTemplateOverridesRequest) string {
		return lo.Ternary(slices.ContainsFunc(choices, func(c cloudprovider.Choice) bool {
			return c.Type.Name == string(o.InstanceType) && c.Offering.CapacityType == capacityType
		}), "InsufficientInstanceCapacity", "")
	}
}

func (r *fakeRegion) FinishTerminations(context.Context) {
	for _, i := range r.Instances {
		if i.State.Name == types.InstanceStateNameShuttingDown {
			i.State = &types.InstanceState{Name: types.InstanceStateNameTerminated}
		}
	}
}

func (r *fakeRegion) SetFault(fault conformance.Fault) {
	r.LoseReply = lo.Ternary(fault == conformance.LostReplies, errors.New("connection reset by peer"), nil)
	for _, call := range []string{"CreateFleet", "DescribeInstances", "TerminateInstances"} {
		r.Fail[call] = lo.Ternary(fault == conformance.Outage, fake.Error(503, "Unavailable", ""), nil)
	}
}

package awssim_test

import (
	"context"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

var _ = Describe("The simulator", func() {
	const standard = "x86_64/standard"
	var a *account
	BeforeEach(func(ctx context.Context) { a = newAccount(ctx) })

	It("recommends each next release, and still serves the first by its name", func(ctx context.Context) {
		imageOf := func(release string) string {
			name := "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/" + release + "/image_id"
			return *must(ssm.NewFromConfig(a.config).GetParameter(ctx, &ssm.GetParameterInput{Name: &name})).Parameter.Value
		}
		const series = "amazon-eks-node-al2023-x86_64-standard-1.34-"
		first := imageOf("recommended")
		Expect([]string{a.ReleaseNextImages(), a.ReleaseNextImages()}).To(Equal([]string{"v20260702", "v20260703"}))
		Expect(imageOf("recommended")).To(Equal(imageOf(series + "v20260703")))
		Expect(imageOf(series + "v20260701")).To(Equal(first))
	})

	It("lets a profile have the examples' role, and not another cluster's", func(ctx context.Context) {
		profiles, name := iam.NewFromConfig(a.config), new("nodes")
		must(profiles.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: new("node")}))
		Expect(profiles.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: new("KarpenterNodeRole-other")})).
			Error().To(haveCode("AccessDenied"))
		must(profiles.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: new("KarpenterNodeRole-demo")}))
		Expect(must(profiles.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: name})).InstanceProfile.Roles).
			To(ConsistOf(HaveField("RoleName", HaveValue(Equal("KarpenterNodeRole-demo")))))
	})

	It("pages instance types, with their specifications", func(ctx context.Context) {
		byName := map[types.InstanceType]types.InstanceTypeInfo{}
		for pages := ec2.NewDescribeInstanceTypesPaginator(a.ec2, &ec2.DescribeInstanceTypesInput{}); pages.HasMorePages(); {
			page := must(pages.NextPage(ctx)).InstanceTypes
			Expect(len(page)).To(BeNumerically("<=", 100))
			byName = lo.Assign(byName, lo.KeyBy(page, func(t types.InstanceTypeInfo) types.InstanceType { return t.InstanceType }))
		}
		Expect(len(byName)).To(BeNumerically(">", 1000))
		Expect(*byName["t3.small"].NetworkInfo.NetworkCards[0].MaximumNetworkInterfaces).To(BeEquivalentTo(3))
		Expect(byName["t3.small"].GpuInfo).To(BeNil())
		Expect(*byName["g5.xlarge"].GpuInfo.Gpus[0].Name).To(Equal("A10G"))
		Expect(*byName["inf2.xlarge"].NeuronInfo.NeuronDevices[0].CoreInfo.Count).To(BeEquivalentTo(2))
	})

	It("bills spot at the price in its history, below on-demand", func(ctx context.Context) {
		request := a.fleet(ctx, standard, userData, "m5.large")
		request.TargetCapacitySpecification.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeSpot
		must(a.ec2.CreateFleet(ctx, request))
		history := must(a.ec2.DescribeSpotPriceHistory(ctx, &ec2.DescribeSpotPriceHistoryInput{
			InstanceTypes: []types.InstanceType{"m5.large"}, AvailabilityZone: a.subnets[0].AvailabilityZone,
		})).SpotPriceHistory
		Expect(history).To(HaveLen(1))
		Expect(a.Instances()[0].Price).To(And(Equal(must(strconv.ParseFloat(*history[0].SpotPrice, 64))), BeNumerically("<", 0.096)))
	})

	DescribeTable("chooses by the fleet's strategy", func(ctx context.Context, strategy types.FleetOnDemandAllocationStrategy, want string) {
		request := a.fleet(ctx, standard, userData, "m5.xlarge", "m5.large")
		request.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: strategy}
		Expect(must(a.ec2.CreateFleet(ctx, request)).Instances).To(ConsistOf(HaveField("InstanceType", BeEquivalentTo(want))))
	},
		Entry("lowest price", types.FleetOnDemandAllocationStrategyLowestPrice, "m5.large"),
		Entry("prioritized", types.FleetOnDemandAllocationStrategyPrioritized, "m5.xlarge"),
	)

	It("reports a shortage beside the instance that it launched instead", func(ctx context.Context) {
		request, restock := a.fleet(ctx, standard, userData, "m5.large", "m5.xlarge"), a.SellOut(awssim.Offering{Type: "*.large"})
		reply := must(a.ec2.CreateFleet(ctx, request))
		Expect(reply.Errors).To(ConsistOf(And(
			HaveField("ErrorCode", HaveValue(Equal("InsufficientInstanceCapacity"))),
			HaveField("LaunchTemplateAndOverrides.Overrides.InstanceType", BeEquivalentTo("m5.large")))))
		restock()
		request.ClientToken = nil // The SDK filled it in.
		must(a.ec2.CreateFleet(ctx, request))
		Expect(a.Instances()).To(HaveExactElements(HaveField("Type", "m5.xlarge"), HaveField("Type", "m5.large")))
	})

	It("replays a lost reply under the same token, and refuses the token with other parameters", func(ctx context.Context) {
		request := a.fleet(ctx, standard, userData, "m5.large")
		request.ClientToken = new("token")
		a.LoseReplies("CreateFleet", 1)
		Expect(a.ec2.CreateFleet(ctx, request, func(o *ec2.Options) { o.RetryMaxAttempts = 1 })).Error().To(HaveOccurred())
		Expect(a.Instances()).To(HaveLen(1))
		Expect(must(a.ec2.CreateFleet(ctx, request)).Instances[0].InstanceIds).To(ConsistOf(a.Instances()[0].ID))

		request.TargetCapacitySpecification.TotalTargetCapacity = new(int32(2))
		Expect(a.ec2.CreateFleet(ctx, request)).Error().To(haveCode("IdempotentParameterMismatch"))
		Expect(a.Instances()).To(HaveLen(1))
		Expect(a.Calls()).To(HaveKeyWithValue("CreateFleet", BeNumerically(">=", 3)))
	})

	It("refuses an image of the wrong architecture", func(ctx context.Context) {
		reply := must(a.ec2.CreateFleet(ctx, a.fleet(ctx, standard, userData, "m6g.large")))
		Expect(reply.Instances).To(BeEmpty())
		Expect(reply.Errors).To(ConsistOf(HaveField("ErrorMessage", HaveValue(ContainSubstring("architecture")))))
	})

	It("filters, pages and terminates instances", func(ctx context.Context) {
		request := a.fleet(ctx, standard, userData, "m5.large")
		request.TargetCapacitySpecification.TotalTargetCapacity = new(int32(7))
		ids := must(a.ec2.CreateFleet(ctx, request)).Instances[0].InstanceIds
		list := func(filters ...types.Filter) (found []string) {
			pages := ec2.NewDescribeInstancesPaginator(a.ec2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(int32(5))})
			for pages.HasMorePages() {
				for _, reservation := range must(pages.NextPage(ctx)).Reservations {
					found = append(found, *reservation.Instances[0].InstanceId)
				}
			}
			return found
		}
		must(a.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids[:2], Tags: []types.Tag{{Key: new("Name"), Value: new("x")}}}))
		Expect(list(filter("tag:owner", "a*")...)).To(Equal(ids))
		Expect(list(filter("tag-key", "Name")[0], filter("tag-key", "owner")[0])).To(Equal(ids[:2]))
		Expect(a.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: filter("instance-id", strings.Fields(strings.Repeat("i-0 ", 201))...)})).
			Error().To(haveCode("FilterLimitExceeded"))

		Expect(a.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{ids[1], "i-0"}})).Error().To(haveCode("InvalidInstanceID.NotFound"))
		must(a.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids[:1]}))
		Eventually(list).WithArguments(filter("instance-state-name", "terminated")[0]).Should(Equal(ids[:1]))
		Eventually(func() []string { _, ended := a.machines(); return ended }).Should(ConsistOf(a.Instances()[0].NodeName))
	})

	Describe("boots a node", func() {
		boot := func(ctx context.Context, image, instanceType string) *corev1.Node {
			GinkgoHelper()
			must(a.ec2.CreateFleet(ctx, a.fleet(ctx, image, userData, instanceType)))
			booted, _ := a.machines()
			Expect(booted).To(HaveLen(1))
			return booted[0].Node
		}

		It("with the labels and taints of all the user data's parts", func(ctx context.Context) {
			node := boot(ctx, standard, "m5.large")
			Expect(node.Labels).To(And(HaveKeyWithValue("team", "a"), HaveKeyWithValue("tier", "ours"), HaveKeyWithValue(corev1.LabelTopologyZone, "us-east-1a")))
			Expect(node.Spec.Taints).To(ConsistOf(corev1.Taint{Key: "new", Effect: corev1.TaintEffectNoExecute}))
		})

		DescribeTable("with the allocatable of the real one", func(ctx context.Context, image, instanceType string, want []string) {
			have := boot(ctx, image, instanceType).Status.Allocatable
			Expect([]string{have.Cpu().String(), have.Memory().String(), have.Pods().String(), have.StorageEphemeral().String()}).To(Equal(want))
		},
			Entry("t3.small", standard, "t3.small", []string{"1930m", "1418Mi", "11", "17Gi"}),
			Entry("m6g.xlarge", "arm64/standard", "m6g.xlarge", []string{"3920m", "14103Mi", "58", "17Gi"}),
		)

		DescribeTable("with GPUs only if the image has their driver", func(ctx context.Context, image string, want int) {
			gpus := boot(ctx, image, "g5.xlarge").Status.Allocatable["nvidia.com/gpu"]
			Expect(gpus.Value()).To(BeEquivalentTo(want))
		}, Entry("standard", standard, 0), Entry("NVIDIA", "x86_64/nvidia", 1))

		DescribeTable("unless the user data is wrong", func(ctx context.Context, right, wrong, cause string) {
			must(a.ec2.CreateFleet(ctx, a.fleet(ctx, standard, strings.ReplaceAll(userData, right, wrong), "m5.large")))
			booted, _ := a.machines()
			Expect(booted).To(BeEmpty())
			Expect(a.Instances()[0].BootError).To(MatchError(ContainSubstring(cause)))
		},
			Entry("another cluster", "name: demo", "name: other", "cluster's name"),
			Entry("a label that kubelets may not set", "team=a", "node-role.kubernetes.io/a=b", "refuses the label"),
			Entry("no NodeConfig", "application/node.eks.aws", "text/plain", "NodeConfig"),
		)
	})

	It("answers EKS, SSM and IAM with their own error codes", func(ctx context.Context) {
		clusters, profiles := eks.NewFromConfig(a.config), iam.NewFromConfig(a.config)
		cluster := must(clusters.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: new("demo")})).Cluster
		Expect(*cluster.CertificateAuthority.Data).To(Equal("Y2E="))
		Expect(clusters.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: new("other")})).Error().To(haveCode("ResourceNotFoundException"))
		Expect(ssm.NewFromConfig(a.config).GetParameter(ctx, &ssm.GetParameterInput{Name: new("/aws/service/none")})).Error().To(haveCode("ParameterNotFound"))
		Expect(must(profiles.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: new("nodes")})).InstanceProfile.Roles).
			To(ConsistOf(HaveField("RoleName", HaveValue(Equal("node")))))
		Expect(profiles.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: new("nodes")})).Error().To(haveCode("DeleteConflict"))
		Expect(profiles.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: new("none")})).Error().To(haveCode("NoSuchEntity"))
	})
})

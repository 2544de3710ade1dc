package awssim_test

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo/parallel"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

var _ = Describe("The simulator's limits", func() {
	var a *account
	var request *ec2.CreateFleetInput
	once := func(o *ec2.Options) { o.RetryMaxAttempts = 1 }
	BeforeEach(func(ctx context.Context) {
		a = newAccount(ctx)
		request = a.fleet(ctx, "x86_64/standard", userData, "m5.large")
	})

	It("deny what the stock policy does not allow", func(ctx context.Context) {
		denied := haveCode("UnauthorizedOperation")
		ids := must(a.ec2.CreateFleet(ctx, request)).Instances[0].InstanceIds
		Expect(a.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids, Tags: []types.Tag{{Key: new("team"), Value: new("a")}}})).Error().To(denied)
		Expect(a.ec2.DescribeAvailabilityZones(ctx, nil)).Error().To(denied)
		request.DryRun = new(true)
		Expect(a.ec2.CreateFleet(ctx, request)).Error().To(haveCode("DryRunOperation"))
		request.TagSpecifications = tagged("fleet", "instance", "network-interface")
		Expect(a.ec2.CreateFleet(ctx, request)).Error().To(denied)
		Expect(ssm.NewFromConfig(a.config).GetParameter(ctx, &ssm.GetParameterInput{Name: new("/mine")})).Error().To(haveCode("AccessDeniedException"))
		Expect(iam.NewFromConfig(a.config).CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: new("bare")})).Error().To(haveCode("AccessDenied"))
	})

	It("throttle an action once its bucket is empty, and no other", func(ctx context.Context) {
		failures := parallel.Times(60, func(int) error {
			_, err := a.ec2.RunInstances(ctx, &ec2.RunInstancesInput{DryRun: new(true), MinCount: new(int32(1)), MaxCount: new(int32(1))}, once)
			return err
		})
		Expect(failures).To(ContainElement(haveCode("RequestLimitExceeded")))
		Expect(a.Errors()["DryRunOperation"]).To(BeNumerically(">=", 5))
		must(a.ec2.CreateFleet(ctx, request, once))
	})

	It("deny a new instance for a while", func(ctx context.Context) {
		a.SetLag(time.Hour)
		ids := must(a.ec2.CreateFleet(ctx, request)).Instances[0].InstanceIds
		Expect(must(a.ec2.DescribeInstances(ctx, nil)).Reservations).To(BeEmpty())
		Expect(a.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})).Error().To(haveCode("InvalidInstanceID.NotFound"))
	})

	DescribeTable("cut a fleet short", func(ctx context.Context, limit func(), code string) {
		limit()
		request.TargetCapacitySpecification.TotalTargetCapacity = new(int32(5))
		reply := must(a.ec2.CreateFleet(ctx, request))
		Expect(reply.Instances).To(ConsistOf(HaveField("InstanceIds", HaveLen(3))))
		Expect(reply.Errors).To(ConsistOf(HaveField("ErrorCode", HaveValue(Equal(code)))))
	},
		Entry("when stock runs out", func() { a.Ration(awssim.Offering{Type: "m5.*"}, 3) }, "InsufficientInstanceCapacity"),
		Entry("at a quota", func() { a.SetQuota("on-demand", 7) }, "VcpuLimitExceeded"),
		Entry("when the subnet is full", func() { a.SetFreeAddresses("us-east-1a", 3) }, "InsufficientFreeAddressesInSubnet"),
	)

	It("give any error on demand, for the call or within its reply", func(ctx context.Context) {
		a.FailCalls("CreateFleet", 1, "PendingVerification", "")
		a.Refuse(awssim.Offering{}, "UnfulfillableCapacity", "")
		Expect(a.ec2.CreateFleet(ctx, request)).Error().To(haveCode("PendingVerification"))
		Expect(must(a.ec2.CreateFleet(ctx, request)).Errors).To(ConsistOf(HaveField("ErrorCode", HaveValue(Equal("UnfulfillableCapacity")))))
	})

	It("bring a message back unless its latest receipt deletes it", func(ctx context.Context) {
		queues := sqs.NewFromConfig(a.config)
		url := must(queues.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new(awssim.QueueName)})).QueueUrl
		receive := func() *string {
			got := must(queues.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: url, WaitTimeSeconds: 20, VisibilityTimeout: 1})).Messages
			Expect(got).To(ConsistOf(HaveField("Body", HaveValue(Equal("hello")))))
			return got[0].ReceiptHandle
		}
		a.Send("hello")
		for i, handle := range []*string{receive(), receive()} {
			must(queues.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: url, ReceiptHandle: handle}))
			Expect(a.Queued()).To(Equal(1 - i))
		}
	})
})

// Package moto_test runs the provider's calls against moto, a mock of AWS that others wrote.
// It checks the wire format and the happy path; test/internal/awssim has the failures.
package moto_test

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"github.com/samber/lo/parallel"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/batch"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/ec2data"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instancetype"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/interruption"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launch"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launchtemplate"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/network"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/profile"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

func TestMoto(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Against moto")
}

var config aws.Config

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var _ = BeforeSuite(func(ctx context.Context) {
	program := filepath.Join(cmp.Or(os.Getenv("DOVETAIL_TOOLS"), "../../../../.tools/bin"), "moto_server")
	if _, err := os.Stat(program); err != nil {
		Skip("moto is not installed; `hack/tools.sh moto` installs it with micromamba, mamba or conda")
	}
	free := must((&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	Expect(free.Close()).To(Succeed())
	host, port := lo.Must2(net.SplitHostPort(address))
	server := exec.CommandContext(context.WithoutCancel(ctx), program, "--host", host, "--port", port)
	server.Env, server.Stderr = []string{"AWS_EC2_METADATA_DISABLED=true", "PATH=" + os.Getenv("PATH")}, GinkgoWriter
	Expect(server.Start()).To(Succeed())
	DeferCleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	config = aws.Config{Region: "us-east-1", BaseEndpoint: new("http://" + address), Credentials: credentials.NewStaticCredentialsProvider("moto", "moto", "")}
	sdk.Pace(&config)
	Eventually(func() (*sqs.ListQueuesOutput, error) { return sqs.NewFromConfig(config).ListQueues(ctx, nil) }).ShouldNot(BeNil())
})

func noClaim(context.Context, string) (*v1.NodeClaim, error) { return nil, nil }

var _ = Describe("The provider", func() {
	now := clock.RealClock{}

	DescribeTable("launches two claims in one fleet, adopts, tags and ends their instances, and cleans up", func(ctx context.Context, capacityType string) {
		api, class := ec2.NewFromConfig(config), fake.Class("")
		vpc := &network.Network{API: api}
		class.Status = awsv1.EC2NodeClassStatus{
			Subnets:         must(vpc.Subnets(ctx, []awsv1.SubnetSelectorTerm{{ID: *must(api.DescribeSubnets(ctx, nil)).Subnets[0].SubnetId}})),
			SecurityGroups:  must(vpc.SecurityGroups(ctx, []awsv1.SecurityGroupSelectorTerm{{Name: "default"}})),
			AMIs:            []awsv1.AMI{{ID: *must(api.DescribeImages(ctx, &ec2.DescribeImagesInput{Owners: []string{"amazon"}})).Images[0].ImageId}},
			InstanceProfile: "nodes", Conditions: []metav1.Condition{{Type: v1.ConditionReady, Status: metav1.ConditionTrue}},
		}
		catalog := must(instancetype.Offline(class))
		m5 := lo.Must(lo.Find(catalog.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == "m5.large" }))
		choice := cloudprovider.Choice{Type: m5, Offering: cloudprovider.Offering{Zone: class.Status.Subnets[0].Zone, CapacityType: capacityType}}
		start := func() *launch.Launcher {
			return &launch.Launcher{
				API: api, Network: vpc, Unavailable: &unavailable.Cache{Clock: now}, Clock: now, ClaimOf: noClaim,
				Batching:  batch.Limits{Idle: time.Hour, Timeout: time.Hour, Size: 2, InFlight: 1},
				Instances: &instance.Instances{API: api, Cluster: "demo", Clock: now},
				Templates: &launchtemplate.Templates{API: api, Clock: now, Cluster: &cluster.Cluster{Name: "demo", EKS: &fake.EKS{ServiceCIDR: "10.100.0.0/16"}}},
			}
		}
		records := make([]*cloudprovider.LaunchRecord, 2)
		launchBoth := func(launcher *launch.Launcher) []string {
			return parallel.Times(2, func(i int) string {
				defer GinkgoRecover()
				return must(launcher.Launch(ctx, class, cloudprovider.LaunchRequest{
					Claim:   &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("claim-", i), Labels: map[string]string{v1.LabelNodePool: "pool"}}},
					Choices: []cloudprovider.Choice{choice}, Recorded: records[i],
					Record: func(_ context.Context, record *cloudprovider.LaunchRecord) error { records[i] = record; return nil },
				})).ProviderID
			})
		}
		ids, restarted := launchBoth(start()), start()
		Expect(launchBoth(restarted)).To(Equal(ids))
		instances := restarted.Instances
		Expect(instances.List(ctx)).To(ConsistOf(HaveField("ProviderID()", ids[0]), HaveField("ProviderID()", ids[1])))
		Expect(instances.AddTags(ctx, ids[0], map[string]string{tags.Name: "node"})).To(Succeed())
		Expect(instances.Get(ctx, ids[0])).To(And(HaveField("Tags", HaveKeyWithValue(tags.Name, "node")), HaveField("CapacityType", capacityType)))

		// moto ignores the filters, and lists healthy instances.
		condemned := 0
		checks := &interruption.StatusChecks{API: api, Handler: &interruption.Handler{
			Clock: now, Instances: instances, ClaimOf: func(context.Context, string) (*v1.NodeClaim, error) { condemned++; return nil, nil },
		}}
		Expect(checks.Poll(ctx, ignoreReports)).To(Succeed())
		Expect(condemned).To(BeZero())

		for _, id := range ids {
			Eventually(func() error { return instances.Terminate(ctx, id) }).Should(MatchError(cloudprovider.ErrNotFound))
		}
		Expect(instances.List(ctx)).To(BeEmpty())
		Expect(api.DescribeLaunchTemplates(ctx, nil)).To(HaveField("LaunchTemplates", HaveLen(1)))
		Expect(restarted.Templates.DeleteAll(ctx, class)).To(Succeed())
		Expect(api.DescribeLaunchTemplates(ctx, nil)).To(HaveField("LaunchTemplates", BeEmpty()))
	}, Entry("on demand", "on-demand"), Entry("as spot", "spot"))

	It("reads the types that are sold", func(ctx context.Context) {
		table := must(ec2data.Describe(ctx, ec2.NewFromConfig(config), ec2data.Embedded()))
		Expect(len(table.Types)).To(BeNumerically(">", 500))
		Expect(table.Find("g5.xlarge")).To(HaveField("Zones", Not(BeEmpty())))
	})

	It("makes, finds and deletes an instance profile", func(ctx context.Context) {
		api, class := iam.NewFromConfig(config), fake.Class("")
		class.UID = "uid"
		must(api.CreateRole(ctx, &iam.CreateRoleInput{RoleName: new("node"), AssumeRolePolicyDocument: new("{}")}))
		profiles := &profile.Profiles{API: api, Cluster: "demo", Region: config.Region}
		name := must(profiles.Ensure(ctx, class))
		Expect(profiles.Ensure(ctx, class)).To(Equal(name))
		Expect(api.ListInstanceProfiles(ctx, nil)).To(HaveField("InstanceProfiles", ConsistOf(HaveField("Roles", HaveLen(1)))))
		Expect(profiles.DeleteAll(ctx, emptyCluster{}, class)).To(Succeed())
		Expect(api.ListInstanceProfiles(ctx, nil)).To(HaveField("InstanceProfiles", BeEmpty()))
	})

	It("receives and deletes an interruption message", func(ctx context.Context) {
		api, heard := sqs.NewFromConfig(config), make(chan string, 10)
		url := must(api.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("demo")})).QueueUrl
		must(api.SendMessage(ctx, &sqs.SendMessageInput{
			QueueUrl: url, MessageBody: new(`{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning","detail":{"instance-id":"i-1"}}`),
		}))
		queue := &interruption.Queue{API: api, Name: "demo", Handler: &interruption.Handler{
			Instances: &instance.Instances{}, ClaimOf: func(_ context.Context, id string) (*v1.NodeClaim, error) { heard <- id; return nil, nil },
		}}
		go queue.Watch(ctx, ignoreReports)
		Eventually(heard).Should(Receive(Equal("i-1")))
		Eventually(func() map[string]string {
			return must(api.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: []sqstypes.QueueAttributeName{"All"}})).Attributes
		}).Should(And(HaveKeyWithValue("ApproximateNumberOfMessages", "0"), HaveKeyWithValue("ApproximateNumberOfMessagesNotVisible", "0")))
	})
})

func ignoreReports(context.Context, ...cloudprovider.Interruption) error { return nil }

type emptyCluster struct{ client.Reader }

func (emptyCluster) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

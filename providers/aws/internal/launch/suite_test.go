package launch_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/batch"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instancetype"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launch"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launchtemplate"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/network"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/reservation"
)

func TestLaunch(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Launches")
}

const zoneA, zoneB = "us-east-1a", "us-east-1b"

// world is one claim, its class, and an account. Only those outlive a restart.
type world struct {
	*launch.Launcher
	ec2     *fake.EC2
	clock   *clocktesting.FakeClock
	class   *awsv1.EC2NodeClass
	claim   *v1.NodeClaim
	choices []cloudprovider.Choice

	record      *cloudprovider.LaunchRecord
	recordFails error
	launchedAt  time.Time
	holders     map[string]*v1.NodeClaim
	warnings    []string
}

func newWorld(spec string) *world {
	w := &world{ec2: fake.NewEC2(), clock: clocktesting.NewFakeClock(time.Now()), class: fake.Class(spec), claim: &v1.NodeClaim{}}
	forArch := func(arch string) []corev1.NodeSelectorRequirement {
		return []corev1.NodeSelectorRequirement{{Key: corev1.LabelArchStable, Operator: "In", Values: []string{arch}}}
	}
	w.class.Status = awsv1.EC2NodeClassStatus{
		Subnets:         []awsv1.Subnet{{ID: "a1", Zone: zoneA}, {ID: "a2", Zone: zoneA}, {ID: "b1", Zone: zoneB, ZoneID: "use1-az2"}},
		SecurityGroups:  []awsv1.SecurityGroup{{ID: "sg-1"}},
		AMIs:            []awsv1.AMI{{ID: "ami-x86", Requirements: forArch("amd64")}, {ID: "ami-arm", Requirements: forArch("arm64")}},
		InstanceProfile: "profile",
		Conditions:      []metav1.Condition{{Type: v1.ConditionReady, Status: metav1.ConditionTrue}},
	}
	w.claim.Name, w.claim.Labels = "claim", map[string]string{v1.LabelNodePool: "pool"}
	w.offer("on-demand", "m5.large", "m6g.large", "m5.xlarge")
	w.restart()
	return w
}

// offer adds choices, each in zone B and then zone A.
func (w *world) offer(capacityType string, names ...string) {
	types := lo.KeyBy(lo.Must(instancetype.Offline(w.class)).InstanceTypes, func(t *cloudprovider.InstanceType) string { return t.Name })
	for _, name := range names {
		for _, zone := range []string{zoneB, zoneA} {
			if o, ok := lo.Find(lo.FromPtr(types[name]).Offerings, func(o cloudprovider.Offering) bool { return o.Zone == zone && o.CapacityType == capacityType }); ok {
				w.choices = append(w.choices, cloudprovider.Choice{Type: types[name], Offering: o})
			}
		}
	}
}

func (w *world) restart() {
	home := &cluster.Cluster{Name: "demo", EKS: &fake.EKS{ServiceCIDR: "10.100.0.0/16"}}
	w.Launcher = &launch.Launcher{
		API: w.ec2, Clock: w.clock,
		Catalog:  func(class *awsv1.EC2NodeClass) (*cloudprovider.Catalog, error) { return instancetype.Offline(class) },
		Batching: batch.Limits{Size: 1, InFlight: 1}, Reservations: &reservation.Book{API: w, Clock: w.clock},
		ClaimOf: func(_ context.Context, id string) (*v1.NodeClaim, error) { return w.holders[id], nil },
		Warn:    func(_ *v1.NodeClaim, reason, _ string) { w.warnings = append(w.warnings, reason) },
		Network: &network.Network{API: w.ec2}, Unavailable: &unavailable.Cache{Clock: w.clock},
		Templates: &launchtemplate.Templates{API: w.ec2, Cluster: home, Clock: w.clock},
		Instances: &instance.Instances{
			API: w.ec2, Cluster: "demo", Clock: w.clock,
			LaunchTime: func(context.Context, string) (time.Time, error) { return w.launchedAt, nil },
		},
	}
}

func (w *world) launch() (*cloudprovider.Instance, error) {
	return w.Launch(context.Background(), w.class, cloudprovider.LaunchRequest{
		Claim: w.claim, Class: w.class, Choices: w.choices, Recorded: w.record,
		Record: func(_ context.Context, record *cloudprovider.LaunchRecord) error {
			if w.recordFails != nil {
				return w.recordFails
			}
			w.record = nil
			return json.Unmarshal(lo.Must(json.Marshal(record)), &w.record)
		},
	})
}

// launchAnother launches for a fresh claim like the first.
func (w *world) launchAnother() *cloudprovider.Instance {
	GinkgoHelper()
	w.record = nil
	launched, err := w.launch()
	Expect(err).NotTo(HaveOccurred())
	return launched
}

// template returns the template of the last fleet's best choice.
func (w *world) template() *ec2.CreateLaunchTemplateInput {
	return w.ec2.Templates[*lo.LastOrEmpty(w.ec2.Fleets).LaunchTemplateConfigs[0].LaunchTemplateSpecification.LaunchTemplateName]
}

package profile_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/profile"
)

func TestProfiles(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Instance profiles")
}

// users is a class and a claim, each with a profile.
type users struct{ client.Reader }

func (users) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *awsv1.EC2NodeClassList:
		list.Items = []awsv1.EC2NodeClass{{ObjectMeta: metav1.ObjectMeta{Name: "another"}, Status: awsv1.EC2NodeClassStatus{InstanceProfile: "of-class"}}}
	case *v1.NodeClaimList:
		list.Items = []v1.NodeClaim{{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{awsv1.AnnotationInstanceProfile: "of-claim"}}}}
	}
	return nil
}

var _ = It("A sweep deletes only this cluster's profiles that whole listings have long shown unused", func(ctx context.Context) {
	account, now := fake.IAM{}, clocktesting.NewFakeClock(time.Now())
	add := func(name, path, cluster string) {
		account[name] = &types.InstanceProfile{InstanceProfileName: &name, Path: &path, Roles: []types.Role{{RoleName: new("node")}}, Tags: []types.Tag{
			{Key: new("eks:eks-cluster-name"), Value: &cluster},
			{Key: new(awsv1.LabelNodeClass), Value: new("default")},
			{Key: new("topology.kubernetes.io/region"), Value: new("here")},
		}}
	}
	for _, name := range []string{"leaked", "of-class", "of-claim", "of-instance"} {
		add(name, "/karpenter/here/demo/uid/", "demo")
	}
	add("other-tags", "/karpenter/here/demo/uid/", "other")
	add("other-cluster", "/karpenter/here/demo2/uid/", "demo")
	add("other-region", "/karpenter/there/demo/uid/", "demo")
	var listFails error
	sweeper := &profile.Sweeper{
		Profiles: &profile.Profiles{API: account, Cluster: "demo", Region: "here"}, Reader: users{}, Clock: now,
		Instances: func(context.Context) ([]*instance.Instance, error) {
			return []*instance.Instance{{ProfileARN: "arn:aws:iam::1:instance-profile/karpenter/here/demo/uid/of-instance"}}, listFails
		},
	}
	for _, listFails = range []error{nil, errors.New("down"), nil} {
		Expect(errors.Is(sweeper.Sweep(ctx), listFails)).To(BeTrue())
		Expect(account).To(HaveLen(7))
		now.Step(30 * time.Minute)
	}
	Expect(sweeper.Sweep(ctx)).To(Succeed())
	Expect(lo.Keys(account)).To(And(HaveLen(6), Not(ContainElement("leaked"))))
})

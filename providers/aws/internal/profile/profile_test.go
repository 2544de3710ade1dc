package profile_test

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/profile"
)

// unlisted is an account whose policy does not allow profiles to be listed.
type unlisted struct{ fake.IAM }

func (unlisted) ListInstanceProfiles(context.Context, *iam.ListInstanceProfilesInput, ...func(*iam.Options)) (*iam.ListInstanceProfilesOutput, error) {
	return nil, fake.Error(403, "AccessDenied", "")
}

var _ = Describe("A class's profile", func() {
	var (
		account  fake.IAM
		profiles *profile.Profiles
		class    *awsv1.EC2NodeClass
	)
	BeforeEach(func(ctx context.Context) {
		account, class = fake.IAM{}, fake.Class(`tags: {team: "Zoë + co", owners: "a,b"}`)
		profiles = &profile.Profiles{API: account, Cluster: "demo", Region: "here"}
		class.Status.InstanceProfile = lo.Must(profiles.Ensure(ctx, class))
	})

	It("goes without the tags that IAM would refuse", func() {
		keys := lo.Map(account[class.Status.InstanceProfile].Tags, func(t types.Tag, _ int) string { return *t.Key })
		Expect(keys).To(And(ContainElements("team", "eks:eks-cluster-name"), Not(ContainElement("owners"))))
	})

	It("outlives the class if another class or its nodes use it", func(ctx context.Context) {
		for _, name := range []string{"of-class", "of-claim"} {
			account[name] = &types.InstanceProfile{InstanceProfileName: &name, Path: account[class.Status.InstanceProfile].Path}
		}
		Expect(profiles.DeleteAll(ctx, users{}, class)).To(Succeed())
		Expect(lo.Keys(account)).To(ConsistOf("of-class", "of-claim"))
	})

	It("is deleted under a policy that does not allow listing", func(ctx context.Context) {
		profiles.API = unlisted{account}
		Expect(profiles.DeleteAll(ctx, users{}, class)).To(Succeed())
		Expect(account).To(BeEmpty())
	})
})

package fake

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/samber/lo"
)

// EKS describes one cluster, or none if it is zero.
type EKS struct{ Version, Endpoint, ServiceCIDR string }

func (e *EKS) DescribeCluster(context.Context, *eks.DescribeClusterInput, ...func(*eks.Options)) (*eks.DescribeClusterOutput, error) {
	if *e == (EKS{}) {
		return nil, Error(404, "ResourceNotFoundException", "no such cluster")
	}
	return &eks.DescribeClusterOutput{Cluster: &ekstypes.Cluster{
		Version: aws.String(e.Version), Endpoint: aws.String(e.Endpoint),
		KubernetesNetworkConfig: &ekstypes.KubernetesNetworkConfigResponse{ServiceIpv4Cidr: aws.String(e.ServiceCIDR)},
	}}, nil
}

// SSM maps parameters to their values.
type SSM map[string]string

func (s SSM) GetParameter(_ context.Context, in *ssm.GetParameterInput, _ ...func(*ssm.Options)) (*ssm.GetParameterOutput, error) {
	value, ok := s[*in.Name]
	if !ok {
		return nil, Error(400, "ParameterNotFound", "")
	}
	return &ssm.GetParameterOutput{Parameter: &ssmtypes.Parameter{Value: &value}}, nil
}

// IAM maps names to instance profiles. Every role exists but "missing".
type IAM map[string]*iamtypes.InstanceProfile

func (f IAM) GetInstanceProfile(_ context.Context, in *iam.GetInstanceProfileInput, _ ...func(*iam.Options)) (*iam.GetInstanceProfileOutput, error) {
	if f[*in.InstanceProfileName] == nil {
		return nil, Error(404, "NoSuchEntity", "")
	}
	return &iam.GetInstanceProfileOutput{InstanceProfile: new(*f[*in.InstanceProfileName])}, nil
}

// ListInstanceProfiles ignores the prefix, so that callers are seen to check what they delete.
func (f IAM) ListInstanceProfiles(context.Context, *iam.ListInstanceProfilesInput, ...func(*iam.Options)) (*iam.ListInstanceProfilesOutput, error) {
	return &iam.ListInstanceProfilesOutput{InstanceProfiles: lo.FromSlicePtr(lo.Values(f))}, nil
}

func (f IAM) CreateInstanceProfile(_ context.Context, in *iam.CreateInstanceProfileInput, _ ...func(*iam.Options)) (*iam.CreateInstanceProfileOutput, error) {
	f[*in.InstanceProfileName] = &iamtypes.InstanceProfile{InstanceProfileName: in.InstanceProfileName, Path: in.Path, Tags: in.Tags}
	return &iam.CreateInstanceProfileOutput{}, nil
}

func (f IAM) DeleteInstanceProfile(_ context.Context, in *iam.DeleteInstanceProfileInput, _ ...func(*iam.Options)) (*iam.DeleteInstanceProfileOutput, error) {
	if len(f[*in.InstanceProfileName].Roles) > 0 {
		return nil, Error(409, "DeleteConflict", "")
	}
	delete(f, *in.InstanceProfileName)
	return &iam.DeleteInstanceProfileOutput{}, nil
}

func (f IAM) AddRoleToInstanceProfile(_ context.Context, in *iam.AddRoleToInstanceProfileInput, _ ...func(*iam.Options)) (*iam.AddRoleToInstanceProfileOutput, error) {
	profile := f[*in.InstanceProfileName]
	switch {
	case *in.RoleName == "missing":
		return nil, Error(404, "NoSuchEntity", "The role cannot be found.")
	case len(profile.Roles) > 0:
		return nil, Error(409, "LimitExceeded", "")
	}
	profile.Roles = []iamtypes.Role{{RoleName: in.RoleName}}
	return &iam.AddRoleToInstanceProfileOutput{}, nil
}

func (f IAM) RemoveRoleFromInstanceProfile(_ context.Context, in *iam.RemoveRoleFromInstanceProfileInput, _ ...func(*iam.Options)) (*iam.RemoveRoleFromInstanceProfileOutput, error) {
	f[*in.InstanceProfileName].Roles = nil
	return &iam.RemoveRoleFromInstanceProfileOutput{}, nil
}

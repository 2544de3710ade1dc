// Package profile manages the IAM instance profiles of classes that name a role.
package profile

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/digest"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

// API is the part of IAM that manages instance profiles.
type API interface {
	iam.GetInstanceProfileAPIClient
	iam.ListInstanceProfilesAPIClient
	CreateInstanceProfile(context.Context, *iam.CreateInstanceProfileInput, ...func(*iam.Options)) (*iam.CreateInstanceProfileOutput, error)
	DeleteInstanceProfile(context.Context, *iam.DeleteInstanceProfileInput, ...func(*iam.Options)) (*iam.DeleteInstanceProfileOutput, error)
	AddRoleToInstanceProfile(context.Context, *iam.AddRoleToInstanceProfileInput, ...func(*iam.Options)) (*iam.AddRoleToInstanceProfileOutput, error)
	RemoveRoleFromInstanceProfile(context.Context, *iam.RemoveRoleFromInstanceProfileInput, ...func(*iam.Options)) (*iam.RemoveRoleFromInstanceProfileOutput, error)
}

const (
	noSuchEntity = "NoSuchEntity"
	// maxNamePrefix leaves room for a digest within IAM's 128 characters.
	maxNamePrefix = 90
)

// tagText is what IAM takes in a tag. EC2 takes any character.
var tagText = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+@-]*$`)

// Profiles makes and deletes profiles.
type Profiles struct {
	API     API
	Cluster string
	Region  string
	// Isolated means that IAM is out of reach, unless a class names a role.
	Isolated bool
}

// Ensure returns the name of the profile to launch with, making it if need be. A new role gets
// a new profile, so that running nodes keep their permissions.
func (p *Profiles) Ensure(ctx context.Context, class *awsv1.EC2NodeClass) (string, error) {
	if class.Spec.Role == "" {
		return class.Spec.InstanceProfile, nil
	}
	role := path.Base(class.Spec.Role)
	current, err := p.inUse(ctx, class)
	if err != nil {
		return "", err
	}
	if current != nil && holds(current, role) {
		return class.Status.InstanceProfile, nil
	}

	// The name follows from the class, so a crash before the status is written leaves nothing behind.
	name := lo.Substring(p.Cluster, 0, maxNamePrefix) + "_" + digest.Of([]string{p.path(class), role})
	existing, err := p.get(ctx, name)
	if err != nil {
		return "", err
	}
	if existing == nil {
		if err := p.create(ctx, name, class); err != nil {
			return "", err
		}
	} else if holds(existing, role) {
		return name, nil
	}
	if _, err := p.API.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: &role}); err != nil {
		return "", fmt.Errorf("adding role %s to instance profile %s: %w", role, name, err)
	}
	return name, nil
}

func (p *Profiles) create(ctx context.Context, name string, class *awsv1.EC2NodeClass) error {
	all := lo.PickBy(tags.ForClass(p.Cluster, class), func(key, value string) bool { return tagText.MatchString(key + value) })
	all[corev1.LabelTopologyRegion] = p.Region
	_, err := p.API.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{
		InstanceProfileName: &name,
		Path:                aws.String(p.path(class)),
		Tags:                lo.MapToSlice(all, func(key, value string) types.Tag { return types.Tag{Key: &key, Value: &value} }),
	})
	if err != nil && sdk.Code(err) != "EntityAlreadyExists" {
		return fmt.Errorf("creating instance profile %s: %w", name, err)
	}
	return nil
}

// DeleteAll deletes the profiles that were made for the class, which must have no nodes. One
// that another class or its nodes use is left for a sweep. The reader must not be a cache.
func (p *Profiles) DeleteAll(ctx context.Context, reader client.Reader, class *awsv1.EC2NodeClass) error {
	if p.Isolated && class.Spec.Role == "" {
		return nil
	}
	var profiles []types.InstanceProfile
	if class.Spec.Role != "" {
		current, err := p.inUse(ctx, class)
		if err != nil {
			return err
		}
		if current != nil {
			profiles = append(profiles, *current)
		}
	}
	pages := iam.NewListInstanceProfilesPaginator(p.API, &iam.ListInstanceProfilesInput{PathPrefix: aws.String(p.path(class))})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if sdk.IsDenial(err) {
			// Older policies lack the permission, as do those for classes that name their own profile.
			log.FromContext(ctx).Info("Instance profiles of the class's earlier roles are not looked for: allow iam:ListInstanceProfiles")
			break
		}
		if err != nil {
			return fmt.Errorf("listing instance profiles: %w", err)
		}
		profiles = append(profiles, lo.Filter(page.InstanceProfiles, func(profile types.InstanceProfile, _ int) bool {
			return aws.ToString(profile.Path) == p.path(class)
		})...)
	}
	used, err := usedIn(ctx, reader, class.Name)
	if err != nil {
		return err
	}
	for name, profile := range lo.KeyBy(profiles, func(p types.InstanceProfile) string { return aws.ToString(p.InstanceProfileName) }) {
		if used.Has(name) {
			continue
		}
		if err := p.delete(ctx, profile); err != nil {
			return fmt.Errorf("deleting instance profile %s: %w", name, err)
		}
	}
	return nil
}

func (p *Profiles) delete(ctx context.Context, profile types.InstanceProfile) error {
	for _, role := range profile.Roles {
		_, err := p.API.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName, RoleName: role.RoleName})
		if err != nil && sdk.Code(err) != noSuchEntity {
			return err
		}
	}
	_, err := p.API.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName})
	if sdk.Code(err) == noSuchEntity {
		return nil
	}
	return err
}

// inUse returns the profile in the class's status if it was made for the class, here or by Karpenter.
func (p *Profiles) inUse(ctx context.Context, class *awsv1.EC2NodeClass) (*types.InstanceProfile, error) {
	if class.Status.InstanceProfile == "" {
		return nil, nil
	}
	profile, err := p.get(ctx, class.Status.InstanceProfile)
	if profile == nil {
		return nil, err
	}
	if aws.ToString(profile.Path) == p.path(class) || p.classOf(profile) == class.Name {
		return profile, nil
	}
	return nil, nil
}

// classOf returns the class for which the profile's tags say that it was made, or "" if it is not
// of this cluster and region.
func (p *Profiles) classOf(profile *types.InstanceProfile) string {
	has := lo.SliceToMap(profile.Tags, func(t types.Tag) (string, string) { return aws.ToString(t.Key), aws.ToString(t.Value) })
	if !tags.Owned(p.Cluster, has) || has[corev1.LabelTopologyRegion] != p.Region {
		return ""
	}
	return has[tags.NodeClass]
}

// get returns nil for a profile that does not exist.
func (p *Profiles) get(ctx context.Context, name string) (*types.InstanceProfile, error) {
	out, err := p.API.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	if sdk.Code(err) == noSuchEntity {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading instance profile %s: %w", name, err)
	}
	return out.InstanceProfile, nil
}

// path is the one that Karpenter uses, so that either program can clean up after the other.
func (p *Profiles) path(class *awsv1.EC2NodeClass) string {
	return fmt.Sprintf("/karpenter/%s/%s/%s/", p.Region, p.Cluster, class.UID)
}

func holds(profile *types.InstanceProfile, role string) bool {
	return lo.SomeBy(profile.Roles, func(r types.Role) bool { return strings.EqualFold(aws.ToString(r.RoleName), role) })
}

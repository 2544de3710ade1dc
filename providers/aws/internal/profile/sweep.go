package profile

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
)

// minUnused far outlasts a launch that is under way, which no listing shows.
const minUnused = 25 * time.Minute

// Sweeper deletes profiles left by a change of role, or by a class that went without its
// finalizer. It is for one goroutine, on the leader.
type Sweeper struct {
	Profiles *Profiles
	// Reader must not be a cache.
	Reader client.Reader
	// Instances returns all of the cluster's instances, or an error.
	Instances func(context.Context) ([]*instance.Instance, error)
	Clock     clock.PassiveClock

	// unusedSince is by profile name. A restart begins the count again.
	unusedSince map[string]time.Time
}

// Sweep deletes the cluster's profiles that have been unused at every sweep for a while. It
// deletes nothing unless every listing is whole.
func (s *Sweeper) Sweep(ctx context.Context) error {
	before := s.unusedSince
	s.unusedSince = map[string]time.Time{}
	unused, err := s.unused(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, name := range unused {
		s.unusedSince[name] = lo.ValueOr(before, name, s.Clock.Now())
		if s.Clock.Since(s.unusedSince[name]) >= minUnused {
			failures = append(failures, s.deleteIfOurs(ctx, name))
		}
	}
	return errors.Join(failures...)
}

func (s *Sweeper) unused(ctx context.Context) ([]string, error) {
	var profiles []types.InstanceProfile
	prefix := fmt.Sprintf("/karpenter/%s/%s/", s.Profiles.Region, s.Profiles.Cluster)
	for pages := iam.NewListInstanceProfilesPaginator(s.Profiles.API, &iam.ListInstanceProfilesInput{PathPrefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing instance profiles: %w", err)
		}
		profiles = append(profiles, page.InstanceProfiles...)
	}
	instances, err := s.Instances(ctx)
	if err != nil {
		return nil, fmt.Errorf("finding the instance profiles in use: %w", err)
	}
	used, err := usedIn(ctx, s.Reader, "")
	if err != nil {
		return nil, err
	}
	for _, running := range instances {
		used.Insert(path.Base(running.ProfileARN))
	}
	return lo.FilterMap(profiles, func(p types.InstanceProfile, _ int) (string, bool) {
		name := aws.ToString(p.InstanceProfileName)
		return name, strings.HasPrefix(aws.ToString(p.Path), prefix) && !used.Has(name)
	}), nil
}

// usedIn returns the profiles that NodeClaims name, and every class but one.
func usedIn(ctx context.Context, reader client.Reader, except string) (sets.Set[string], error) {
	var classes awsv1.EC2NodeClassList
	var claims v1.NodeClaimList
	if err := errors.Join(reader.List(ctx, &classes), reader.List(ctx, &claims)); err != nil {
		return nil, fmt.Errorf("finding the instance profiles in use: %w", err)
	}
	used := sets.New[string]()
	for _, class := range classes.Items {
		if class.Name != except {
			used.Insert(class.Status.InstanceProfile, class.Spec.InstanceProfile)
		}
	}
	for _, claim := range claims.Items {
		used.Insert(claim.Annotations[awsv1.AnnotationInstanceProfile])
	}
	return used, nil
}

// deleteIfOurs reads the profile again, since listings leave out tags.
func (s *Sweeper) deleteIfOurs(ctx context.Context, name string) error {
	profile, err := s.Profiles.get(ctx, name)
	if profile == nil || s.Profiles.classOf(profile) == "" {
		return err
	}
	if err := s.Profiles.delete(ctx, *profile); err != nil {
		return fmt.Errorf("deleting instance profile %s: %w", name, err)
	}
	log.FromContext(ctx).Info("Deleted an unused instance profile", "name", name)
	return nil
}

package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
	"k8s.io/utils/clock"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/batch"
	"github.com/dovetail-autoscaler/dovetail/core/timescale"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

const (
	// VisibilityLag is the longest that EC2 may deny the existence of a new instance.
	VisibilityLag = 5 * time.Minute
	// maxStaleness bounds the age of what Recent returns.
	maxStaleness = 5 * time.Minute
	// maxTags is EC2's limit, which its own tags do not count towards.
	maxTags = 50
)

// ErrNotVisible reports an instance that EC2 does not list, but is too new to be called gone.
var ErrNotVisible = errors.New("EC2 does not list the new instance yet")

// API is the part of EC2 that acts on existing instances.
type API interface {
	ec2.DescribeInstancesAPIClient
	TerminateInstances(context.Context, *ec2.TerminateInstancesInput, ...func(*ec2.Options)) (*ec2.TerminateInstancesOutput, error)
	CreateTags(context.Context, *ec2.CreateTagsInput, ...func(*ec2.Options)) (*ec2.CreateTagsOutput, error)
}

// Instances is safe for concurrent use.
type Instances struct {
	API     API
	Cluster string
	Clock   clock.PassiveClock
	Scale   timescale.Scale
	// LaunchTime returns when a NodeClaim says that its instance was launched, or the zero time.
	// It stands in for the launches that a restart has forgotten.
	LaunchTime func(ctx context.Context, providerID string) (time.Time, error)

	start        sync.Once
	lookups      *batch.Batcher[string, bool]
	zonalLookups *batch.Batcher[string, bool]
	terminations *batch.Batcher[string, struct{}]

	mu sync.Mutex
	// seen holds the latest news of each instance, by ID. List prunes it.
	seen map[string]sighting
}

type sighting struct {
	*Instance
	at time.Time
}

// Remember notes news of instances, such as their launch.
func (s *Instances) Remember(instances ...*Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil {
		s.seen = map[string]sighting{}
	}
	for _, instance := range instances {
		// A lagging reply must not bring an instance back to life.
		if last, ok := s.seen[instance.ID]; !ok || !last.ended() {
			s.seen[instance.ID] = sighting{instance, s.Clock.Now()}
		}
	}
}

func (s *Instances) lastSeen(id string) (sighting, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, ok := s.seen[id]
	return last, ok
}

// Expected reports whether the instance is this cluster's and was launched so lately that its NodeClaim may not name it yet.
func (s *Instances) Expected(id string) bool {
	last, ok := s.lastSeen(id)
	return ok && !last.ended() && s.owns(last.Instance) && s.isNew(last.LaunchTime)
}

// Lag is VisibilityLag, at the time scale.
func (s *Instances) Lag() time.Duration { return s.Scale.Apply(VisibilityLag) }

func (s *Instances) isNew(launched time.Time) bool { return s.Clock.Since(launched) < s.Lag() }

// Get returns an instance that has not finished terminating, or cloudprovider.ErrNotFound
// with EC2's reason if it has one.
func (s *Instances) Get(ctx context.Context, providerID string) (*Instance, error) {
	id, err := parseProviderID(providerID)
	if err != nil {
		return nil, err
	}
	s.start.Do(s.startBatchers)
	listed, err := s.lookups.Do(ctx, "", id)
	// A search that comes back empty must not pass for the end of a live instance, whose node
	// would then go undrained. Asked by ID, EC2 either shows an instance or denies it.
	if last, known := s.lastSeen(id); isOutage(err) || err == nil && !listed && (!known || !last.ended() && !s.isNew(last.LaunchTime)) {
		listed, err = s.zonalLookups.Do(ctx, path.Dir(providerID), id)
	}
	if err != nil {
		return nil, err
	}
	if last, ok := s.lastSeen(id); ok {
		if last.ended() && last.StateReason != "" {
			return nil, fmt.Errorf("%w: EC2 ended %s: %s", cloudprovider.ErrNotFound, id, last.StateReason)
		}
		if last.ended() || !listed && !s.isNew(last.LaunchTime) {
			return nil, cloudprovider.ErrNotFound
		}
		return last.Instance, nil
	}
	launched, err := s.LaunchTime(ctx, providerID)
	if err != nil {
		return nil, err
	}
	return nil, lo.Ternary(s.isNew(launched), ErrNotVisible, cloudprovider.ErrNotFound)
}

// Recent is Get, but answers from memory if it can.
func (s *Instances) Recent(ctx context.Context, providerID string) (*Instance, error) {
	id, err := parseProviderID(providerID)
	if err != nil {
		return nil, err
	}
	if last, ok := s.lastSeen(id); ok && !last.ended() && s.Clock.Since(last.at) < s.Scale.Apply(maxStaleness) {
		return last.Instance, nil
	}
	return s.Get(ctx, providerID)
}

// List returns all of the cluster's instances that have not finished terminating, or an error.
func (s *Instances) List(ctx context.Context) ([]*Instance, error) {
	// Terminated instances are asked for too: only they tell a short life from a late listing.
	found, err := s.describe(ctx, sdk.Filter("tag:"+tags.ClusterName, s.Cluster), sdk.Filter("tag-key", tags.NodePool))
	if err != nil {
		return nil, err
	}
	listed := lo.KeyBy(found, func(i *Instance) string { return i.ID })
	s.mu.Lock()
	defer s.mu.Unlock()
	var instances []*Instance
	for id, last := range s.seen {
		if (listed[id] != nil || s.isNew(last.LaunchTime)) && !last.ended() && s.owns(last.Instance) {
			instances = append(instances, last.Instance)
		}
	}
	maps.DeleteFunc(s.seen, func(_ string, last sighting) bool { return s.Clock.Since(last.at) > 2*s.Scale.Apply(maxStaleness) })
	return instances, nil
}

// OfLaunch returns the instances, in any state, that one launch is known to have started.
func (s *Instances) OfLaunch(ctx context.Context, launchID string) ([]*Instance, error) {
	if _, err := s.describe(ctx, sdk.Filter("tag:"+tags.ClusterName, s.Cluster), sdk.Filter("tag:"+tags.LaunchID, launchID)); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return lo.FilterMapToSlice(s.seen, func(_ string, last sighting) (*Instance, bool) {
		return last.Instance, last.Tags[tags.LaunchID] == launchID && s.owns(last.Instance)
	}), nil
}

// Terminate asks for the instance to end, and returns cloudprovider.ErrNotFound once it has.
// It refuses an instance that is not tagged as this cluster's.
func (s *Instances) Terminate(ctx context.Context, providerID string) error {
	instance, err := s.Get(ctx, providerID)
	if err != nil || instance.Ending() {
		return err
	}
	if !s.owns(instance) {
		return fmt.Errorf("not terminating instance %s: it lacks the tags of a node of cluster %s", instance.ID, s.Cluster)
	}
	// Batches are by zone, so that one that is down holds up no other.
	_, err = s.terminations.Do(ctx, instance.Zone, instance.ID)
	// An instance can be unknown to one call after another has seen it. The caller repeats.
	if err != nil && sdk.Code(err) != unknownInstance {
		metrics.TerminationFailures.WithLabelValues(instance.Zone, instance.ZoneID).Inc()
		return fmt.Errorf("terminating instance %s: %w", instance.ID, err)
	}
	return nil
}

// AddTags gives the instance those of the tags whose keys it lacks, as far as it has room.
func (s *Instances) AddTags(ctx context.Context, providerID string, wanted map[string]string) error {
	instance, err := s.Recent(ctx, providerID)
	if err != nil {
		return err
	}
	if !s.owns(instance) {
		return fmt.Errorf("not tagging instance %s: it lacks the tags of a node of cluster %s", instance.ID, s.Cluster)
	}
	room := maxTags - lo.CountBy(lo.Keys(instance.Tags), func(key string) bool { return !strings.HasPrefix(key, "aws:") })
	keys := lo.Without(slices.Sorted(maps.Keys(wanted)), lo.Keys(instance.Tags)...)
	missing := lo.PickByKeys(wanted, lo.Slice(keys, 0, room))
	if len(missing) == 0 {
		return nil
	}
	_, err = s.API.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{instance.ID}, Tags: tags.ToEC2(missing)})
	if sdk.Code(err) == unknownInstance {
		return ErrNotVisible
	}
	if err != nil {
		return fmt.Errorf("tagging instance %s: %w", instance.ID, err)
	}
	return nil
}

func (s *Instances) owns(instance *Instance) bool {
	return tags.Owned(s.Cluster, instance.Tags) && lo.HasKey(instance.Tags, tags.NodePool)
}

func (s *Instances) describe(ctx context.Context, filters ...types.Filter) ([]*Instance, error) {
	return s.read(ctx, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)})
}

// read reads every page, and remembers the result.
func (s *Instances) read(ctx context.Context, input *ec2.DescribeInstancesInput) ([]*Instance, error) {
	var instances []*Instance
	pages := ec2.NewDescribeInstancesPaginator(s.API, input)
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("describing instances: %w", err)
		}
		for _, reservation := range page.Reservations {
			for i := range reservation.Instances {
				instances = append(instances, fromEC2(&reservation.Instances[i]))
			}
		}
	}
	s.Remember(instances...)
	return instances, nil
}

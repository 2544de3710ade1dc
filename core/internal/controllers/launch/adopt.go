package launch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
)

const (
	adoptionPoll = 2 * time.Second
	// ClockSkew is how far the cloud's clock may be behind the API server's.
	ClockSkew = time.Minute
)

// adoptions pairs the NodeClaims that another controller was launching with the instances that it
// started. It kept no record, so any instance will do that the NodeClaim could have led to.
type adoptions struct {
	mu sync.Mutex
	// began and matchedAt are the times of the first look and the last.
	began, matchedAt time.Time
	// matched is never revised, since a NodeClaim may be half-way through taking its instance.
	matched map[types.UID]*cloudprovider.Instance
}

// cutShort reports whether another controller may have started an instance that the NodeClaim does not name.
func cutShort(claim *v1.NodeClaim) bool {
	return claim.Status.ProviderID == "" && claim.DeletionTimestamp == nil && controllerutil.ContainsFinalizer(claim, v1.TerminationFinalizer) &&
		!metav1.HasAnnotation(claim.ObjectMeta, model.AnnotationLaunch) &&
		(lifecycle.Foreign(claim.Annotations) || metav1.HasAnnotation(claim.ObjectMeta, lifecycle.AnnotationInherited))
}

// adopt returns the NodeClaim's instance, or how long to wait for the cloud to list one. With
// neither, the NodeClaim is launched, and garbage collection ends an instance that shows later.
func (c *Controller) adopt(ctx context.Context, claim *v1.NodeClaim) (*cloudprovider.Instance, time.Duration) {
	if !cutShort(claim) {
		return nil, 0
	}
	a := &c.adoptions
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.matched == nil {
		a.began, a.matched = time.Now(), map[types.UID]*cloudprovider.Instance{}
	}
	if a.matched[claim.UID] == nil && time.Since(a.matchedAt) > adoptionPoll/2 {
		if err := c.match(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "looking for the instances that the last controller started")
		}
		a.matchedAt = time.Now()
	}
	if instance := a.matched[claim.UID]; instance != nil {
		log.FromContext(ctx).Info("adopting an instance that the last controller started", "providerID", instance.ProviderID)
		return instance, 0
	}
	return nil, lo.Clamp(time.Until(a.began.Add(c.Timing.Adoption)), 0, adoptionPoll)
}

func (c *Controller) match(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	instances, err := c.Provider.List(ctx)
	if err != nil {
		return fmt.Errorf("listing instances: %w", err)
	}
	matched := c.adoptions.matched
	taken := lo.KeyBy(lo.Values(matched), func(instance *cloudprovider.Instance) string { return instance.ProviderID })
	instances = lo.Filter(instances, func(instance *cloudprovider.Instance, _ int) bool {
		id := instance.ProviderID
		return instance.LaunchID == "" && !instance.Terminating && taken[id] == nil && len(c.Cluster.ClaimsWithID(id)) == 0 &&
			lo.NoneBy(c.Cluster.NodesWithID(id), func(node *corev1.Node) bool { return node.Labels[v1.LabelRegistered] == "true" })
	})
	claims := lo.Filter(c.Cluster.Claims(), func(claim *v1.NodeClaim, _ int) bool { return cutShort(claim) && matched[claim.UID] == nil })
	if len(instances) == 0 {
		return nil
	}
	options := make([][]*cloudprovider.Instance, len(claims))
	for i, claim := range claims {
		if class := c.Cluster.Class(claim.Spec.NodeClassRef.Name); cluster.ClassReady(class) {
			overlaid, err := c.Cluster.CatalogFor(ctx, class, claim)
			if err != nil {
				return err
			}
			options[i] = suiting(claim, nodeclaim.Choices(claim, overlaid.Catalog, c.Labels), instances, c.Labels)
		}
	}
	for i, instance := range match(options) {
		matched[claims[i].UID] = instance
	}
	return nil
}

// suiting returns the instances that the NodeClaim could have led to, described as a launch would.
func suiting(claim *v1.NodeClaim, choices []cloudprovider.Choice, instances []*cloudprovider.Instance, labels cloudprovider.Labels) []*cloudprovider.Instance {
	return lo.FilterMap(instances, func(instance *cloudprovider.Instance, _ int) (*cloudprovider.Instance, bool) {
		has := instance.Labels
		if has[v1.LabelNodePool] != claim.Labels[v1.LabelNodePool] || claim.CreationTimestamp.After(instance.LaunchTime.Add(ClockSkew)) ||
			lo.SomeBy(lo.Keys(has), func(key string) bool { return lo.ValueOr(claim.Labels, key, has[key]) != has[key] }) {
			return nil, false
		}
		// A listing does not say which reservation an instance is in.
		choice, found := lo.Find(choices, func(c cloudprovider.Choice) bool {
			return c.Type.Name == has[corev1.LabelInstanceTypeStable] && c.Offering.Zone == has[corev1.LabelTopologyZone] &&
				c.Offering.CapacityType == has[v1.LabelCapacityType] && !labels.Traits(c.Offering.CapacityType).Prepaid
		})
		if !found {
			return nil, false
		}
		described := *instance
		described.Labels = lo.Assign(has, choice.Type.NodeLabels(&choice.Offering))
		described.Capacity, described.Allocatable = choice.Type.Capacity.DeepCopy(), choice.Type.Allocatable.DeepCopy()
		return &described, true
	})
}

// match gives as many NodeClaims as it can one of their options each, by position. A NodeClaim that
// takes anything must not take the only instance of one that is choosy.
func match(options [][]*cloudprovider.Instance) map[int]*cloudprovider.Instance {
	chosen, holders := map[int]*cloudprovider.Instance{}, map[string]int{}
	var place func(claim int, tried map[string]bool) bool
	place = func(claim int, tried map[string]bool) bool {
		return slices.ContainsFunc(options[claim], func(instance *cloudprovider.Instance) bool {
			if tried[instance.ProviderID] {
				return false
			}
			tried[instance.ProviderID] = true
			if holder, held := holders[instance.ProviderID]; held && !place(holder, tried) {
				return false
			}
			chosen[claim], holders[instance.ProviderID] = instance, claim
			return true
		})
	}
	for claim := range options {
		place(claim, map[string]bool{})
	}
	return chosen
}

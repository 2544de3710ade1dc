package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/sim/apis/v1alpha1"
)

type provider struct {
	cloud   cloud
	cluster string

	mu     sync.Mutex
	quotes map[string]quote
	// refused holds the SKUs that launches have found sold out. Few clouds announce a shortage.
	refused sets.Set[string]
	// edition counts the changes to both.
	edition int
}

func newProvider(c cloud, cluster string) *provider {
	return &provider{cloud: c, cluster: cluster, refused: sets.New[string]()}
}

func specOf(class cloudprovider.NodeClass) v1alpha1.SimNodeClassSpec {
	return class.(*v1alpha1.SimNodeClass).Spec
}

// readMarket takes the day's prices, and forgets the shortages that have ended. A provider
// whose cloud will not say forgets them after a few minutes.
func (p *provider) readMarket(ctx context.Context) error {
	quotes, err := p.cloud.market(ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	lasting := lo.PickBy(p.refused, func(sku string, _ sets.Empty) bool { return quotes[sku].soldOut })
	if !maps.Equal(quotes, p.quotes) || !lasting.Equal(p.refused) {
		p.quotes, p.refused = quotes, lasting
		p.edition++
		log.FromContext(ctx).Info("the market has changed", "repriced", lo.CountBy(lo.Values(quotes), func(q quote) bool { return q.factor != 1 }))
	}
	return nil
}

func (p *provider) avoid(skus []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.refused.HasAll(skus...) {
		p.refused.Insert(skus...)
		p.edition++
	}
}

func (p *provider) Catalog(_ context.Context, class cloudprovider.NodeClass) (*cloudprovider.Catalog, error) {
	maxPods := specOf(class).MaxPods
	catalog := listPrices(maxPods)
	p.mu.Lock()
	defer p.mu.Unlock()
	catalog.Version = fmt.Sprint(maxPods, "/", p.edition)
	for _, t := range catalog.InstanceTypes {
		for i := range t.Offerings {
			o := &t.Offerings[i]
			o.Price *= p.quotes[skuOf(t, o)].factor
			o.Unavailable = p.refused.Has(skuOf(t, o))
		}
	}
	return catalog, nil
}

// Launch uses the record's ID as the cloud's token, so repeating a launch finds the same machine.
func (p *provider) Launch(ctx context.Context, request cloudprovider.LaunchRequest) (*cloudprovider.Instance, error) {
	record := request.Recorded
	if record == nil {
		record = &cloudprovider.LaunchRecord{ID: string(uuid.NewUUID()), Time: time.Now(), Parameters: lo.Must(json.Marshal(p.orderFor(request)))}
		if err := request.Record(ctx, record); err != nil {
			return nil, err
		}
	}
	var o order
	if err := json.Unmarshal(record.Parameters, &o); err != nil {
		return nil, fmt.Errorf("reading launch %s: %w", record.ID, err)
	}
	m, refused, err := p.cloud.create(ctx, record.ID, o)
	p.avoid(refused)
	switch {
	case errors.Is(err, errSoldOut):
		return nil, &cloudprovider.InsufficientCapacityError{Err: err}
	case err != nil:
		return nil, fmt.Errorf("creating machine %s: %w", nameOf(record.ID), err)
	}
	return instanceOf(m), nil
}

func (p *provider) orderFor(request cloudprovider.LaunchRequest) order {
	class, claim := specOf(request.Class), request.Claim.Spec
	return order{
		Cluster: p.cluster, Image: class.Image, MaxPods: class.MaxPods,
		Taints: slices.Concat(claim.Taints, claim.StartupTaints, []corev1.Taint{{Key: v1.TaintKeyUnregistered, Effect: corev1.TaintEffectNoExecute}}),
		SKUs:   lo.Map(request.Choices, func(c cloudprovider.Choice, _ int) string { return skuOf(c.Type, &c.Offering) }),
	}
}

func instanceOf(m *machine) *cloudprovider.Instance {
	return &cloudprovider.Instance{
		ProviderID: idPrefix + nameOf(m.Token), LaunchID: m.Token, LaunchTime: m.Started,
		ImageID: m.Image, Labels: m.Labels, Capacity: m.Capacity, Allocatable: m.Allocatable,
	}
}

func (p *provider) Get(ctx context.Context, providerID string) (*cloudprovider.Instance, error) {
	name, ours := strings.CutPrefix(providerID, idPrefix)
	if !ours {
		return nil, fmt.Errorf("provider ID %q does not start with %s", providerID, idPrefix)
	}
	switch m, err := p.cloud.get(ctx, name); {
	case errors.Is(err, errNoMachine):
		return nil, cloudprovider.ErrNotFound
	case err != nil:
		return nil, err
	case m.Cluster != p.cluster:
		return nil, fmt.Errorf("machine %s belongs to cluster %s", name, m.Cluster)
	default:
		return instanceOf(m), nil
	}
}

func (p *provider) List(ctx context.Context) ([]*cloudprovider.Instance, error) {
	machines, err := p.cloud.list(ctx, p.cluster)
	return lo.Map(machines, func(m *machine, _ int) *cloudprovider.Instance { return instanceOf(m) }), err
}

func (p *provider) Delete(ctx context.Context, providerID string) error {
	instance, err := p.Get(ctx, providerID)
	if err != nil {
		return err
	}
	return p.cloud.destroy(ctx, nameOf(instance.LaunchID))
}

func (p *provider) Drifted(_ context.Context, claim *v1.NodeClaim, class cloudprovider.NodeClass) (string, error) {
	spec, pods := specOf(class), claim.Status.Capacity.Pods()
	// What the claim does not say is no evidence of drift.
	switch {
	case claim.Status.ImageID != "" && claim.Status.ImageID != spec.Image:
		return "ImageDrifted", nil
	case !pods.IsZero() && pods.Value() != int64(spec.MaxPods):
		return "MaxPodsDrifted", nil
	}
	return "", nil
}

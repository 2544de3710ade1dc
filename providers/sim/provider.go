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
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/batch"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	"github.com/dovetail-autoscaler/dovetail/providers/sim/apis/v1alpha1"
)

// shortageTTL is how long a sold-out offering is avoided. Real clouds need some minutes, but here
// someone is watching.
const shortageTTL = 30 * time.Second

// lookupLimits have the controller's calls of Get, one for each machine that boots or ends, share a listing.
var lookupLimits = batch.Limits{Name: "get_machines", Idle: 5 * time.Millisecond, Timeout: 100 * time.Millisecond, Size: 100, InFlight: 2}

type provider struct {
	cloud   cloud
	cluster string
	// refused holds what launches have found sold out. Few clouds announce a shortage.
	refused *unavailable.Cache
	lookups *batch.Batcher[string, *machine]

	mu     sync.Mutex
	quotes map[string]quote
	// edition counts the changes to quotes.
	edition int
}

func newProvider(c cloud, cluster string) *provider {
	p := &provider{cloud: c, cluster: cluster, refused: &unavailable.Cache{Clock: clock.RealClock{}}}
	p.lookups = batch.New(lookupLimits, p.lookUp)
	return p
}

func specOf(class cloudprovider.NodeClass) v1alpha1.SimNodeClassSpec {
	return class.(*v1alpha1.SimNodeClass).Spec
}

// readMarket takes the day's prices.
func (p *provider) readMarket(ctx context.Context) error {
	quotes, err := p.cloud.market(ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !maps.Equal(quotes, p.quotes) {
		p.quotes = quotes
		p.edition++
		log.FromContext(ctx).Info("the market has changed", "repriced", lo.CountBy(lo.Values(quotes), func(q quote) bool { return q.factor != 1 }))
	}
	return nil
}

func (p *provider) avoid(offerings ...unavailable.Scope) {
	p.refused.Add(lo.SliceToMap(offerings, func(scope unavailable.Scope) (unavailable.Scope, time.Duration) { return scope, shortageTTL }))
}

func (p *provider) Catalog(_ context.Context, class cloudprovider.NodeClass) (*cloudprovider.Catalog, error) {
	maxPods := specOf(class).MaxPods
	catalog, refused := listPrices(maxPods), p.refused.Current()
	p.mu.Lock()
	defer p.mu.Unlock()
	catalog.Version = fmt.Sprint(maxPods, "/", p.edition, "/", refused.Version)
	for _, t := range catalog.InstanceTypes {
		for i := range t.Offerings {
			o := &t.Offerings[i]
			o.Price *= p.quotes[skuOf(t, o)].factor
		}
	}
	catalog.InstanceTypes = refused.Mark(class.GetName(), catalog.InstanceTypes)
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
	p.avoid(lo.Map(refused, func(sku string, _ int) unavailable.Scope { return scopeOf(sku) })...)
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
	switch m, err := p.lookups.Do(ctx, "", name); {
	case err != nil:
		return nil, err
	case m == nil:
		return nil, cloudprovider.ErrNotFound
	case m.Cluster != p.cluster:
		return nil, fmt.Errorf("machine %s belongs to cluster %s", name, m.Cluster)
	default:
		return instanceOf(m), nil
	}
}

// lookUp returns the machine of each name, or nil.
func (p *provider) lookUp(ctx context.Context, names []string) []batch.Result[*machine] {
	machines, err := p.cloud.list(ctx, client.HasLabels{labelCluster})
	byName := lo.KeyBy(machines, func(m *machine) string { return nameOf(m.Token) })
	return lo.Map(names, func(name string, _ int) batch.Result[*machine] {
		return batch.Result[*machine]{Value: byName[name], Err: err}
	})
}

func (p *provider) List(ctx context.Context) ([]*cloudprovider.Instance, error) {
	machines, err := p.cloud.list(ctx, client.MatchingLabels{labelCluster: p.cluster})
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
	// What the NodeClaim does not say is no evidence of drift.
	switch {
	case claim.Status.ImageID != "" && claim.Status.ImageID != spec.Image:
		return "ImageDrifted", nil
	case !pods.IsZero() && pods.Value() != int64(spec.MaxPods):
		return "MaxPodsDrifted", nil
	}
	return "", nil
}

// WatchInterruptions polls, so a notice comes again for as long as its machine runs. It gives no
// deadline, which core then takes from the traits of the capacity type.
func (p *provider) WatchInterruptions(ctx context.Context, report cloudprovider.ReportFunc) {
	poll(ctx, "interruptions are not being heard", func(ctx context.Context) error {
		machines, err := p.cloud.list(ctx, client.MatchingLabels{labelCluster: p.cluster, labelRecalled: "true"})
		if err != nil {
			return err
		}
		var notices []cloudprovider.Interruption
		for _, m := range machines {
			p.avoid(unavailable.Scope{
				InstanceType: m.Labels[corev1.LabelInstanceTypeStable], Zone: m.Labels[corev1.LabelTopologyZone], CapacityType: m.Labels[v1.LabelCapacityType],
			})
			notices = append(notices, cloudprovider.Interruption{
				ProviderID: instanceOf(m).ProviderID, Kind: cloudprovider.Reclaiming,
				Reason: "MachineRecalled", Message: "The cloud wants the machine back", MetricReason: "machine_recalled",
			})
		}
		return report(ctx, notices...)
	})
}

package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/samber/lo"
	"github.com/samber/lo/parallel"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

// The tags of a machine. All but the last are Karpenter's too.
const (
	tagCluster, tagPool, tagClaim = "karpenter.azure.com_cluster", "karpenter.sh_nodepool", "karpenter.azure.com_aksmachine_nodeclaim"
	tagBilling, tagLaunch         = "compute.aks.billing", "dovetail.sh_launch"
)

type provider struct {
	client  *aks.Client
	pool    *aks.Pool
	options *options
	warn    func(error)
	// nodes, claims and nodePools return the cluster's, which must not be changed.
	nodes     func(context.Context) ([]corev1.Node, error)
	claims    func(context.Context) ([]v1.NodeClaim, error)
	nodePools func(context.Context) ([]v1.NodePool, error)
	// coreAPI reaches the API server's core group. If it is nil, Events are not watched.
	coreAPI rest.Interface
	refused *unavailable.Cache
	placing *semaphore.Weighted
	// failures counts those that are no shortage.
	failures *rate.Limiter
	world    atomic.Pointer[world]

	mu    sync.Mutex
	shelf map[string]shelved
	// failed has the names of the machines that failures has counted.
	failed *lru.Cache
}

func newProvider(ctx context.Context, config aks.Config, options *options, warn func(error)) (*provider, error) {
	client, err := aks.NewClient(config)
	if err != nil {
		return nil, err
	}
	p := &provider{client: client, options: options, warn: warn, refused: &unavailable.Cache{Clock: clock.RealClock{}}, shelf: map[string]shelved{}}
	p.placing, p.failures = semaphore.NewWeighted(maxPlacing), rate.NewLimiter(rate.Every(config.Scale.Apply(time.Minute)), maxFailures)
	p.failed = lru.New(rememberedFailures)
	if err := p.refresh(ctx); err != nil {
		return nil, err
	}
	p.pool = aks.NewPool(client, p.world.Load().NodeResourceGroup)
	return p, nil
}

// owns is false for a machine that someone has added to the pool by hand.
func (p *provider) owns(m aks.Machine) bool { return m.Tag(tagCluster) == p.client.Cluster }

func (p *provider) offeringOf(m aks.Machine) unavailable.Scope {
	return unavailable.Scope{
		InstanceType: lo.FromPtr(lo.FromPtr(m.Facts().Hardware).VMSize), Zone: sizes.Zone(p.world.Load().Market.Region, lo.FromPtr(lo.FirstOrEmpty(m.Zones))),
		CapacityType: lo.Ternary(lo.FromPtr(m.Facts().Priority) == armaks.ScaleSetPrioritySpot, v1.CapacityTypeSpot, v1.CapacityTypeOnDemand),
	}
}

func (p *provider) instanceOf(m aks.Machine) *cloudprovider.Instance {
	bought := p.offeringOf(m)
	return &cloudprovider.Instance{
		ProviderID: m.ProviderID, LaunchID: m.Tag(tagLaunch), LaunchTime: lo.FromPtrOr(m.Status().CreationTimestamp, m.Seen),
		ImageID: lo.FromPtr(m.Facts().NodeImageVersion), Terminating: m.Terminating(),
		Labels: lo.OmitByValues(map[string]string{
			corev1.LabelInstanceTypeStable: bought.InstanceType, corev1.LabelTopologyZone: bought.Zone, v1.LabelCapacityType: bought.CapacityType, v1.LabelNodePool: m.Tag(tagPool),
		}, []string{""}),
	}
}

// bury returns why the machine is dead, or nil. It avoids what a dead one has shown to be short, and deletes it.
// If that fails, a later list tries again.
func (p *provider) bury(ctx context.Context, m aks.Machine) *aks.CloudError {
	death := m.Death()
	if death == nil {
		return nil
	}
	// One that failed, and says nothing of its VM, may be serving pods all the same.
	if m.Status().VMState == nil && m.ProviderID != "" && p.mayHaveNode(ctx, m) {
		return nil
	}
	if !m.Terminating() {
		shortage := p.avoid(p.offeringOf(m), death)
		if !shortage && death.Code != aks.CodeVMDeleted {
			p.countFailure(lo.FromPtr(m.Name))
		}
	}
	if err := p.pool.Delete(ctx, m); err != nil && ctx.Err() == nil {
		p.warn(err)
	}
	return death
}

func (p *provider) mayHaveNode(ctx context.Context, m aks.Machine) bool {
	nodes, err := p.nodes(ctx)
	return err != nil || lo.SomeBy(nodes, func(node corev1.Node) bool { return strings.EqualFold(node.Spec.ProviderID, m.ProviderID) })
}

func (p *provider) find(ctx context.Context, providerID string) (aks.Machine, error) {
	m, err := p.pool.WithID(ctx, providerID)
	if errors.Is(err, aks.ErrNoMachine) {
		m, err = p.unlisted(ctx, providerID)
	}
	switch {
	case errors.Is(err, aks.ErrNoMachine):
		return m, cloudprovider.ErrNotFound
	case err != nil:
		return m, err
	case !p.owns(m):
		return m, fmt.Errorf("machine %s lacks the tag %s=%s, and is left alone", lo.FromPtr(m.Name), tagCluster, p.client.Cluster)
	}
	if death := p.bury(ctx, m); death != nil {
		return m, fmt.Errorf("%w: %w", cloudprovider.ErrNotFound, death)
	}
	return m, nil
}

// unlisted asks by name for a machine that no list has shown, since the first lists of a process may be older than it.
func (p *provider) unlisted(ctx context.Context, providerID string) (aks.Machine, error) {
	claims, err := p.claims(ctx)
	claim, found := lo.Find(claims, func(claim v1.NodeClaim) bool { return claim.Status.ProviderID == providerID })
	switch id := claim.Annotations[v1beta1.AnnotationMachineID]; {
	case err != nil || !found:
		return aks.Machine{}, cmp.Or(err, aks.ErrNoMachine)
	case !strings.EqualFold(path.Base(path.Dir(path.Dir(id))), p.client.Pool):
		// To call it gone would have its node removed while the VM runs on.
		return aks.Machine{}, fmt.Errorf("NodeClaim %s was not launched through the Machines API in agent pool %s, and is left alone", claim.Name, p.client.Pool)
	default:
		return p.pool.Read(ctx, path.Base(id))
	}
}

func (p *provider) Get(ctx context.Context, providerID string) (*cloudprovider.Instance, error) {
	m, err := p.find(ctx, providerID)
	if err != nil {
		return nil, err
	}
	return p.instanceOf(m), nil
}

func (p *provider) List(ctx context.Context) ([]*cloudprovider.Instance, error) {
	all, err := p.pool.All(ctx)
	if err != nil {
		return nil, err
	}
	ours := lo.Filter(all, func(m aks.Machine, _ int) bool { return p.owns(m) })
	suspect, alive := lo.FilterReject(ours, func(m aks.Machine, _ int) bool { return m.Death() != nil })
	// Side by side, so that they share a call.
	spared := parallel.Map(suspect, func(m aks.Machine, _ int) bool { return p.bury(ctx, m) == nil })
	alive = append(alive, lo.Filter(suspect, func(_ aks.Machine, i int) bool { return spared[i] })...)
	return lo.FilterMap(alive, func(m aks.Machine, _ int) (*cloudprovider.Instance, bool) { return p.instanceOf(m), m.ProviderID != "" }), nil
}

func (p *provider) Delete(ctx context.Context, providerID string) error {
	m, err := p.find(ctx, providerID)
	if err != nil {
		return err
	}
	return p.pool.Delete(ctx, m)
}

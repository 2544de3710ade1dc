// Package provider is Dovetail's provider for AKS, through the Machines API.
package provider

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

const (
	spotNotice = 30 * time.Second
	// refreshPeriod is how often the cluster is read again, and with it the sizes and prices that are due.
	refreshPeriod = 5 * time.Minute
)

var errNoPool = errors.New("--aks-machines-pool-name, or AKS_MACHINES_POOL_NAME, is not set")

// Definition describes the provider to [app.Main].
func Definition() app.Definition {
	flags := newOptions()
	open := func(ctx context.Context, warn func(error)) (*provider, error) {
		config, err := flags.connection()
		if err != nil {
			return nil, err
		}
		if config.Credential, err = aks.SignIn(config.Options.Cloud); err != nil {
			return nil, err
		}
		return newProvider(ctx, config, flags, warn)
	}
	return app.Definition{
		Name: "azure", Caveat: "Dovetail for Azure is experimental: it rests on a preview API, and has never run on Azure",
		AddToScheme: v1beta1.AddToScheme, NodeClass: &v1beta1.AKSNodeClass{}, CRDs: apis.CRDs, Labels: sizes.Labels(), AddFlags: flags.bind,
		New: func(ctx context.Context, mgr manager.Manager) (cloudprovider.Provider, error) {
			if flags.pool == "" {
				return nil, errNoPool
			}
			p, err := open(ctx, func(err error) { log.FromContext(ctx).Error(err, "going on with what is known") })
			if err != nil {
				return nil, err
			}
			return p, p.register(mgr)
		},
		OfflineCatalog: offlineCatalog,
		AccountCatalog: func(ctx context.Context, warn func(error)) (cloudprovider.CatalogFunc, error) {
			p, err := open(ctx, warn)
			return func(request cloudprovider.CatalogRequest) (*cloudprovider.Catalog, error) {
				return p.Catalog(ctx, request.Class)
			}, err
		},
		Defaults: defaults, ClassDrift: classDrift, Survey: survey, Commands: []*cobra.Command{doctorCommand(flags, open)},
		Advisor: cloudprovider.Advisor{
			Refusal:      func(class cloudprovider.NodeClass) error { return refusal(specOf(class)) },
			Burstable:    func(t *cloudprovider.InstanceType) bool { return t.Labels[v1beta1.LabelSKUFamily] == "B" },
			NotBurstable: "{key: " + v1beta1.LabelSKUFamily + ", operator: NotIn, values: [B]}",
			SpotNotice:   spotNotice,
		},
	}
}

func (p *provider) register(mgr manager.Manager) error {
	p.nodes = func(ctx context.Context) ([]corev1.Node, error) {
		var list corev1.NodeList
		err := mgr.GetCache().List(ctx, &list, client.UnsafeDisableDeepCopy)
		return list.Items, err
	}
	p.claims = func(ctx context.Context) ([]v1.NodeClaim, error) {
		var list v1.NodeClaimList
		err := mgr.GetCache().List(ctx, &list, client.UnsafeDisableDeepCopy)
		return list.Items, err
	}
	p.nodePools = func(ctx context.Context) ([]v1.NodePool, error) {
		var list v1.NodePoolList
		err := mgr.GetCache().List(ctx, &list, client.UnsafeDisableDeepCopy)
		return list.Items, err
	}
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	p.coreAPI = core.RESTClient()
	refresh := manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := p.refresh(ctx); err != nil && ctx.Err() == nil {
				p.warn(err)
			}
		}, p.client.Scale.Apply(refreshPeriod))
		return nil
	})
	return errors.Join(mgr.Add(refresh), mgr.Add(p.newSpotTaintGuard()), app.ValidateClasses(mgr, &v1beta1.AKSNodeClass{}, validateClass))
}

var zonePattern = regexp.MustCompile(`^([a-z0-9]+)-[1-9]$`)

// offlineCatalog takes the region and the cluster's own labels from the input.
func offlineCatalog(request cloudprovider.CatalogRequest) (*cloudprovider.Catalog, error) {
	market := sizes.Market{Source: sizes.BuiltInSource, MaxPods: sizes.OverlayMaxPods, Overhead: sizes.DefaultOverhead, Labels: map[string]string{}}
	market.Sizes, market.Prices = sizes.BuiltIn()
	for _, mention := range request.Mentions(sizes.Labels(), append([]string{corev1.LabelTopologyRegion, corev1.LabelTopologyZone, v1beta1.LabelDiskZone}, sizes.ClusterLabels...)...) {
		switch value := lo.FirstOrEmpty(mention.Values); {
		case mention.Operator != corev1.NodeSelectorOpIn:
		case mention.Key == corev1.LabelTopologyRegion:
			market.Region = cmp.Or(market.Region, value)
		case lo.Contains(sizes.ClusterLabels, mention.Key):
			market.Labels[mention.Key] = cmp.Or(market.Labels[mention.Key], value)
		default:
			market.Region = cmp.Or(market.Region, lo.NthOrEmpty(zonePattern.FindStringSubmatch(value), 1))
		}
	}
	if market.Region = cmp.Or(market.Region, "eastus"); market.Region != "eastus" {
		market.Source += ", standing in for those of " + market.Region
	}
	return market.Catalog(specOf(request.Class)), nil
}

// usualFamilies are those for general work whose CPUs are all there.
var usualFamilies = []string{"D", "E", "F"}

func defaults() (*v1.NodePool, cloudprovider.NodeClass) {
	name := metav1.ObjectMeta{Name: "default"}
	pool := &v1.NodePool{ObjectMeta: name}
	pool.Spec.Template.Spec = v1.NodeClaimTemplateSpec{
		NodeClassRef: v1.NodeClassReference{Group: v1beta1.Group, Kind: "AKSNodeClass", Name: name.Name},
		Requirements: []v1.Requirement{
			{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"amd64"}},
			{Key: v1.LabelCapacityType, Operator: corev1.NodeSelectorOpIn, Values: []string{v1.CapacityTypeOnDemand}},
			{Key: v1beta1.LabelSKUFamily, Operator: corev1.NodeSelectorOpIn, Values: usualFamilies},
		},
	}
	return pool, &v1beta1.AKSNodeClass{ObjectMeta: name}
}

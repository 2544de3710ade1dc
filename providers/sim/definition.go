// Package sim is a small but complete provider, and the model for writing another.
//
// Its cloud is a namespace: each machine is a ConfigMap, and one more sets prices and shortages.
// cloud.go and market.go are that cloud, and stand where a real provider has an SDK. provider.go
// and definition.go are what a provider's author writes.
package sim

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/sim/apis/v1alpha1"
)

//go:generate controller-gen object crd paths=./apis/... output:crd:dir=apis

//go:embed apis/sim.dovetail.sh_simnodeclasses.yaml
var classCRD []byte

// Definition describes the provider to [app.Main].
func Definition() app.Definition {
	var cluster, namespace string
	return app.Definition{
		Name:        "sim",
		AddToScheme: v1alpha1.AddToScheme,
		NodeClass:   &v1alpha1.SimNodeClass{},
		CRDs: func() []*apiextensionsv1.CustomResourceDefinition {
			crd := &apiextensionsv1.CustomResourceDefinition{}
			lo.Must0(yaml.Unmarshal(classCRD, crd))
			return []*apiextensionsv1.CustomResourceDefinition{crd}
		},
		Labels: cloudprovider.Labels{
			WellKnown:         []string{labelClass, labelShape, labelCores},
			RestrictedDomains: []string{v1alpha1.GroupVersion.Group},
			CapacityTypes:     []string{leased, borrowed},
			CapacityTraits:    map[string]cloudprovider.Traits{borrowed: {Interruptible: true, Notice: 30 * time.Second, MinInstanceTypes: 3}},
		},
		AddFlags: func(flags *pflag.FlagSet) {
			flags.StringVar(&cluster, "cluster-name", "local", "name that marks this cluster's machines")
			flags.StringVar(&namespace, "sim-namespace", metav1.NamespaceSystem, "namespace of the ConfigMaps that stand for machines and the market")
		},
		New: func(ctx context.Context, mgr manager.Manager) (cloudprovider.Provider, error) {
			return setUp(ctx, mgr, cluster, namespace)
		},
		OfflineCatalog: func(request cloudprovider.CatalogRequest) (*cloudprovider.Catalog, error) {
			return listPrices(specOf(request.Class).MaxPods), nil
		},
		Defaults: defaults,
	}
}

const pollInterval = 2 * time.Second

// poll reads the cloud at once, and then at a steady pace until ctx ends. It logs a failure with the message.
func poll(ctx context.Context, message string, read func(context.Context) error) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := read(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, message)
		}
	}, pollInterval)
}

func setUp(ctx context.Context, mgr manager.Manager, cluster, namespace string) (cloudprovider.Provider, error) {
	if problems := validation.IsDNS1123Label(cluster); len(problems) > 0 {
		return nil, fmt.Errorf("--cluster-name is %q: %s", cluster, problems[0])
	}
	// A cloud is read afresh on every call, so this client has no cache.
	kube, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return nil, err
	}
	p := newProvider(cloud{kube: kube, namespace: namespace}, cluster)
	if err := p.readMarket(ctx); err != nil {
		return nil, err
	}
	followMarket := manager.RunnableFunc(func(ctx context.Context) error {
		poll(ctx, "keeping the last prices", p.readMarket)
		return nil
	})
	return p, errors.Join(mgr.Add(followMarket), app.ValidateClasses(mgr, &v1alpha1.SimNodeClass{}, validateClass))
}

func defaults() (*v1.NodePool, cloudprovider.NodeClass) {
	name := metav1.ObjectMeta{Name: "default"}
	pool := &v1.NodePool{ObjectMeta: name}
	pool.Spec.Template.Spec = v1.NodeClaimTemplateSpec{
		NodeClassRef: v1.NodeClassReference{Group: v1alpha1.GroupVersion.Group, Kind: "SimNodeClass", Name: name.Name},
		Requirements: []v1.Requirement{{Key: v1.LabelCapacityType, Operator: "In", Values: []string{leased}}},
	}
	return pool, &v1alpha1.SimNodeClass{ObjectMeta: name, Spec: v1alpha1.SimNodeClassSpec{Image: "base", MaxPods: 110}}
}

// validateClass lets every class be Ready. A real provider would refuse what its schema cannot.
func validateClass(*v1alpha1.SimNodeClass) error { return nil }

// Package sim is the smallest real provider, and the model for writing another. Its cloud is
// a namespace, in which each machine is a ConfigMap. It registers a Node for each machine,
// and leaves playing the kubelet to something else, such as core/testenv.
package sim

import (
	"context"
	_ "embed"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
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
	var namespace string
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
		},
		AddFlags: func(flags *pflag.FlagSet) {
			flags.StringVar(&namespace, "sim-namespace", metav1.NamespaceSystem, "namespace of the ConfigMaps that stand for machines")
		},
		New: func(_ context.Context, mgr manager.Manager) (cloudprovider.Provider, error) {
			// A cloud is read afresh on every call, so this client has no cache.
			cloud, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), HTTPClient: mgr.GetHTTPClient()})
			if err != nil {
				return nil, err
			}
			classes := reconcile.AsReconciler(mgr.GetClient(), classReconciler{mgr.GetClient()})
			return &provider{cloud: cloud, namespace: namespace}, builder.ControllerManagedBy(mgr).For(&v1alpha1.SimNodeClass{}).Complete(classes)
		},
		OfflineCatalog: func(class cloudprovider.NodeClass) (*cloudprovider.Catalog, error) {
			return catalogOf(class.(*v1alpha1.SimNodeClass)), nil
		},
		Defaults: defaults,
	}
}

func defaults() (*v1.NodePool, cloudprovider.NodeClass) {
	name := metav1.ObjectMeta{Name: "default"}
	pool := &v1.NodePool{ObjectMeta: name}
	pool.Spec.Template.Spec = v1.NodeClaimTemplateSpec{
		NodeClassRef: v1.NodeClassReference{Group: v1alpha1.GroupVersion.Group, Kind: "SimNodeClass", Name: name.Name},
		Requirements: []v1.Requirement{{Key: v1.LabelCapacityType, Operator: "In", Values: []string{v1.CapacityTypeOnDemand}}},
	}
	return pool, &v1alpha1.SimNodeClass{ObjectMeta: name, Spec: v1alpha1.SimNodeClassSpec{Image: "base", MaxPods: 110}}
}

// classReconciler marks every class Ready. A real provider would first resolve its images and networks.
type classReconciler struct{ client client.Client }

func (r classReconciler) Reconcile(ctx context.Context, class *v1alpha1.SimNodeClass) (reconcile.Result, error) {
	patch := client.MergeFrom(class.DeepCopy())
	ready := metav1.Condition{Type: v1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1.ConditionReady, ObservedGeneration: class.Generation}
	if !meta.SetStatusCondition(&class.Status.Conditions, ready) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(r.client.Status().Patch(ctx, class, patch))
}

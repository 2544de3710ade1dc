package inplace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/admission"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

const (
	beta = "v1beta1"
	// annotationStage marks a CRD whose migration has begun and not ended.
	annotationStage = "dovetail.sh/migration-stage"
)

// stage is a form that the CRDs take on the way.
type stage string

const (
	// connected serves both versions through the webhook, and can be undone.
	connected stage = "connected"
	// storing also stores v1.
	storing stage = "storing"
	// closing serves only v1, so that nothing more is written in the old form.
	closing stage = "closing"
)

type crd = apiextensionsv1.CustomResourceDefinition

// resource is one of the three kinds.
type resource struct {
	// found is the cluster's definition as this run met it, and final is Dovetail's.
	found, final *crd
}

func (m *Migration) readResources(ctx context.Context) ([]resource, error) {
	var resources []resource
	for _, final := range admission.CRDs() {
		if !older.Knows(final.Spec.Group+"/"+beta, final.Spec.Names.Kind) {
			continue
		}
		found := &crd{}
		if err := m.Client.Get(ctx, client.ObjectKeyFromObject(final), found); err != nil {
			return nil, fmt.Errorf("reading the CRD %s, which Karpenter has from 0.32 on: %w", final.Name, err)
		}
		resources = append(resources, resource{found, final})
	}
	return resources, nil
}

func (r resource) beta() (apiextensionsv1.CustomResourceDefinitionVersion, bool) {
	return lo.Find(r.found.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool { return version.Name == beta })
}

func (r resource) hasBeta() bool {
	_, has := r.beta()
	return has
}

func (r resource) begun() bool { return lo.HasKey(r.found.Annotations, annotationStage) }

func (r resource) storesBeta() bool {
	old, _ := r.beta()
	return old.Storage
}

// hook is the webhook's path. It differs by stage, so that a call shows that the API server has taken the stage up.
func (r resource) hook(s stage) string { return r.final.Spec.Names.Plural + "-" + string(s) }

func (m *Migration) list(ctx context.Context, r resource, version string, options ...client.ListOption) ([]*unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(r.final.Spec.Group + "/" + version)
	list.SetKind(r.final.Spec.Names.Kind + "List")
	if err := m.Client.List(ctx, list, options...); err != nil {
		return nil, fmt.Errorf("listing %s in %s: %w", r.final.Spec.Names.Plural, version, err)
	}
	return lo.ToSlicePtr(list.Items), nil
}

// change leaves a CRD's labels and other annotations, by which Helm knows its own.
func (m *Migration) change(ctx context.Context, r resource, spec *apiextensionsv1.CustomResourceDefinitionSpec, s stage) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live := &crd{}
		if err := m.Client.Get(ctx, client.ObjectKeyFromObject(r.final), live); err != nil {
			return err
		}
		// A version must leave the status before it can leave the spec.
		stored := lo.Filter(live.Status.StoredVersions, func(name string, _ int) bool {
			return lo.SomeBy(spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool { return version.Name == name })
		})
		if !slices.Equal(stored, live.Status.StoredVersions) {
			live.Status.StoredVersions = stored
			if err := m.Client.Status().Update(ctx, live); err != nil {
				return err
			}
		}
		live.Spec = *spec.DeepCopy()
		delete(live.Annotations, annotationStage)
		if s != "" {
			metav1.SetMetaDataAnnotation(&live.ObjectMeta, annotationStage, string(s))
		}
		return m.Client.Update(ctx, live)
	})
	if err != nil {
		return fmt.Errorf("updating the CRD %s: %w", r.final.Name, err)
	}
	return nil
}

// enter puts every CRD in a stage, and waits until the API server acts on it.
func (m *Migration) enter(ctx context.Context, resources []resource, w *webhook, s stage) error {
	for _, r := range resources {
		spec := r.final.Spec.DeepCopy()
		if spec.Names.Kind == older.KindClaim {
			// A claim's spec is immutable, but must be given its expiry and class.
			fields := spec.Versions[0].Schema.OpenAPIV3Schema.Properties
			claimSpec := fields["spec"]
			claimSpec.XValidations = nil
			fields["spec"] = claimSpec
		}
		if old, has := r.beta(); has {
			old.Served, old.Storage = s != closing, old.Storage && s == connected
			spec.Versions[0].Storage = !old.Storage
			spec.Versions, spec.Conversion = append(spec.Versions, old), w.conversion(r.hook(s))
		}
		if err := m.change(ctx, r, spec, s); err != nil {
			return err
		}
	}
	for _, r := range resources {
		if r.hasBeta() && s != closing {
			if err := m.retry(ctx, func(ctx context.Context) error { return m.probe(ctx, r, w, s) }); err != nil {
				return fmt.Errorf("the API server does not reach the webhook at %s: %w", w.address.host(), err)
			}
		}
	}
	if s == connected {
		return nil
	}
	// Writes follow, and may reach another API server than the one that answered.
	return sleep(ctx, m.Settle)
}

// probe reads an object in both versions, of which one needs the webhook.
func (m *Migration) probe(ctx context.Context, r resource, w *webhook, s stage) error {
	objects, err := m.list(ctx, r, "v1", client.Limit(1))
	if err == nil {
		_, err = m.list(ctx, r, beta, client.Limit(1))
	}
	if err == nil && len(objects) > 0 && !w.wasCalled(r.hook(s)) {
		err = errors.New("it has not been called")
	}
	return err
}

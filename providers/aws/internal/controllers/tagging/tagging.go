// Package tagging names a NodeClaim's instance once its node has registered. The node's name is
// not known at launch, and a launch's tags must suit every NodeClaim that shares the call.
package tagging

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/drift"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

const lagRetry = 5 * time.Second

// Reconciler tags instances.
type Reconciler struct {
	Client  client.Client
	Cluster string
	// AddTags gives an instance the tags that it lacks.
	AddTags func(ctx context.Context, providerID string, tags map[string]string) error
}

// SetUp adds the reconciler to the manager.
func (r *Reconciler) SetUp(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("nodeclaim.tagging").For(&v1.NodeClaim{}).
		WithEventFilter(predicate.NewPredicateFuncs(func(object client.Object) bool {
			claim, ok := object.(*v1.NodeClaim)
			return ok && needsTags(claim)
		})).Complete(r)
}

func needsTags(claim *v1.NodeClaim) bool {
	ref := claim.Spec.NodeClassRef
	return ref.Group == awsv1.Group && ref.Kind == awsv1.Kind && claim.DeletionTimestamp.IsZero() &&
		claim.Status.NodeName != "" && meta.IsStatusConditionTrue(claim.Status.Conditions, v1.ConditionRegistered) &&
		(claim.Annotations[awsv1.AnnotationTagged] != "true" || claim.Annotations[awsv1.AnnotationClusterNameTagged] != "true")
}

// Reconcile tags one NodeClaim's instance and notes on the NodeClaim that it has.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	claim := &v1.NodeClaim{}
	if err := r.Client.Get(ctx, request.NamespacedName, claim); err != nil || !needsTags(claim) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	err := r.AddTags(ctx, claim.Status.ProviderID, map[string]string{
		tags.Name: claim.Status.NodeName, tags.NodeClaim: claim.Name, tags.ClusterName: r.Cluster,
	})
	if errors.Is(err, cloudprovider.ErrNotFound) {
		return ctrl.Result{}, nil
	}
	if errors.Is(err, instance.ErrNotVisible) {
		return ctrl.Result{RequeueAfter: lagRetry}, nil
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	before := claim.DeepCopy()
	// An instance that was adopted at a takeover came without its class's hash, and would never drift.
	if claim.Annotations[awsv1.AnnotationHash] == "" {
		class := &awsv1.EC2NodeClass{}
		if err := r.Client.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, class); client.IgnoreNotFound(err) != nil {
			return ctrl.Result{}, err
		}
		if class.Annotations[awsv1.AnnotationHashVersion] == drift.HashVersion {
			claim.Annotations = lo.Assign(claim.Annotations, drift.Stamp(class.Annotations[awsv1.AnnotationHash]))
		} else if class.Name != "" {
			return ctrl.Result{RequeueAfter: lagRetry}, nil
		}
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, awsv1.AnnotationTagged, "true")
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, awsv1.AnnotationClusterNameTagged, "true")
	return ctrl.Result{}, client.IgnoreNotFound(r.Client.Patch(ctx, claim, client.MergeFrom(before)))
}

// Package reserved relabels as on-demand the nodes that have outlived their capacity reservations.
package reserved

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/reservation"
)

const poll = time.Minute

// Reconciler watches the NodeClaims whose capacity type is reserved.
type Reconciler struct {
	Client   client.Client
	Instance func(ctx context.Context, providerID string) (*instance.Instance, error)
}

// SetUp adds the reconciler to the manager.
func (r *Reconciler) SetUp(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("reserved").For(&v1.NodeClaim{}).
		WithEventFilter(predicate.NewPredicateFuncs(isReserved)).
		Complete(reconcile.AsReconciler(r.Client, r))
}

func isReserved(claim client.Object) bool {
	return claim.GetLabels()[v1.LabelCapacityType] == v1.CapacityTypeReserved
}

// Reconcile looks at one NodeClaim's reservation.
func (r *Reconciler) Reconcile(ctx context.Context, claim *v1.NodeClaim) (ctrl.Result, error) {
	ref := claim.Spec.NodeClassRef
	if !isReserved(claim) || !claim.DeletionTimestamp.IsZero() || claim.Status.ProviderID == "" || ref.Group != awsv1.Group || ref.Kind != awsv1.Kind {
		return ctrl.Result{}, nil
	}
	if err := r.follow(ctx, claim); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, fmt.Errorf("following the reservation of NodeClaim %s: %w", claim.Name, err)
	}
	return ctrl.Result{RequeueAfter: poll}, nil
}

func (r *Reconciler) follow(ctx context.Context, claim *v1.NodeClaim) error {
	// These instances end with their reservations.
	if claim.Labels[awsv1.LabelCapacityReservationType] == reservation.TypeBlock || claim.Labels[awsv1.LabelCapacityReservationInterruptible] == "true" {
		return nil
	}
	// Until the node has registered, its labels may yet be written from the NodeClaim's old ones.
	if claim.Status.NodeName == "" {
		return nil
	}
	running, err := r.Instance(ctx, claim.Status.ProviderID)
	if errors.Is(err, cloudprovider.ErrNotFound) || errors.Is(err, instance.ErrNotVisible) {
		return nil
	}
	if err != nil || running.ReservationID != "" || running.State != types.InstanceStateNameRunning {
		return err
	}
	// The node goes first, since a relabelled NodeClaim is not looked at again.
	var node corev1.Node
	if err := r.Client.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, &node); err != nil {
		return err
	}
	if err := r.relabel(ctx, &node); err != nil {
		return err
	}
	return r.relabel(ctx, claim)
}

func (r *Reconciler) relabel(ctx context.Context, object client.Object) error {
	before := object.DeepCopyObject().(client.Object)
	labels := lo.OmitByKeys(object.GetLabels(), []string{
		awsv1.LabelCapacityReservationID, awsv1.LabelCapacityReservationType, awsv1.LabelCapacityReservationInterruptible,
	})
	labels[v1.LabelCapacityType] = v1.CapacityTypeOnDemand
	object.SetLabels(labels)
	return r.Client.Patch(ctx, object, client.MergeFrom(before))
}

package app

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// ValidateClasses adds a controller that keeps the Ready condition of each node class of the empty
// object's kind. It is True while validate returns nil, and otherwise False with the error as its message.
//
// Call it from [Definition.New]. validate is run when a class changes and is not retried, so a
// provider that must ask its cloud about a class needs a controller of its own.
func ValidateClasses[Class cloudprovider.NodeClass](mgr manager.Manager, empty Class, validate func(Class) error) error {
	classes := classReconciler[Class]{status: mgr.GetClient().Status(), validate: validate}
	return builder.ControllerManagedBy(mgr).For(empty).Complete(reconcile.AsReconciler[Class](mgr.GetClient(), classes))
}

type classReconciler[Class cloudprovider.NodeClass] struct {
	status   client.SubResourceWriter
	validate func(Class) error
}

func (r classReconciler[Class]) Reconcile(ctx context.Context, class Class) (reconcile.Result, error) {
	ready := metav1.Condition{Type: v1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1.ConditionReady, ObservedGeneration: class.GetGeneration()}
	if err := r.validate(class); err != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "ValidationFailed", err.Error()
	}
	conditions := slices.Clone(class.StatusConditions())
	if !meta.SetStatusCondition(&conditions, ready) {
		return reconcile.Result{}, nil
	}
	// A NodeClass has no setter for its conditions, so the patch is written out.
	patch, err := json.Marshal(map[string]map[string][]metav1.Condition{"status": {"conditions": conditions}})
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, client.IgnoreNotFound(r.status.Patch(ctx, class, client.RawPatch(types.MergePatchType, patch)))
}

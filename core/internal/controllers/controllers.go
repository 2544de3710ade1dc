// Package controllers holds what the controllers in its folders share: how they are woken
// by the cluster's view.
package controllers

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
)

const concurrentSteps = 16

// Queue is a controller that reconciles objects of one kind by name. It starts once the
// cluster's view is synced.
type Queue struct {
	Name string
	// Kind names the reconciled object in logs.
	Kind    string
	Workers int
	// Keys returns the names that a change concerns.
	Keys func(cluster.Change) []string
	// Delay gathers a burst of changes into one call.
	Delay time.Duration
	// Reconcile returns when to be called again without a change, or 0. An error is retried
	// with back-off, unless it says that the object has gone.
	Reconcile func(ctx context.Context, name string) (time.Duration, error)
}

// Register adds the controller to the manager.
func (q Queue) Register(mgr manager.Manager, view *cluster.Cluster) error {
	logger := mgr.GetLogger().WithValues("controller", q.Name)
	c, err := controller.New(q.Name, mgr, controller.Options{
		MaxConcurrentReconciles: q.Workers,
		CacheSyncTimeout:        time.Hour,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Second, time.Minute),
		LogConstructor: func(request *reconcile.Request) logr.Logger {
			if request == nil {
				// Two dozen lines about starting and stopping would bury the rest.
				return logger.V(1)
			}
			return logger.WithValues(q.Kind, request.Name)
		},
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			after, err := q.Reconcile(metrics.WithController(ctx, q.Name), request.Name)
			if err != nil && ctx.Err() == nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			return reconcile.Result{RequeueAfter: after}, nil
		}),
	})
	if err != nil {
		return err
	}
	return c.Watch(source{view, q})
}

type source struct {
	*cluster.Cluster
	queue Queue
}

func (s source) String() string { return "cluster state" }

func (s source) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	s.Subscribe(ctx, func(change cluster.Change) {
		for _, name := range s.queue.Keys(change) {
			queue.AddAfter(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}, s.queue.Delay)
		}
	})
	return nil
}

// Loop adds a controller that looks at the whole cluster at once. run is called on the
// leader, once the view is synced, and returns when ctx ends. After a panic its context
// ends, and with it its subscriptions, and it is called again.
func Loop(mgr manager.Manager, view *cluster.Cluster, name string, run func(ctx context.Context)) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if view.WaitForSync(ctx) == nil {
			persist(log.IntoContext(metrics.WithController(ctx, name), mgr.GetLogger().WithValues("controller", name)), run)
		}
		return nil
	}))
}

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, period time.Duration) bool {
	select {
	case <-time.After(period):
		return true
	case <-ctx.Done():
		return false
	}
}

// Each does the step for the items side by side, and logs its failures as what was being done.
func Each[T any](ctx context.Context, items []T, what string, step func(context.Context, T) error) {
	var steps errgroup.Group
	steps.SetLimit(concurrentSteps)
	for _, item := range items {
		steps.Go(func() error {
			if err := Survive(func() error { return step(ctx, item) }); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, what)
			}
			return nil
		})
	}
	_ = steps.Wait()
}

// Signal wakes a loop. Calls that come while it is busy count as one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// ClaimKeys returns the NodeClaim that changed, or the NodeClaims of the node that did.
func ClaimKeys(view *cluster.Cluster, change cluster.Change) []string {
	switch object := change.Object().(type) {
	case *v1.NodeClaim:
		return []string{object.Name}
	case *corev1.Node:
		return Names(view.ClaimsWithID(object.Spec.ProviderID))
	}
	return nil
}

// Names returns the objects' names.
func Names[T client.Object](objects []T) []string {
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = object.GetName()
	}
	return names
}

// Package handback returns a cluster to Karpenter. A mark on the kube-system Namespace makes
// every Dovetail controller stop and stay stopped; then what Karpenter would trip over is undone.
// It deletes nothing. designs/takeover.md gives the reasons.
package handback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// Annotation, on the Namespace that holds the pauses, is the RFC 3339 time of a handback.
	Annotation = "dovetail.sh/handed-back"
	// Poll is how often a controller looks for the mark.
	Poll = 500 * time.Millisecond

	// settle lets a controller that holds no Lease see the mark and stop.
	settle = 6 * Poll
	// launchWait is how long launches in flight get to finish, which spares their instances.
	launchWait = 10 * time.Second
	// A write that loses to another is left to the next pass.
	maxPasses  = 8
	fieldOwner = client.FieldOwner("dovetail-handback")
)

// Since returns the time of the handback, as it is written, and whether there is one.
func Since(ctx context.Context, reader client.Reader) (since string, marked bool, err error) {
	var namespace corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: model.PauseNamespace}, &namespace); err != nil {
		return "", false, fmt.Errorf("reading Namespace %s: %w", model.PauseNamespace, err)
	}
	since, marked = namespace.Annotations[Annotation]
	return since, marked, nil
}

// Handback acts on the pools and NodeClaims of one kind of class.
type Handback struct {
	// Client must not be a cache.
	Client    client.Client
	ClassKind schema.GroupKind
	// Lease names the controllers' Lease, in whatever namespace.
	Lease   string
	Timeout time.Duration
	// Tell is given a line for each step.
	Tell func(line string)
}

// Run stops the controllers and undoes their marks. It is safe to repeat and to cut short.
func (h *Handback) Run(ctx context.Context) error {
	if err := h.stopControllers(ctx); err != nil {
		return err
	}
	for range maxPasses {
		chores, err := h.Chores(ctx)
		if err != nil || len(chores) == 0 {
			return err
		}
		var errs []error
		for _, chore := range chores {
			switch err := chore.do(ctx); {
			case err == nil:
				h.Tell(chore.String())
			case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
				errs = append(errs, fmt.Errorf("%s: %w", chore, err))
			}
		}
		if err := errors.Join(errs...); err != nil {
			return fmt.Errorf("the handback is not complete; it is safe to run again: %w", err)
		}
	}
	return errors.New("marks come back as they are cleared, so a Dovetail controller still runs: stop it, and run this again")
}

// Cancel lets the controllers run again. That is a takeover like the first, so every node is inherited.
func (h *Handback) Cancel(ctx context.Context) error {
	_, marked, err := Since(ctx, h.Client)
	if err != nil || !marked {
		return err
	}
	claims, err := h.claims(ctx)
	if err != nil {
		return err
	}
	for _, claim := range claims {
		// The controller marks those that Karpenter has stamped.
		if lifecycle.Foreign(claim.Annotations) {
			continue
		}
		before := claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, lifecycle.AnnotationInherited, time.Now().UTC().Format(time.RFC3339))
		if err := h.Client.Patch(ctx, claim, client.MergeFrom(before), fieldOwner); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("marking NodeClaim %s as inherited: %w", claim.Name, err)
		}
	}
	return h.mark(ctx, nil)
}

func (h *Handback) mark(ctx context.Context, value *string) error {
	patch := lo.Must(json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": {Annotation: value}}}))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: model.PauseNamespace}}
	if err := h.Client.Patch(ctx, namespace, client.RawPatch(types.MergePatchType, patch), fieldOwner); err != nil {
		return fmt.Errorf("annotating Namespace %s: %w", model.PauseNamespace, err)
	}
	return nil
}

func (h *Handback) stopControllers(ctx context.Context) error {
	_, marked, err := Since(ctx, h.Client)
	if err != nil {
		return err
	}
	// What cannot be read is found out before the cluster is left without an autoscaler.
	if _, err := h.Chores(ctx); err != nil {
		return err
	}
	watch := &leaseWatch{renewed: map[string]time.Time{}}
	if _, err := watch.held(ctx, h); err != nil {
		return err
	}
	if !marked {
		_ = wait.PollUntilContextTimeout(ctx, Poll, launchWait, true, func(ctx context.Context) (bool, error) {
			claims, err := h.claims(ctx)
			return lo.NoneBy(claims, launching), err
		})
		if err := h.mark(ctx, new(time.Now().UTC().Format(time.RFC3339))); err != nil {
			return err
		}
	}
	h.Tell("Waiting for Dovetail's controllers to stop.")
	controllers.Sleep(ctx, settle)
	var holder string
	err = wait.PollUntilContextTimeout(ctx, Poll, h.Timeout, true, func(context.Context) (bool, error) {
		pools, err := h.pools(ctx)
		if err != nil || succeeded(pools) {
			return true, err
		}
		holder, err = watch.held(ctx, h)
		return holder == "", err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("%s after %s, so nothing was cleared: stop that controller and run this again, or undo it with --cancel", holder, h.Timeout)
	}
	return err
}

// succeeded reports whether another controller has stamped the pools, and so holds the Lease by right.
func succeeded(pools []*v1.NodePool) bool {
	return len(pools) > 0 && lo.EveryBy(pools, func(pool *v1.NodePool) bool { return lifecycle.Foreign(pool.Annotations) })
}

// leaseWatch judges a Lease by when it was seen to change, since our clock need not agree with its holder's.
type leaseWatch struct{ renewed map[string]time.Time }

// held says who holds a Lease that has not run out, or returns "".
func (w *leaseWatch) held(ctx context.Context, h *Handback) (string, error) {
	var leases coordinationv1.LeaseList
	if err := h.Client.List(ctx, &leases, client.MatchingFields{"metadata.name": h.Lease}); err != nil {
		return "", fmt.Errorf("looking for Lease %s: %w", h.Lease, err)
	}
	var held string
	for _, lease := range leases.Items {
		version := lease.Namespace + "/" + lease.ResourceVersion
		w.renewed[version] = lo.ValueOr(w.renewed, version, time.Now())
		holder, term := lo.FromPtr(lease.Spec.HolderIdentity), time.Duration(lo.FromPtr(lease.Spec.LeaseDurationSeconds))*time.Second
		if holder != "" && time.Since(w.renewed[version]) < term {
			held = fmt.Sprintf("%s still holds Lease %s/%s", holder, lease.Namespace, lease.Name)
		}
	}
	return held, nil
}

func (h *Handback) manages(ref v1.NodeClassReference) bool {
	return ref.Group == h.ClassKind.Group && ref.Kind == h.ClassKind.Kind
}

func (h *Handback) pools(ctx context.Context) ([]*v1.NodePool, error) {
	var pools v1.NodePoolList
	if err := h.Client.List(ctx, &pools); err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	return lo.Filter(lo.ToSlicePtr(pools.Items), func(pool *v1.NodePool, _ int) bool { return h.manages(pool.Spec.Template.Spec.NodeClassRef) }), nil
}

func (h *Handback) claims(ctx context.Context) ([]*v1.NodeClaim, error) {
	var claims v1.NodeClaimList
	if err := h.Client.List(ctx, &claims); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	return lo.Filter(lo.ToSlicePtr(claims.Items), func(claim *v1.NodeClaim, _ int) bool { return h.manages(claim.Spec.NodeClassRef) }), nil
}

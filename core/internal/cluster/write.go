package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// writeTimeout is shorter than auditAfter, so that no audit overtakes the write that it checks.
const writeTimeout = 20 * time.Second

var conflictBackoff = wait.Backoff{Steps: 8, Duration: 5 * time.Millisecond, Factor: 2, Jitter: 0.5}

// CreateClaim names the NodeClaim from its GenerateName and creates it. If the outcome is
// unknown, the NodeClaim counts as existing until the API server says otherwise.
func (c *Cluster) CreateClaim(ctx context.Context, claim *v1.NodeClaim) (*v1.NodeClaim, error) {
	claim = claim.DeepCopy()
	// The name is chosen here, since a lost reply would leave no way to ask for the NodeClaim.
	// It must fit in a label's value, as tags and hostnames are made from it.
	claim.Name = claim.GenerateName[:min(len(claim.GenerateName), 58)] + rand.String(5)
	created := claim.DeepCopy()
	err := c.writes.pass(ctx, creating, func() error {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		return c.config.Client.Create(ctx, created, client.FieldOwner(FieldManager))
	})
	if err == nil {
		c.observed(created)
		return created, nil
	}
	if !refused(err) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if key := keyOf(claim); c.objects[key.kind][key.name] == nil {
			c.assumed[key] = &assumption{since: time.Now()}
			c.store(key, claim)
		}
	}
	return nil, err
}

// refused reports whether it is certain that a write was not made.
func refused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code >= http.StatusBadRequest && status.Status().Code < http.StatusInternalServerError
}

// latest returns the view's version of the object, if that is a later one.
func latest[T client.Object](c *Cluster, object T) T {
	if known := get[T](c, object.GetName()); !lo.IsNil(known) && known.GetUID() == object.GetUID() && compareVersions(known, object) > 0 {
		return known
	}
	return object
}

// Patch writes what edit changes in a NodeClaim, node or pool, if anything, and returns the result.
//
// The write is made under an optimistic lock. edit is run on the latest version known, and after
// a conflict again on the API server's, so it must check its own preconditions. An object that
// has been replaced by another of its name is not found.
func Patch[T client.Object](ctx context.Context, c *Cluster, object T, edit func(T)) (T, error) {
	return patch(ctx, c, object, edit, func(next T, patch client.Patch) error {
		return c.config.Client.Patch(ctx, next, patch, client.FieldOwner(FieldManager))
	})
}

// PatchStatus is Patch for the status.
func PatchStatus[T client.Object](ctx context.Context, c *Cluster, object T, edit func(T)) (T, error) {
	return patch(ctx, c, object, edit, func(next T, patch client.Patch) error {
		return c.config.Client.Status().Patch(ctx, next, patch, client.FieldOwner(FieldManager))
	})
}

func patch[T client.Object](ctx context.Context, c *Cluster, object T, edit func(T), send func(T, client.Patch) error) (T, error) {
	stale := false
	err := retry.RetryOnConflict(conflictBackoff, func() (err error) {
		if stale {
			if object, err = Refresh(ctx, c, object); err != nil {
				return err
			}
		}
		stale, object = true, latest(c, object)
		next, changed := edited(object, edit)
		if !changed {
			return nil
		}
		return c.writes.send(ctx, object, func() error {
			// Another write may have gone through the queue meanwhile.
			if known := latest(c, object); known.GetResourceVersion() != object.GetResourceVersion() {
				object = known
				next, changed = edited(object, edit)
				if !changed {
					return nil
				}
			}
			if err := send(next, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})); err != nil {
				return err
			}
			c.observed(next)
			object = next
			return nil
		})
	})
	return object, err
}

// edited returns a copy with the edit made, and whether that changed anything.
func edited[T client.Object](object T, edit func(T)) (T, bool) {
	next := object.DeepCopyObject().(T)
	edit(next)
	return next, !equality.Semantic.DeepEqual(object, next)
}

// Refresh returns the API server's version of a NodeClaim, node or pool, and takes it into the view.
func Refresh[T client.Object](ctx context.Context, c *Cluster, object T) (T, error) {
	err := c.writes.send(ctx, object, func() (err error) {
		object, err = refreshNow(ctx, c, object)
		return err
	})
	return object, err
}

func refreshNow[T client.Object](ctx context.Context, c *Cluster, object T) (T, error) {
	live := empty(object)
	err := c.config.Live.Get(ctx, client.ObjectKeyFromObject(object), live)
	if err == nil && live.GetUID() != object.GetUID() {
		err = apierrors.NewNotFound(schema.GroupResource{}, object.GetName())
	}
	if apierrors.IsNotFound(err) {
		c.gone(object)
	}
	if err != nil {
		return object, err
	}
	c.observed(live)
	return live, nil
}

// Delete deletes a NodeClaim or node, but not a later one of the same name. It is no error if
// the object has gone. It does not wait in the write queue, since the node may have seconds to live.
func (c *Cluster) Delete(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	err := c.config.Client.Delete(ctx, object.DeepCopyObject().(client.Object), client.Preconditions{UID: new(object.GetUID())})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return err
	}
	// The deletion stands whether or not this read fails, and the watch will show it.
	_, _ = refreshNow(ctx, c, object)
	return nil
}

// SetDeadline sets the NodeClaim's annotation to the time, unless it holds an earlier one. Like
// Delete it does not wait in the write queue, and it takes no lock that the drain's writes could break.
func (c *Cluster) SetDeadline(ctx context.Context, claim *v1.NodeClaim, annotation string, deadline time.Time) error {
	claim = latest(c, claim)
	if held, err := time.Parse(time.RFC3339, claim.Annotations[annotation]); err == nil && !held.After(deadline) {
		return nil
	}
	next := claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, annotation, deadline.UTC().Format(time.RFC3339))
	if err := c.config.Client.Patch(ctx, next, client.MergeFrom(claim), client.FieldOwner(FieldManager)); err != nil {
		return fmt.Errorf("setting the deadline of NodeClaim %s: %w", claim.Name, err)
	}
	c.observed(next)
	return nil
}

// Bind puts a pending pod on a node. The pod takes up room there from before the request is
// sent until it is certain that the request failed.
func (c *Cluster) Bind(ctx context.Context, pod *corev1.Pod, node string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	assumed := false
	c.change(func() Change {
		key := keyOf(pod)
		stored, _ := c.objects[key.kind][key.name].(*corev1.Pod)
		assumed = stored != nil && stored.UID == pod.UID && stored.Spec.NodeName == ""
		if !assumed {
			return Change{}
		}
		c.assumed[key] = &assumption{since: time.Now(), boundTo: node}
		return c.store(key, withNodeName(stored, node))
	})
	if !assumed {
		return apierrors.NewConflict(corev1.Resource("pods"), pod.Name, errors.New("the pod is no longer pending"))
	}
	name := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	binding := &corev1.Binding{ObjectMeta: name, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	err := c.config.Client.SubResource("binding").Create(ctx, &corev1.Pod{ObjectMeta: name}, binding)
	if refused(err) {
		c.forgetBinding(pod)
	} else if err != nil {
		c.doubtBinding(pod)
	}
	return err
}

func (c *Cluster) doubtBinding(pod *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.assumed[keyOf(pod)]; entry != nil {
		entry.inDoubt = true
	}
}

// BindingsInDoubt reports whether the view shows a pod on a node that it may never have reached.
// That ends when the watch shows the pod bound, or an audit finds it pending.
func (c *Cluster) BindingsInDoubt() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return lo.SomeBy(lo.Values(c.assumed), func(entry *assumption) bool { return entry.inDoubt })
}

func (c *Cluster) forgetBinding(pod *corev1.Pod) {
	c.change(func() Change {
		key := keyOf(pod)
		stored, _ := c.objects[key.kind][key.name].(*corev1.Pod)
		if c.assumed[key] == nil || stored.UID != pod.UID {
			return Change{}
		}
		delete(c.assumed, key)
		return c.store(key, withNodeName(stored, ""))
	})
}

// BindingsInFlight reports whether the watch has yet to show a pod that we bound to the node.
func (c *Cluster) BindingsInFlight(node string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, pod := range c.podsByNode[node] {
		if c.assumed[keyOf(pod)] != nil {
			return true
		}
	}
	return false
}

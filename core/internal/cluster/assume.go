package cluster

import (
	"context"
	"maps"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/trim"
)

const (
	// auditAfter is how long the watch may lag behind a write before the API server is asked.
	// A watch that broke and was listed again never shows an object that came and went meanwhile.
	auditAfter = 30 * time.Second
	// tombstoneLife outlasts any reply that could still bring a deleted object back.
	tombstoneLife = 10 * time.Minute
)

type objectKey struct {
	kind reflect.Type
	name types.NamespacedName
}

func keyOf(object client.Object) objectKey {
	return objectKey{reflect.TypeOf(object), client.ObjectKeyFromObject(object)}
}

// assumption marks a stored object as ahead of its watch.
type assumption struct {
	since time.Time
	// boundTo is set for a pod. A binding has no resource version to compare.
	boundTo string
	// inDoubt is set for a binding whose request failed, and may or may not have been made.
	inDoubt bool
}

// compareVersions orders two versions of an object. One that cannot be compared counts as newer.
func compareVersions(next, stored client.Object) int {
	order, err := resourceversion.CompareResourceVersion(next.GetResourceVersion(), stored.GetResourceVersion())
	if err != nil {
		return 1
	}
	return order
}

// change runs an edit under the lock, and then tells the subscribers what it changed.
func (c *Cluster) change(edit func() Change) {
	c.mu.Lock()
	change := edit()
	subscribers := c.subscribers
	c.mu.Unlock()
	if change.Old == nil && change.New == nil {
		return
	}
	for _, subscriber := range subscribers {
		(*subscriber)(change)
	}
}

// watched takes an object from its watch, unless the assume cache holds a later version.
func (c *Cluster) watched(object client.Object) {
	c.change(func() Change {
		key := keyOf(object)
		if c.passesOver(object) {
			return Change{}
		}
		stored, ahead := c.objects[key.kind][key.name], c.assumed[key]
		switch {
		case ahead == nil:
		case ahead.boundTo != "":
			if pod := object.(*corev1.Pod); pod.UID == stored.GetUID() && pod.Spec.NodeName == "" {
				return c.store(key, withNodeName(pod, ahead.boundTo))
			}
		case compareVersions(object, stored) < 0:
			return Change{}
		case compareVersions(object, stored) == 0:
			delete(c.assumed, key)
			c.store(key, object)
			return Change{}
		}
		delete(c.assumed, key)
		return c.store(key, object)
	})
}

// observed takes an object from a reply of the API server, unless a later version is known.
func (c *Cluster) observed(object client.Object) {
	trim.ForCache(object)
	if object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		c.gone(object)
		return
	}
	c.change(func() Change {
		key := keyOf(object)
		if stored := c.objects[key.kind][key.name]; c.passesOver(object) || stored != nil && compareVersions(object, stored) <= 0 {
			return Change{}
		}
		c.assumed[key] = &assumption{since: time.Now()}
		return c.store(key, object)
	})
}

// gone removes an object, but not a later one of the same name.
func (c *Cluster) gone(object client.Object) {
	c.change(func() Change {
		key := keyOf(object)
		if _, isPod := object.(*corev1.Pod); !isPod && object.GetUID() != "" {
			c.tombstones[object.GetUID()] = time.Now()
		}
		if stored := c.objects[key.kind][key.name]; stored == nil || stored.GetUID() != object.GetUID() {
			return Change{}
		}
		delete(c.assumed, key)
		return c.store(key, nil)
	})
}

func (c *Cluster) passesOver(object client.Object) bool {
	_, dead := c.tombstones[object.GetUID()]
	var ref v1.NodeClassReference
	switch o := object.(type) {
	case *v1.NodeClaim:
		ref = o.Spec.NodeClassRef
	case *v1.NodePool:
		ref = o.Spec.Template.Spec.NodeClassRef
	default:
		return dead
	}
	return dead || ref.Group != c.config.ClassKind.Group || ref.Kind != c.config.ClassKind.Kind
}

// store replaces the object under key; nil removes it.
func (c *Cluster) store(key objectKey, object client.Object) Change {
	if c.objects[key.kind] == nil {
		c.objects[key.kind] = map[types.NamespacedName]client.Object{}
	}
	change := Change{Old: c.objects[key.kind][key.name], New: object}
	c.index(change.Old, false)
	if object == nil {
		delete(c.objects[key.kind], key.name)
		c.state.Delete(change.Old)
		if pool, ok := change.Old.(*v1.NodePool); ok {
			c.useClass(pool.Name, "")
		}
		return change
	}
	c.objects[key.kind][key.name] = object
	c.index(object, true)
	c.state.Set(object)
	return change
}

func (c *Cluster) index(object client.Object, present bool) {
	switch o := object.(type) {
	case *corev1.Pod:
		c.podsByNode.put(o.Spec.NodeName, o, present)
	case *corev1.Node:
		c.nodesByID.put(o.Spec.ProviderID, o, present)
		c.learn(o.Spec.ProviderID)
	case *v1.NodeClaim:
		c.claimsByID.put(o.Status.ProviderID, o, present)
		c.learn(o.Status.ProviderID)
	}
}

func withNodeName(pod *corev1.Pod, node string) *corev1.Pod {
	shown := *pod
	shown.Spec.NodeName = node
	return &shown
}

// audit checks the old assumptions against the API server, and drops what has expired.
func (c *Cluster) audit(ctx context.Context, now time.Time) {
	var overdue []client.Object
	c.mu.Lock()
	for key, entry := range c.assumed {
		if now.Sub(entry.since) >= auditAfter {
			entry.since = now
			overdue = append(overdue, c.objects[key.kind][key.name])
		}
	}
	maps.DeleteFunc(c.tombstones, func(_ types.UID, died time.Time) bool { return now.Sub(died) > tombstoneLife })
	c.state.Expire(now)
	for _, class := range c.allocatable.Expire(now) {
		c.recorrect(class)
	}
	c.mu.Unlock()

	for _, object := range overdue {
		live := empty(object)
		err := c.config.Live.Get(ctx, client.ObjectKeyFromObject(object), live)
		pod, isPod := live.(*corev1.Pod)
		switch {
		case apierrors.IsNotFound(err):
			c.gone(object)
		case err != nil:
			log.FromContext(ctx).Error(err, "checking a write that the watch has not shown", "name", object.GetName())
		case !isPod:
			c.observed(live)
		case pod.Spec.NodeName == "":
			c.forgetBinding(pod)
		}
	}
}

func empty[T client.Object](like T) T {
	return reflect.New(reflect.TypeOf(like).Elem()).Interface().(T)
}

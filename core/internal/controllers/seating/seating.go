// Package seating binds pending pods to the nodes that were launched for them, while those
// nodes are cordoned against kube-scheduler, and then lifts the cordon.
package seating

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

const (
	concurrentWrites = 16
	// passLength bounds how stale the state behind a binding can be.
	passLength = time.Second
	// passGap keeps a busy cluster from causing a snapshot for every event.
	passGap = 100 * time.Millisecond
	// pollInterval is how often deadlines are looked at while nothing changes.
	pollInterval = 500 * time.Millisecond
)

// Controller seats pods on all held nodes in one loop, since a spread pod on one node may
// have to wait for another.
type Controller struct {
	Cluster *cluster.Cluster
	Holds   *Holds
	Events  *events.Recorder
	Policy  scheduler.Policy

	changed controllers.Signal

	mu     sync.Mutex
	marked sets.Set[string] // may name nodes that have since lost the mark
}

// Register adds the controller to the manager. It runs with seating off too, to lift the
// cordons of an earlier leader.
func (c *Controller) Register(mgr manager.Manager) error {
	c.changed, c.marked = controllers.NewSignal(), sets.New[string]()
	return controllers.Loop(mgr, c.Cluster, "seating", func(ctx context.Context) {
		c.Cluster.Subscribe(c.notice)
		var poll <-chan time.Time
		for controllers.Sleep(ctx, passGap) {
			select {
			case <-ctx.Done():
				return
			case <-c.changed:
			case <-poll:
			}
			poll = nil
			if nodes := c.markedNodes(); len(nodes) > 0 {
				c.pass(ctx, nodes)
				poll = time.After(pollInterval)
			}
		}
	})
}

func (c *Controller) notice(change cluster.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if before, after, _ := cluster.As[*corev1.Node](change); marked(after) {
		c.marked.Insert(after.Name)
	} else if before != nil && (after == nil || marked(before)) {
		c.Holds.forget(before.UID)
	}
	if len(c.marked) > 0 {
		c.changed.Raise()
	}
}

func (c *Controller) markedNodes() []*corev1.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	var nodes []*corev1.Node
	for _, name := range sets.List(c.marked) {
		if node := c.Cluster.Node(name); marked(node) && c.Cluster.Manages(node) {
			nodes = append(nodes, node)
		} else {
			c.marked.Delete(name)
		}
	}
	return nodes
}

func (c *Controller) pass(ctx context.Context, nodes []*corev1.Node) {
	snap := c.Cluster.Snapshot()
	var done []*corev1.Node
	var ready []string
	for _, node := range nodes {
		record := snap.Node(node.Name)
		switch {
		case record == nil || record.Object == nil:
		case record.Deleting && record.Claim != nil && node.DeletionTimestamp == nil:
			// Lifting the cordon now would open the node for a moment before it is tainted.
		case record.Deleting:
			if disruption.Tainted(node) || !snap.Now.Before(c.Holds.deadline(node)) {
				done = append(done, node)
			}
		case !snap.Now.Before(c.Holds.deadline(record.Object)):
			done = append(done, node)
		case record.Held && record.Initialized && !record.Broken && !record.Departing:
			ready = append(ready, node.Name)
		}
	}
	if len(ready) > 0 {
		seating := scheduler.Seat(snap, c.Policy, ready...)
		progressed, allowed := c.bind(ctx, seating.Bindings)
		busy := sets.New[string]()
		for _, binding := range seating.Bindings {
			busy.Insert(binding.Node)
		}
		moves := move.Gather(snap.Nodes)
		for _, name := range ready {
			// kube-scheduler must see our bindings before it sees the node open, or it would
			// give their room away. Our own watch is the best sign that it has.
			if !allowed || !seating.Waiting[name] && !busy.Has(name) && !c.Cluster.BindingsInFlight(name) && !awaitsMove(moves, snap.Node(name)) {
				done = append(done, snap.Node(name).Object)
			} else if progressed && busy.Has(name) {
				c.prolong(ctx, snap.Node(name).Object)
			}
		}
	}
	c.release(ctx, done)
}

// prolong moves a deadline that is near while the node's pods are still being bound. A large
// rollout takes longer to bind than a hold may sit idle, and opening its nodes would spoil the plan.
func (c *Controller) prolong(ctx context.Context, node *corev1.Node) {
	timing := c.Holds.Timing
	if time.Until(c.Holds.deadline(node)) > timing.HoldInitialized*2/3 || time.Since(node.CreationTimestamp.Time) > timing.Hold {
		return
	}
	if _, err := cluster.Patch(ctx, c.Cluster, node, c.Holds.CountDown); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "prolonging our cordon", "Node", node.Name)
	}
}

// bind makes as many of the bindings as fit in a pass, and reports whether it made any. allowed
// is false if one is denied, so that holding the nodes is of no use.
func (c *Controller) bind(ctx context.Context, bindings []scheduler.Binding) (progressed, allowed bool) {
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	var bound, failed, forbidden atomic.Bool
	bind := func(binding scheduler.Binding) error {
		err := c.Cluster.Bind(ctx, binding.Pod.Object, binding.Node)
		if err == nil {
			bound.Store(true)
			c.Events.Publish(binding.Pod.Object, events.Event{Reason: "Seated", Message: "Bound to " + binding.Node + ", which was launched for pods like this one"})
			return nil
		}
		failed.Store(true)
		if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "seating a pod", "Pod", binding.Pod.String(), "Node", binding.Node)
		}
		if denied(err) {
			forbidden.Store(true)
		}
		return nil
	}
	ends := time.Now().Add(passLength)
	var last *model.Pod
	for _, binding := range bindings {
		if last != nil && binding.Pod.Class.Priority < last.Class.Priority {
			// A less important pod gets room only once the more important ones have theirs.
			_ = writes.Wait()
		}
		if last = binding.Pod; failed.Load() || time.Now().After(ends) {
			break
		}
		if binding.Ordered {
			_ = bind(binding)
		} else {
			writes.Go(func() error { return bind(binding) })
		}
	}
	_ = writes.Wait()
	return bound.Load(), !forbidden.Load()
}

// denied reports whether RBAC or an admission policy refuses a binding, and would again.
func denied(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

func (c *Controller) release(ctx context.Context, nodes []*corev1.Node) {
	var writes sync.WaitGroup
	for _, node := range nodes {
		writes.Go(func() {
			if _, err := cluster.Patch(ctx, c.Cluster, node, lift); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "lifting our cordon", "Node", node.Name)
				return
			}
			log.FromContext(ctx).V(1).Info("released node", "Node", node.Name)
		})
	}
	writes.Wait()
}

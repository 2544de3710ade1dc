// Package seating binds pending pods to the nodes that were launched for them, while those
// nodes are cordoned against kube-scheduler, and then lifts the cordon. It only reads and writes:
// package binding has the rules.
package seating

import (
	"context"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/samber/lo/parallel"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

const (
	// concurrentWrites keeps the client at its rate limit, and leaves other controllers their turn.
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

	changed controllers.Signal
	// announcements keeps seating from costing a second call for every pod.
	announcements *rate.Limiter

	mu     sync.Mutex
	marked sets.Set[string] // may name nodes that have since lost the mark
}

// Register adds the controller to the manager. It runs with seating off too, to lift the
// cordons of an earlier leader.
func (c *Controller) Register(mgr manager.Manager) error {
	c.changed, c.marked, c.announcements = controllers.NewSignal(), sets.New[string](), rate.NewLimiter(rate.Every(time.Minute), 20)
	return controllers.Loop(mgr, c.Cluster, "seating", func(ctx context.Context) {
		c.Cluster.Subscribe(ctx, c.notice)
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
	if _, after, _ := cluster.As[*corev1.Node](change); binding.Marked(after) {
		c.marked.Insert(after.Name)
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
		if node := c.Cluster.Node(name); binding.Marked(node) && c.Cluster.Manages(node) {
			nodes = append(nodes, node)
		} else {
			c.marked.Delete(name)
		}
	}
	return nodes
}

// pass releases every marked node after a panic, since it would come again at each pass.
func (c *Controller) pass(ctx context.Context, marked []*corev1.Node) {
	var writes binding.Writes
	if err := controllers.Survive(func() error {
		// The doubt is read first, since it may end while the snapshot still shows the pod as bound.
		inDoubt, snap := c.Cluster.BindingsInDoubt(), c.Cluster.Snapshot()
		pass, moves := c.Holds.Begin(snap, c.Cluster.Manages), move.Gather(snap.Nodes)
		progressed, denied := c.bind(ctx, lo.Ternary(inDoubt, beforeFirstLane(pass.Bindings), pass.Bindings))
		writes = c.Holds.End(pass, binding.Outcome{
			Now: time.Now(), Progressed: progressed, Denied: denied, InFlight: c.Cluster.BindingsInFlight,
			Moving: func(node *model.Node) bool { return move.Awaits(snap, moves, node) },
		})
		return nil
	}); err != nil {
		log.FromContext(ctx).Error(err, "leaving the held nodes to kube-scheduler after a fault in Dovetail; please report it")
		writes.Release = marked
	}
	// All at once, since no pod is bound and no hold renewed meanwhile.
	parallel.ForEach(writes.Release, func(node *corev1.Node, _ int) {
		if _, err := cluster.Patch(ctx, c.Cluster, node, binding.Release); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "lifting our cordon", "Node", node.Name)
			return
		}
		log.FromContext(ctx).V(1).Info("released node", "Node", node.Name)
	})
	// Renewals in excess are left to the next pass, so that they do not hold up the bindings.
	controllers.Each(ctx, lo.Slice(writes.Renew, 0, concurrentWrites), "renewing a hold", func(ctx context.Context, node *corev1.Node) error {
		_, err := cluster.Patch(ctx, c.Cluster, node, func(node *corev1.Node) { binding.Renew(node, time.Now().Add(writes.Lease)) })
		return err
	})
}

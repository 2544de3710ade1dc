// Package emptiness removes nodes that hold no pod of their own.
package emptiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Controller is the only one to taint a node that is not deleting, and finishes each pass
// before the next. So any such taint that a pass finds is a leftover.
type Controller struct {
	Cluster *cluster.Cluster
	// Cache holds the PodDisruptionBudgets.
	Cache  client.Reader
	Events *events.Recorder
	Timing controllers.Timing
	// Planned reports whether the nodes that expect pods have been shielded.
	Planned func() bool

	// removableSince is by claim. A restart starts each wait again.
	removableSince map[types.UID]time.Time
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	return controllers.Loop(mgr, c.Cluster, "disruption", func(ctx context.Context) {
		for ok := true; ok; ok = controllers.Sleep(ctx, c.Timing.DisruptionPoll) {
			if err := c.pass(ctx); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "removing empty nodes")
			}
		}
	})
}

func (c *Controller) pass(ctx context.Context) error {
	snap := c.Cluster.Snapshot()
	c.clearLeftovers(ctx, snap)
	pdbs, err := controllers.ListPDBs(ctx, c.Cache)
	if err != nil || !c.Planned() {
		return err
	}
	expected := preemptedFor(snap)
	since := map[types.UID]time.Time{}
	var ripe []*model.Node
	for _, node := range snap.Nodes {
		if node.Departing || !c.idle(snap, node, expected) {
			continue
		}
		pods := lo.Map(node.Pods, func(pod *model.Pod, _ int) *corev1.Pod { return pod.Object })
		if blocker := blocker(snap.Pool(node.Pool), node.Object, pods, pdbs); blocker != "" {
			c.publish(node, events.Event{Reason: "DisruptionBlocked", Message: "The node is empty but stays: " + blocker})
			continue
		}
		since[node.Claim.UID] = lo.ValueOr(c.removableSince, node.Claim.UID, snap.Now)
		if snap.Now.Sub(since[node.Claim.UID]) >= c.Timing.EmptyFor {
			ripe = append(ripe, node)
		}
	}
	c.removableSince = since
	slices.SortStableFunc(ripe, func(a, b *model.Node) int { return cmp.Compare(price(snap, b), price(snap, a)) })
	return c.remove(ctx, c.withinBudgets(snap, ripe))
}

// preemptedFor returns the nodes that kube-scheduler is clearing for a pod.
func preemptedFor(snap *model.Snapshot) sets.Set[string] {
	nodes := sets.New[string]()
	for _, pod := range snap.Pending {
		nodes.Insert(pod.Object.Status.NominatedNodeName)
	}
	return nodes
}

// idle reports whether the node is ours, has been empty for its pool's consolidateAfter,
// and expects no pod.
func (c *Controller) idle(snap *model.Snapshot, node *model.Node, expected sets.Set[string]) bool {
	if node.Claim == nil || node.Object == nil || node.Held || node.Deleting || slices.ContainsFunc(node.Pods, (*model.Pod).Movable) {
		return false
	}
	pool := snap.Pool(node.Pool)
	if pool == nil || expected.Has(node.Name) || c.Cluster.Shielded(node.Claim.Name) {
		return false
	}
	at, ever := disruption.ConsolidatableAt(node.Claim, pool.NodePool, c.Cluster.LastPodEvent(node.Name))
	return ever && !at.After(snap.Now)
}

func blocker(pool *model.Pool, node *corev1.Node, pods []*corev1.Pod, pdbs disruption.PDBs) string {
	if pool.Catalog == nil || len(pool.Catalog.InstanceTypes) == 0 {
		return fmt.Sprintf("NodePool %s could not launch another now", pool.Name)
	}
	return disruption.Blocker(node, pods, pdbs, time.Now())
}

// price is 0 for a node that is no longer in the catalogue.
func price(snap *model.Snapshot, node *model.Node) float64 {
	for _, instanceType := range snap.Pool(node.Pool).Catalog.InstanceTypes {
		if instanceType.Name != node.Labels[corev1.LabelInstanceTypeStable] {
			continue
		}
		for _, offering := range instanceType.Offerings {
			if offering.Zone == node.Labels[corev1.LabelTopologyZone] && offering.CapacityType == node.Labels[v1.LabelCapacityType] {
				return offering.Price
			}
		}
	}
	return 0
}

// withinBudgets returns the first of the candidates that their pools' budgets allow.
func (c *Controller) withinBudgets(snap *model.Snapshot, candidates []*model.Node) []*model.Node {
	if len(candidates) == 0 {
		return nil
	}
	usage := disruption.UsageByPool(snap.Nodes)
	left := map[string]int{}
	for name, nodes := range lo.GroupBy(candidates, func(node *model.Node) string { return node.Pool }) {
		pool := snap.Pool(name)
		allowed, err := disruption.Allowance(pool.Spec.Disruption.Budgets, v1.DisruptionReasonEmpty, usage[name].Size, snap.Now)
		if allowed == 0 {
			message := "No allowed disruptions for disruption reason Empty due to blocking budget"
			if err != nil {
				message += ": " + err.Error()
			}
			c.Events.Publish(pool.NodePool, events.Event{Reason: "DisruptionBlocked", Quiet: time.Minute, Message: message})
		}
		// A candidate that we have tainted already must not count against itself.
		tainted := lo.CountBy(nodes, func(node *model.Node) bool { return node.Departing && !node.Broken })
		left[name] = allowed - usage[name].Disrupted + tainted
	}
	return lo.Filter(candidates, func(node *model.Node, _ int) bool {
		left[node.Pool]--
		return left[node.Pool] >= 0
	})
}

func (c *Controller) publish(node *model.Node, event events.Event) {
	c.Events.Publish(node.Object, event)
	c.Events.Publish(node.Claim, event)
}

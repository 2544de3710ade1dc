// Package provisioning turns pods that lack a node into NodeClaims.
package provisioning

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/buffers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/monitor"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/quarantine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

const (
	concurrentCreates = 128
	// refillGap bounds how often pods that bind have the buffers planned again.
	refillGap = 3 * time.Second
)

// Controller plans one batch at a time, so each plan sees the claims of the last.
type Controller struct {
	Cluster *cluster.Cluster
	// Cache holds the PodDisruptionBudgets.
	Cache               client.Reader
	Events              *events.Recorder
	Monitor             *monitor.Monitor
	Policy              scheduler.Policy
	BatchIdle, BatchMax time.Duration
	Timing              controllers.Timing
	// Buying is held from a look at the pools' limits until the claims are created.
	Buying sync.Locker
	// Buffers is nil while the CapacityBuffer feature gate is off.
	Buffers *buffers.Keeper

	batch       *batch
	quarantine  quarantine.Ward
	nominations *rate.Limiter
	refills     *rate.Limiter
	planned     atomic.Bool
	// buffered is set while there are placeholders.
	buffered atomic.Bool
	room     atomic.Pointer[room]
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	c.batch, c.nominations = newBatch(c.BatchIdle, c.BatchMax), rate.NewLimiter(5, 10)
	c.refills = rate.NewLimiter(rate.Every(refillGap), 1)
	return controllers.Loop(mgr, c.Cluster, "provisioner", func(ctx context.Context) {
		c.Cluster.Subscribe(ctx, c.notice)
		if err := c.Buffers.Watch(ctx, func() { c.batch.nudge(time.Now()) }); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "watching CapacityBuffers")
		}
		c.batch.nudge(time.Now())
		for c.batch.wait(ctx, c.Timing.Replan) {
			if err := controllers.Survive(func() error { return c.provision(ctx) }); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "planning capacity")
			}
		}
	})
}

// Planned reports whether a plan has been made since the start. Until then, no node that
// expects a pod is shielded, and no buffer holds its room.
func (c *Controller) Planned() bool { return c.planned.Load() }

func (c *Controller) notice(change cluster.Change) {
	now := time.Now()
	switch object := change.Object().(type) {
	case *corev1.Pod:
		if before, after, _ := cluster.As[*corev1.Pod](change); waitsForCapacity(after) && (!waitsForCapacity(before) || before.UID != after.UID) {
			c.batch.trigger(now)
		} else if c.buffered.Load() && lo.FromPtr(after).Spec.NodeName != "" && lo.FromPtr(before).Spec.NodeName == "" && c.refills.Allow() {
			c.batch.nudge(now)
		}
	case *v1.NodeClaim:
		if !startedToGo(change) {
			return
		}
		if object.Status.NodeName != "" {
			c.batch.nudge(now)
		}
		// Unless we chose to remove it, nothing has replaced it yet, and it may have two minutes to live.
		if object.Status.NodeName == "" || !meta.IsStatusConditionTrue(object.Status.Conditions, v1.ConditionDisruptionReason) {
			c.batch.hurry(now)
		}
	case *corev1.Node:
		if startedToGo(change) {
			c.batch.nudge(now)
		}
	case *v1.NodePool:
		if change.Old == nil || change.Old.GetGeneration() != object.Generation {
			c.batch.trigger(now)
		}
	case cloudprovider.NodeClass:
		c.batch.nudge(now)
	}
}

func startedToGo(change cluster.Change) bool {
	return change.Old != nil && change.Old.GetDeletionTimestamp() == nil && (change.New == nil || change.New.GetDeletionTimestamp() != nil)
}

func waitsForCapacity(pod *corev1.Pod) bool {
	return pod != nil && (&model.Pod{Object: pod}).Unschedulable() && pod.DeletionTimestamp == nil && disruption.Movable(pod)
}

func (c *Controller) provision(ctx context.Context) error {
	pdbs, err := controllers.ListPDBs(ctx, c.Cache)
	if err != nil {
		return err
	}
	// Real pods do not wait on a buffer that cannot be read, but the first removals do.
	complete, err := c.Buffers.Refresh(ctx)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "planning with the placeholders that are known")
	}
	c.Cluster.RefreshCatalogs(ctx)
	c.Buying.Lock()
	defer c.Buying.Unlock()
	snap := c.Cluster.Snapshot()
	pods, found := podsToPlace(snap, pdbs), newRoom(snap)
	c.Monitor.Planning(len(pods) + len(snap.Placeholders))
	c.buffered.Store(len(snap.Placeholders) > 0)
	if len(pods)+len(snap.Placeholders) == 0 {
		c.planned.CompareAndSwap(false, complete)
		c.Buffers.Report(ctx, &scheduler.Plan{})
		c.room.Store(found)
		return nil
	}
	plan, err := c.quarantine.Provision(ctx, move.WithSeatsTaken(snap), slices.Concat(pods, snap.Placeholders), func(snap *model.Snapshot, pods []*model.Pod) (*scheduler.Plan, error) {
		return scheduler.Provision(ctx, snap, pods, c.Policy)
	})
	c.Monitor.Planned(plan)
	if err != nil {
		return err
	}
	for _, existing := range plan.Existing {
		c.nominate(existing.Pods, existing.Node.Claim, existing.Node.Object)
		if !existing.Node.Initialized {
			found.expect(existing.Pods, existing.Node.Claim.Name)
		}
	}
	c.planned.CompareAndSwap(false, complete)
	if len(plan.Nodes) > 0 {
		log.FromContext(ctx).Info("planned new nodes", "pods", len(pods), "nodes", len(plan.Nodes), "unplaced", len(plan.Unplaced),
			"hourlyCost", plan.Cost, "hourlyBound", plan.Bound, "duration", time.Since(snap.Now))
	}
	var creates errgroup.Group
	creates.SetLimit(concurrentCreates)
	names := make([]string, len(plan.Nodes))
	for i, node := range plan.Nodes {
		creates.Go(func() (err error) {
			names[i], err = c.create(ctx, node)
			return err
		})
	}
	c.explain(ctx, plan)
	c.Buffers.Report(ctx, plan)
	err = creates.Wait()
	for i, node := range plan.Nodes {
		found.expect(node.Pods, names[i])
	}
	for _, unplaced := range plan.Unplaced {
		if unplaced.Pod.Object.Spec.NodeName == "" {
			found.unplaced[unplaced.Pod.Workload] += unplaced.Count
		} else {
			found.stranded[unplaced.Pod.Object.UID] = true
		}
	}
	c.room.Store(found)
	return err
}

// podsToPlace returns the pods that kube-scheduler found no room for, those queued behind
// them, and those that are about to lose their node.
func podsToPlace(snap *model.Snapshot, pdbs disruption.PDBs) []*model.Pod {
	pods := lo.Filter(snap.Pending, func(pod *model.Pod, _ int) bool { return pod.Unschedulable() })
	pods = append(pods, queuedBehind(pods, snap.Pending, snap.Now)...)
	for _, node := range snap.Nodes {
		// A node that is only tainted may yet be spared.
		if !node.Deleting || move.Placed(node.Claim, snap.Now) {
			continue
		}
		for _, pod := range node.Pods {
			if (disruption.Input{Snapshot: snap, PDBs: pdbs}).NeedsRoom(node, pod) {
				pods = append(pods, snap.Successor(pod))
			}
		}
	}
	return pods
}

// queuedBehind returns the pods that the schedulers of the refused ones have yet to look at.
// A scheduler refuses only tens of pods a second, so waiting for each verdict would split one
// large rollout into many small plans, which cost more. Only a recent refusal is a sign of a
// rollout: a pod that never fits must not have every newcomer planned before it is judged.
func queuedBehind(refused, pending []*model.Pod, now time.Time) []*model.Pod {
	const recent = 30 * time.Second
	refused = lo.Filter(refused, func(pod *model.Pod, _ int) bool {
		return lo.ContainsBy(pod.Object.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && now.Sub(c.LastTransitionTime.Time) < recent
		})
	})
	schedulers := lo.SliceToMap(refused, func(pod *model.Pod) (string, bool) { return pod.Object.Spec.SchedulerName, true })
	return lo.Filter(pending, func(pod *model.Pod, _ int) bool {
		judged := lo.ContainsBy(pod.Object.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
		return !judged && pod.Movable() && schedulers[pod.Object.Spec.SchedulerName]
	})
}

// create returns the name of the claim that it makes for the node.
func (c *Controller) create(ctx context.Context, node *scheduler.NewNode) (string, error) {
	created, err := controllers.Buy(ctx, c.Cluster, c.Events, node, node.Claim())
	if err != nil {
		return "", err
	}
	c.nominate(node.Pods, created, nil)
	return created.Name, nil
}

// nominate tells the pods where they are expected, and keeps that place from being removed.
func (c *Controller) nominate(pods []scheduler.Share, claim *v1.NodeClaim, node *corev1.Node) {
	// The planner of moves sees placeholders itself, and a shield for them would never end.
	if pods = lo.Reject(pods, func(share scheduler.Share, _ int) bool { return share.Pod.Placeholder() }); len(pods) == 0 {
		return
	}
	place := ""
	if claim != nil {
		c.Cluster.Nominate(claim.Name, time.Now().Add(max(2*c.BatchMax, c.Timing.MinShield)))
		place = "nodeclaim/" + claim.Name
	}
	if node != nil {
		place += lo.Ternary(claim == nil, "", ", ") + "node/" + node.Name
	}
	for _, share := range pods {
		c.Events.Publish(share.Pod.Object, events.Event{Reason: "Nominated", Message: "Pod should schedule on: " + place, Limiter: c.nominations})
	}
}

func (c *Controller) explain(ctx context.Context, plan *scheduler.Plan) {
	for _, unplaced := range plan.Unplaced {
		if unplaced.Quiet || unplaced.Pod.Placeholder() {
			continue
		}
		log.FromContext(ctx).V(1).Info("could not schedule pod", "Pod", unplaced.Pod.String(), "reason", unplaced.Reason)
		c.Events.Publish(unplaced.Pod.Object, events.Event{
			Reason: "FailedScheduling", Warning: true, Quiet: 5 * time.Minute, Message: "Failed to schedule pod, " + unplaced.Reason,
		})
	}
	for _, barren := range plan.Barren {
		c.Events.Publish(barren.Pool.NodePool, events.Event{Reason: "NoCompatibleInstanceTypes", Warning: true, Quiet: time.Minute, Message: barren.Reason})
	}
}

package moves

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/brake"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

// mostLaunches is how many nodes a static pool gains at once, so that real pods get their turn to buy.
const mostLaunches = 200

// growth is a static pool's last attempt to launch. Launches that fail at once are not repeated at every tick.
type growth struct {
	generation int64
	at         time.Time
	obstacle   string
}

// scaleStatic keeps static pools at their replicas. It runs between the moves' steps, so it never
// counts a replacement that is half made or half rolled back.
func (c *Controller) scaleStatic(ctx context.Context) {
	pools := lo.Filter(c.Cluster.Pools(), func(pool *v1.NodePool, _ int) bool { return pool.Spec.Replicas != nil })
	c.growths = lo.PickByKeys(c.growths, lo.Map(pools, func(pool *v1.NodePool, _ int) types.UID { return pool.UID }))
	for _, pool := range pools {
		reason, message, err := disruption.ReasonGateOff, "it is static, and the StaticCapacity feature gate is off", error(nil)
		if c.Settings.StaticCapacity {
			reason, message, err = c.scale(ctx, pool.Name)
		}
		if err == nil {
			_, err = cluster.PatchStatus(ctx, c.Cluster, pool, func(pool *v1.NodePool) {
				if set := conditions.OfPool(pool); reason == "" {
					set.Clear(disruption.ConditionReplicasMet)
				} else {
					set.Put(disruption.ConditionReplicasMet, metav1.ConditionFalse, reason, message)
				}
			})
		}
		if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "scaling a static pool", "NodePool", pool.Name)
		}
	}
}

// tally is zero for a pool that has gone.
func (c *Controller) tally(pool string) (*model.Snapshot, disruption.Tally) {
	snap := c.Cluster.Snapshot()
	t, _ := lo.Find(disruption.Tallies(snap, move.Underway(move.Gather(snap.Nodes))), func(t disruption.Tally) bool { return t.Pool.Name == pool })
	return snap, t
}

// scale returns what keeps the pool from its replicas, if anything does.
func (c *Controller) scale(ctx context.Context, pool string) (reason, message string, err error) {
	snap, t := c.tally(pool)
	pauses := brake.Of(snap.Namespaces[brake.Namespace])
	switch {
	case t.Surplus > 0 && pauses.Holds(pool):
		return "Paused", fmt.Sprintf("it has %d more than its replicas, but %s", t.Surplus, pauses.Why(pool)), nil
	case t.Surplus > 0:
		return "", "", c.shrink(ctx, snap, t)
	case t.Launch > 0:
		last := c.growths[t.Pool.UID]
		if last.generation != t.Pool.Generation || time.Since(last.at) >= c.Timing.DisruptionPoll || t.Pool.Catalog != nil && last.obstacle == notReady {
			last.obstacle, err = c.grow(ctx, pool)
			c.growths[t.Pool.UID] = growth{t.Pool.Generation, time.Now(), last.obstacle}
		}
		if last.obstacle != "" {
			return "CannotLaunch", "it is short of its replicas: " + last.obstacle, err
		}
	case t.Short > 0:
		return "LimitReached", fmt.Sprintf("limits.nodes keeps it %d short of its replicas", t.Short), nil
	}
	return "", "", err
}

const notReady = "it or its class is not Ready"

func (c *Controller) grow(ctx context.Context, pool string) (obstacle string, err error) {
	c.Cluster.RefreshCatalogs(ctx)
	c.Buying.Lock()
	defer c.Buying.Unlock()
	snap, t := c.tally(pool)
	if t.Launch == 0 {
		return "", nil
	} else if t.Pool.Catalog == nil {
		return notReady, nil
	}
	nodes, obstacle, err := scheduler.Replicas(ctx, snap, c.Settings.Policy, t.Pool, min(t.Launch, mostLaunches))
	controllers.Each(ctx, nodes, "launching a static pool's node", func(ctx context.Context, node *scheduler.NewNode) error {
		_, err := controllers.Buy(ctx, c.Cluster, c.Events, node, node.Claim())
		return err
	})
	return obstacle, err
}

func (c *Controller) shrink(ctx context.Context, snap *model.Snapshot, t disruption.Tally) error {
	pool, poolErr := cluster.Refresh(ctx, c.Cluster, t.Pool.NodePool)
	pauses, err := controllers.ReadPauses(ctx, c.Cluster.Live())
	if err := errors.Join(poolErr, err); err != nil || pool.Generation != t.Pool.Generation || pauses.Holds(pool.Name) {
		return err
	}
	// A claim whose creation went unanswered may not exist, and must not cost another its place.
	if lo.SomeBy(t.Members, func(node *model.Node) bool { return node.Claim.UID == "" }) {
		return nil
	}
	cause, detail := string(disruption.CauseScaledDown), fmt.Sprintf("NodePool %s had %d nodes, and its replicas are %d", pool.Name, len(t.Members), *pool.Spec.Replicas)
	controllers.Each(ctx, t.Victims(snap), "removing a static pool's node", func(ctx context.Context, node *model.Node) error {
		metrics.Disrupting(node.Claim, lo.SnakeCase(cause))
		if err := c.Cluster.Delete(ctx, node.Claim); err != nil {
			return fmt.Errorf("deleting NodeClaim %s: %w", node.Claim.Name, err)
		}
		entry := history.Entry{
			ID: rand.String(8), Time: time.Now(), Cause: cause, Outcome: history.Removed, Detail: detail,
			Old: []history.Node{history.NodeOf(node.Claim)}, Evictions: lo.CountBy(node.Pods, (*model.Pod).Movable),
		}
		log.FromContext(ctx).Info("disrupting node", "move", entry.ID, "cause", cause, "Node", node.Name, "NodeClaim", node.Claim.Name, "NodePool", pool.Name)
		c.publish(node, events.Event{Reason: "DisruptionTerminating", Message: fmt.Sprintf("Disrupting Node: %s (move %s); %s", cause, entry.ID, detail)})
		c.History.Put(ctx, entry)
		return nil
	})
	return nil
}

package moves

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
)

// reminderGap is how often an unchanged wait is told of again.
const reminderGap = 10 * time.Minute

// reminder is what was last told of inherited nodes.
type reminder struct {
	pools []string
	at    time.Time
}

// remind tells what waits in each pool that has inherited nodes, and what repacking it would save.
func (c *Controller) remind(ctx context.Context, in disruption.Input) error {
	pools := lo.Map(disruption.Waiting(in.Snapshot), func(pool *disruption.Inheritance, _ int) string { return fmt.Sprint(pool.Pool, " ", pool.Nodes) })
	if gap := c.Clock.Since(c.reminded.at); gap < c.Timing.Moves.Reconsider || gap < reminderGap && slices.Equal(pools, c.reminded.pools) {
		return nil
	}
	prospects, err := disruption.Prospects(ctx, c.quarantine.Screen(in))
	if err != nil || len(prospects) == 0 {
		return err
	}
	c.reminded = reminder{pools, c.Clock.Now()}
	for _, pool := range prospects {
		command := "dovetail repack " + pool.Pool
		log.FromContext(ctx).Info("inherited nodes wait to be repacked", "NodePool", pool.Pool, "nodes", pool.Nodes, "until", pool.Until,
			"moves", len(pool.Moves), "hourlySaving", pool.Saving, "evictions", pool.Evictions, "command", command)
		c.Events.Publish(in.Snapshot.Pool(pool.Pool).NodePool, events.Event{Reason: "InheritedNodesWaiting", Quiet: reminderGap, Message: fmt.Sprintf(
			"Inherited nodes are not repacked until %s, or `%s`. Nodes: %d; hourly saving: %.4f; pods to evict: %d",
			pool.Until.UTC().Format(time.RFC3339), command, pool.Nodes, pool.Saving, pool.Evictions)})
	}
	return nil
}

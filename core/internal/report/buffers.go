package report

import (
	"context"
	"slices"

	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// seatBuffers puts the CapacityBuffers' placeholders in the room that today's nodes have for
// them, so that it counts as neither waste nor a saving.
func (c *cluster) seatBuffers(ctx context.Context) error {
	placeholders := c.today.Placeholders
	c.today.Placeholders = nil
	if len(placeholders) == 0 {
		return nil
	}
	present := *c.today
	present.Pools = nil
	plan, err := provision.Provision(ctx, &present, placeholders, c.rules.Policy)
	if err != nil {
		return err
	}
	for _, host := range plan.Existing {
		i := slices.Index(c.today.Nodes, host.Node)
		for _, share := range host.Pods {
			c.today.Nodes[i] = c.today.Nodes[i].With(share.Pod, share.Count)
		}
	}
	c.assume("CapacityBuffers (%d) count as pods, as far as today's nodes have room for them.", len(placeholders))
	return nil
}

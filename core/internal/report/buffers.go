package report

import (
	"context"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// seatBuffers puts the CapacityBuffers' placeholders in the room that today's nodes have for
// them, so that it counts as neither waste nor a saving.
func (c *cluster) seatBuffers(ctx context.Context) error {
	placeholders := c.today.Placeholders
	c.today.Placeholders = nil
	if len(placeholders) > 0 {
		c.assume("CapacityBuffers and pools' headroom (%d) count as pods, as far as today's nodes have room for them.", len(placeholders))
	}
	return seatPlaceholders(ctx, c.today, placeholders, c.Settings.Policy)
}

// seatPlaceholders replaces those of the snapshot's nodes that have room for some.
func seatPlaceholders(ctx context.Context, snap *model.Snapshot, placeholders []*model.Pod, policy fit.Policy) error {
	if len(placeholders) == 0 {
		return nil
	}
	hosts, err := provision.OnExistingNodes(ctx, snap, placeholders, policy)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		i := slices.Index(snap.Nodes, host.Node)
		for _, share := range host.Pods {
			snap.Nodes[i] = snap.Nodes[i].WithCopies(share.Pod, share.Count)
		}
	}
	return nil
}

// seatedPlaceholders returns a record for each buffer, of those of its placeholders that are on the nodes.
func seatedPlaceholders(nodes []*model.Node) []*model.Pod {
	seated := lo.Filter(model.MovablePods(nodes), func(pod *model.Pod, _ int) bool { return pod.Placeholder() })
	return lo.Map(lo.PartitionBy(seated, (*model.Pod).String), func(copies []*model.Pod, _ int) *model.Pod {
		all := *copies[0]
		all.Count = len(copies)
		return &all
	})
}

package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/buffer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// seatBuffers puts the CapacityBuffers' placeholders in the room that today's nodes have for
// them, so that it counts as neither waste nor a saving.
func (c *cluster) seatBuffers(ctx context.Context) error {
	var placeholders []*model.Pod
	for _, object := range c.Objects {
		b, ok := object.(*v1beta1.CapacityBuffer)
		if !ok || b.DeletionTimestamp != nil {
			continue
		}
		wanted := buffer.SourceOf(b)
		source, _ := lo.Find(c.Objects, func(o runtime.Object) bool { return buffer.IsSource(wanted, o) })
		if resolution := buffer.Resolve(b, source); resolution.Placeholders == nil {
			c.warnings = append(c.warnings, fmt.Sprintf("CapacityBuffer %s/%s is left out: %s", b.Namespace, b.Name, resolution.Message))
		} else if resolution.Placeholders.Count > 0 {
			placeholders = append(placeholders, resolution.Placeholders)
		}
	}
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

package seating

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
)

// bind makes as many of the bindings as fit in a pass, and reports whether it made any. denied
// is set if one is refused for good, so that holding the nodes is of no use.
func (c *Controller) bind(ctx context.Context, bindings []binding.Binding) (progressed, denied bool) {
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	var bound, failed, forbidden atomic.Bool
	bind := func(b binding.Binding) {
		err := c.Cluster.Bind(ctx, b.Pod.Object, b.Node)
		if err == nil {
			bound.Store(true)
			c.Events.Publish(b.Pod.Object, events.Event{
				Reason: "Seated", Message: "Bound to " + b.Node + ", which was launched for pods like this one", Limiter: c.announcements,
			})
			return
		}
		failed.Store(true)
		if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "seating a pod", "Pod", b.Pod.String(), "Node", b.Node)
		}
		if Denied(err) {
			forbidden.Store(true)
		}
	}
	ends := time.Now().Add(passLength)
	for _, equals := range lo.PartitionBy(bindings, func(b binding.Binding) int32 { return b.Pod.Group.Priority }) {
		for _, lane := range inLanes(equals) {
			writes.Go(func() error {
				for i := 0; i < len(lane) && !failed.Load() && time.Now().Before(ends); i++ {
					bind(lane[i])
				}
				return nil
			})
		}
		// A less important pod gets room only once the more important ones have theirs.
		_ = writes.Wait()
	}
	return bound.Load(), forbidden.Load()
}

// beforeFirstLane returns the bindings that may be made while an earlier one is in doubt. A spread
// or an affinity might count on that pod, and later bindings may be of a lower priority.
func beforeFirstLane(bindings []binding.Binding) []binding.Binding {
	return lo.TakeWhile(bindings, func(b binding.Binding) bool { return b.Lane == 0 })
}

// inLanes splits bindings into runs that can be made side by side. The long runs come first,
// since they cannot be hurried later.
func inLanes(bindings []binding.Binding) [][]binding.Binding {
	free, tied := lo.FilterReject(bindings, func(b binding.Binding, _ int) bool { return b.Lane == 0 })
	return append(lo.PartitionBy(tied, func(b binding.Binding) int { return b.Lane }), lo.Chunk(free, 1)...)
}

package moves

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/monitor"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
)

// dropped tells of a planned move that no longer holds.
func (c *Controller) dropped(ctx context.Context, m *disruption.Move, why *disruption.Stay) {
	log.FromContext(ctx).V(1).Info("dropping a planned move", "Node", m.Remove[0].Name, "why", why.String())
	monitor.MoveDropped(m)
	if m.Cause.Reason() == v1.DisruptionReasonDrifted {
		return
	}
	for _, node := range m.Remove {
		c.publish(node, events.Event{Reason: "ConsolidationRejected", Message: "The node stays after all: " + why.String()})
	}
}

package moves

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/monitor"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
)

// reporter turns what the driver does into events, log lines, metrics and history.
type reporter struct {
	c *Controller
	// told holds, by NodeClaim, the reason of the last event that said why its node stays.
	told map[types.UID]string
	// reminders is one slow limit for all repeated events, so that an idle cluster's writes do not grow with its nodes.
	reminders *rate.Limiter
}

func newReporter(c *Controller) *reporter {
	return &reporter{c: c, reminders: rate.NewLimiter(rate.Every(10*time.Second), 10)}
}

func (r *reporter) About(ctx context.Context, record move.Record) context.Context {
	return log.IntoContext(ctx, log.FromContext(ctx).WithValues("move", record.ID, "cause", record.Cause))
}

func (r *reporter) Dropped(ctx context.Context, m *disruption.Move, why *disruption.Stay) {
	log.FromContext(ctx).V(1).Info("dropping a planned move", "Node", m.Remove[0].Name, "why", why.String())
	monitor.MoveDropped(m)
	if m.Cause.Saves() {
		r.publish(events.Event{Reason: "ConsolidationRejected", Message: "The node stays after all: " + why.String()}, m.Remove...)
	}
}

func (r *reporter) Started(ctx context.Context, m *move.Move, planned *disruption.Move) {
	monitor.MoveStarted(m.Record)
	log.FromContext(ctx).Info("starting a move", "nodes", lo.Map(m.Old, func(node *model.Node, _ int) string { return node.Name }),
		"replacements", lo.Map(planned.Add, func(node *nodeclaim.Planned, _ int) string { return node.Type.Name }), "hourlySaving", m.Saving, "evictions", m.Evictions)
}

func (r *reporter) Awaiting(_ context.Context, m *move.Move, a move.AwaitReplacement) {
	r.c.Events.Publish(a.Node.Claim, events.Event{Reason: "DisruptionWaitingReadiness", Message: fmt.Sprintf("Waiting on readiness to continue move %s: %s", m.ID, a.Lacks)})
}

func (r *reporter) Removed(ctx context.Context, m *move.Move, earlier bool) {
	if !earlier {
		monitor.MoveMade(m.Record)
	}
	r.record(ctx, m, m.Old, history.Removed, "")
}

func (r *reporter) Spared(ctx context.Context, m *move.Move, a move.Spare) {
	log.FromContext(ctx).Info("sparing the rest of a move's nodes", "reason", a.Reason, "why", a.Detail)
	r.record(ctx, m, lo.Without(m.Old, a.Nodes...), history.Removed, "its other nodes were spared: "+a.Detail)
}

func (r *reporter) RolledBack(ctx context.Context, m *move.Move, a move.RollBack) {
	log.FromContext(ctx).Info("rolling back a move", "reason", a.Reason, "why", a.Detail)
	monitor.MoveRolledBack(m.Record, a.Blameless())
	r.publish(events.Event{
		Reason: "DisruptionRolledBack", Subject: m.ID, Warning: a.Fault != "", Message: fmt.Sprintf("The node stays, and move %s is rolled back: %s", m.ID, a.Detail),
	}, m.Old...)
	r.record(ctx, m, m.Old, history.RolledBack, a.Detail)
}

func (r *reporter) Finished(ctx context.Context, _ *move.Move) {
	log.FromContext(ctx).Info("finished a move")
}

func (r *reporter) Closed(ctx context.Context, node *model.Node) {
	log.FromContext(ctx).Info("closed a drifted node to new pods", "Node", node.Name)
	r.publish(events.Event{Reason: "ClosedToNewPods", Message: "The node is drifted, and takes no new pods while it waits for some to finish"}, node)
}

func (r *reporter) RollStopped(ctx context.Context, pool *v1.NodePool, why string) {
	log.FromContext(ctx).Info("drift is stopped", "NodePool", pool.Name, "why", why)
	r.c.Events.Publish(pool, events.Event{Reason: "DriftStopped", Subject: why, Warning: true, Message: "Drifted nodes are kept: " + why})
}

func (r *reporter) record(ctx context.Context, m *move.Move, old []*model.Node, outcome history.Outcome, detail string) {
	describe := func(node *model.Node, _ int) history.Node { return history.NodeOf(node.Claim) }
	entry := history.Entry{
		ID: m.ID, Time: r.c.Clock.Now(), Cause: string(m.Cause), Outcome: outcome, Detail: detail, Old: lo.Map(old, describe), New: lo.Map(m.New, describe),
	}
	if outcome == history.Removed {
		entry.Saving, entry.Evictions = m.Saving, m.Evictions
	}
	r.c.History.Put(ctx, entry)
}

// publish puts the event on each node and on its NodeClaim.
func (r *reporter) publish(event events.Event, nodes ...*model.Node) {
	for _, node := range nodes {
		if node.Object != nil {
			r.c.Events.Publish(node.Object, event)
		}
		r.c.Events.Publish(node.Claim, event)
	}
}

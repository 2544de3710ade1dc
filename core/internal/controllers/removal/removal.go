// Package removal is the only code that deletes a NodeClaim. The table in causes.go says, for each
// cause, whether a pause holds the deletion, and which history entry, event, metric and log line it gets.
//
// The caller decides that the NodeClaim must go, on facts as fresh as the cause needs. The
// termination controller then drains the node and ends the instance.
package removal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// ErrPaused is wrapped by the error of a deletion that a pause has held.
var ErrPaused = errors.New("the NodeClaim stays")

// IgnorePaused returns nil for ErrPaused, and any other error as it is.
func IgnorePaused(err error) error {
	if errors.Is(err, ErrPaused) {
		return nil
	}
	return err
}

// Remover deletes NodeClaims, and is safe for concurrent use. Events and History may be nil if
// none of the caller's causes has an event or a history entry.
type Remover struct {
	Cluster *cluster.Cluster
	Events  *events.Recorder
	History *history.Writer
}

// Request asks for one deletion.
type Request struct {
	NodeClaim *v1.NodeClaim
	Cause     Cause
	// Detail says what lay behind the cause, for the event, the log and the history.
	Detail string
	// Metric is the reason label for Interrupted, Impaired and ReservationEnding, which the provider names.
	Metric string
	// Condition is the type of the node's bad condition, for Unhealthy.
	Condition string
	// Deadline, if set, is when the drain must end. It is written to DeadlineAnnotation.
	Deadline           time.Time
	DeadlineAnnotation string
	// Removed, if set, is called once the NodeClaim has been deleted by this request.
	Removed func()
	// MoveID and MoveCause are those of the move, for Moved.
	MoveID    string
	MoveCause disruption.Cause
}

// Remove deletes the NodeClaim, but not a later one of its name, and reports that it did. It asks the
// API server about pauses, past every cache. A NodeClaim that is being deleted already is no error.
func (r Remover) Remove(ctx context.Context, req Request) error {
	claim := req.NodeClaim
	p, known := policies[req.Cause]
	if !known {
		return fmt.Errorf("NodeClaim %s is not deleted for the unknown cause %q", claim.Name, req.Cause)
	}
	if p.pausable {
		if err := r.checkPauses(ctx, claim); err != nil {
			return err
		}
	}
	if claim.DeletionTimestamp != nil {
		return r.setDeadline(ctx, req)
	}
	// These come first: the watch may show the deletion, and the drain begin, before the call returns.
	evictions := lo.CountBy(r.Cluster.PodsOn(claim.Status.NodeName), model.Movable)
	if req.Cause == Unhealthy {
		metrics.Repairing(claim, req.Condition)
	} else if reason := cmp.Or(p.metric, req.Metric); reason != "" {
		metrics.Disrupting(claim, reason)
	}
	if err := r.Cluster.Delete(ctx, claim); err != nil {
		return fmt.Errorf("deleting NodeClaim %s: %w", claim.Name, err)
	}
	// The deadline comes second. Left on a NodeClaim that stays, it would cut some later drain short.
	err := r.setDeadline(ctx, req)
	if req.Removed != nil {
		req.Removed()
	}
	r.report(ctx, req, p, evictions)
	return err
}

func (r Remover) setDeadline(ctx context.Context, req Request) error {
	if req.Deadline.IsZero() {
		return nil
	}
	return client.IgnoreNotFound(r.Cluster.SetDeadline(ctx, req.NodeClaim, req.DeadlineAnnotation, req.Deadline))
}

func (r Remover) checkPauses(ctx context.Context, claim *v1.NodeClaim) error {
	pauses, err := controllers.ReadPauses(ctx, r.Cluster.Live())
	if err != nil {
		return err
	}
	why := pauses.Why(claim.Labels[v1.LabelNodePool])
	for _, owner := range claim.OwnerReferences {
		why = cmp.Or(why, pauses.Why(owner.Name))
	}
	if why != "" {
		return fmt.Errorf("%w: %s", ErrPaused, why)
	}
	return nil
}

func (r Remover) report(ctx context.Context, req Request, p policy, evictions int) {
	claim, message := req.NodeClaim, req.Detail
	fields := []any{"Node", claim.Status.NodeName, "NodePool", claim.Labels[v1.LabelNodePool]}
	if !p.inQueue {
		fields = append(fields, "NodeClaim", claim.Name)
	}
	// To users, each entry of the history is a move, with an ID.
	id := rand.String(8)
	switch {
	case req.Cause == Moved:
		message = fmt.Sprintf("Disrupting Node: %s (move %s)", req.MoveCause, req.MoveID)
	case p.history:
		message = fmt.Sprintf("Disrupting Node: %s (move %s); %s", req.Cause, id, req.Detail)
		fields = append(fields, "move", id, "cause", req.Cause, "detail", req.Detail)
	default:
		fields = append(fields, "cause", req.Cause, "detail", req.Detail)
	}
	if req.Metric != "" {
		fields = append(fields, "reason", req.Metric, "providerID", claim.Status.ProviderID)
	}
	if p.fault {
		log.FromContext(ctx).Error(errors.New(req.Detail), p.log, fields...)
	} else if p.log != "" {
		log.FromContext(ctx).Info(p.log, fields...)
	}
	if p.event != "" {
		event := events.Event{Reason: p.event, Warning: p.warning, Message: message}
		r.Events.Publish(claim, event)
		if node := r.Cluster.Node(claim.Status.NodeName); node != nil && p.onNode {
			r.Events.Publish(node, event)
		}
	}
	if p.history {
		r.History.Put(ctx, history.Entry{
			ID: id, Time: time.Now(), Cause: string(req.Cause), Outcome: history.Removed, Detail: req.Detail,
			Old: []history.Node{history.NodeOf(claim)}, Evictions: evictions,
		})
	}
}

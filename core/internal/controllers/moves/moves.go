// Package moves runs the move.Driver against the API server, and tells users what it does. It also
// keeps static pools at their replicas. The rules are in the packages move and disruption.
package moves

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/eviction"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/monitor"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/quarantine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/removal"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/seating"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// maxTick is the longest sleep between ticks: a handover evicts its next pod within a second of its turn.
const maxTick = time.Second

// Controller is the one committer of voluntary disruption.
type Controller struct {
	Cluster  *cluster.Cluster
	Events   *events.Recorder
	Monitor  *monitor.Monitor
	History  *history.Writer
	Holds    *seating.Holds
	Evictor  *eviction.Evictor
	Settings disruption.Settings
	Timing   timing.Waits
	// Clock is the wall clock if nil.
	Clock clock.PassiveClock
	// Planned reports whether the nodes that expect pods have been nominated.
	Planned func() bool
	// Buying is held from a look at the pools' limits until the NodeClaims are created.
	Buying sync.Locker

	// The rest belongs to the loop's goroutine.
	driver   *move.Driver
	reminded reminder
	// growths are by the UID of a static pool.
	growths map[types.UID]growth
	// quarantine holds the pools and pods that the planner fails on.
	quarantine quarantine.Ward
}

// Register adds the controller to the manager.
func (c *Controller) Register(mgr manager.Manager) error {
	if c.Clock == nil {
		c.Clock = clock.RealClock{}
	}
	t := c.Timing.Moves
	t.Surge = c.Evictor.SurgeTimeout
	c.driver = move.NewDriver(move.Config{
		Cluster: api{c}, Evictor: evictor{c.Evictor}, Observer: newReporter(c), Buying: c.Buying,
		Timing: t,
		Input: func(snap *model.Snapshot, moves []*move.Move) disruption.Input {
			return view.DisruptionInput(snap, view.Settings{Disruption: c.Settings}, moves)
		},
		Planner: func(ctx context.Context, in disruption.Input) (*disruption.Result, error) {
			return c.quarantine.PlanMoves(ctx, in, disruption.Plan)
		},
		Screen: c.quarantine.Screen,
	})
	return controllers.Loop(mgr, c.Cluster, "disruption", func(ctx context.Context) {
		c.Cluster.Subscribe(ctx, func(change cluster.Change) {
			if !change.Heartbeat() {
				c.driver.Changed()
			}
		})
		for ok := true; ok; ok = controllers.Sleep(ctx, min(t.Poll, maxTick)) {
			if err := c.tick(ctx); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "disrupting nodes")
			}
		}
	})
}

func (c *Controller) tick(ctx context.Context) error {
	if !c.Planned() {
		c.driver.ClearLeftovers(ctx, c.Cluster.Snapshot())
		return nil
	}
	if ticked, err := c.driver.Advance(ctx); !ticked {
		return err
	}
	c.scaleStatic(ctx)
	in, err := c.driver.Plan(ctx)
	if in == nil {
		return err
	}
	return errors.Join(err, c.remind(ctx, *in))
}

func (c *Controller) remove(ctx context.Context, req removal.Request) error {
	return removal.Remover{Cluster: c.Cluster, Events: c.Events, History: c.History}.Remove(ctx, req)
}

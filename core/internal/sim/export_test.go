package sim

import (
	"context"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// Simulator lets a test change a cluster between ticks, and watch its plans.
type Simulator struct{ s *simulator }

// NewSimulator starts from the snapshot, which is read as Settle reads it.
func NewSimulator(snap *model.Snapshot, seed uint64, planned func(disruption.Input, *disruption.Result)) (Simulator, *kube.Cluster) {
	settings := view.Defaults()
	// So that a test need not give every workload two pods.
	settings.OutageCost = 0
	waits := timing.Default()
	waits.Moves.Idle = idleRest
	s := newSimulator(kube.New(snap.Surroundings(), snap.Now, seed), config{
		settings: settings, timing: waits, bootSpread: 20 * time.Second,
		planner: func(ctx context.Context, in disruption.Input) (*disruption.Result, error) {
			result, err := disruption.Plan(ctx, in)
			if err == nil {
				planned(in, result)
			}
			return result, err
		},
	})
	s.adopt(snap)
	return Simulator{s}, s.kube
}

func (s Simulator) Step(ctx context.Context) error { return s.s.step(ctx) }

// Result's counts are from the start. Its means hold only for a cluster that began empty.
func (s Simulator) Result(start time.Time) *Result { return s.s.tally.result(start, s.s.kube.Now()) }

package view

import (
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

// DisruptionInput returns what a controller's disruption planner goes by, as far as the snapshot
// and the moves on record tell. The caller adds what only its memory knows: Rolls and BackOff.
func DisruptionInput(snap *model.Snapshot, settings Settings, moves []*move.Move) disruption.Input {
	in := disruptionInput(snap, settings, moves)
	for _, node := range snap.Nodes {
		if node.Claim != nil && lifecycle.Foreign(node.Claim.Annotations) {
			in.Deferred[node.Claim.Name] = disruption.Stay{Code: disruption.Inherited, Detail: "another controller made it, and it is about to be marked as inherited"}
		}
	}
	return in
}

// DisruptionInput is the function of that name for a cluster that is seen from outside. Another
// controller may be running it.
func (w *World) DisruptionInput() disruption.Input {
	in := disruptionInput(w.Snapshot, w.in.Settings, move.Gather(w.Snapshot.Nodes))
	in.ExactSavings = true
	for _, pool := range w.Snapshot.Pools {
		in.Rolls[pool.Name] = disruption.Roll{Stopped: lifecycle.Stopped(pool.NodePool) != nil}
	}
	return in
}

func disruptionInput(snap *model.Snapshot, settings Settings, moves []*move.Move) disruption.Input {
	in := disruption.Input{
		Snapshot: snap, Settings: settings.Disruption, Underway: move.Underway(moves), Deferred: map[string]disruption.Stay{}, Rolls: map[string]disruption.Roll{},
	}
	for _, m := range moves {
		for _, node := range m.New {
			in.Deferred[node.Claim.Name] = disruption.Stay{Code: disruption.AwaitsPods, Detail: "pending pods are expected on it"}
		}
	}
	return in
}

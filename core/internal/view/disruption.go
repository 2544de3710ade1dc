package view

import (
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

// DisruptionInput returns what a controller's disruption planner goes by, as far as the snapshot
// and the moves on record tell. The caller adds what only its memory knows: Rolls and Resting.
func DisruptionInput(snap *model.Snapshot, settings Settings, moves []*move.Move) disruption.Input {
	in := disruptionInput(snap, settings, moves)
	in.AllWorkloads = true
	for _, node := range snap.Nodes {
		// Another controller's NodeClaim is about to be marked as inherited.
		if node.Claim != nil && lifecycle.Foreign(node.Claim.Annotations) {
			in.Shielded[node.Claim.Name] = true
		}
	}
	return in
}

// DisruptionInput is the function of that name for a cluster that is seen from outside. Another
// controller may be running it.
func (w *World) DisruptionInput() disruption.Input {
	in := disruptionInput(w.Snapshot, w.in.Settings, move.Gather(w.Snapshot.Nodes))
	in.AllWorkloads = w.in.Expand == ExpandNew
	for _, pool := range w.Snapshot.Pools {
		// Only the controller knows when the back-off ends. Any time after now will do.
		if lifecycle.Stopped(pool.NodePool) != nil {
			in.Rolls[pool.Name] = disruption.Roll{BackOffUntil: w.in.Now.Add(time.Hour)}
		}
	}
	return in
}

func disruptionInput(snap *model.Snapshot, settings Settings, moves []*move.Move) disruption.Input {
	in := disruption.Input{
		Snapshot: snap, Settings: settings.Disruption, Underway: move.Underway(moves), PDBs: snap.PDBs,
		Paused: map[string]bool{}, Shielded: map[string]bool{}, PodEvents: map[string]time.Time{},
		Resting: map[string]time.Time{}, Rolls: map[string]disruption.Roll{},
	}
	for _, pool := range snap.Pools {
		in.Paused[pool.Name] = snap.Pauses.Holds(pool.Name)
	}
	for _, node := range snap.Nodes {
		if node.Claim != nil {
			in.Shielded[node.Claim.Name] = snap.Nominated(node.Claim.Name)
			in.PodEvents[node.Claim.Name] = snap.PodEvents[node.Name]
		}
	}
	for _, m := range moves {
		for _, node := range m.New {
			in.Shielded[node.Claim.Name] = true
		}
	}
	return in
}

package engine

import (
	"fmt"
	"math"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func (w *world) setTerms(in Input) error {
	if !(in.CostLimit >= 0) || math.IsInf(in.CostLimit, 1) {
		return fmt.Errorf("the cost limit is %v; it must be a number of 0 or more", in.CostLimit)
	}
	if err := model.ValidateCommitments(in.Commitments); err != nil {
		return err
	}
	w.state.SetCommitments(in.Commitments)
	w.state.SetLimits(in.ClusterLimits, in.CostLimit)
	return nil
}

func (w *world) warnOfTerms(in Input) {
	for _, overlay := range w.snapshot.Overlays {
		if overlay.Refusal != "" {
			w.warn("NodeOverlay %s is not used: %s", overlay.Name, overlay.Why)
		} else if !overlay.Matches {
			w.warn("NodeOverlay %s matches no instance type of any pool", overlay.Name)
		}
	}
	for _, c := range in.Commitments {
		if !c.Expires.IsZero() && !in.Now.Before(c.Expires) {
			w.warn("commitment %s has expired, and is left out", c.Name)
		}
	}
	for _, idle := range w.snapshot.Idle() {
		w.warn("%s", idle)
	}
}

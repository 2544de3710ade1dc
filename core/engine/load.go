package engine

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// world is a loaded input.
type world struct {
	*view.World
	policy fit.Policy
}

// load is the only place where the library's types become Dovetail's own.
func load(in Input, given DisruptionSettings) (*world, error) {
	s := view.Defaults()
	s.Policy = fit.Policy{IgnorePreferences: in.IgnorePreferences, RelaxMinValues: in.RelaxMinValues, DefaultSpreads: in.DefaultSpreads}
	s.Commitments, s.ClusterLimits, s.CostLimit = in.Commitments, in.ClusterLimits, in.CostLimit
	s.EvictionCost = lo.FromPtrOr(given.EvictionCost, s.EvictionCost)
	s.OutageCost = lo.FromPtrOr(given.OutageCost, s.OutageCost)
	s.SuccessorTimeout = lo.FromPtrOr(given.SuccessorTimeout, s.SuccessorTimeout)
	s.SurgeOnlyIfAsked = given.SurgeOnlyIfAsked && !given.SurgeSingleReplicas
	s.SpotToSpot, s.IgnoreAutoscalerAnnotations, s.ForcefulExpiry = given.SpotToSpot, given.IgnoreAutoscalerAnnotations, given.ForcefulExpiry

	expand := lo.Ternary(in.Live, view.ExpandNew, view.ExpandAll)
	w, err := view.Load(view.Input{Objects: in.Objects, Catalogs: in.Catalogs, Labels: in.Labels, Now: in.Now, Settings: s, Expand: expand})
	return &world{w, s.Policy}, err
}

func (w *world) warn(format string, args ...any) {
	w.Warnings = append(w.Warnings, fmt.Sprintf(format, args...))
}

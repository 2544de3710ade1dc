// Package ask puts Dovetail's own questions to package engine, so that the commands and the
// library give the same answers.
package ask

import (
	"context"

	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// Provision is [engine.Provision].
func Provision(ctx context.Context, in view.Input) (*engine.Plan, error) {
	return engine.Provision(ctx, input(in))
}

// Explain is [engine.Explain].
func Explain(ctx context.Context, in view.Input, namespace, name string) (*engine.Explanation, error) {
	return engine.Explain(ctx, input(in), namespace, name)
}

// Disrupt is [engine.Disrupt].
func Disrupt(ctx context.Context, in view.Input) (*engine.Disruption, error) {
	return engine.Disrupt(ctx, input(in), settings(in.Settings))
}

// ExplainNode is [engine.ExplainNode].
func ExplainNode(ctx context.Context, in view.Input, name string) (*engine.NodeExplanation, error) {
	return engine.ExplainNode(ctx, input(in), settings(in.Settings), name)
}

func input(in view.Input) engine.Input {
	s := in.Settings
	return engine.Input{
		Objects: in.Objects, Live: in.Expand != view.ExpandAll, Catalogs: in.Catalogs, Labels: in.Labels, Now: in.Now,
		Commitments: s.Commitments, ClusterLimits: s.ClusterLimits, CostLimit: s.CostLimit,
		IgnorePreferences: s.Policy.IgnorePreferences, RelaxMinValues: s.Policy.RelaxMinValues, DefaultSpreads: s.Policy.DefaultSpreads,
	}
}

func settings(s view.Settings) engine.DisruptionSettings {
	return engine.DisruptionSettings{
		EvictionCost: &s.EvictionCost, OutageCost: &s.OutageCost, SuccessorTimeout: &s.SuccessorTimeout, SurgeOnlyIfAsked: s.SurgeOnlyIfAsked,
		SpotToSpot: s.SpotToSpot, IgnoreAutoscalerAnnotations: s.IgnoreAutoscalerAnnotations, ForcefulExpiry: s.ForcefulExpiry,
	}
}

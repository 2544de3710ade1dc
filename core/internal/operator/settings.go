package operator

import (
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

func (o *Options) disruptionSettings(policy scheduler.Policy) disruption.Settings {
	gates, _ := o.gates()
	return disruption.Settings{
		Policy: policy, EvictionCost: o.EvictionCost, SpotToSpot: gates[gateSpotToSpot], IgnoreAutoscalerAnnotations: o.IgnoreAutoscalerAnnotations,
		StaticCapacity: gates[gateStaticCapacity], OutageCost: o.OutageCost, Pacing: lifecycle.Pacing{SuccessorTimeout: o.SuccessorTimeout,
			SurgeOnlyIfAsked: !o.SurgeSingleReplicas}, ForcefulExpiry: o.ForcefulExpiry,
	}
}

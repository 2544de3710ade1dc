// Package engine answers "what would be launched, and what would it cost?" without a cluster.
// It runs the same planner as the controller.
//
// [Provision] plans nodes for pending pods and [Disrupt] plans which nodes to remove. [Explain]
// and [ExplainNode] give the reasons. Each takes an [Input]. [NewInput] makes one of what package
// manifest has read from files.
//
// Equal inputs give equal plans, whatever the order of the objects, and the input is left
// unchanged. A context only cancels.
package engine

import (
	"context"

	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// BufferSuffix ends the workload name of a CapacityBuffer's placeholders.
const BufferSuffix = view.BufferSuffix

// Provision plans nodes for the pods that have none, for CapacityBuffers, and for static pools
// that are short of their replicas.
//
// A pod that fits nowhere is no error: it appears in Plan.Unplaced with its reason. More than
// 150,000 pods without a node are an error.
func Provision(ctx context.Context, in Input) (*Plan, error) {
	return Ask(in.view(DisruptionSettings{})).Provision(ctx)
}

// Explain says what becomes of the pod or workload of that name, and what each pool has for it.
func Explain(ctx context.Context, in Input, namespace, name string) (*Explanation, error) {
	return Ask(in.view(DisruptionSettings{})).Explain(ctx, namespace, name)
}

// Disrupt plans the removal and replacement of nodes. It reads PodDisruptionBudgets too, and
// takes a node's drift from its claim's conditions.
func Disrupt(ctx context.Context, in Input, settings DisruptionSettings) (*Disruption, error) {
	return Ask(in.view(settings)).Disrupt(ctx)
}

// ExplainNode says why the node, or the claim, of that name stays or what will happen to it.
func ExplainNode(ctx context.Context, in Input, settings DisruptionSettings, name string) (*NodeExplanation, error) {
	return Ask(in.view(settings)).ExplainNode(ctx, name)
}

package sim

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/story"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// plannedMoments is how many fresh plans make the mean: for a day, one each quarter of an hour.
const plannedMoments = 96

// meanPlannedCost cuts the story into equal parts, and plans what is wanted in the middle of each.
func meanPlannedCost(ctx context.Context, tale *story.Story, in view.Input) (float64, error) {
	in.Objects = slices.Concat(in.Objects, tale.Initial)
	events, part := tale.Events, (tale.Length+tale.Tail)/plannedMoments
	start := in.Now
	var sum, price float64
	for i, moment := 0, part/2; i < plannedMoments; i, moment = i+1, moment+part {
		in.Now = start.Add(moment)
		// A commitment may have ended.
		changed := i == 0 || len(in.Settings.Commitments) > 0
		for ; len(events) > 0 && events[0].At <= moment; events = events[1:] {
			in.Objects, changed = wantedAfter(in.Objects, events[0]), true
		}
		if changed {
			var err error
			if price, err = plannedCost(ctx, in); err != nil {
				return 0, err
			}
		}
		sum += price
	}
	return sum / plannedMoments, nil
}

// wantedAfter replaces the objects that the event changes, and leaves the story's own as they are.
func wantedAfter(objects []runtime.Object, e story.Event) []runtime.Object {
	if e.Op != story.Scale {
		return append(objects, e.Objects...)
	}
	for i, object := range objects {
		if d, isDeployment := object.(*appsv1.Deployment); isDeployment && d.Namespace == e.Deployment.Namespace && d.Name == e.Deployment.Name {
			objects[i] = withReplicas(d, e.Replicas)
		}
	}
	return objects
}

func withReplicas(deployment *appsv1.Deployment, replicas int32) *appsv1.Deployment {
	scaled := *deployment
	scaled.Spec.Replicas = &replicas
	return &scaled
}

func plannedCost(ctx context.Context, in view.Input) (float64, error) {
	world, err := view.Load(in)
	if err != nil {
		return 0, err
	}
	snap, pods := view.Demand(world.Snapshot, view.AllPending)
	plan, err := provision.Provision(ctx, snap, pods, in.Settings.Policy)
	if err != nil {
		return 0, err
	}
	return bill(snap, nil) + plan.Cost - plan.Covered, nil
}

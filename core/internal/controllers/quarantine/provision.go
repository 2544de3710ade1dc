package quarantine

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/explain"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// Provisioner plans nodes for pods.
type Provisioner func(snap *model.Snapshot, pods []*model.Pod) (*provision.Plan, error)

// Provision leaves out what makes the planner panic, so that the other pods get their nodes. Pods
// that are left out appear as unplaced, and pools as barren.
func (w *Ward) Provision(ctx context.Context, snap *model.Snapshot, pods []*model.Pod, planner Provisioner) (*provision.Plan, error) {
	var result *provision.Plan
	plan := func() (err error) {
		result, err = provisionWith(w.free, snap, pods, planner)
		return err
	}
	try := func(shown filter) error {
		// A plain pod goes with each try, so that a pool which fails with any pod is not taken for
		// the first pod's fault.
		plain := &model.Pod{Object: &corev1.Pod{}, Group: model.PodGroupOf(&corev1.Pod{}), Count: 1}
		_, err := provisionWith(func(s suspect) bool { return shown(s) || s == podSuspect(plain) }, snap, append([]*model.Pod{plain}, pods...), planner)
		return err
	}
	err := w.isolate(ctx, snap, func() []*model.Pod { return pods }, plan, try)
	return result, err
}

func provisionWith(shown filter, snap *model.Snapshot, pods []*model.Pod, planner Provisioner) (*provision.Plan, error) {
	view := *snap
	// A pool without a catalogue launches nothing, but its nodes still count against the cluster's limits.
	view.Pools = lo.Map(snap.Pools, func(pool *model.Pool, _ int) *model.Pool {
		return lo.Ternary(shown(poolSuspect(pool)), pool, &model.Pool{NodePool: pool.NodePool})
	})
	kept, left := lo.FilterReject(pods, func(pod *model.Pod, _ int) bool { return shown(podSuspect(pod)) })
	result, err := planner(&view, kept)
	if err != nil {
		return nil, err
	}
	const reason = "planning for it " + setAside
	for _, pod := range left {
		result.Unplaced = append(result.Unplaced, provision.Unplaced{Share: fit.Share{Pod: pod, Count: pod.Count}, Code: explain.PlannerFault, Reason: reason})
	}
	for _, pool := range snap.Pools {
		if !shown(poolSuspect(pool)) {
			result.Barren = append(result.Barren, provision.BarrenPool{Pool: pool, Code: explain.PlannerFault, Reason: reason})
		}
	}
	return result, nil
}

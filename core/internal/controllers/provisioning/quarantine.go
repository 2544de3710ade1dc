package provisioning

import (
	"context"
	"errors"
	"maps"
	"sort"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/panics"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

const (
	// quarantineLife is how long it is before the same suspect is tried again.
	quarantineLife = 10 * time.Minute
	// mostCulprits bounds the search of one pass. The next goes on from there.
	mostCulprits = 4

	setAside = "planning for it met a fault in Dovetail, so it is set aside for 10 minutes; please report it, with the controller's log"
)

// suspect is a pool as it is written, or all the pods that are alike.
type suspect struct {
	pool             string
	generation       int64
	namespace, needs string
}

func poolSuspect(pool *model.Pool) suspect {
	return suspect{pool: pool.Name, generation: pool.Generation}
}
func podSuspect(pod *model.Pod) suspect {
	return suspect{namespace: pod.Class.Namespace, needs: pod.Class.Hash}
}

type planner func(snap *model.Snapshot, pods []*model.Pod) (*scheduler.Plan, error)

// quarantine holds, with the time of each, the suspects that made the engine panic. It belongs to
// provisioning's goroutine, and a restart finds them again.
type quarantine map[suspect]time.Time

// plan leaves out what makes the engine panic, so that the other pods get their nodes. Pods that
// are left out appear as unplaced, and pools as barren.
func (q quarantine) plan(ctx context.Context, snap *model.Snapshot, pods []*model.Pod, plan planner) (*scheduler.Plan, error) {
	maps.DeleteFunc(q, func(_ suspect, since time.Time) bool { return snap.Now.Sub(since) >= quarantineLife })
	free := func(s suspect) bool { return !lo.HasKey(q, s) }
	for culprits := 0; ; culprits++ {
		result, err := planWith(free, snap, pods, plan)
		if !panicked(err) || culprits == mostCulprits {
			return result, err
		}
		suspects := lo.Filter(lo.Uniq(append(
			lo.Map(snap.Pools, func(pool *model.Pool, _ int) suspect { return poolSuspect(pool) }),
			lo.Map(pods, func(pod *model.Pod, _ int) suspect { return podSuspect(pod) })...,
		)), func(s suspect, _ int) bool { return free(s) })
		// The culprit ends the shortest run of suspects that panics. A plain pod goes with each
		// run, so that a pool which fails with any pod is not taken for the first pod's fault.
		plain := &model.Pod{Object: &corev1.Pod{}, Class: model.ClassOf(&corev1.Pod{}), Count: 1}
		n := sort.Search(len(suspects)+1, func(n int) bool {
			tried := lo.Keyify(suspects[:n])
			_, err := planWith(func(s suspect) bool { return lo.HasKey(tried, s) || s == podSuspect(plain) }, snap, append([]*model.Pod{plain}, pods...), plan)
			return panicked(err)
		})
		if n == 0 || n > len(suspects) {
			return nil, err
		}
		culprit := suspects[n-1]
		q[culprit] = snap.Now
		if pod, found := lo.Find(pods, func(pod *model.Pod) bool { return podSuspect(pod) == culprit }); found {
			log.FromContext(ctx).Error(err, "setting aside the pods like one that the engine fails on", "Pod", pod.String())
		} else {
			log.FromContext(ctx).Error(err, "setting aside a pool that the engine fails on", "NodePool", culprit.pool)
		}
	}
}

func planWith(admits func(suspect) bool, snap *model.Snapshot, pods []*model.Pod, plan planner) (result *scheduler.Plan, err error) {
	shown := *snap
	// A pool without a catalogue launches nothing, but its nodes still count against the cluster's limits.
	shown.Pools = lo.Map(snap.Pools, func(pool *model.Pool, _ int) *model.Pool {
		return lo.Ternary(admits(poolSuspect(pool)), pool, &model.Pool{NodePool: pool.NodePool})
	})
	kept, left := lo.FilterReject(pods, func(pod *model.Pod, _ int) bool { return admits(podSuspect(pod)) })
	if err := controllers.Survive(func() (err error) { result, err = plan(&shown, kept); return err }); err != nil {
		return nil, err
	}
	for _, pod := range left {
		result.Unplaced = append(result.Unplaced, scheduler.Unplaced{Share: scheduler.Share{Pod: pod, Count: pod.Count}, Reason: setAside})
	}
	for _, pool := range snap.Pools {
		if !admits(poolSuspect(pool)) {
			result.Barren = append(result.Barren, scheduler.BarrenPool{Pool: pool, Reason: setAside})
		}
	}
	return result, nil
}

func panicked(err error) bool {
	_, is := errors.AsType[*panics.ErrRecovered](err)
	return is
}

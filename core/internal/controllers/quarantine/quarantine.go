// Package quarantine finds the pools and pods that make the engine panic, and plans without them
// for a while, so that one odd object does not stop the plans for all the others.
//
// A suspect is a pool or some equal pods, a culprit is a suspect that makes a planner panic, and a
// [Ward] holds the culprits of one planner.
package quarantine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/panics"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// ttl is how long a culprit is set aside. Finding it again costs a dozen plans, so it is not short.
	ttl = 10 * time.Minute
	// maxCulprits bounds the search of one pass. The next goes on from there.
	maxCulprits = 4

	setAside = "met a fault in Dovetail, so it is set aside for 10 minutes; please report it, with the controller's log"
)

// Ward holds the suspects that made one planner panic. Its zero value is empty. It belongs to that
// planner's goroutine, and a restart finds them again.
type Ward struct {
	since map[suspect]time.Time
}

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
	return suspect{namespace: pod.Group.Namespace, needs: pod.Group.Hash}
}

// filter reports whether the planner is shown a suspect.
type filter func(suspect) bool

func (w *Ward) free(s suspect) bool { return !lo.HasKey(w.since, s) }

// isolate calls plan, which leaves out what the ward holds, until it does not panic. After each
// panic it adds the culprit to the ward. try plans with just some suspects, and drops the result.
// If nobody can be blamed, the panic is returned as an error.
func (w *Ward) isolate(ctx context.Context, snap *model.Snapshot, listPods func() []*model.Pod, plan func() error, try func(filter) error) error {
	maps.DeleteFunc(w.since, func(_ suspect, since time.Time) bool { return snap.Now.Sub(since) >= ttl })
	for culprits := 0; ; culprits++ {
		err := controllers.Survive(plan)
		if !panicked(err) || culprits == maxCulprits {
			return err
		}
		pods := listPods()
		suspects := lo.Uniq(slices.Concat(
			lo.Map(snap.Pools, func(pool *model.Pool, _ int) suspect { return poolSuspect(pool) }),
			lo.Map(pods, func(pod *model.Pod, _ int) suspect { return podSuspect(pod) }),
		))
		suspects = lo.Filter(suspects, func(s suspect, _ int) bool { return w.free(s) })
		// The culprit ends the shortest run of suspects that panics.
		n := sort.Search(len(suspects)+1, func(n int) bool {
			run := lo.Keyify(suspects[:n])
			inRun := func(s suspect) bool { return lo.HasKey(run, s) }
			return panicked(controllers.Survive(func() error { return try(inRun) }))
		})
		if n == 0 || n > len(suspects) {
			return err
		}
		culprit := suspects[n-1]
		w.since = lo.Assign(w.since, map[suspect]time.Time{culprit: snap.Now})
		if pod, found := lo.Find(pods, func(pod *model.Pod) bool { return podSuspect(pod) == culprit }); found {
			log.FromContext(ctx).Error(err, "setting aside the pods like one that the engine fails on", "Pod", pod.String())
		} else {
			log.FromContext(ctx).Error(err, "setting aside a pool that the engine fails on", "NodePool", culprit.pool)
		}
	}
}

func panicked(err error) bool {
	_, is := errors.AsType[*panics.ErrRecovered](err)
	return is
}

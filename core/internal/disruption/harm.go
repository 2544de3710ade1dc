package disruption

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// harm is what removing a node destroys, beyond the evictions themselves.
type harm struct {
	// job is the Job's pod that has run longest, and work for how long.
	job  *model.Pod
	work time.Duration
	// singles are the pods whose workloads would be down, sorted by name.
	singles []*model.Pod
}

func (r *review) harmOf(node *model.Node) harm {
	h := r.workOn(node)
	for _, pod := range node.Pods {
		if r.OutageCost > 0 && pod.Workload != (model.Owner{}) && r.wanted(pod.Workload) == 1 && r.aboutToServe(pod) && !r.surges(pod) {
			h.singles = append(h.singles, pod)
		}
	}
	slices.SortFunc(h.singles, model.ComparePods)
	return h
}

func (r *review) workOn(node *model.Node) (h harm) {
	for _, pod := range node.Pods {
		if pod.Workload.Kind != model.KindJob || !lifecycle.MindsWork(pod.Object, lo.FromPtr(r.Snapshot.Pool(node.Pool)).NodePool) {
			continue
		}
		if work := lifecycle.WorkDone(pod.Object, r.now); work > h.work || work == h.work && h.job != nil && model.ComparePods(pod, h.job) < 0 {
			h.job, h.work = pod, work
		}
	}
	return h
}

// outworked says which Job's pod has since done more than the move is worth, or nil. Once the move
// has evicted other pods, it gives up only for one that has run for an hour.
func (r *review) outworked(node *model.Node, move Underway) *Stay {
	h := r.workOn(node)
	if h.job == nil {
		return nil
	}
	price := cost.NewPriceList(r.Snapshot).Weigh(node).Billed
	if r.harmCost(price, h) <= lo.Ternary(move.HandingOver, price, move.Saving) {
		return nil
	}
	return r.harmful(h, price)
}

// aboutToServe reports whether the pod serves, or is young enough that it may by the time of its eviction.
func (r *review) aboutToServe(pod *model.Pod) bool {
	young := pod.Object.Status.StartTime != nil && lifecycle.WorkDone(pod.Object, r.now) < r.SuccessorTimeout
	return lifecycle.Replica(pod.Object) && (model.PodReady(pod.Object) || young) && !model.Released(pod.Object)
}

// harmCost is what a move must save in its first hour to be worth the harm to nodes of that price:
//
//	price × hours that the oldest Job's pod has run + outage cost × single replicas
//
// Lost work is priced as if it had kept the nodes to itself. No move saves more than their price,
// so a pod that has run for an hour is never evicted for a saving.
func (r *review) harmCost(price float64, harms ...harm) float64 {
	var work time.Duration
	var singles int
	for _, h := range harms {
		work, singles = max(work, h.work), singles+len(h.singles)
	}
	return price*work.Hours() + r.OutageCost*float64(singles)
}

// harmful says what makes up the larger part of the harm's cost, or nil if it has none.
func (r *review) harmful(h harm, price float64) *Stay {
	outages := r.OutageCost * float64(len(h.singles))
	switch {
	case h.job != nil && price*h.work.Hours() > outages:
		return stayf(LosesWork, "pod %s would lose %s of work, and a move would not save as much in an hour", h.job, h.work.Round(time.Second))
	case len(h.singles) > 0:
		return stayf(SingleReplica, "pod %s is the only replica of %s and cannot run twice (%s); taking it down needs a saving of $%.2f an hour",
			h.singles[0], h.singles[0].Workload, r.surgeObstacle(h.singles[0]), outages)
	}
	return nil
}

// tooHarmful says why not even the node's whole price would be worth the harm, or nil.
func (r *review) tooHarmful(h harm, price float64) *Stay {
	if r.harmCost(price, h) < price {
		return nil
	}
	return r.harmful(h, price)
}

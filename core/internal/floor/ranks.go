package floor

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// topCost is the deletion cost of rank 0, and each later rank has one less. A pod without a cost has 0, and so goes first.
	topCost = 1_000_000
	// LastToGo is the deletion cost of a pinned pod that has no rank yet, or is of a Deployment in a rollout.
	LastToGo = "1000001"
)

// Replicas are the bound and pending pods of one workload that has a floor, sorted. None is being deleted.
type Replicas struct {
	Workload model.Owner
	Pods     []*model.Pod
}

// Gather returns the workloads that have a floor, sorted.
func Gather(snap *model.Snapshot) []Replicas {
	byWorkload := map[model.Owner][]*model.Pod{}
	add := func(pods []*model.Pod) {
		for _, pod := range pods {
			if lo.HasKey(pod.Object.Annotations, Annotation) && Supports(pod.Workload.Kind) && !pod.Terminating() && !model.Released(pod.Object) {
				byWorkload[pod.Workload] = append(byWorkload[pod.Workload], pod)
			}
		}
	}
	add(snap.Pending)
	for _, node := range snap.Nodes {
		add(node.Pods)
	}
	owners := slices.SortedFunc(maps.Keys(byWorkload), func(a, b model.Owner) int { return strings.Compare(a.String(), b.String()) })
	return lo.Map(owners, func(owner model.Owner, _ int) Replicas {
		return Replicas{owner, slices.SortedFunc(slices.Values(byWorkload[owner]), model.ComparePods)}
	})
}

// Floor is that of the newest pod.
func (r Replicas) Floor() (Floor, error) {
	return Of(lo.MaxBy(r.Pods, func(a, b *model.Pod) bool { return model.Newer(a.Object, b.Object) }).Object.Annotations)
}

func (r Replicas) split() (pinned, free []*model.Pod) {
	return lo.FilterReject(r.Pods, func(pod *model.Pod, _ int) bool { return Pinned(pod.Object) })
}

// Costs returns the deletion costs with which a Deployment keeps just its floor at every smaller size:
// the pinned pods take the ranks that [Floor.pinsRank] names, and the others the rest. A pod keeps a rank
// that it has, so one new pod costs one write. In a rollout the pinned pods go last instead, since those of the
// new revision may still be waiting for a node. It returns nil for a workload without a pinned pod.
func (r Replicas) Costs(current func(*model.Pod) string) map[*model.Pod]string {
	pinned, free := r.split()
	f, err := r.Floor()
	if len(pinned) == 0 || err != nil || r.Workload.Kind != model.KindDeployment {
		return nil
	}
	costs := lo.SliceToMap(r.Pods, func(pod *model.Pod) (*model.Pod, string) {
		return pod, lo.Ternary(Pinned(pod.Object), LastToGo, current(pod))
	})
	if lo.SomeBy(r.Pods, func(pod *model.Pod) bool { return pod.Owner != r.Pods[0].Owner }) {
		return costs
	}
	var ofPinned, ofFree []string
	for rank := range r.Pods {
		// Pinned pods beyond the floor take the last ranks, and so go first.
		last := len(ofFree) == len(free)
		if cost := strconv.Itoa(topCost - rank); len(ofPinned) < len(pinned) && (f.pinsRank(rank) || last) {
			ofPinned = append(ofPinned, cost)
		} else {
			ofFree = append(ofFree, cost)
		}
	}
	deal(pinned, ofPinned, current, costs)
	deal(free, ofFree, current, costs)
	return costs
}

// deal gives each pod one of the costs, if it can the one that it has.
func deal(pods []*model.Pod, offered []string, current func(*model.Pod) string, costs map[*model.Pod]string) {
	left := lo.Keyify(offered)
	without := lo.Reject(pods, func(pod *model.Pod, _ int) bool {
		keeps := lo.HasKey(left, current(pod))
		delete(left, current(pod))
		costs[pod] = current(pod)
		return keeps
	})
	for i, cost := range lo.Filter(offered, func(cost string, _ int) bool { return lo.HasKey(left, cost) }) {
		costs[without[i]] = cost
	}
}

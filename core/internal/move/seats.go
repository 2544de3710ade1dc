package move

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// AssumeSeated returns the snapshot with the successors of the pods that moves have yet to evict
// assumed on their seats, as kube-scheduler counts a nominated pod on its node. A replacement is held
// for them for as long as their turns take, so a new pod that was planned into that room would wait as long.
func AssumeSeated(snap *model.Snapshot) *model.Snapshot {
	// Past the deadline of a drain, provisioning plans for the pods itself.
	moves := slices.DeleteFunc(Gather(snap.Nodes), func(m *Move) bool { return m.Step == Waiting || !snap.Now.Before(m.Deadline) })
	if len(moves) == 0 {
		return snap
	}
	pending := lo.CountValuesBy(snap.Pending, func(pod *model.Pod) string { return pod.Seat })
	taken := map[*model.Node]*model.Node{}
	for _, m := range moves {
		coming := map[string][]*model.Pod{}
		for _, pod := range lo.FlatMap(m.Old, func(node *model.Node, _ int) []*model.Pod { return node.Pods }) {
			if pod = snap.Successor(pod); pod.Movable() {
				coming[pod.Seat] = append(coming[pod.Seat], pod)
			}
		}
		for _, node := range lo.Filter(m.New, func(node *model.Node, _ int) bool { return node.Held }) {
			var pods []*model.Pod
			seats := maps.Clone(node.Seats)
			for _, seat := range slices.Sorted(maps.Keys(seats)) {
				// Successors that are pending already keep their seats.
				kept := min(seats[seat], pending[seat])
				count := min(seats[seat]-kept, len(coming[seat]))
				pods, coming[seat] = append(pods, coming[seat][:count]...), coming[seat][count:]
				pending[seat] -= kept
				seats[seat] -= count
			}
			taken[node] = node.WithPods(pods...)
			taken[node].Seats = lo.OmitByValues(seats, []int{0})
		}
	}
	shown := *snap
	shown.Nodes = lo.Map(snap.Nodes, func(node *model.Node, _ int) *model.Node { return lo.ValueOr(taken, node, node) })
	return &shown
}

package whatif

import (
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// contest returns a pod of the move that would lose its place on a replacement, and the waiting
// pod that would take it. Behind a limit nothing else is bought for waiting pods, so such a move
// would launch a node only to be rolled back.
func (t *Trial) contest() (loser, rival *model.Pod) {
	w := t.w
	if lo.Sum(w.unplaced) == 0 || !t.overdraws() {
		return nil, nil
	}
	first := w.newRehearsal(t.after, w.unplaced, nil)
	first.open = nil
	first.release(t.seats)
	if first.scatter(first.queue(largestFirst), true); len(first.placements) == 0 {
		return nil, nil
	}
	second := w.newRehearsal(first.board, t.inFlight, nil)
	second.provision(slices.Concat(w.seats, t.seats))
	if loser = t.stuck(second.left); loser != nil {
		rival, _ = lo.Find(w.waiting, func(pod *model.Pod) bool { return w.groupOf[pod] == first.placements[0].Group })
	}
	return loser, rival
}

// overdraws reports whether the limits allow the replacements only once the old nodes have gone.
func (t *Trial) overdraws() bool {
	left := slices.Clone(t.w.base.LimitsLeft)
	for _, node := range t.fresh {
		if !packer.Affordable(node.Draws, left) {
			return true
		}
		fit.Spend(left, node.Draws, 1)
	}
	return false
}

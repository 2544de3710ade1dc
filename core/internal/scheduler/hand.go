package scheduler

import (
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// hand holds a group's pods until they are dealt to nodes. Classes take turns, so that a
// workload's replicas are not heaped on one node where equal pods of another could go.
type hand struct {
	group *group
	piles [][]*Share
}

func newHands(groups []*group) []*hand {
	return lo.Map(groups, func(g *group, _ int) *hand {
		return &hand{group: g, piles: lo.Map(g.members, func(pods []*model.Pod, _ int) []*Share {
			return lo.Map(pods, func(pod *model.Pod, _ int) *Share { return &Share{pod, pod.Count} })
		})}
	})
}

func (h *hand) deal(count int) []Share {
	var dealt []Share
	for count > 0 {
		pile := h.piles[0]
		h.piles = h.piles[1:]
		if n := min(max(count/(len(h.piles)+1), 1), pile[0].Count); n > 0 {
			dealt = append(dealt, Share{pile[0].Pod, n})
			count, pile[0].Count = count-n, pile[0].Count-n
		}
		if pile[0].Count == 0 {
			pile = pile[1:]
		}
		if len(pile) > 0 {
			h.piles = append(h.piles, pile)
		}
	}
	return dealt
}

// seated is a pod, still in its hand, that may have a seat.
type seated struct {
	*Share
	group *group
}

// seatsOf lists the pods by the seat that they can take, oldest first.
func seatsOf(hands []*hand) map[string][]seated {
	seats := map[string][]seated{}
	for _, h := range hands {
		for _, share := range lo.Flatten(h.piles) {
			seats[share.Pod.Seat] = append(seats[share.Pod.Seat], seated{share, h.group})
		}
	}
	for _, pods := range seats {
		slices.SortStableFunc(pods, func(a, b seated) int {
			return a.Pod.Object.CreationTimestamp.Compare(b.Pod.Object.CreationTimestamp.Time)
		})
	}
	return seats
}

// merged returns one share for each pod, sorted.
func merged(shares []Share) []Share {
	slices.SortFunc(shares, func(a, b Share) int { return model.ComparePods(a.Pod, b.Pod) })
	out := shares[:0]
	for _, share := range shares {
		if last := len(out) - 1; last >= 0 && out[last].Pod == share.Pod {
			out[last].Count += share.Count
		} else {
			out = append(out, share)
		}
	}
	return out
}

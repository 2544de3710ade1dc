package fit

import (
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Share is some of the pods that a record stands for.
type Share struct {
	Pod   *model.Pod
	Count int
}

// Unassigned holds a group's pods until they are dealt to nodes. Classes take turns, so that a
// workload's replicas are not heaped on one node where equal pods of another could go.
type Unassigned struct {
	Group   *Group
	Members [][]*Share
}

func NewUnassigned(groups []*Group) []*Unassigned {
	return lo.Map(groups, func(g *Group, _ int) *Unassigned {
		return &Unassigned{Group: g, Members: lo.Map(g.Members, func(pods []*model.Pod, _ int) []*Share {
			return lo.Map(pods, func(pod *model.Pod, _ int) *Share { return &Share{pod, pod.Count} })
		})}
	})
}

func (h *Unassigned) Take(count int) []Share {
	var dealt []Share
	for count > 0 {
		pile := h.Members[0]
		h.Members = h.Members[1:]
		if n := min(max(count/(len(h.Members)+1), 1), pile[0].Count); n > 0 {
			dealt = append(dealt, Share{pile[0].Pod, n})
			count, pile[0].Count = count-n, pile[0].Count-n
		}
		if pile[0].Count == 0 {
			pile = pile[1:]
		}
		if len(pile) > 0 {
			h.Members = append(h.Members, pile)
		}
	}
	return dealt
}

// MergeShares returns one share for each pod, sorted.
func MergeShares(shares []Share) []Share {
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

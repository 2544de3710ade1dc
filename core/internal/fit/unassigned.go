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

// Unassigned holds a group's pods until they are assigned to nodes. Its members take turns, so that a
// workload's replicas are not heaped on one node where equal pods of another could go.
type Unassigned struct {
	Group   *Group
	Members [][]*Share
}

// NewUnassigned returns all the pods of each group, indexed as the groups are.
func NewUnassigned(groups []*Group) []*Unassigned {
	return lo.Map(groups, func(g *Group, _ int) *Unassigned {
		return &Unassigned{Group: g, Members: lo.Map(g.Members, func(pods []*model.Pod, _ int) []*Share {
			return lo.Map(pods, func(pod *model.Pod, _ int) *Share { return &Share{pod, pod.Count} })
		})}
	})
}

// Take removes and returns count pods. There must be that many.
func (u *Unassigned) Take(count int) []Share {
	var taken []Share
	for count > 0 {
		shares := u.Members[0]
		u.Members = u.Members[1:]
		if n := min(max(count/(len(u.Members)+1), 1), shares[0].Count); n > 0 {
			taken = append(taken, Share{shares[0].Pod, n})
			count, shares[0].Count = count-n, shares[0].Count-n
		}
		if shares[0].Count == 0 {
			shares = shares[1:]
		}
		if len(shares) > 0 {
			u.Members = append(u.Members, shares)
		}
	}
	return taken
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

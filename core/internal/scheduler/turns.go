package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// A pod that takes its seat too soon can shut out one that was planned before it: by filling
// the domain of its spread, or by settling where a group with affinity must be. So claims
// record the plan's order, and seats are taken in it.

// turn is some equal seats on the node at spot.
type turn struct {
	position, spot int
	seat           string
	count          int
}

// ordered reports whether it matters when the group's pods are bound.
func (g *group) ordered() bool { return len(g.ties()) > 0 }

// ties returns the counters through which the order of the group's pods matters.
func (g *group) ties() []*counter {
	another := func(other *group) bool { return other != g }
	read := lo.Map(g.rules, func(r rule, _ int) *counter { return r.counter })
	return slices.DeleteFunc(append(read, g.feeds...), func(c *counter) bool {
		return c.kind == repel || c.kind == spread && c.axis == nil && !slices.ContainsFunc(c.feeders, another) && !slices.ContainsFunc(c.readers, another)
	})
}

// lanesOf gives the same number to groups that are tied, directly or through others, and 0 to
// those without ties. The result is indexed as the groups are.
func lanesOf(groups []*group) []int {
	tied := map[*counter][]*group{}
	for _, g := range groups {
		for _, c := range g.ties() {
			tied[c] = append(tied[c], g)
		}
	}
	lanes := make([]int, len(groups))
	var join func(g *group, lane int)
	join = func(g *group, lane int) {
		if lanes[g.index] != 0 {
			return
		}
		for _, c := range g.ties() {
			others := tied[c]
			delete(tied, c)
			lanes[g.index] = lane
			for _, other := range others {
				join(other, lane)
			}
		}
	}
	for _, g := range groups {
		join(g, g.index+1)
	}
	return lanes
}

func (n *NewNode) noteTurn(share Share, position int) {
	if n.turns == nil {
		n.turns = map[string][]int{}
	}
	for range share.Count {
		n.turns[share.Pod.Seat] = append(n.turns[share.Pod.Seat], position)
	}
}

// turnsOf lists the nodes' free seats in the order to take them.
func turnsOf(nodes []*model.Node) []turn {
	var turns []turn
	for i, node := range nodes {
		if len(node.Seats) == 0 {
			continue
		}
		for _, seat := range slices.Sorted(maps.Keys(node.Seats)) {
			positions := node.Forecast.Turns[seat]
			// The pods that are bound already have had the first turns.
			positions = lo.Drop(positions, max(len(positions)-node.Seats[seat], 0))
			for _, position := range positions {
				turns = append(turns, turn{position, i, seat, 1})
			}
			if rest := node.Seats[seat] - len(positions); rest > 0 {
				turns = append(turns, turn{-1, i, seat, rest})
			}
		}
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.position, b.position) })
	return turns
}

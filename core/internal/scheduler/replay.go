package scheduler

import (
	"slices"

	"github.com/samber/lo"
)

// placement is pods of one variant on one node: a new one, or else the existing one at spot.
type placement struct {
	*variant
	fresh *freshNode
	spot  int
	count int
}

// outcome is placements that a board has admitted, in that order, and the board after them.
type outcome struct {
	board      *board
	placements []placement
	// left counts each group's pods that have no place.
	left []int
	// thinned are the new nodes that were refused some of the pods proposed for them.
	thinned map[*freshNode]bool
	tactic  tactic
}

// replay puts the proposal to the test on a fork of the start. All its new nodes are there from
// the beginning, since each may add a domain to a spread. A node that gets no pod is dropped,
// and the rest is tested again without it.
func replay(start *outcome, proposal []placement) *outcome {
	for {
		o := &outcome{board: start.board.fork(), left: slices.Clone(start.left), thinned: map[*freshNode]bool{}}
		spots := map[*freshNode]int{}
		for i := range proposal {
			if p := &proposal[i]; p.fresh != nil {
				if _, open := spots[p.fresh]; !open {
					spots[p.fresh] = o.board.open(p.fresh)
				}
				p.spot = spots[p.fresh]
			}
		}
		var refused []placement
		for rest := proposal; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].group == rest[0].group {
				n++
			}
			refused, rest = append(refused, o.admitAll(slices.Clone(rest[:n]))...), rest[n:]
		}
		refused = o.admitAll(refused)
		if len(refused) == 0 {
			return o
		}

		for _, p := range o.placements {
			delete(spots, p.fresh)
		}
		if len(spots) == 0 {
			for _, p := range refused {
				o.thinned[p.fresh] = true
			}
			return o
		}
		proposal = lo.Filter(proposal, func(p placement, _ int) bool { return !lo.HasKey(spots, p.fresh) })
	}
}

// admitAll goes over the placements until the board takes no more, and returns what is left of them.
func (o *outcome) admitAll(waiting []placement) []placement {
	for progress := true; progress; {
		progress = false
		for i := range waiting {
			p := &waiting[i]
			if n := o.board.Admit(&p.group.Required, p.spot, p.count); n > 0 {
				o.board.place(p.group, p.spot, n)
				admitted := *p
				admitted.count, p.count, progress = n, p.count-n, true
				o.placements, o.left[p.group.index] = append(o.placements, admitted), o.left[p.group.index]-n
			}
		}
		waiting = slices.DeleteFunc(waiting, func(p placement) bool { return p.count == 0 })
	}
	return waiting
}

// loads returns what each new node holds, with one placement for each variant.
func (o *outcome) loads() map[*freshNode][]placement {
	type key struct {
		*freshNode
		*variant
	}
	loads, index := map[*freshNode][]placement{}, map[key]int{}
	for _, p := range o.placements {
		if i, known := index[key{p.fresh, p.variant}]; known {
			loads[p.fresh][i].count += p.count
		} else if p.fresh != nil {
			index[key{p.fresh, p.variant}], loads[p.fresh] = len(loads[p.fresh]), append(loads[p.fresh], p)
		}
	}
	return loads
}

func (o *outcome) freshNodes() []*freshNode {
	return lo.Map(o.board.spots[len(o.board.nodes):], func(s spot, _ int) *freshNode { return s.fresh })
}

// shrink gives each thinned node the cheapest type that holds what it has left.
func (o *outcome) shrink(start *outcome) *outcome {
	if len(o.thinned) == 0 {
		return o
	}
	loads, smaller := o.loads(), map[*freshNode]*freshNode{}
	for _, node := range o.freshNodes() {
		if !o.thinned[node] {
			continue
		}
		_, options := o.board.options(node, loads[node], &fence{offerings: o.board.stock.all}, node.draws)
		best, found := lo.Find(options, func(other *offering) bool { return other.site() == node.offering.site() && !other.Unavailable })
		if found && best != node.offering {
			smaller[node] = &freshNode{offering: best, companions: node.companions, room: best.room, draws: best.draws}
			if len(node.companions) > 0 {
				smaller[node].draws = node.draws
				smaller[node].room = lo.ZipBy2(best.room, node.room, func(a, b int64) int64 { return min(a, b) })
			}
		}
	}
	proposal := slices.Clone(o.placements)
	for i := range proposal {
		proposal[i].fresh = lo.ValueOr(smaller, proposal[i].fresh, proposal[i].fresh)
	}
	return replay(start, proposal)
}

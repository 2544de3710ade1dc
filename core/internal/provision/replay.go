package provision

import (
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
)

// Outcome is placements that a board has admitted, in that order, and the board after them.
type Outcome struct {
	State      *fit.State
	placements []fit.Placement
	// Left counts each group's pods that have no place.
	Left []int
	// thinned are the new nodes that were refused some of the pods proposed for them.
	thinned map[*fit.NewNode]bool
	tactic  tactic
}

// replay puts the proposal to the test on a fork of the start. All its new nodes are there from
// the beginning, since each may add a domain to a spread. A node that gets no pod is dropped,
// and the rest is tested again without it.
func replay(start *Outcome, proposal []fit.Placement) *Outcome {
	for {
		o := &Outcome{State: start.State.Fork(), Left: slices.Clone(start.Left), thinned: map[*fit.NewNode]bool{}}
		spots := map[*fit.NewNode]int{}
		for i := range proposal {
			if p := &proposal[i]; p.New != nil {
				if _, open := spots[p.New]; !open {
					spots[p.New] = o.State.AddNode(p.New)
				}
				p.NodeIndex = spots[p.New]
			}
		}
		var refused []fit.Placement
		for rest := proposal; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Group == rest[0].Group {
				n++
			}
			refused, rest = append(refused, o.admitAll(slices.Clone(rest[:n]))...), rest[n:]
		}
		refused = o.admitAll(refused)
		if len(refused) == 0 {
			return o
		}

		for _, p := range o.placements {
			delete(spots, p.New)
		}
		if len(spots) == 0 {
			for _, p := range refused {
				o.thinned[p.New] = true
			}
			return o
		}
		proposal = lo.Filter(proposal, func(p fit.Placement, _ int) bool { return !lo.HasKey(spots, p.New) })
	}
}

// admitAll goes over the placements until the board takes no more, and returns what is left of them.
func (o *Outcome) admitAll(waiting []fit.Placement) []fit.Placement {
	for progress := true; progress; {
		progress = false
		for i := range waiting {
			p := &waiting[i]
			if n := o.State.Admit(&p.Group.Required, p.NodeIndex, p.Count); n > 0 {
				o.State.Place(p.Group, p.NodeIndex, n)
				admitted := *p
				admitted.Count, p.Count, progress = n, p.Count-n, true
				o.placements, o.Left[p.Group.Index] = append(o.placements, admitted), o.Left[p.Group.Index]-n
			}
		}
		waiting = slices.DeleteFunc(waiting, func(p fit.Placement) bool { return p.Count == 0 })
	}
	return waiting
}

// Loads returns what each new node holds, with one placement for each variant.
func (o *Outcome) Loads() map[*fit.NewNode][]fit.Placement {
	type key struct {
		*fit.NewNode
		*fit.Constraints
	}
	loads, index := map[*fit.NewNode][]fit.Placement{}, map[key]int{}
	for _, p := range o.placements {
		if i, known := index[key{p.New, p.Constraints}]; known {
			loads[p.New][i].Count += p.Count
		} else if p.New != nil {
			index[key{p.New, p.Constraints}], loads[p.New] = len(loads[p.New]), append(loads[p.New], p)
		}
	}
	return loads
}

func (o *Outcome) NewNodes() []*fit.NewNode {
	return lo.Map(o.State.Nodes[len(o.State.Existing):], func(s fit.Node, _ int) *fit.NewNode { return s.New })
}

// shrink gives each thinned node the cheapest type that holds what it has left.
func (o *Outcome) shrink(start *Outcome) *Outcome {
	if len(o.thinned) == 0 {
		return o
	}
	loads, smaller := o.Loads(), map[*fit.NewNode]*fit.NewNode{}
	for _, node := range o.NewNodes() {
		if !o.thinned[node] {
			continue
		}
		_, options := nodeclaim.Options(o.State.Problem, node, loads[node], &nodeclaim.Restrictions{Offerings: o.State.Offerings.All}, node.Draws)
		best, found := lo.Find(options, func(other *offering.Offering) bool {
			return other.Location() == node.Offering.Location() && !other.Unavailable
		})
		if found && best != node.Offering {
			smaller[node] = &fit.NewNode{Offering: best, Alternatives: node.Alternatives, Room: best.Room, Draws: best.Draws}
			if len(node.Alternatives) > 0 {
				smaller[node].Draws = node.Draws
				smaller[node].Room = lo.ZipBy2(best.Room, node.Room, func(a, b int64) int64 { return min(a, b) })
			}
		}
	}
	proposal := slices.Clone(o.placements)
	for i := range proposal {
		proposal[i].New = lo.ValueOr(smaller, proposal[i].New, proposal[i].New)
	}
	return replay(start, proposal)
}

package scheduler

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
)

// draft settles all that depends on the order of placement, before any node is chosen. It
// places pods one after another: on a node with room if there is one, and otherwise in a lot,
// which stands for new nodes in some domains with no end of room. The packer then turns lots
// into nodes, and has only rules on the hostname left to keep.
type draft struct {
	*board
	tactic  tactic
	buyable mask
	// left counts each group's pods that have no place yet.
	left []int

	lots  []*lot
	hosts []*host
	steps []step
	// drafted counts the pods in lots by domain, so that ties do not all fall one way.
	drafted map[domainKey]int
}

type domainKey struct {
	axis   *axis
	domain int32
}

// lot is a number of equal bundles of pods that need new nodes. A bundle is a single pod,
// unless affinity on the hostname ties several together.
type lot struct {
	members   []*member
	count     int
	offerings mask
	// quota, if set, is the most bundles for each domain of axis, indexed by domain + 1.
	axis  *axis
	quota []int
}

type member struct {
	*variant
	perBundle int
	// nodes are where the packer put its pods.
	nodes []placement
}

// host is a bundle that is still growing.
type host struct {
	*lot
	// spot is past the board's own, and serves only to count by node.
	spot int
	size []int64
}

// step is pods placed on a node or, if member is set, in a lot.
type step struct {
	placement
	member *member
}

func newDraft(from *board, t tactic, left []int) *draft {
	d := &draft{board: from.fork(), tactic: t, left: slices.Clone(left), drafted: map[domainKey]int{}}
	d.buyable = d.stock.and(d.buyableWithin(d.limits), d.stock.meeting(t.confined))
	// A pod that is refused may be let in by one that comes after it.
	for waiting, steps := d.order(), -1; len(waiting) > 0 && len(d.steps) > steps; {
		steps = len(d.steps)
		for _, g := range waiting {
			for d.left[g.index] > 0 && d.bestPlacer(g).run() {
				continue
			}
		}
		waiting = slices.DeleteFunc(waiting, func(g *group) bool { return d.left[g.index] == 0 || len(g.rules) == 0 })
	}
	return d
}

// order puts pods after those that they want to be near. Otherwise it goes by priority, then
// the pods with the fewest places to go, then the largest.
func (d *draft) order() []*group {
	groups := lo.Filter(d.groups, func(g *group, _ int) bool { return d.left[g.index] > 0 && g.refusal == "" })
	const deepest = 4
	depth, choices, luck := make([]int, len(d.groups)), make([]int, len(d.groups)), make([]float64, len(d.groups))
	// A pod that matches its own affinity may also go first, and choose its domain freely.
	mayLead := d.tactic.luck() > 0.5
	for range deepest {
		for _, g := range groups {
			for _, r := range g.allRules() {
				for _, other := range lo.Ternary(r.kind == attract && (!r.self || !mayLead), r.counter.feeders, nil) {
					if other != g {
						depth[g.index] = min(max(depth[g.index], depth[other.index]+1), deepest)
					}
				}
			}
		}
	}
	for _, g := range groups {
		luck[g.index] = d.tactic.luck()
		if v := d.variant(g, nil); d.stock.holds(d.stock.and(g.scope.offerings, d.buyable), g.fullSize) {
			choices[g.index] = lo.Ternary(len(v.axes) == 0, unlimited, len(d.cellsOf(g.scope.offerings, v.axes)))
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(
			cmp.Compare(depth[a.index], depth[b.index]),
			cmp.Compare(b.class.Priority, a.class.Priority),
			cmp.Compare(luck[a.index], luck[b.index]),
			cmp.Compare(choices[a.index], choices[b.index]),
			slices.Compare(b.size, a.size))
	})
	return groups
}

// bestPlacer keeps each wish that can be met together with the more important ones kept.
func (d *draft) bestPlacer(g *group) *placer {
	wishes := lo.Ternary(d.tactic.plain, nil, g.wishes)
	if all := d.newPlacer(d.variant(g, wishes)); len(wishes) == 0 || all.next() != nil {
		return all
	}
	var kept []wish
	best := d.newPlacer(d.variant(g, nil))
	for _, w := range wishes {
		more := append(slices.Clip(kept), w)
		if trial := d.newPlacer(d.variant(g, more)); trial.next() != nil {
			best, kept = trial, more
		}
	}
	return best
}

func (d *draft) newLot(offerings mask) *lot {
	d.lots = append(d.lots, &lot{offerings: offerings})
	return d.lots[len(d.lots)-1]
}

func (l *lot) memberFor(v *variant) *member {
	for _, m := range l.members {
		if m.variant == v {
			return m
		}
	}
	l.members = append(l.members, &member{variant: v})
	return l.members[len(l.members)-1]
}

// PlaceWithoutBuying returns the places that a plan would give the pods on the nodes that the
// state has. left counts the pods by group.
func PlaceWithoutBuying(state *board, left []int) []placement {
	var placements []placement
	for _, s := range newDraft(state, tactic{}, left).steps {
		if s.member == nil {
			placements = append(placements, s.placement)
		}
	}
	return placements
}

package provision

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
)

// draft settles all that depends on the order of placement, before any node is chosen. It
// places pods one after another: on a node with room if there is one, and otherwise in a lot,
// which stands for new nodes in some domains with no end of room. The packer then turns lots
// into nodes, and has only rules on the hostname left to keep.
type draft struct {
	*fit.State
	tactic  tactic
	buyable offering.Set
	// left counts each group's pods that have no place yet.
	left []int

	lots  []*lot
	hosts []*host
	steps []step
	// drafted counts the pods in lots by domain, so that ties do not all fall one way.
	drafted map[domainKey]int
}

type domainKey struct {
	axis   *fit.TopologyKey
	domain int32
}

// lot is a number of equal bundles of pods that need new nodes. A bundle is a single pod,
// unless affinity on the hostname ties several together.
type lot struct {
	members   []*member
	count     int
	offerings offering.Set
	// quota, if set, is the most bundles for each domain of axis, indexed by domain + 1.
	axis  *fit.TopologyKey
	quota []int
}

type member struct {
	*fit.Constraints
	perBundle int
	// nodes are where the packer put its pods.
	nodes []fit.Placement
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
	fit.Placement
	member *member
}

func newDraft(from *fit.State, t tactic, left []int) *draft {
	d := &draft{State: from.Fork(), tactic: t, left: slices.Clone(left), drafted: map[domainKey]int{}}
	d.buyable = d.Offerings.And(d.BuyableWithin(d.LimitsLeft), d.Offerings.Meeting(t.confined))
	// A pod that is refused may be let in by one that comes after it.
	for waiting, steps := d.order(), -1; len(waiting) > 0 && len(d.steps) > steps; {
		steps = len(d.steps)
		for _, g := range waiting {
			for d.left[g.Index] > 0 && d.bestPlacer(g).run() {
				continue
			}
		}
		waiting = slices.DeleteFunc(waiting, func(g *fit.Group) bool { return d.left[g.Index] == 0 || len(g.Rules) == 0 })
	}
	return d
}

// order puts pods after those that they want to be near. Otherwise it goes by priority, then
// the pods with the fewest places to go, then the largest.
func (d *draft) order() []*fit.Group {
	groups := lo.Filter(d.Groups, func(g *fit.Group, _ int) bool { return d.left[g.Index] > 0 && g.Refusal == nil })
	const deepest = 4
	depth, choices, luck := make([]int, len(d.Groups)), make([]int, len(d.Groups)), make([]float64, len(d.Groups))
	// A pod that matches its own affinity may also go first, and choose its domain freely.
	mayLead := d.tactic.luck() > 0.5
	for range deepest {
		for _, g := range groups {
			for _, r := range g.AllRules() {
				for _, other := range lo.Ternary(r.Kind == fit.Affinity && (!r.SelfMatch || !mayLead), r.Counter.Counted, nil) {
					if other != g {
						depth[g.Index] = min(max(depth[g.Index], depth[other.Index]+1), deepest)
					}
				}
			}
		}
	}
	for _, g := range groups {
		luck[g.Index] = d.tactic.luck()
		if v := d.ConstraintsOf(g, nil); d.Offerings.AnyFits(d.Offerings.And(g.NodeSet.Offerings, d.buyable), g.FullSize) {
			choices[g.Index] = lo.Ternary(len(v.TopologyKeys) == 0, fit.Unlimited, len(d.SplitByDomain(g.NodeSet.Offerings, v.TopologyKeys)))
		}
	}
	slices.SortStableFunc(groups, func(a, b *fit.Group) int {
		return cmp.Or(
			cmp.Compare(depth[a.Index], depth[b.Index]),
			cmp.Compare(b.Class.Priority, a.Class.Priority),
			cmp.Compare(luck[a.Index], luck[b.Index]),
			cmp.Compare(choices[a.Index], choices[b.Index]),
			slices.Compare(b.Size, a.Size))
	})
	return groups
}

// bestPlacer keeps each wish that can be met together with the more important ones kept.
func (d *draft) bestPlacer(g *fit.Group) *placer {
	wishes := lo.Ternary(d.tactic.plain, nil, g.Preferences)
	if all := d.newPlacer(d.ConstraintsOf(g, wishes)); len(wishes) == 0 || all.next() != nil {
		return all
	}
	var kept []fit.Preference
	best := d.newPlacer(d.ConstraintsOf(g, nil))
	for _, w := range wishes {
		more := append(slices.Clip(kept), w)
		if trial := d.newPlacer(d.ConstraintsOf(g, more)); trial.next() != nil {
			best, kept = trial, more
		}
	}
	return best
}

func (d *draft) newLot(offerings offering.Set) *lot {
	d.lots = append(d.lots, &lot{offerings: offerings})
	return d.lots[len(d.lots)-1]
}

func (l *lot) memberFor(v *fit.Constraints) *member {
	for _, m := range l.members {
		if m.Constraints == v {
			return m
		}
	}
	l.members = append(l.members, &member{Constraints: v})
	return l.members[len(l.members)-1]
}

// PlaceWithoutBuying returns the places that a plan would give the pods on the nodes that the
// state has. left counts the pods by group.
func PlaceWithoutBuying(state *fit.State, left []int) []fit.Placement {
	var placements []fit.Placement
	for _, s := range newDraft(state, tactic{}, left).steps {
		if s.member == nil {
			placements = append(placements, s.Placement)
		}
	}
	return placements
}

package scheduler

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

const (
	mostRounds = 8
	// mostRations is how often a round is drafted again for fewer pods.
	mostRations = 3
	// searchWork, divided by the problem's size, is how many further tactics are tried.
	searchWork  = 600
	mostTactics = 40
	// leastRescues is how many are tried at any size when pods are left out.
	leastRescues = 3
	// retryEffort is the packer's effort on every try but the first.
	retryEffort = 0.2
)

// tactic is one way to go about a plan. The draft decides greedily, so where its choices
// can shut other pods out, or cost money, several are tried.
type tactic struct {
	seed   uint64
	effort float64
	// random, if set, orders groups and regions by chance.
	random *rand.Rand

	// The rest give up something that users want, so they count only if more pods get a place.

	// plain gives up preferences and spot variety.
	plain bool
	// avoidExisting sends pods that others depend on to new nodes, where there is room beside them.
	avoidExisting bool
	// confined keeps new nodes out of some domains, where they would raise the bar for a spread.
	confined requirements.Set
}

func (t tactic) luck() float64 {
	if t.random == nil {
		return 0
	}
	return t.random.Float64()
}

func (t tactic) desperate() bool { return t.plain || t.avoidExisting || len(t.confined) > 0 }

// search returns the best outcome that it finds from the start.
func (p *problem) search(ctx context.Context, start *outcome) *outcome {
	best := p.attempt(ctx, start, tactic{effort: 1})
	tactics := min(searchWork/(lo.Sum(start.left)+len(p.nodes)/8+10), mostTactics)
	for i := 1; ctx.Err() == nil; i++ {
		rescue := slices.ContainsFunc(p.groups, func(g *group) bool { return best.left[g.index] > 0 && p.mayBeRescued(g) })
		if rescue && i > max(2*tactics, leastRescues) || !rescue && (i > tactics || !best.dependsOnOrder()) {
			break
		}
		t := tactic{seed: uint64(i), effort: retryEffort}
		random := rand.New(rand.NewPCG(t.seed, 0))
		if !rescue || i > leastRescues {
			t.random = random
		}
		if rescue {
			t.plain = i == 1 || i > leastRescues && random.IntN(2) == 0
			t.avoidExisting = i == 2 || i > leastRescues && random.IntN(4) == 0
			if i == leastRescues || i > leastRescues && random.IntN(2) == 0 {
				t.confined = p.confinement(best)
			}
		}
		if t.random == nil && !p.mayMatter(t) {
			continue
		}
		if other := p.attempt(ctx, start, t); other.beats(best) {
			best = other
		}
	}
	return p.perfect(ctx, start, best)
}

// mayMatter reports whether the problem has any of what the tactic gives up.
func (p *problem) mayMatter(t tactic) bool {
	return len(t.confined) > 0 ||
		t.avoidExisting && len(p.nodes) > 0 && slices.ContainsFunc(p.groups, func(g *group) bool { return len(g.feeds) > 0 }) ||
		t.plain && (slices.Contains(p.stock.column(v1.LabelCapacityType).values, v1.CapacityTypeSpot) ||
			slices.ContainsFunc(p.groups, func(g *group) bool { return len(g.wishes) > 0 }))
}

// attempt places pods in rounds. A round may leave some out, through a limit or a rule that
// only the replay sees, and the next starts from the nodes that it bought.
func (p *problem) attempt(ctx context.Context, start *outcome, t tactic) *outcome {
	best := start
	for range mostRounds {
		if lo.Sum(best.left) == 0 || ctx.Err() != nil {
			break
		}
		if next := p.round(ctx, start, best, t); next.compareLeft(best) < 0 {
			best = next
		} else if !t.plain && slices.ContainsFunc(p.groups, func(g *group) bool { return best.left[g.index] > 0 && len(g.wishes) > 0 }) {
			t.plain = true
		} else {
			break
		}
	}
	result := *best
	if result.tactic = t; result.straddles() {
		t.confined = intersect(result.fence().known, t.confined)
		return p.attempt(ctx, start, t)
	}
	return &result
}

func (p *problem) round(ctx context.Context, start, previous *outcome, t tactic) *outcome {
	best, ration := previous, previous.left
	for range mostRations {
		d := newDraft(previous.board, t, ration)
		proposal := d.pack(ctx)
		if len(proposal) == 0 {
			break
		}
		next := replay(start, slices.Concat(previous.placements, proposal)).shrink(start)
		if next.compareLeft(best) < 0 {
			best = next
		}
		// If a limit cut a spread unevenly, the replay has thrown more out. Ask for only as
		// many pods as were packed, which the draft will spread evenly.
		packed := make([]int, len(p.groups))
		for _, placed := range proposal {
			packed[placed.group.index] += placed.count
		}
		if lo.Sum(packed) == lo.Sum(previous.left)-lo.Sum(next.left) || lo.Sum(packed) == lo.Sum(ration)-lo.Sum(d.left) {
			break
		}
		ration, t.effort = packed, min(t.effort, retryEffort)
	}
	return best
}

// mayBeRescued reports whether other choices could give the group's pods a place.
func (p *problem) mayBeRescued(g *group) bool {
	if g.refusal != "" {
		return false
	}
	if p.stock.holds(p.launchable(p.variant(g, nil), p.buyableWithin(p.limits)), g.fullSize) {
		return true
	}
	for i := range g.scope.nodes.EachSet() {
		if node := p.nodes[i]; len(p.groups) > 1 && !slices.ContainsFunc(p.dims, func(name corev1.ResourceName) bool {
			return g.class.Requests[name] > max(node.Allocatable[name]-node.Requested[name], 0)
		}) {
			return true
		}
	}
	return false
}

// confinement keeps new nodes to the domains in which the pods that a spread left out can run.
func (p *problem) confinement(o *outcome) requirements.Set {
	set := requirements.Set{}
	for _, g := range p.groups {
		for _, r := range g.rules {
			a := r.counter.axis
			if o.left[g.index] == 0 || r.kind != spread || a == nil || lo.HasKey(set, a.key) {
				continue
			}
			banned := slices.Clone(a.values)
			for _, c := range p.cellsOf(p.stock.and(g.scope.offerings, p.stock.usable), []*axis{a}) {
				if p.stock.holds(c.offerings, g.fullSize) {
					banned = lo.Without(banned, a.values[c.domains[0]])
				}
			}
			if len(banned) > 0 {
				set[a.key] = requirements.New(corev1.NodeSelectorOpNotIn, banned...)
			}
		}
	}
	return set
}

// dependsOnOrder reports whether the draft chose, for pods on new nodes, something that the
// packer might have chosen better.
func (o *outcome) dependsOnOrder() bool {
	if len(o.freshNodes()) == 0 {
		return false
	}
	return slices.ContainsFunc(o.placements, func(p placement) bool {
		return p.fresh == nil && len(o.board.groups) > 1 || len(p.axes) > 1 || slices.ContainsFunc(p.rules, func(r rule) bool {
			return r.kind == attract || r.counter.axis != nil && slices.ContainsFunc(r.counter.feeders, func(g *group) bool { return g != p.group })
		})
	})
}

// compareLeft is negative if o leaves out fewer pods than other, going by the highest priority
// at which they differ.
func (o *outcome) compareLeft(other *outcome) int {
	more := map[int32]int{}
	for _, g := range o.board.groups {
		if difference := o.left[g.index] - other.left[g.index]; difference != 0 {
			more[g.class.Priority] += difference
		}
	}
	for _, priority := range slices.Backward(slices.Sorted(maps.Keys(more))) {
		if more[priority] != 0 {
			return more[priority]
		}
	}
	return 0
}

// beats goes by the pods placed, then the wishes kept, then pool weights, and last the price.
func (o *outcome) beats(other *outcome) bool {
	if c := o.compareLeft(other); c != 0 || o.tactic.desperate() && !other.tactic.desperate() {
		return c < 0
	}
	mine, theirs := o.demerits(), other.demerits()
	theirs[2] -= math.Abs(theirs[2]) * 1e-9
	return cmp.Or(cmp.Compare(mine[0], theirs[0]), cmp.Compare(mine[1], theirs[1]), cmp.Compare(mine[2], theirs[2])) < 0
}

func (o *outcome) demerits() (demerits [3]float64) {
	for _, p := range o.placements {
		demerits[0] += float64(p.count * p.givenUp)
		if p.fresh != nil {
			// Only a step down from the best pool that could take the pod counts against it.
			demerits[1] += float64(p.count * (o.board.standing(p.group, p.fresh.offering) - o.board.topStanding(p.variant)))
		}
	}
	for _, node := range o.freshNodes() {
		demerits[2] += node.offering.rank
	}
	if o.board.spending != atList {
		_, covered := o.board.coverBetween(o.board.standingTally, o.board.tally)
		demerits[2] -= covered
	}
	return demerits
}

// Complete buys nodes for the pods that the outcome leaves out, with one strategy and at that
// effort of the packer's. It is much quicker than a whole search, and leaves o unchanged.
func (o *outcome) Complete(ctx context.Context, effort float64) *outcome {
	return o.thriftiest(func(start *outcome) *outcome { return o.board.attempt(ctx, start, tactic{effort: effort}) })
}

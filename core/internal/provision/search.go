package provision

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
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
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
func search(ctx context.Context, p *fit.Problem, start *Outcome) *Outcome {
	best := attempt(ctx, p, start, tactic{effort: 1})
	tactics := min(searchWork/(lo.Sum(start.Left)+len(p.Existing)/8+10), mostTactics)
	for i := 1; ctx.Err() == nil; i++ {
		rescue := slices.ContainsFunc(p.Groups, func(g *fit.Group) bool { return best.Left[g.Index] > 0 && mayBeRescued(p, g) })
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
				t.confined = confinement(p, best)
			}
		}
		if t.random == nil && !mayMatter(p, t) {
			continue
		}
		if other := attempt(ctx, p, start, t); other.beats(best) {
			best = other
		}
	}
	return perfect(ctx, p, start, best)
}

// mayMatter reports whether the problem has any of what the tactic gives up.
func mayMatter(p *fit.Problem, t tactic) bool {
	return len(t.confined) > 0 ||
		t.avoidExisting && len(p.Existing) > 0 && slices.ContainsFunc(p.Groups, func(g *fit.Group) bool { return len(g.CountedBy) > 0 }) ||
		t.plain && (slices.Contains(p.Offerings.Column(v1.LabelCapacityType).Values, v1.CapacityTypeSpot) ||
			slices.ContainsFunc(p.Groups, func(g *fit.Group) bool { return len(g.Preferences) > 0 }))
}

// attempt places pods in rounds. A round may leave some out, through a limit or a rule that
// only the replay sees, and the next starts from the nodes that it bought.
func attempt(ctx context.Context, p *fit.Problem, start *Outcome, t tactic) *Outcome {
	best := start
	for range mostRounds {
		if lo.Sum(best.Left) == 0 || ctx.Err() != nil {
			break
		}
		if next := round(ctx, p, start, best, t); next.compareLeft(best) < 0 {
			best = next
		} else if !t.plain && slices.ContainsFunc(p.Groups, func(g *fit.Group) bool { return best.Left[g.Index] > 0 && len(g.Preferences) > 0 }) {
			t.plain = true
		} else {
			break
		}
	}
	result := *best
	if result.tactic = t; result.straddles() {
		t.confined = offering.Intersect(result.Restrictions().KnownDomains, t.confined)
		return attempt(ctx, p, start, t)
	}
	return &result
}

func round(ctx context.Context, p *fit.Problem, start, previous *Outcome, t tactic) *Outcome {
	best, ration := previous, previous.Left
	for range mostRations {
		d := newDraft(previous.State, t, ration)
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
		packed := make([]int, len(p.Groups))
		for _, placed := range proposal {
			packed[placed.Group.Index] += placed.Count
		}
		if lo.Sum(packed) == lo.Sum(previous.Left)-lo.Sum(next.Left) || lo.Sum(packed) == lo.Sum(ration)-lo.Sum(d.left) {
			break
		}
		ration, t.effort = packed, min(t.effort, retryEffort)
	}
	return best
}

// mayBeRescued reports whether other choices could give the group's pods a place.
func mayBeRescued(p *fit.Problem, g *fit.Group) bool {
	if g.Refusal != nil {
		return false
	}
	if p.Offerings.AnyFits(p.Launchable(p.ConstraintsOf(g, nil), p.BuyableWithin(p.InitialLimits)), g.FullSize) {
		return true
	}
	for i := range g.NodeSet.Nodes.EachSet() {
		if node := p.Existing[i]; len(p.Groups) > 1 && !slices.ContainsFunc(p.Dimensions, func(name corev1.ResourceName) bool {
			return g.Class.Requests[name] > max(node.Allocatable[name]-node.Requested[name], 0)
		}) {
			return true
		}
	}
	return false
}

// confinement keeps new nodes to the domains in which the pods that a spread left out can run.
func confinement(p *fit.Problem, o *Outcome) requirements.Set {
	set := requirements.Set{}
	for _, g := range p.Groups {
		for _, r := range g.Rules {
			a := r.Counter.TopologyKey
			if o.Left[g.Index] == 0 || r.Kind != fit.Spread || a == nil || lo.HasKey(set, a.Label) {
				continue
			}
			banned := slices.Clone(a.Domains)
			for _, c := range p.SplitByDomain(p.Offerings.And(g.NodeSet.Offerings, p.Offerings.Usable), []*fit.TopologyKey{a}) {
				if p.Offerings.AnyFits(c.Offerings, g.FullSize) {
					banned = lo.Without(banned, a.Domains[c.Domains[0]])
				}
			}
			if len(banned) > 0 {
				set[a.Label] = requirements.New(corev1.NodeSelectorOpNotIn, banned...)
			}
		}
	}
	return set
}

// dependsOnOrder reports whether the draft chose, for pods on new nodes, something that the
// packer might have chosen better.
func (o *Outcome) dependsOnOrder() bool {
	if len(o.NewNodes()) == 0 {
		return false
	}
	return slices.ContainsFunc(o.placements, func(p fit.Placement) bool {
		return p.New == nil && len(o.State.Groups) > 1 || len(p.TopologyKeys) > 1 || slices.ContainsFunc(p.Rules, func(r fit.Rule) bool {
			return r.Kind == fit.Affinity || r.Counter.TopologyKey != nil && slices.ContainsFunc(r.Counter.Counted, func(g *fit.Group) bool { return g != p.Group })
		})
	})
}

// compareLeft is negative if o leaves out fewer pods than other, going by the highest priority
// at which they differ.
func (o *Outcome) compareLeft(other *Outcome) int {
	more := map[int32]int{}
	for _, g := range o.State.Groups {
		if difference := o.Left[g.Index] - other.Left[g.Index]; difference != 0 {
			more[g.Class.Priority] += difference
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
func (o *Outcome) beats(other *Outcome) bool {
	if c := o.compareLeft(other); c != 0 || o.tactic.desperate() && !other.tactic.desperate() {
		return c < 0
	}
	mine, theirs := o.demerits(), other.demerits()
	theirs[2] -= math.Abs(theirs[2]) * 1e-9
	return cmp.Or(cmp.Compare(mine[0], theirs[0]), cmp.Compare(mine[1], theirs[1]), cmp.Compare(mine[2], theirs[2])) < 0
}

func (o *Outcome) demerits() (demerits [3]float64) {
	for _, p := range o.placements {
		demerits[0] += float64(p.Count * p.GivenUp)
		if p.New != nil {
			// Only a step down from the best pool that could take the pod counts against it.
			demerits[1] += float64(p.Count * (o.State.TierOf(p.Group, p.New.Offering) - o.State.BestTier(p.Constraints)))
		}
	}
	for _, node := range o.NewNodes() {
		demerits[2] += node.Offering.Rank
	}
	if o.State.Spending != fit.AtList {
		_, covered := o.State.CoverBetween(o.State.InitialTally, o.State.Tally)
		demerits[2] -= covered
	}
	return demerits
}

// Complete buys nodes for the pods that the outcome leaves out, with one strategy and at that
// effort of the packer's. It is much quicker than a whole search, and leaves o unchanged.
func (o *Outcome) Complete(ctx context.Context, effort float64) *Outcome {
	return o.thriftiest(func(start *Outcome) *Outcome { return attempt(ctx, o.State.Problem, start, tactic{effort: effort}) })
}

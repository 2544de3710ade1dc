package scheduler

import (
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// noise is what rounding can leave of two sums of prices that should be equal.
const noise = 1e-9

// spending is a way to treat what is left of the commitments. designs/prices.md says why there are three.
type spending int

const (
	// fillUp first buys the nodes that a commitment pays for whole.
	fillUp spending = iota
	// overfill also buys one that it pays for in part.
	overfill
	// atList packs as if there were none.
	atList
)

// addCommitments tallies the nodes that stay, and notes which commitments each offering matches.
func (p *problem) addCommitments() {
	commitments := p.snap.Commitments
	if len(commitments) == 0 || p.purpose != planning {
		return
	}
	for _, node := range p.nodes {
		p.standingTally = p.standingTally.Plus(p.priceList.Usage(node), 1)
	}
	p.usages = lo.Map(p.stock.offerings, func(o *offering, _ int) cost.Usage {
		return cost.UsageOf(commitments, o.quote(), o.label)
	})
}

func (p *problem) usageOf(o *offering) cost.Usage {
	if p.usages == nil {
		return cost.Usage{}
	}
	return p.usages[o.index]
}

// coverBetween is how much more the commitments pay for with the second tally than with the first.
func (p *problem) coverBetween(before, after cost.Tally) (price, rank float64) {
	from, to := before.Apply(p.snap.Commitments), after.Apply(p.snap.Commitments)
	clean := func(x float64) float64 { return lo.Ternary(math.Abs(x) < noise, 0, x) }
	return clean(to.Price - from.Price), clean(to.Rank - from.Rank)
}

// credit is the price of the nodes that could be bought with what is left of the commitments.
func (b *board) credit() (price float64) {
	for k, left := range b.tally.Apply(b.snap.Commitments).Left {
		rate := 0.0
		for i := 0; i < len(b.usages) && left > noise; i++ {
			if u := b.usages[i]; u.Covers&(1<<k) != 0 && u.Price > 0 && b.stock.usable.Test(uint(i)) {
				rate = max(rate, u.Price/max(u.Draw(b.snap.Commitments[k]), noise))
			}
		}
		price += left * rate
	}
	return price
}

// thriftiest runs the search for each way of spending that may matter, and returns the outcome
// that is best by the true bill.
func (o *outcome) thriftiest(search func(start *outcome) *outcome) *outcome {
	if o.board.credit() == 0 {
		return search(o)
	}
	var best *outcome
	paidFor := false
	for _, way := range []spending{fillUp, overfill, atList} {
		if way == overfill && paidFor {
			continue
		}
		start := *o
		start.board = o.board.fork()
		start.board.spending = way
		found := search(&start)
		if found.board.spending = fillUp; best == nil || found.beats(best) {
			best = found
		}
		bought := best.freshNodes()[len(o.board.spots)-len(o.board.nodes):]
		covered, _ := o.board.coverBetween(o.board.tally, best.board.tally)
		paidFor = lo.Sum(best.left) == 0 && covered+noise >= lo.SumBy(bought, func(n *freshNode) float64 { return n.offering.Price })
		// No commitment pays for disks, so fewer nodes could still be cheaper.
		if paidFor && len(bought) <= 1 {
			break
		}
	}
	return best
}

// prepay makes a limit of what is left of each commitment, and gives each node that it would pay
// for a twin which draws on that limit. Every rung of a ladder is then preceded by its twins: first
// for the items that cannot run on spot, since those gain the most, and then for all.
func (s *shelf) prepay(problem *packer.Problem, b *board) {
	if b.spending == atList || s.usages == nil {
		return
	}
	originals := len(s.nodes)
	// origins holds the original of each twin, and spans where each commitment's twins lie.
	var origins []int
	var spans [][2]int
	for k, left := range b.tally.Apply(s.snap.Commitments).Left {
		if left <= noise {
			continue
		}
		draws := lo.Map(s.nodes[:originals], func(n *freshNode, _ int) int64 {
			// What is set aside has a rung of its own.
			if u := s.usageOf(n.offering); u.Covers&(1<<k) != 0 && n.offering.Allotment == nil {
				return model.Millionths(u.Draw(s.snap.Commitments[k]))
			}
			return 0
		})
		room, first := model.Millionths(left), len(s.nodes)
		if b.spending == overfill {
			room += max(oneMore(problem, draws)-1, 0)
		}
		for i, amount := range draws {
			if amount > 0 && amount <= room {
				twin := problem.Offers[i]
				twin.Draws = append(slices.Clip(twin.Draws), packer.Draw{Limit: len(problem.Limits), Amount: amount})
				problem.Offers, s.nodes, origins = append(problem.Offers, twin), append(s.nodes, s.nodes[i]), append(origins, i)
			}
		}
		if len(s.nodes) > first {
			problem.Limits, spans = append(slices.Clip(problem.Limits), room), append(spans, [2]int{first, len(s.nodes)})
		}
	}
	if len(spans) > 0 {
		s.addTwinRungs(problem, origins, spans)
	}
}

// oneMore is the least draw that buys a node for any one of the items that can have one.
func oneMore(problem *packer.Problem, draws []int64) (enough int64) {
	for i := range problem.Items {
		item, least := &problem.Items[i], int64(0)
		for offer, amount := range draws {
			if amount > 0 && (least == 0 || amount < least) && item.Rides.Test(uint(offer)) && within(item.Size, problem.Offers[offer].Room) {
				least = amount
			}
		}
		enough = max(enough, least)
	}
	return enough
}

func (s *shelf) addTwinRungs(problem *packer.Problem, origins []int, spans [][2]int) {
	originals := len(s.nodes) - len(origins)
	twinsIn := func(set *bitset.BitSet, span [2]int) *bitset.BitSet {
		twins := bitset.New(uint(len(s.nodes)))
		for twin := span[0]; twin < span[1]; twin++ {
			twins.SetTo(uint(twin), set.Test(uint(origins[twin-originals])))
		}
		return twins
	}
	spot := bitset.New(uint(originals))
	for i, n := range s.nodes[:originals] {
		spot.SetTo(uint(i), n.offering.CapacityType == v1.CapacityTypeSpot)
	}
	steps := map[*bitset.BitSet][]*bitset.BitSet{nil: make([]*bitset.BitSet, 2*len(spans)+1)}
	rides, groups := map[*bitset.BitSet]*bitset.BitSet{}, map[*int32][]int32{}
	for i := range problem.Items {
		item := &problem.Items[i]
		item.Ladder = lo.FlatMap(item.Ladder, func(rung *bitset.BitSet, _ int) []*bitset.BitSet {
			if steps[rung] == nil {
				twins := lo.Map(spans, func(span [2]int, _ int) *bitset.BitSet {
					set := twinsIn(rung, span)
					return lo.Ternary(set.Any(), set, nil)
				})
				firstCall := lo.Ternary(rung.IntersectionCardinality(spot) == 0, twins, make([]*bitset.BitSet, len(spans)))
				steps[rung] = slices.Concat(firstCall, twins, []*bitset.BitSet{rung})
			}
			return steps[rung]
		})
		if rides[item.Rides] == nil {
			rides[item.Rides] = item.Rides.Union(twinsIn(item.Rides, [2]int{originals, len(s.nodes)}))
		}
		item.Rides = rides[item.Rides]
		if quota := item.Quota; quota != nil {
			if groups[&quota.Group[0]] == nil {
				groups[&quota.Group[0]] = slices.Concat(quota.Group, lo.Map(origins, func(origin, _ int) int32 { return quota.Group[origin] }))
			}
			quota.Group = groups[&quota.Group[0]]
		}
	}
}

// cover notes what the commitments pay of the node, as the next to join the tally, and returns the tally after it.
func (p *problem) cover(n *NewNode, o *offering, tally cost.Tally) cost.Tally {
	after := tally.Plus(p.usageOf(o), 1)
	n.Covered, _ = p.coverBetween(tally, after)
	return after
}

// Covered is how much of the nodes' price, and of their rank, would still be paid if they went.
func (w *WhatIf) Covered(nodes []*model.Node) (price, rank float64) {
	return w.coverBetween(w.without(nodes), w.base.tally)
}

// Credit is the hourly price of the nodes that the commitments have room for.
func (w *WhatIf) Credit() float64 { return w.base.credit() }

func (w *WhatIf) without(nodes []*model.Node) cost.Tally {
	tally := w.base.tally
	for _, node := range nodes {
		tally = tally.Plus(w.priceList.Usage(node), -1)
	}
	return tally
}

package provision

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// thriftiest runs the search for each way of spending that may matter, and returns the outcome
// that is best by the true bill.
func (o *Outcome) thriftiest(search func(start *Outcome) *Outcome) *Outcome {
	if o.State.UnusedCommitments() == 0 {
		return search(o)
	}
	var best *Outcome
	paidFor := false
	for _, way := range []fit.Spending{fit.FillUp, fit.Overfill, fit.AtList} {
		if way == fit.Overfill && paidFor {
			continue
		}
		start := *o
		start.State = o.State.Fork()
		start.State.Spending = way
		found := search(&start)
		if found.State.Spending = fit.FillUp; best == nil || found.beats(best) {
			best = found
		}
		bought := best.NewNodes()[len(o.State.Nodes)-len(o.State.Existing):]
		covered, _ := o.State.CoverBetween(o.State.Tally, best.State.Tally)
		paidFor = lo.Sum(best.Left) == 0 && covered+fit.PriceEpsilon >= lo.SumBy(bought, func(n *fit.NewNode) float64 { return n.Offering.Price })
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
func (s *shelf) prepay(problem *packer.Problem, b *fit.State) {
	if b.Spending == fit.AtList || s.Usages == nil {
		return
	}
	originals := len(s.nodes)
	// origins holds the original of each twin, and spans where each commitment's twins lie.
	var origins []int
	var spans [][2]int
	for k, left := range b.Tally.Apply(s.Snapshot.Commitments).Left {
		if left <= fit.PriceEpsilon {
			continue
		}
		draws := lo.Map(s.nodes[:originals], func(n *fit.NewNode, _ int) int64 {
			// What is set aside has a rung of its own.
			if u := s.UsageOf(n.Offering); u.Covers&(1<<k) != 0 && n.Offering.Allotment == nil {
				return model.Millionths(u.Draw(s.Snapshot.Commitments[k]))
			}
			return 0
		})
		room, first := model.Millionths(left), len(s.nodes)
		if b.Spending == fit.Overfill {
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
			if amount > 0 && (least == 0 || amount < least) && item.Accepts.Test(uint(offer)) && vector.Fits(item.Size, problem.Offers[offer].Room) {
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
		spot.SetTo(uint(i), n.Offering.CapacityType == v1.CapacityTypeSpot)
	}
	steps := map[*bitset.BitSet][]*bitset.BitSet{nil: make([]*bitset.BitSet, 2*len(spans)+1)}
	rides, groups := map[*bitset.BitSet]*bitset.BitSet{}, map[*int32][]int32{}
	for i := range problem.Items {
		item := &problem.Items[i]
		item.Tiers = lo.FlatMap(item.Tiers, func(rung *bitset.BitSet, _ int) []*bitset.BitSet {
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
		if rides[item.Accepts] == nil {
			rides[item.Accepts] = item.Accepts.Union(twinsIn(item.Accepts, [2]int{originals, len(s.nodes)}))
		}
		item.Accepts = rides[item.Accepts]
		if quota := item.Quota; quota != nil {
			if groups[&quota.Group[0]] == nil {
				groups[&quota.Group[0]] = slices.Concat(quota.Group, lo.Map(origins, func(origin, _ int) int32 { return quota.Group[origin] }))
			}
			quota.Group = groups[&quota.Group[0]]
		}
	}
}

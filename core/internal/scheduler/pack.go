package scheduler

import (
	"context"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// pack buys nodes for the draft's lots, and returns every placement in the order drafted.
func (d *draft) pack(ctx context.Context) []placement {
	lots := lo.Filter(d.lots, func(l *lot, _ int) bool { return l.count > 0 })
	if len(lots) > 0 {
		s := newShelf(d.problem, !d.tactic.plain)
		problem := s.problemFor(lots)
		problem.Limits, problem.Seed, problem.Effort = d.limits, d.tactic.seed, d.tactic.effort
		s.prepay(problem, d.board)
		bins := packer.Pack(ctx, problem)
		d.balanceZones(s, problem, bins)
		for _, bin := range bins {
			node := *s.nodes[bin.Offer]
			for _, load := range bin.Loads {
				for _, m := range lots[load.Item].members {
					m.nodes = append(m.nodes, placement{variant: m.variant, fresh: &node, count: load.Count * m.perBundle})
				}
			}
		}
	}

	var placements []placement
	for _, s := range d.steps {
		if s.member == nil {
			placements = append(placements, s.placement)
			continue
		}
		for wanted := s.count; wanted > 0 && len(s.member.nodes) > 0; {
			next := &s.member.nodes[0]
			part := *next
			part.count = min(wanted, next.count)
			placements, wanted = append(placements, part), wanted-part.count
			if next.count -= part.count; next.count == 0 {
				s.member.nodes = s.member.nodes[1:]
			}
		}
	}
	return placements
}

func (s *shelf) problemFor(lots []*lot) *packer.Problem {
	problem := &packer.Problem{Tags: len(s.topology.counters), Items: make([]packer.Item, len(lots))}
	ladders := make([][]fitKey, len(lots))
	for i, l := range lots {
		problem.Items[i] = itemOf(l.members, l.count)
		size := problem.Items[i].Size
		for _, rung := range s.ladder(l.members[0].group, l.offerings, size) {
			ladders[i] = append(ladders[i], fitKey{rung, s.stockUp(rung, size)})
		}
		if s.policy.RelaxMinValues && s.stock.and(l.offerings, s.demanding) != s.stock.none {
			ladders[i] = append(ladders[i], fitKey{l.offerings, bare})
		}
	}

	// Pods that cannot have variety go first, so that the others fill up their nodes.
	narrow := func(ladder []fitKey) bool {
		return len(ladder) > 0 && s.narrow(ladder[0].offerings, ladder[0].strictness)
	}
	waits := s.waits(ladders)
	anyNarrow, groups := slices.ContainsFunc(ladders, narrow), map[*axis][]int32{}
	for i, l := range lots {
		item := &problem.Items[i]
		item.Ladder = make([]*bitset.BitSet, waits[i])
		if anyNarrow && !narrow(ladders[i]) && s.stock.and(l.offerings, s.demanding) != s.stock.none {
			item.Ladder = append(item.Ladder, nil)
		}
		for _, rung := range ladders[i] {
			item.Ladder = append(item.Ladder, s.fit(rung.offerings, rung.strictness))
		}
		item.Rides = s.fit(l.offerings, lo.Ternary(s.policy.RelaxMinValues, bare, minValuesMet))
		if l.axis != nil {
			if groups[l.axis] == nil {
				groups[l.axis] = lo.Map(s.nodes, func(n *freshNode, _ int) int32 { return l.axis.ofOffering[n.offering.index] + 1 })
			}
			item.Quota = &packer.Quota{Group: groups[l.axis], Max: l.quota}
		}
	}
	problem.Offers = lo.Map(s.nodes, func(n *freshNode, _ int) packer.Offer {
		return packer.Offer{Price: n.offering.rank, Room: n.room, Draws: n.draws}
	})
	return problem
}

// waits returns how many rungs each lot sits out. Weight chooses among nodes to buy, and does
// not beat room on one that is bought anyway. So a lot waits for those that start on a lighter
// pool whose nodes it could share.
func (s *shelf) waits(ladders [][]fitKey) []int {
	tierOf := func(rung fitKey) int {
		return slices.IndexFunc(s.tiers, func(tier mask) bool { return s.stock.and(tier, rung.offerings) != s.stock.none })
	}
	started := map[int]bool{}
	for _, ladder := range ladders {
		if len(ladder) > 0 {
			started[tierOf(ladder[0])] = true
		}
	}
	return lo.Map(ladders, func(ladder []fitKey, _ int) int {
		return len(lo.Uniq(lo.FilterMap(ladder, func(rung fitKey, _ int) (int, bool) {
			return tierOf(rung), started[tierOf(rung)] && tierOf(rung) > tierOf(ladder[0])
		})))
	})
}

// itemOf states a bundle for the packer. Rules on the hostname become ceilings on tags.
func itemOf(members []*member, count int) packer.Item {
	item := packer.Item{Count: count, Size: make([]int64, len(members[0].group.size)), Priority: members[0].group.class.Priority}
	tagged := func(c *counter) bool { return c.axis == nil && c.kind != attract }
	fed := func(c *counter) int {
		return slices.IndexFunc(item.Feeds, func(t packer.Tag) bool { return t.ID == c.id })
	}
	for _, m := range members {
		addTimes(item.Size, m.group.fullSize, m.perBundle)
		for _, c := range m.group.feeds {
			// A mirror says nothing that its holders' own ceilings do not.
			if !tagged(c) || c.mirror {
				continue
			}
			if fed(c) < 0 {
				item.Feeds = append(item.Feeds, packer.Tag{ID: c.id})
			}
			item.Feeds[fed(c)].Amount += m.perBundle
		}
	}
	for _, m := range members {
		for _, r := range m.rules {
			if !tagged(r.counter) || r.counter.mirror {
				continue
			}
			ceiling := packer.Tag{ID: r.counter.id}
			if r.kind == spread {
				ceiling.Amount = max(r.maxSkew-len(r.counter.daemons), 0)
			}
			// The draft has admitted the bundle's own pods.
			if i := fed(r.counter); i >= 0 {
				ceiling.Amount = max(ceiling.Amount, item.Feeds[i].Amount)
			}
			item.Ceilings = append(item.Ceilings, ceiling)
		}
	}
	return item
}

// boundProblem asks what the pods on new nodes cost at least, given only their hard constraints.
func (p *problem) boundProblem(placements []placement) *packer.Problem {
	counts := make([]int, len(p.groups))
	for _, placed := range placements {
		if placed.fresh != nil {
			counts[placed.group.index] += placed.count
		}
	}
	problem := &packer.Problem{Tags: len(p.topology.counters)}
	for _, g := range p.groups {
		if counts[g.index] > 0 {
			item := itemOf([]*member{{variant: p.variant(g, nil), perBundle: 1}}, counts[g.index])
			item.Size, item.Ladder = g.size, []*bitset.BitSet{p.stock.and(g.scope.offerings, p.stock.usable)}
			problem.Items = append(problem.Items, item)
		}
	}
	problem.Offers = lo.Map(p.stock.offerings, func(o *offering, _ int) packer.Offer { return packer.Offer{Price: o.price(), Room: o.room} })
	return problem
}

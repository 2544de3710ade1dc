package provision

import (
	"context"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// pack buys nodes for the draft's lots, and returns every placement in the order drafted.
func (d *draft) pack(ctx context.Context) []fit.Placement {
	lots := lo.Filter(d.lots, func(l *lot, _ int) bool { return l.count > 0 })
	if len(lots) > 0 {
		s := newShelf(d.Problem, !d.tactic.plain)
		problem := s.problemFor(lots)
		problem.Limits, problem.Seed, problem.Effort = d.LimitsLeft, d.tactic.seed, d.tactic.effort
		s.prepay(problem, d.State)
		bins := packer.Pack(ctx, problem)
		d.balanceZones(s, problem, bins)
		for _, bin := range bins {
			node := *s.nodes[bin.Offer]
			for _, load := range bin.Loads {
				for _, m := range lots[load.Item].members {
					m.nodes = append(m.nodes, fit.Placement{Constraints: m.Constraints, New: &node, Count: load.Count * m.perBundle})
				}
			}
		}
	}

	var placements []fit.Placement
	for _, s := range d.steps {
		if s.member == nil {
			placements = append(placements, s.Placement)
			continue
		}
		for wanted := s.Count; wanted > 0 && len(s.member.nodes) > 0; {
			next := &s.member.nodes[0]
			part := *next
			part.Count = min(wanted, next.Count)
			placements, wanted = append(placements, part), wanted-part.Count
			if next.Count -= part.Count; next.Count == 0 {
				s.member.nodes = s.member.nodes[1:]
			}
		}
	}
	return placements
}

func (s *shelf) problemFor(lots []*lot) *packer.Problem {
	problem := &packer.Problem{Tags: len(s.Topology.Counters), Items: make([]packer.Item, len(lots))}
	ladders := make([][]fitKey, len(lots))
	for i, l := range lots {
		problem.Items[i] = itemOf(l.members, l.count)
		size := problem.Items[i].Size
		for _, rung := range s.FallbackTiers(l.members[0].Group, l.offerings, size) {
			ladders[i] = append(ladders[i], fitKey{rung, s.stockUp(rung, size)})
		}
		if s.Policy.RelaxMinValues && s.Offerings.And(l.offerings, s.demanding) != s.Offerings.None {
			ladders[i] = append(ladders[i], fitKey{l.offerings, bare})
		}
	}

	// Pods that cannot have variety go first, so that the others fill up their nodes.
	narrow := func(ladder []fitKey) bool {
		return len(ladder) > 0 && s.narrow(ladder[0].offerings, ladder[0].strictness)
	}
	waits := s.waits(ladders)
	anyNarrow, groups := slices.ContainsFunc(ladders, narrow), map[*fit.TopologyKey][]int32{}
	for i, l := range lots {
		item := &problem.Items[i]
		item.Tiers = make([]*bitset.BitSet, waits[i])
		if anyNarrow && !narrow(ladders[i]) && s.Offerings.And(l.offerings, s.demanding) != s.Offerings.None {
			item.Tiers = append(item.Tiers, nil)
		}
		for _, rung := range ladders[i] {
			item.Tiers = append(item.Tiers, s.fit(rung.offerings, rung.strictness))
		}
		item.Accepts = s.fit(l.offerings, lo.Ternary(s.Policy.RelaxMinValues, bare, minValuesMet))
		if l.axis != nil {
			if groups[l.axis] == nil {
				groups[l.axis] = lo.Map(s.nodes, func(n *fit.NewNode, _ int) int32 { return l.axis.DomainOfOffering[n.Offering.Index] + 1 })
			}
			item.Quota = &packer.Quota{Group: groups[l.axis], Max: l.quota}
		}
	}
	problem.Offers = lo.Map(s.nodes, func(n *fit.NewNode, _ int) packer.Offer {
		return packer.Offer{Price: n.Offering.Rank, Room: n.Room, Draws: n.Draws}
	})
	return problem
}

// waits returns how many rungs each lot sits out. Weight chooses among nodes to buy, and does
// not beat room on one that is bought anyway. So a lot waits for those that start on a lighter
// pool whose nodes it could share.
func (s *shelf) waits(ladders [][]fitKey) []int {
	tierOf := func(rung fitKey) int {
		return slices.IndexFunc(s.WeightTiers, func(tier offering.Set) bool { return s.Offerings.And(tier, rung.offerings) != s.Offerings.None })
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
	item := packer.Item{Count: count, Size: make([]int64, len(members[0].Group.Size)), Priority: members[0].Group.Class.Priority}
	tagged := func(c *fit.Counter) bool { return c.TopologyKey == nil && c.Kind != fit.Affinity }
	fed := func(c *fit.Counter) int {
		return slices.IndexFunc(item.Feeds, func(t packer.Tag) bool { return t.ID == c.ID })
	}
	for _, m := range members {
		vector.AddTimes(item.Size, m.Group.FullSize, m.perBundle)
		for _, c := range m.Group.CountedBy {
			// A mirror says nothing that its holders' own ceilings do not.
			if !tagged(c) || c.ExistingAntiAffinity {
				continue
			}
			if fed(c) < 0 {
				item.Feeds = append(item.Feeds, packer.Tag{ID: c.ID})
			}
			item.Feeds[fed(c)].Amount += m.perBundle
		}
	}
	for _, m := range members {
		for _, r := range m.Rules {
			if !tagged(r.Counter) || r.Counter.ExistingAntiAffinity {
				continue
			}
			ceiling := packer.Tag{ID: r.Counter.ID}
			if r.Kind == fit.Spread {
				ceiling.Amount = max(r.MaxSkew-len(r.Counter.Daemons), 0)
			}
			// The draft has admitted the bundle's own pods.
			if i := fed(r.Counter); i >= 0 {
				ceiling.Amount = max(ceiling.Amount, item.Feeds[i].Amount)
			}
			item.Ceilings = append(item.Ceilings, ceiling)
		}
	}
	return item
}

package scheduler

import (
	"encoding/binary"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"
)

// variant is a group with some of its wishes made hard.
type variant struct {
	Filter
	// givenUp counts the wishes left out.
	givenUp int
	// axes are the topology keys on which its place matters to some pending pod.
	axes []*axis
}

func (p *problem) variant(g *group, kept []wish) *variant {
	v := &variant{Filter: Filter{group: g, scope: g.scope, rules: slices.Clip(g.rules)}, givenUp: len(g.wishes) - len(kept)}
	for _, w := range kept {
		v.scope, v.rules = p.scopes.and(v.scope, w.scope), append(v.rules, w.rules...)
	}
	for _, c := range v.counters() {
		if c.axis != nil && !slices.Contains(v.axes, c.axis) {
			v.axes = append(v.axes, c.axis)
		}
	}
	return v
}

// counters returns those that the variant reads or feeds.
func (v *variant) counters() []*counter {
	counters := slices.Clone(v.group.feeds)
	for _, r := range v.rules {
		counters = append(counters, r.counter)
	}
	return counters
}

// launchable returns the offerings on which the variant's pods could run beside the daemons.
func (p *problem) launchable(v *variant, buyable mask) mask {
	m := p.stock.and(v.scope.offerings, buyable)
	for _, r := range v.rules {
		if len(r.counter.daemons) == 0 {
			continue
		}
		switch running := p.running(r.counter); {
		case r.kind == repel:
			m = p.stock.without(m, running)
		case r.kind == attract && p.stock.and(m, running) != p.stock.none:
			m = p.stock.and(m, running)
		}
	}
	return m
}

// running returns the offerings with a daemon that feeds the counter.
func (p *problem) running(c *counter) mask {
	m := p.stock.none
	for _, d := range c.daemons {
		m = p.stock.or(m, d.scope.offerings)
	}
	return m
}

// metByDaemons reports whether every one of the offerings brings a pod that the rule wants.
func (p *problem) metByDaemons(r *rule, m mask) bool {
	return r.kind == attract && len(r.counter.daemons) > 0 && p.running(r.counter).IsSuperSet(m)
}

// cell is the offerings that share a domain on each of some axes.
type cell struct {
	domains   []int32
	offerings mask
}

type cellsKey struct {
	offerings mask
	axes      string
}

// cellsOf splits the offerings by their domains.
func (p *problem) cellsOf(m mask, axes []*axis) []cell {
	if len(axes) == 0 {
		return []cell{{offerings: m}}
	}
	key := cellsKey{m, keyOfDomains(lo.Map(axes, func(a *axis, _ int) int32 { return int32(a.id) }))}
	if known, ok := p.cells[key]; ok {
		return known
	}
	var cells []cell
	index, domains := map[string]int{}, make([]int32, len(axes))
	for i := range m.EachSet() {
		for k, a := range axes {
			domains[k] = a.ofOffering[i]
		}
		at, known := index[keyOfDomains(domains)]
		if !known {
			at = len(cells)
			index[keyOfDomains(domains)] = at
			cells = append(cells, cell{slices.Clone(domains), bitset.New(m.Len())})
		}
		cells[at].offerings.Set(i)
	}
	for i := range cells {
		cells[i].offerings = p.stock.intern(cells[i].offerings)
	}
	p.cells[key] = cells
	return cells
}

func keyOfDomains(domains []int32) string {
	key := make([]byte, 0, 16)
	for _, domain := range domains {
		key = binary.AppendVarint(key, int64(domain))
	}
	return string(key)
}

// ladder splits the offerings into the sets to try in turn: by the group's affinity terms in
// the order written, and within each by pool weight. Only sets that hold size are kept.
func (p *problem) ladder(g *group, m mask, size []int64) []mask {
	var rungs []mask
	for _, term := range lo.Ternary(len(g.terms) > 0, g.terms, []*scope{p.scopes.everything}) {
		for _, tier := range p.tiers {
			if rung := p.stock.and(p.stock.and(m, term.offerings), tier); !slices.Contains(rungs, rung) && p.stock.holds(rung, size) {
				rungs = append(rungs, rung)
			}
		}
	}
	return rungs
}

// standing is how far down the group's ladder the offering is.
func (p *problem) standing(g *group, o *offering) int {
	term := slices.IndexFunc(g.terms, func(s *scope) bool { return s.offerings.Test(uint(o.index)) })
	return max(term, 0)*len(p.tiers) + slices.IndexFunc(p.tiers, func(m mask) bool { return m.Test(uint(o.index)) })
}

// topStanding is the best standing of any node that holds one of the variant's pods. There must be one.
func (p *problem) topStanding(v *variant) int {
	g := v.group
	return p.standing(g, p.stock.cheapest(p.ladder(g, p.stock.and(v.scope.offerings, p.stock.usable), g.size)[0], g.size))
}

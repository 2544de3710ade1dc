package packer

import "slices"

// bin is a bought offer. It does not change once made, so solutions can share it.
type bin struct {
	offer *offer
	loads []load
	value float64
}

type load struct {
	item  *item
	count int
}

// waste is what the bin costs beyond the value of its load.
func (b *bin) waste() float64 { return b.offer.price - b.value }

// book takes the bin's draws from the ledger, or with sign -1 returns them.
func (b *bin) book(ledger []int64, sign int64) {
	for _, draw := range b.offer.draws {
		ledger[draw.Limit] -= sign * draw.Amount
	}
	for _, l := range b.loads {
		if l.item.quota != nil {
			ledger[l.item.quotaSlot(b.offer)] -= sign * int64(l.count)
		}
	}
}

// pile is the items that are waiting for a bin.
type pile struct {
	// lots are in the stage's order, so each shape's are together.
	lots []lot
	// starts holds the index of each shape's first lot, and then len(lots).
	starts []int
	// limited are the lots with a per-bin limit, those that need most bins first.
	limited []int
	total   []float64
	value   float64
	count   int
	// signatures are equal for markets that every lot treats alike.
	signatures []uint64

	needs   []float64 // by tag
	fitSeen []bool
}

type lot struct {
	*item
	left int
	// taken is how many are in the bin being filled.
	taken int
	// appeal is the value that a fill maximizes, leaning towards items that are hard to place.
	appeal float64
	// need is how many bins its per-bin limit demands, with the lots that share the limit.
	need float64
}

// gather replaces the pile with the loads, which it reorders.
func (p *pile) gather(loads []load) {
	slices.SortFunc(loads, func(a, b load) int { return a.item.index - b.item.index })
	p.lots = p.lots[:0]
	for _, l := range loads {
		if last := len(p.lots) - 1; last >= 0 && p.lots[last].item == l.item {
			p.lots[last].left += l.count
		} else {
			p.lots = append(p.lots, lot{item: l.item, left: l.count})
		}
	}
}

// survey drops the lots that are used up, and sums the rest.
func (p *pile) survey(s *stage) {
	p.lots = slices.DeleteFunc(p.lots, func(l lot) bool { return l.left == 0 })
	p.starts, p.limited, p.value, p.count = p.starts[:0], p.limited[:0], 0, 0
	p.total, p.signatures = resized(p.total, s.dims), resized(p.signatures, len(s.markets))
	p.needs, p.fitSeen = resized(p.needs, s.problem.Tags), resized(p.fitSeen, len(s.fits))
	clear(p.total)
	clear(p.signatures)
	clear(p.fitSeen)
	quotas := false
	for i := range p.lots {
		l := &p.lots[i]
		if i == 0 || l.shape != p.lots[i-1].shape {
			p.starts = append(p.starts, i)
		}
		addScaled(p.total, l.size, float64(l.left))
		p.value, p.count = p.value+l.value*float64(l.left), p.count+l.left
		if l.perBin > 0 {
			p.limited = append(p.limited, i)
			p.needs[l.limiter] += binsNeeded(l.item, l.left)
		}
		quotas = quotas || l.quota != nil
		if !p.fitSeen[l.fitID] {
			p.fitSeen[l.fitID] = true
			p.sign(s, func(o *offer) uint64 { return when(l.accepts(o), mix(uint64(l.fitID))) })
		}
	}
	if quotas {
		p.sign(s, func(o *offer) uint64 { return mix(^uint64(o.id)) })
	}
	p.starts = append(p.starts, len(p.lots))
	for _, i := range p.limited {
		p.lots[i].need = p.needs[p.lots[i].limiter]
	}
	for _, i := range p.limited {
		p.needs[p.lots[i].limiter] = 0
	}
	slices.SortFunc(p.limited, func(a, b int) int {
		if p.lots[a].need != p.lots[b].need {
			return descending(p.lots[a].need, p.lots[b].need)
		}
		return a - b
	})
}

func (p *pile) sign(s *stage, key func(*offer) uint64) {
	for market, o := range s.markets {
		p.signatures[market] += key(o)
	}
}

// binsNeeded is the least number of bins that per-bin limits allow.
func (p *pile) binsNeeded() float64 {
	if len(p.limited) == 0 {
		return 0
	}
	return p.lots[p.limited[0]].need
}

func when(condition bool, key uint64) uint64 {
	if condition {
		return key
	}
	return 0
}

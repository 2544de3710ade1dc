package packer

// endgame is the share of the free room above which one item matters enough to search for
// the best set, and not just take the best next one.
const endgame = 0.15

// filler loads one offer from a pile.
type filler struct {
	room
	pile   *pile
	ledger []int64
	// While picky is positive, only items worth that part of the room they take are loaded.
	// The rest are cheaper on another kind of bin.
	picky float64
	// picks are the lots with some taken.
	picks []int
	// cursors point to each shape's first lot that may still fit.
	cursors    []int
	inverse    []float64
	knapsack   knapsack
	candidates []candidate
	steps      int
}

func (f *filler) begin(o *offer) {
	f.release()
	f.reset(o)
}

// release gives back what the last fill took.
func (f *filler) release() {
	for _, i := range f.picks {
		f.pile.lots[i].taken = 0
	}
	f.picks = f.picks[:0]
}

// available reports how many more of the lot the bin can take.
func (f *filler) available(l *lot) int {
	n := f.copies(l.item, l.left-l.taken)
	if n > 0 && l.quota != nil {
		n = max(min(n, int(f.ledger[l.quotaSlot(f.offer)])-l.taken), 0)
	}
	return n
}

// take loads up to limit of the lot, and reports how many.
func (f *filler) take(i, limit int) int {
	l := &f.pile.lots[i]
	n := min(limit, f.available(l))
	if n > 0 {
		if l.taken == 0 {
			f.picks = append(f.picks, i)
		}
		l.taken += n
		f.add(l.item, n)
	}
	f.steps += 2
	return n
}

func (f *filler) suits(l *lot) bool {
	return f.picky == 0 || l.value >= f.picky*dot(f.offer.rates, l.size)
}

// takeLimited loads the lots with a per-bin limit, since each bin that goes without one may
// cost a bin later. Those that need most of the bins still to come are urgent. Those that need
// at least the share urgency of them are taken if they suit, until the bin is half full.
func (f *filler) takeLimited(binsToCome, urgency float64) {
	for _, i := range f.pile.limited {
		l := &f.pile.lots[i]
		urgent := l.need >= max(urgency, 0.7)*binsToCome
		if !urgent && (l.need < urgency*binsToCome || 2*dot(f.offer.rates, f.free) < dot(f.offer.rates, f.offer.room)) {
			return
		}
		if urgent || f.suits(l) {
			f.take(i, unbounded)
		}
	}
}

// fill loads the rest of the bin, keeping what is left of its resources in balance.
func (f *filler) fill(searchBudget int) {
	p := f.pile
	f.cursors, f.inverse = append(f.cursors[:0], p.starts[:len(p.starts)-1]...), resized(f.inverse, len(f.free))
	for searched := false; ; {
		invert(f.inverse, f.free)
		best, bestScore, bestShare := -1, 0.0, 0.0
		for shape := range f.cursors {
			if l := f.head(shape); l != nil {
				if share := largestShare(l.size, f.inverse); l.appeal > bestScore*share {
					best, bestScore, bestShare = shape, l.appeal/share, share
				}
			}
		}
		f.steps += len(f.cursors)
		switch {
		case best < 0 && f.picky == 0:
			return
		case best < 0:
			f.picky, searched = 0, false
			copy(f.cursors, p.starts)
		case bestShare > endgame && !searched:
			searched = true
			f.finish(searchBudget)
		default:
			f.takeShape(best, batch(bestShare))
		}
	}
}

// head returns the shape's first lot that still fits. Room only shrinks, so a lot that is
// passed over once is never looked at again.
func (f *filler) head(shape int) *lot {
	end := f.pile.starts[shape+1]
	for i := f.cursors[shape]; i < end; i++ {
		l := &f.pile.lots[i]
		if l.taken < l.left && l.accepts(f.offer) && within(l.size, f.free) && f.suits(l) &&
			(!l.tagged && l.quota == nil || f.available(l) > 0) {
			f.steps += (i - f.cursors[shape]) / 2
			f.cursors[shape] = i
			return l
		}
	}
	f.steps += (end - f.cursors[shape]) / 2
	f.cursors[shape] = end
	return nil
}

func (f *filler) takeShape(shape, n int) {
	for n > 0 && f.head(shape) != nil {
		n -= f.take(f.cursors[shape], n)
	}
}

// finish searches for the best way to use the remaining room, letting each shape's first lot
// stand for the shape.
func (f *filler) finish(budget int) {
	f.candidates = f.candidates[:0]
	for shape, from := range f.cursors {
		end := f.pile.starts[shape+1]
		if from == end {
			continue
		}
		first := &f.pile.lots[from]
		most, have := copiesWithin(first.size, f.free, unbounded), 0
		for i := from; i < end && have < most; i++ {
			if l := &f.pile.lots[i]; f.suits(l) {
				have += f.available(l)
			}
			f.steps++
		}
		f.candidates = append(f.candidates, candidate{size: first.size, value: first.appeal, most: float64(min(most, have)), ref: shape})
	}
	f.knapsack.solve(f.candidates, f.free, f.offer.rates, budget)
	for _, c := range f.candidates {
		f.takeShape(c.ref, int(c.count))
	}
}

// appeal sums the appeal of the load.
func (f *filler) appeal() (sum float64) {
	for _, i := range f.picks {
		l := &f.pile.lots[i]
		sum += l.appeal * float64(l.taken)
	}
	return sum
}

// pick is a number of copies from one lot.
type pick struct{ lot, count int }

func (f *filler) save(out []pick) []pick {
	for _, i := range f.picks {
		out = append(out, pick{i, f.pile.lots[i].taken})
	}
	return out
}

func (p *pile) newBin(o *offer, picks []pick) *bin {
	b := &bin{offer: o, loads: make([]load, len(picks))}
	for i, chosen := range picks {
		it := p.lots[chosen.lot].item
		b.loads[i] = load{it, chosen.count}
		b.value += it.value * float64(chosen.count)
	}
	return b
}

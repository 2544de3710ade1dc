package packer

import (
	"math"
	"math/rand/v2"
	"slices"
)

// likeness is the bonus for an offer whose room has the proportions of the pile.
const likeness = 0.01

// style is one way to build bins. No style suits every pile, so the search varies it.
type style struct {
	// tries is how many offers are filled for each bin that is bought.
	tries int
	// search is the knapsack's budget for each fill.
	search int
	// evenness is how hard bins are kept to the size that per-bin limits call for, and
	// slack is how far above that size they may go freely.
	evenness, slack float64
	// urgency is the share of the remaining bins that an item must need to be loaded first.
	urgency float64
	// picky is where each fill's pickiness starts.
	picky float64
	// lean is the bonus for items that are large, or have few markets.
	lean float64
	// noise varies each item's appeal, and doubt the choice of the item that starts a bin.
	noise, doubt float64
	// whim varies each offer's score.
	whim float64
	// thrift is how much a draw on a limit counts beside the price.
	thrift float64
	// triage gives up on placing all, and values items by their worth.
	triage bool
}

// builder turns a pile into bins, one at a time. Each starts from the hardest item left, so
// that hard items are packed while there are still easy ones to fill up with.
type builder struct {
	stage  *stage
	random *rand.Rand
	style  style
	filler
	pile pile

	prospects []prospect
	seen      []uint64
	best      []pick
	// maxAppeal is the largest ratio of a lot's appeal to its value.
	maxAppeal float64
}

// prospect is an offer with the most that filling it could score.
type prospect struct {
	offer *offer
	// scale turns the appeal of a load into its score.
	scale, hope float64
}

func newBuilder(s *stage, seed, stream uint64) *builder {
	b := &builder{stage: s, random: rand.New(rand.NewPCG(seed, stream))}
	b.filler = filler{room: newRoom(s.problem.Tags, s.dims), pile: &b.pile}
	return b
}

func (b *builder) work() int { return b.steps + b.knapsack.steps }

// build packs the loads and books the bins in the ledger. It returns the loads that found no
// bin too. It gives up, with ok false, once the bins are sure to cost more than ceiling.
func (b *builder) build(loads []load, ledger []int64, st style, ceiling float64) (bins []*bin, missing []load, ok bool) {
	b.style, b.ledger = st, ledger
	b.pile.gather(loads)
	b.setAppeal()
	// At any point one last bin may take all the rest, for less than going on would cost.
	var closing *bin
	closeAt, closePrice, price := 0, math.Inf(1), 0.0
	for {
		b.pile.survey(b.stage)
		b.steps += 3 * len(b.pile.lots)
		if b.pile.count == 0 || price+b.pile.value*0.995 > min(ceiling, closePrice) {
			break
		}
		if len(missing) == 0 {
			if last := b.closeOut(closePrice - price); last != nil {
				closing, closeAt, closePrice = last, len(bins), price+last.offer.price
			}
		}
		anchor := b.anchor()
		o := b.choose(anchor)
		if o == nil {
			l := &b.pile.lots[anchor]
			missing, l.left = append(missing, load{l.item, l.left}), 0
			continue
		}
		next := b.pile.newBin(o, b.best)
		for range b.repeats(next) {
			next.book(ledger, 1)
			bins, price = append(bins, next), price+o.price
			for _, chosen := range b.best {
				b.pile.lots[chosen.lot].left -= chosen.count
			}
		}
	}
	if closing != nil && (closePrice <= price || b.pile.count > 0 || len(missing) > 0) {
		for _, undone := range bins[closeAt:] {
			undone.book(ledger, -1)
		}
		closing.book(ledger, 1)
		return append(bins[:closeAt], closing), nil, true
	}
	return bins, missing, b.pile.count == 0
}

func (b *builder) setAppeal() {
	st, top := b.style, 0.0
	for i := range b.pile.lots {
		top = max(top, b.pile.lots[i].value)
	}
	b.maxAppeal = 0
	noise := 0.0
	for i := range b.pile.lots {
		l := &b.pile.lots[i]
		if i == 0 || l.shape != b.pile.lots[i-1].shape {
			noise = st.noise * (b.random.Float64() - 0.5)
		}
		l.appeal = l.value * (1 + noise + st.lean*(2*l.narrowness+math.Sqrt(l.value/top)))
		if st.triage {
			l.appeal = l.worth * (1 + noise)
		}
		b.maxAppeal = max(b.maxAppeal, l.appeal/l.value)
	}
}

// anchor returns the lot that the next bin must take one of.
func (b *builder) anchor() (hardest int) {
	top := 0.0
	for i := range b.pile.lots {
		l := &b.pile.lots[i]
		hardness := l.value * (1 + 30*l.narrowness)
		if b.style.triage {
			hardness = l.worth * (1 + 0.5*l.cheapest/(l.cheapest+1e3*l.value))
		}
		if b.style.doubt > 0 {
			hardness *= 1 - b.style.doubt*b.random.Float64()
		}
		if hardness > top {
			hardest, top = i, hardness
		}
	}
	return hardest
}

// choose fills the most promising offers and returns the best, with its load in b.best.
func (b *builder) choose(anchor int) (chosen *offer) {
	b.listProspects(&b.pile.lots[anchor])
	b.seen = b.seen[:0]
	bestScore := 0.0
	for tried := 0; len(b.prospects) > 0 && (tried < b.style.tries || chosen == nil); {
		p := b.nextProspect()
		if p.hope <= bestScore {
			break
		}
		twin := b.pile.signatures[p.offer.market] + mix(uint64(p.offer.kind))
		if slices.Contains(b.seen, twin) {
			continue
		}
		b.begin(p.offer)
		if b.take(anchor, 1) == 0 {
			continue
		}
		b.seen, tried = append(b.seen, twin), tried+1
		b.picky = b.style.picky
		b.takeLimited(b.pile.value/p.offer.price, b.style.urgency)
		b.fill(b.style.search)
		if score := b.score() * p.scale; score > bestScore {
			chosen, bestScore, b.best = p.offer, score, b.save(b.best[:0])
		}
	}
	b.release()
	return chosen
}

// score is the load's plain value: leaning decides what goes into a bin, but not which bin wins.
func (b *builder) score() (sum float64) {
	if b.style.triage {
		return b.appeal()
	}
	for _, i := range b.picks {
		l := &b.pile.lots[i]
		sum += l.value * float64(l.taken)
	}
	return sum
}

func (b *builder) listProspects(anchor *lot) {
	p, st := &b.pile, b.style
	even := math.Inf(1)
	if need := p.binsNeeded(); need > 1 && st.evenness > 0 {
		even = max(st.slack*p.value/math.Ceil(need), anchor.cheapest)
	}
	b.prospects = b.prospects[:0]
	for _, o := range b.stage.offers {
		if !anchor.accepts(o) || !within(anchor.size, o.room) || !Affordable(o.draws, b.ledger) {
			continue
		}
		scale := 1 / (o.price + st.thrift*p.value*b.strain(o))
		if o.price > even {
			scale /= 1 + st.evenness*(1-even/o.price)
		}
		most, share := 0.0, 1.0
		for d, rate := range o.rates {
			most += rate * min(o.room[d], p.total[d])
			if p.total[d] > o.room[d] {
				share = min(share, o.room[d]/p.total[d])
			}
		}
		// Offers shaped like the pile keep the rest of it easy to pack.
		most = min(max(most, anchor.value), p.value)
		scale *= 1 + likeness*share*p.value/most
		if st.whim > 0 {
			scale *= 1 + st.whim*b.random.Float64()
		}
		if st.triage {
			most *= b.maxAppeal
		}
		b.prospects = append(b.prospects, prospect{offer: o, scale: scale, hope: most * scale})
	}
	b.steps += len(b.stage.offers)
}

// strain is the largest share of a remaining limit that the offer takes.
func (b *builder) strain(o *offer) (share float64) {
	for _, draw := range o.draws {
		share = max(share, float64(draw.Amount)/float64(max(b.ledger[draw.Limit], 1)))
	}
	return share
}

func (b *builder) nextProspect() prospect {
	top := 0
	for i := range b.prospects {
		if b.prospects[i].hope > b.prospects[top].hope {
			top = i
		}
	}
	b.steps += len(b.prospects) / 8
	p, last := b.prospects[top], len(b.prospects)-1
	b.prospects[top], b.prospects = b.prospects[last], b.prospects[:last]
	return p
}

// repeats is how often to buy the bin before choosing again: half as often as is possible.
func (b *builder) repeats(next *bin) int {
	n := unbounded
	for _, chosen := range b.best {
		l := &b.pile.lots[chosen.lot]
		if n = min(n, l.left/chosen.count); l.quota != nil {
			n = min(n, int(b.ledger[l.quotaSlot(next.offer)])/chosen.count)
		}
	}
	for _, draw := range next.offer.draws {
		n = int(min(int64(n), b.ledger[draw.Limit]/max(draw.Amount, 1)))
	}
	return max(n/2, 1)
}

// closeOut returns the cheapest single bin under that price that holds the whole pile, or nil.
func (b *builder) closeOut(under float64) *bin {
	p := &b.pile
	if p.binsNeeded() > 1 {
		return nil
	}
	defer b.release()
	b.seen = b.seen[:0]
	for _, o := range b.stage.offers {
		if o.price >= under {
			break
		}
		if !within(p.total, o.room) || !Affordable(o.draws, b.ledger) || slices.Contains(b.seen, p.signatures[o.market]) {
			continue
		}
		// The room is enough, so whatever else stands in the way does so in the whole market.
		b.seen = append(b.seen, p.signatures[o.market])
		b.begin(o)
		i := 0
		for i < len(p.lots) && b.take(i, unbounded) == p.lots[i].left {
			i++
		}
		if i == len(p.lots) {
			return p.newBin(o, b.save(nil))
		}
	}
	return nil
}

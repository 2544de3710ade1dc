package packer

import (
	"cmp"
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/packer/vec"
)

// stage is one tier of a problem, reduced to the offers worth buying.
type stage struct {
	problem    *Problem
	dims       int
	limitsLeft []int64
	draws      drawing
	// offers are sorted by price.
	offers []*offer
	// markets has one offer of each set that all items treat alike.
	markets []*offer
	// items are sorted by shape, and within a shape by how soon to pack them.
	items []*item
	fits  []*bitset.BitSet
	// offersIn has the offers of each of fits. With many pools, that is few of them.
	offersIn [][]*offer
	bound    float64
}

// drawing says whether a stage's offers draw on the limits.
type drawing bool

const keepDraws, ignoreDraws drawing = true, false

type offer struct {
	id     int
	price  float64
	room   []float64
	draws  []Draw
	market int
	// kind is the same for offers of equal price and room.
	kind int
	// rates price each resource, so that no item that fits is valued above its size at these rates.
	rates []float64
}

type item struct {
	id    int // in the problem
	index int // in the stage
	count int
	size  []float64
	worth float64
	// hasFallback is set if a later tier may take what a limit leaves out of this one.
	hasFallback bool

	fit   []uint64
	fitID int

	tagged   bool
	adds     []Tag
	ceilings []ceiling
	// perBin is the most that one bin holds because of tag limiter, or 0.
	perBin, limiter int
	quota           *Quota
	quotaAt         int

	shape int
	// value is what one copy costs in the best fractional fleet.
	value float64
	// cheapest is the least price of a bin that holds it.
	cheapest float64
	// narrowness is 0 for an item that goes anywhere, and nears 1 as its markets get fewer.
	narrowness float64
}

type ceiling struct {
	Tag
	// own is what a copy of the item itself adds to the tag.
	own int
}

func (it *item) accepts(o *offer) bool {
	word := o.id >> 6
	return word < len(it.fit) && it.fit[word]&(1<<(o.id&63)) != 0
}

func (it *item) quotaSlot(o *offer) int { return it.quotaAt + int(it.quota.Group[o.id]) }

func newOffer(problem *Problem, id int) *offer {
	o := &problem.Offers[id]
	return &offer{id: id, price: max(o.Price, minPrice), room: floats(o.Room), draws: o.Draws}
}

func (r *result) newItem(id int, fit *bitset.BitSet) *item {
	source := &r.problem.Items[id]
	it := &item{
		id: id, count: r.left[id], size: floats(source.Size), worth: r.worth[id],
		adds: source.Adds, tagged: len(source.Adds)+len(source.Ceilings) > 0,
		quota: source.Quota, quotaAt: r.quotaAt[id],
	}
	if fit != nil {
		it.fit = fit.Words()
	}
	for _, tag := range source.Ceilings {
		c := ceiling{Tag: tag}
		for _, add := range source.Adds {
			if add.ID == tag.ID {
				c.own += add.Amount
			}
		}
		if c.own > 0 && (it.perBin == 0 || c.Amount/c.own < it.perBin) {
			it.perBin, it.limiter = max(c.Amount/c.own, 1), c.ID
		}
		it.ceilings = append(it.ceilings, c)
	}
	return it
}

// newStage returns nil if no offer of the tier holds any item that is left.
func newStage(r *result, tier int, draws drawing) *stage {
	s := &stage{problem: r.problem, limitsLeft: r.limitsLeft, draws: draws}
	fitIDs := map[*bitset.BitSet]int{}
	for id, source := range r.problem.Items {
		if r.left[id] == 0 || tier >= len(source.Tiers) || source.Tiers[tier] == nil {
			continue
		}
		fit := source.Tiers[tier]
		if _, known := fitIDs[fit]; !known {
			fitIDs[fit] = len(s.fits)
			s.fits = append(s.fits, fit)
		}
		it := r.newItem(id, fit)
		it.fitID, s.dims = fitIDs[fit], len(it.size)
		s.items = append(s.items, it)
	}
	s.chooseOffers()
	s.offersIn = make([][]*offer, len(s.fits))
	for _, o := range s.offers {
		for i, fit := range s.fits {
			if fit.Test(uint(o.id)) {
				s.offersIn[i] = append(s.offersIn[i], o)
			}
		}
	}
	s.items = slices.DeleteFunc(s.items, func(it *item) bool {
		i := slices.IndexFunc(s.offersIn[it.fitID], func(o *offer) bool { return vec.Within(it.size, o.room) })
		if i >= 0 {
			it.cheapest = s.offersIn[it.fitID][i].price
		}
		return i < 0
	})
	if len(s.items) == 0 {
		return nil
	}
	return s
}

// chooseOffers groups the offers into markets, and keeps in each those that no other beats
// on price, room and draws at once.
func (s *stage) chooseOffers() {
	signatures := s.signatures()
	all := make([]int, 0, len(signatures))
	for id, signature := range signatures {
		if signature != 0 && Affordable(s.problem.Offers[id].Draws, s.limitsLeft) {
			all = append(all, id)
		}
	}
	slices.SortFunc(all, func(i, j int) int {
		a, b := &s.problem.Offers[i], &s.problem.Offers[j]
		if byPrice := cmp.Compare(max(a.Price, minPrice), max(b.Price, minPrice)); byPrice != 0 {
			return byPrice
		}
		return cmp.Or(slices.Compare(b.Room, a.Room), cmp.Compare(i, j))
	})
	markets, kinds := map[uint64]int{}, map[uint64]int{}
	var fronts [][]*offer
	// Most offers are beaten, so one is tried out here before it is allocated.
	var trial offer
	for _, id := range all {
		source := &s.problem.Offers[id]
		trial.room, trial.draws = trial.room[:0], lo.Ternary(s.draws == keepDraws, source.Draws, nil)
		for _, amount := range source.Room {
			trial.room = append(trial.room, float64(amount))
		}
		market, known := markets[signatures[id]]
		if known && beaten(&trial, fronts[market]) {
			continue
		}
		o := newOffer(s.problem, id)
		o.draws = trial.draws
		if !known {
			market = len(fronts)
			markets[signatures[id]] = market
			fronts, s.markets = append(fronts, nil), append(s.markets, o)
		}
		kind := hashOf(math.Float64bits(o.price), o.room)
		if _, known := kinds[kind]; !known {
			kinds[kind] = len(kinds)
		}
		o.market, o.kind = market, kinds[kind]
		fronts[market], s.offers = append(fronts[market], o), append(s.offers, o)
	}
}

// signatures are equal for offers that the same items accept and that are in the same quota
// groups, and 0 for offers that none accepts.
func (s *stage) signatures() []uint64 {
	signatures := make([]uint64, len(s.problem.Offers))
	for i, fit := range s.fits {
		key := mix(uint64(i))
		for id := range fit.EachSet() {
			signatures[id] += key
		}
	}
	seen := map[*int32]bool{}
	for _, it := range s.items {
		if it.quota == nil || len(it.quota.Group) == 0 || seen[&it.quota.Group[0]] {
			continue
		}
		seen[&it.quota.Group[0]] = true
		for id, group := range it.quota.Group {
			if signatures[id] != 0 {
				signatures[id] = mix(signatures[id] + uint64(group))
			}
		}
	}
	return signatures
}

func beaten(o *offer, cheaper []*offer) bool {
	for _, other := range slices.Backward(cheaper) {
		if vec.Within(o.room, other.room) && DrawsNoMore(other.draws, o.draws) {
			return true
		}
	}
	return false
}

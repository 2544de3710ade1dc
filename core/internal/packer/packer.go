// Package packer chooses machines and their loads together, at the least price.
//
// It knows numbers only: items with sizes, offers with room and a price, and counters that
// they share. Its search is seeded and bounded by steps, so equal problems give equal
// results on any number of threads. designs/engine.md explains the method.
package packer

import (
	"context"
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// Problem is what to pack, and into what. Every Size and Room has the same length.
type Problem struct {
	Offers []Offer
	Items  []Item
	// Limits are what is left of the quantities that offers draw on.
	Limits []int64
	// Tags is one more than the largest tag of any item.
	Tags int
	// Seed picks among equally good searches.
	Seed uint64
	// Effort scales the steps spent on improving a result; 0 means 1.
	Effort float64
}

// Offer is a kind of bin, of which any number can be bought.
type Offer struct {
	Price float64
	Room  []int64
	Draws []Draw
}

// Draw is what one bin takes from a limit.
type Draw struct {
	Limit  int
	Amount int64
}

// Item is a number of equal things to pack. Sets of offers are indexed as Problem.Offers is.
type Item struct {
	Count int
	// Size must be positive in some dimension.
	Size []int64
	// Priority says which items to keep when limits do not allow all.
	Priority int32
	// Ladder lists the sets of offers to buy for the item, in order: a rung gets only what
	// the ones before it could not take. The item sits out a nil rung.
	Ladder []*bitset.BitSet
	// Rides are the offers whose spare room it may take, once they are bought for others.
	Rides *bitset.BitSet
	// Feeds are what each copy adds to its bin's tags. Ceilings are the most that those
	// tags may reach in a bin that holds the item.
	Feeds, Ceilings []Tag
	// Quota, if set, limits the item's copies across bins.
	Quota *Quota
}

// Tag is an amount of a per-bin counter.
type Tag struct {
	ID     int
	Amount int
}

// Quota limits how many copies of an item go to each group of offers.
type Quota struct {
	// Group gives each offer's index into Max. Items that group alike must share the slice.
	Group []int32
	Max   []int
}

// Bin is one bought offer with its load.
type Bin struct {
	Offer int
	Loads []Load
}

// Load is a number of copies of an item.
type Load struct{ Item, Count int }

// Pack returns bins for as many items as the offers and limits allow. If the context is
// cancelled it returns early, with a valid but poor result.
func Pack(ctx context.Context, problem *Problem) []Bin {
	best := climb(ctx, problem, false)
	// Cheap bins can spend a limit badly, so try again with the limit as the thing to save.
	if len(problem.Limits) > 0 && best.missing() > 0 {
		if frugal := climb(ctx, problem, true); frugal.missing() < best.missing() ||
			frugal.missing() == best.missing() && frugal.price() < best.price() {
			best = frugal
		}
	}
	return best.bins
}

// result is the state carried from one rung to the next.
type result struct {
	problem *Problem
	bins    []Bin
	left    []int
	worth   []float64
	// ledger holds what is left of each limit, and then of each item's quotas.
	ledger  []int64
	quotaAt []int
}

func newResult(problem *Problem) *result {
	r := &result{problem: problem, ledger: slices.Clone(problem.Limits), worth: worths(problem.Items)}
	for _, it := range problem.Items {
		r.left = append(r.left, it.Count)
		r.quotaAt = append(r.quotaAt, len(r.ledger))
		if it.Quota != nil {
			for _, most := range it.Quota.Max {
				r.ledger = append(r.ledger, int64(most))
			}
		}
	}
	return r
}

// worths makes one item outweigh a thousand of the next lower priority.
func worths(items []Item) []float64 {
	const step, mostLevels = 1000.0, 4
	var levels []int32
	for _, it := range items {
		levels = append(levels, it.Priority)
	}
	slices.Sort(levels)
	levels = slices.Compact(levels)
	out := make([]float64, len(items))
	for i, it := range items {
		level, _ := slices.BinarySearch(levels, it.Priority)
		// Many levels share the range that a float can still add 1 to.
		out[i] = math.Pow(step, float64(level)*min(1, mostLevels/float64(len(levels))))
	}
	return out
}

func climb(ctx context.Context, problem *Problem, frugal bool) *result {
	r := newResult(problem)
	rungs := 0
	for _, it := range problem.Items {
		rungs = max(rungs, len(it.Ladder))
	}
	for rung := 0; rung < rungs && ctx.Err() == nil; rung++ {
		r.topUp(rung)
		if s := newStage(r, rung); s != nil {
			r.adopt(s.solve(ctx, frugal))
		}
	}
	r.topUp(rungs)
	return r
}

func (r *result) adopt(solved *solution) {
	r.ledger = solved.ledger
	for _, b := range solved.bins {
		out := Bin{Offer: b.offer.id}
		for _, l := range b.loads {
			out.Loads = append(out.Loads, Load{Item: l.item.id, Count: l.count})
			r.left[l.item.id] -= l.count
		}
		r.bins = append(r.bins, out)
	}
}

// topUp gives spare room in the bins already bought to items that are not sitting out.
func (r *result) topUp(rung int) {
	var waiting []*item
	for id, it := range r.problem.Items {
		if r.left[id] > 0 && (rung >= len(it.Ladder) || it.Ladder[rung] != nil) {
			waiting = append(waiting, r.newItem(id, it.Rides))
		}
	}
	if len(waiting) == 0 || len(r.bins) == 0 {
		return
	}
	slices.SortStableFunc(waiting, func(a, b *item) int {
		if a.worth != b.worth {
			return descending(a.worth, b.worth)
		}
		return slices.Compare(b.size, a.size)
	})
	room := newRoom(r.problem.Tags, len(waiting[0].size))
	for i := range r.bins {
		b := &r.bins[i]
		room.reset(newOffer(r.problem, b.Offer))
		for _, l := range b.Loads {
			room.add(r.newItem(l.Item, nil), l.Count)
		}
		for _, it := range waiting {
			n := room.copies(it, r.left[it.id])
			if n > 0 && it.quota != nil {
				slot := it.quotaSlot(room.offer)
				n = min(n, int(r.ledger[slot]))
				r.ledger[slot] -= int64(n)
			}
			if n > 0 {
				room.add(it, n)
				r.left[it.id] -= n
				b.Loads = append(b.Loads, Load{Item: it.id, Count: n})
			}
		}
	}
}

func (r *result) missing() (worth float64) {
	for id, n := range r.left {
		worth += float64(n) * r.worth[id]
	}
	return worth
}

func (r *result) price() (sum float64) {
	for _, b := range r.bins {
		sum += r.problem.Offers[b.Offer].Price
	}
	return sum
}

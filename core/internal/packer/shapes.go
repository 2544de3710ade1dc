package packer

import (
	"cmp"
	"math"
	"slices"
)

// order groups the items into shapes of about equal size, and puts the hardest of each first.
func (s *stage) order() {
	reach, widest := make([]float64, len(s.fits)), 0.0
	for i, fit := range s.fits {
		for _, o := range s.markets {
			if fit.Test(uint(o.id)) {
				reach[i]++
			}
		}
		widest = max(widest, reach[i])
	}
	sizes := make([][]float64, len(s.items))
	for i, it := range s.items {
		sizes[i] = it.size
		it.narrowness = 1 - reach[it.fitID]/widest
		if it.quota != nil {
			it.narrowness = max(it.narrowness, quotaNarrowness)
		}
	}
	for i, shape := range cluster(sizes, make([]uint64, len(sizes)), maxShapes) {
		s.items[i].shape = shape
	}
	slices.SortFunc(s.items, func(a, b *item) int {
		return cmp.Or(
			cmp.Compare(a.shape, b.shape),
			descending(a.narrowness, b.narrowness),
			descending(binsNeeded(a, a.count), binsNeeded(b, b.count)),
			descending(a.value, b.value),
			cmp.Compare(a.id, b.id))
	})
	for i, it := range s.items {
		it.index = i
	}
}

// binsNeeded is how many bins the item's per-bin limit demands for count copies.
func binsNeeded(it *item, count int) float64 {
	if it.perBin == 0 {
		return 0
	}
	return float64(count) / float64(it.perBin)
}

// cluster numbers the sizes so that like ones share a number, using at most about limit
// numbers. Equal sizes stay apart from all others if there are few enough of them, and sizes
// in different groups stay apart for as long as rounding can make room.
func cluster(sizes [][]float64, groups []uint64, limit int) []int {
	numbers := make([]int, len(sizes))
	rounded := make([]float64, len(sizes[0]))
	for step := 0.0; ; step = max(step*clusterGrowth, minClusterStep) {
		seen := map[uint64]int{}
		for i, size := range sizes {
			key := groups[i]
			if step > maxClusterStep {
				key = 0
			}
			for d, amount := range size {
				rounded[d] = amount
				if step > 0 && amount > 0 {
					rounded[d] = 1 + math.Floor(math.Log2(amount)/step)
				}
			}
			key = hashOf(key, rounded)
			if _, known := seen[key]; !known {
				seen[key] = len(seen)
			}
			numbers[i] = seen[key]
			if len(seen) > limit && step <= maxClusterStep {
				break
			}
		}
		if len(seen) <= limit || step > maxClusterStep {
			return numbers
		}
	}
}

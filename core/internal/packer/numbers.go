package packer

import (
	"cmp"
	"math"

	"github.com/samber/lo"
)

const (
	epsilon = 1e-9
	// minPrice keeps ratios finite for offers that cost nothing.
	minPrice  = 1e-9
	unbounded = math.MaxInt32
)

func descending(a, b float64) int { return cmp.Compare(b, a) }

func floats(amounts []int64) []float64 {
	return lo.Map(amounts, func(amount int64, _ int) float64 { return float64(amount) })
}

func dot(a, b []float64) (sum float64) {
	b = b[:len(a)]
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

// addScaled adds times × b to a.
func addScaled(a, b []float64, times float64) {
	b = b[:len(a)]
	for i := range a {
		a[i] += times * b[i]
	}
}

func within(size, room []float64) bool {
	room = room[:len(size)]
	for d, need := range size {
		if need > room[d] {
			return false
		}
	}
	return true
}

// copiesWithin reports how many of size fit in room, up to limit.
func copiesWithin(size, room []float64, limit int) int {
	room = room[:len(size)]
	for d, need := range size {
		if need*float64(limit) > room[d] {
			if need > room[d] {
				return 0
			}
			limit = int(room[d] / need)
		}
	}
	return limit
}

// mix scrambles a number, so that sums of mixed numbers can stand for sets of them.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func hashOf(seed uint64, numbers []float64) uint64 {
	for _, x := range numbers {
		seed = mix(seed) ^ math.Float64bits(x)
	}
	return mix(seed)
}

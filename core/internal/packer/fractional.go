package packer

import (
	"math"
	"slices"
)

// candidate is something that a bin could take several of.
type candidate struct {
	size     []float64
	value    float64
	maxCount float64
	// ref is the caller's name for it, and count is the answer.
	ref   int
	count float64
}

// fractional loads one bin with the most value, where items may be split. It is a simplex
// tableau with a row per resource; a variable at its upper bound is replaced by its distance from it.
type fractional struct {
	rows    [][]float64
	gains   []float64
	bounds  []float64
	flipped []bool
	basis   []int
	// rates are the value of one more unit of each resource.
	rates []float64
}

// solve sets each candidate's count and returns their value. Each must fit the room alone.
func (f *fractional) solve(candidates []candidate, room []float64) (value float64) {
	f.load(candidates, room)
	n, width := len(candidates), len(f.gains)
	for range 10 * width {
		entering, best := -1, 1e-10
		for j, gain := range f.gains[:width-1] {
			if gain > best {
				entering, best = j, gain
			}
		}
		if entering < 0 {
			break
		}
		f.enter(entering)
	}

	for j := range candidates {
		candidates[j].count = 0
	}
	for d, j := range f.basis {
		if j < n {
			candidates[j].count = f.rows[d][width-1]
		}
	}
	scale := topValue(candidates)
	for j := range candidates {
		c := &candidates[j]
		if f.flipped[j] {
			c.count = c.maxCount - c.count
		}
		value += c.count * c.value
	}
	f.rates = f.rates[:0]
	for d, amount := range room {
		f.rates = append(f.rates, max(-f.gains[n+d], 0)*scale/max(amount, 1))
	}
	return value
}

func topValue(candidates []candidate) float64 {
	top := math.SmallestNonzeroFloat64
	for j := range candidates {
		top = max(top, candidates[j].value)
	}
	return top
}

func (f *fractional) load(candidates []candidate, room []float64) {
	n, width := len(candidates), len(candidates)+len(room)+1
	f.rows, f.basis = resized(f.rows, len(room)), resized(f.basis, len(room))
	f.gains, f.bounds, f.flipped = resized(f.gains, width), resized(f.bounds, width), resized(f.flipped, width)
	clear(f.gains)
	clear(f.flipped)
	for d, amount := range room {
		row := resized(f.rows[d], width)
		clear(row[n:])
		for j := range candidates {
			row[j] = candidates[j].size[d] / max(amount, 1)
		}
		row[n+d], row[width-1] = 1, 1
		f.rows[d], f.basis[d], f.bounds[n+d] = row, n+d, math.Inf(1)
	}
	scale := topValue(candidates)
	for j := range candidates {
		f.gains[j], f.bounds[j] = candidates[j].value/scale, candidates[j].maxCount
	}
}

func (f *fractional) enter(entering int) {
	last := len(f.gains) - 1
	leaving, step := -1, f.bounds[entering]
	for d, row := range f.rows {
		limit := math.Inf(1)
		if a := row[entering]; a > 1e-12 {
			limit = row[last] / a
		} else if a < -1e-12 {
			limit = (row[last] - f.bounds[f.basis[d]]) / a
		}
		if limit < step {
			leaving, step = d, limit
		}
	}
	if leaving < 0 {
		for _, row := range f.rows {
			row[last] -= row[entering] * step
			row[entering] = -row[entering]
		}
		f.gains[entering], f.flipped[entering] = -f.gains[entering], !f.flipped[entering]
		return
	}
	pivot := f.rows[leaving]
	if old := f.basis[leaving]; pivot[entering] < 0 {
		pivot[old], f.flipped[old] = -1, !f.flipped[old]
		pivot[last] -= f.bounds[old]
	}
	inverse := 1 / pivot[entering]
	for j := range pivot {
		pivot[j] *= inverse
	}
	for d, row := range f.rows {
		if d != leaving && row[entering] != 0 {
			addScaled(row, pivot, -row[entering])
		}
	}
	addScaled(f.gains, pivot, -f.gains[entering])
	f.basis[leaving] = entering
}

// resized returns a slice of length n that reuses the old one's memory, and its contents.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

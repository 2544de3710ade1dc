package packer

import (
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

const (
	// mostRows bounds the relaxation. Further sizes are averaged, which only loosens it.
	mostRows = 128
	// mostLimitedRows is how many items keep their per-bin limit in the bound. Those that
	// need the most bins decide it.
	mostLimitedRows = 8
	mostRounds      = 200
)

// Bound returns a price below which no bins hold the items, each on the first rung of its
// ladder. It is the optimum of a linear programme that may buy fractions of bins and split
// items, and that tells offers apart by price and room alone. Limits and quotas play no part.
func Bound(problem *Problem) float64 {
	s := newStage(newResult(problem), 0)
	if s == nil {
		return 0
	}
	r := newRelaxation(s, mostLimitedRows)
	r.solve(1e-5)
	return r.bound
}

// relaxation is that linear programme, solved by adding fractional loads as columns.
type relaxation struct {
	kinds []*offer
	rows  []*row
	// rates price each kind's resources; values price each row.
	rates  [][]float64
	values []float64
	bound  float64
}

type row struct {
	items  []*item
	size   []float64 // the mean
	demand float64
	perBin float64
	// kinds hold at least one of the items.
	kinds *bitset.BitSet
}

func newRelaxation(s *stage, limited int) *relaxation {
	r := &relaxation{}
	kindsOfFit := make([]*bitset.BitSet, len(s.fits))
	for i := range kindsOfFit {
		kindsOfFit[i] = &bitset.BitSet{}
	}
	for _, o := range s.offers {
		if o.kind == len(r.kinds) {
			r.kinds = append(r.kinds, o)
		}
		for i, fit := range s.fits {
			if fit.Test(uint(o.id)) {
				kindsOfFit[i].Set(uint(o.kind))
			}
		}
	}

	items := slices.Clone(s.items)
	slices.SortStableFunc(items, func(a, b *item) int { return descending(binsNeeded(a, a.count), binsNeeded(b, b.count)) })
	for len(items) > 0 && len(r.rows) < limited && binsNeeded(items[0], items[0].count) > 1 {
		r.rows = append(r.rows, &row{items: items[:1], perBin: float64(items[0].perBin)})
		items = items[1:]
	}
	r.rows = append(r.rows, mergeRows(items, kindsOfFit)...)
	for _, row := range r.rows {
		row.size, row.kinds = make([]float64, s.dims), bitset.New(uint(len(r.kinds)))
		for i, it := range row.items {
			row.demand += float64(it.count)
			addScaled(row.size, it.size, float64(it.count))
			if i > 0 && it.fitID == row.items[i-1].fitID && slices.Equal(it.size, row.items[i-1].size) {
				continue
			}
			for kind := range kindsOfFit[it.fitID].EachSet() {
				if within(it.size, r.kinds[kind].room) {
					row.kinds.Set(kind)
				}
			}
		}
		for d := range row.size {
			row.size[d] /= row.demand
		}
	}
	return r
}

func mergeRows(items []*item, kindsOfFit []*bitset.BitSet) []*row {
	if len(items) == 0 {
		return nil
	}
	keys := make([]uint64, len(kindsOfFit))
	for i, kinds := range kindsOfFit {
		for _, word := range kinds.Words() {
			keys[i] = mix(keys[i] ^ word)
		}
	}
	sizes, groups := make([][]float64, len(items)), make([]uint64, len(items))
	for i, it := range items {
		sizes[i], groups[i] = it.size, keys[it.fitID]
	}
	var rows []*row
	for i, number := range cluster(sizes, groups, mostRows) {
		if number == len(rows) {
			rows = append(rows, &row{perBin: math.Inf(1)})
		}
		rows[number].items = append(rows[number].items, items[i])
	}
	return rows
}

// solve adds columns until the bound is within tolerance of the optimum.
func (r *relaxation) solve(tolerance float64) {
	m := r.start()
	r.rates = make([][]float64, len(r.kinds))
	ratios := make([]float64, len(r.kinds))
	var lp fractional
	var candidates []candidate
	for round, thorough := 0, true; round < mostRounds; round++ {
		m.optimize()
		r.values = m.values()
		thorough = thorough || round == mostRounds-1
		top := 1.0
		for k, kind := range r.kinds {
			// A kind that was far from paying its way seldom starts to.
			if !thorough && ratios[k] < 0.995 {
				continue
			}
			candidates = r.candidates(k, candidates[:0])
			ratios[k] = lp.solve(candidates, kind.room) / kind.price
			r.rates[k] = append(r.rates[k][:0], lp.rates...)
			if top = max(top, ratios[k]); ratios[k] > 1+tolerance {
				m.columns = append(m.columns, columnOf(kind, candidates))
			}
		}
		converged := top <= 1+tolerance
		if thorough {
			// Scaled down until no kind is worth more than its price, the values are a bound.
			r.bound = max(r.bound, dot(r.values, m.demand)/top)
			if converged {
				return
			}
		}
		thorough = converged
	}
}

func (r *relaxation) start() *master {
	demand, singles := make([]float64, len(r.rows)), make([]column, len(r.rows))
	for i, row := range r.rows {
		demand[i] = row.demand
		for k := range row.kinds.EachSet() {
			kind, count := r.kinds[k], row.perBin
			for d, need := range row.size {
				if need > 0 {
					count = min(count, max(kind.room[d], 1)/need)
				}
			}
			if best := singles[i]; best.offer == nil || kind.price/count < best.price/best.counts[0] {
				singles[i] = column{offer: kind, price: kind.price, rows: []int{i}, counts: []float64{count}}
			}
		}
	}
	return newMaster(demand, singles)
}

func (r *relaxation) candidates(kind int, out []candidate) []candidate {
	for i, row := range r.rows {
		if r.values[i] > 0 && row.kinds.Test(uint(kind)) {
			out = append(out, candidate{size: row.size, value: r.values[i], most: row.perBin, ref: i})
		}
	}
	return out
}

func columnOf(o *offer, candidates []candidate) column {
	c := column{offer: o, price: o.price}
	for _, chosen := range candidates {
		if chosen.count > 1e-12 {
			c.rows, c.counts = append(c.rows, chosen.ref), append(c.counts, chosen.count)
		}
	}
	return c
}

// appraise gives each item its value and each offer its rates.
func (s *stage) appraise() {
	r := newRelaxation(s, 0)
	r.solve(1e-4)
	s.bound = r.bound
	for _, o := range s.offers {
		o.rates = r.rates[o.kind]
	}
	for i, row := range r.rows {
		// The kind that carries the row most cheaply says how its members' sizes compare.
		var rates []float64
		for k := range row.kinds.EachSet() {
			if rates == nil || dot(r.rates[k], row.size) < dot(rates, row.size) {
				rates = r.rates[k]
			}
		}
		for _, it := range row.items {
			it.value = r.values[i]
			if mean := dot(rates, row.size); mean > 0 {
				it.value *= dot(rates, it.size) / mean
			}
			// An item that rides free in the relaxation must still be worth packing.
			it.value = max(it.value, it.cheapest*1e-3)
		}
	}
}

package packer

import (
	"math"
	"slices"

	"github.com/samber/lo"
)

// master is the linear programme "buy the cheapest mix of columns that covers every demand",
// solved by the revised simplex method so that it can go on after columns are added.
// Rows are divided by their demand, so each asks for about 1.
type master struct {
	demand  []float64
	columns []column
	basis   []int
	inverse [][]float64
	amounts []float64 // of the columns in the basis
	duals   []float64
	steps   int
}

// column is a way to load one offer. One without an offer takes up a row's surplus.
type column struct {
	offer  *offer
	price  float64
	rows   []int
	counts []float64
}

func (c *column) worth(values []float64) (sum float64) {
	for k, row := range c.rows {
		sum += values[row] * c.counts[k]
	}
	return sum
}

// newMaster starts from one column per row, each covering its own row alone.
func newMaster(demand []float64, singles []column) *master {
	n := len(demand)
	m := &master{demand: demand, basis: make([]int, n), amounts: make([]float64, n), duals: make([]float64, n)}
	for i, c := range singles {
		entry := c.counts[0] / demand[i]
		row := make([]float64, n)
		row[i] = 1 / entry
		// Unequal demands keep the method from cycling among equal solutions.
		m.amounts[i] = (1 + 1e-9*float64(i+1)) / entry
		m.basis[i], m.duals[i], m.inverse = i, c.price/entry, append(m.inverse, row)
	}
	m.columns = singles
	for i := range demand {
		m.columns = append(m.columns, column{rows: []int{i}, counts: []float64{-demand[i]}})
	}
	return m
}

// values returns what one unit of each row is worth at the present solution.
func (m *master) values() []float64 {
	return lo.Map(m.duals, func(dual float64, i int) float64 { return max(dual, 0) / m.demand[i] })
}

func (m *master) cost() (sum float64) {
	for i, j := range m.basis {
		sum += m.columns[j].price * m.amounts[i]
	}
	return sum
}

// optimize pivots until no known column lowers the cost.
func (m *master) optimize() {
	n := len(m.demand)
	unit, direction := make([]float64, n), make([]float64, n)
	for range 20*n + 100 {
		for i, dual := range m.duals {
			unit[i] = dual / m.demand[i]
		}
		scale := m.cost() / float64(n)
		entering, best, gain := -1, 1e-7, 0.0
		for j := range m.columns {
			c := &m.columns[j]
			worth := c.worth(unit)
			m.steps += len(c.rows)
			size := c.price
			if c.offer == nil {
				size = scale
			}
			if worth-c.price > best*size {
				entering, best, gain = j, (worth-c.price)/size, worth-c.price
			}
		}
		if entering < 0 || !m.pivot(entering, gain, direction) {
			break
		}
	}
	m.prune(unit)
}

// prune forgets the columns furthest from paying their way, once there are many.
func (m *master) prune(values []float64) {
	n := len(m.demand)
	if len(m.columns) < 4*n+100 {
		return
	}
	merits := make([]float64, len(m.columns))
	for j := range m.columns {
		if c := &m.columns[j]; c.offer == nil {
			merits[j] = math.Inf(1)
		} else {
			merits[j] = c.worth(values) / c.price
		}
	}
	for _, j := range m.basis {
		merits[j] = math.Inf(1)
	}
	least := slices.SortedFunc(slices.Values(merits), descending)[3*n+50]
	moved, kept := make([]int, len(m.columns)), m.columns[:0]
	for j, c := range m.columns {
		moved[j] = len(kept)
		if merits[j] > least {
			kept = append(kept, c)
		}
	}
	for i, j := range m.basis {
		m.basis[i] = moved[j]
	}
	m.columns = kept
}

func (m *master) pivot(entering int, gain float64, direction []float64) bool {
	c := &m.columns[entering]
	largest := 0.0
	for i, row := range m.inverse {
		direction[i] = 0
		for k, r := range c.rows {
			direction[i] += row[r] * c.counts[k] / m.demand[r]
		}
		largest = max(largest, math.Abs(direction[i]))
	}
	leaving, step := -1, math.Inf(1)
	for i, d := range direction {
		if d > 1e-9*largest && m.amounts[i]/d < step {
			leaving, step = i, m.amounts[i]/d
		}
	}
	if leaving < 0 {
		return false
	}
	pivotRow := m.inverse[leaving]
	for r := range pivotRow {
		pivotRow[r] /= direction[leaving]
	}
	for i, d := range direction {
		if i != leaving && math.Abs(d) > 1e-13*largest {
			addScaled(m.inverse[i], pivotRow, -d)
			m.amounts[i] = max(m.amounts[i]-d*step, 0)
			m.steps += len(pivotRow) / 2
		}
	}
	addScaled(m.duals, pivotRow, -gain)
	m.basis[leaving], m.amounts[leaving] = entering, step
	return true
}

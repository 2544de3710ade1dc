package packer

import "slices"

// knapsack loads one bin with whole items by a depth-first search of bounded length.
type knapsack struct {
	candidates []candidate
	// densities[j] is the best value per unit of weight among candidates j and later.
	densities []float64
	weights   []float64
	// minSizes[j] holds, per resource, the smallest size among candidates j and later.
	minSizes []float64
	free     []float64
	counts   []float64
	inverse  []float64
	best     float64
	budget   int
	steps    int
}

// solve sets each candidate's count and returns their value. It reorders the candidates.
// rates weigh the resources against each other, and only guide the search.
func (k *knapsack) solve(candidates []candidate, room, rates []float64, budget int) float64 {
	n, dims := len(candidates), len(room)
	k.candidates, k.budget = candidates, budget
	// Densities within a percent count as equal, so that large items are tried first.
	for j := range candidates {
		c := &candidates[j]
		c.count = float64(int(100 * min(c.value/(dot(rates, c.size)+epsilon*c.value), 1e6)))
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		switch {
		case a.count != b.count:
			return descending(a.count, b.count)
		case a.value != b.value:
			return descending(a.value, b.value)
		}
		return a.ref - b.ref
	})
	k.densities, k.weights, k.minSizes = resized(k.densities, n+1), resized(k.weights, n), resized(k.minSizes, n*dims)
	k.densities[n] = 0
	for j := n - 1; j >= 0; j-- {
		c := &candidates[j]
		k.weights[j] = dot(rates, c.size)
		k.densities[j] = max(k.densities[j+1], c.value/(k.weights[j]+epsilon*c.value))
		for d, need := range c.size {
			k.minSizes[j*dims+d] = need
			if j < n-1 {
				k.minSizes[j*dims+d] = min(need, k.minSizes[(j+1)*dims+d])
			}
		}
	}

	k.best = k.greedy(room)
	k.free, k.counts = append(k.free[:0], room...), resized(k.counts, n)
	clear(k.counts)
	k.search(0, 0, dot(rates, room))
	k.steps += budget - k.budget + 8*n
	return k.best
}

// greedy takes, one at a time, the item worth most for its share of the scarcest resource.
func (k *knapsack) greedy(room []float64) (value float64) {
	k.free, k.inverse = append(k.free[:0], room...), resized(k.inverse, len(room))
	for j := range k.candidates {
		k.candidates[j].count = 0
	}
	for {
		invert(k.inverse, k.free)
		var best *candidate
		bestScore, bestShare := 0.0, 0.0
		for j := range k.candidates {
			if c := &k.candidates[j]; c.count < c.maxCount && within(c.size, k.free) {
				if share := largestShare(c.size, k.inverse); c.value > bestScore*share {
					best, bestScore, bestShare = c, c.value/share, share
				}
			}
		}
		k.steps += len(k.candidates)
		if best == nil {
			return value
		}
		n := min(float64(copiesAtOnce(bestShare)), best.maxCount-best.count)
		best.count, value = best.count+n, value+n*best.value
		addScaled(k.free, best.size, -n)
	}
}

func (k *knapsack) search(from int, value, weight float64) {
	if value > k.best*(1+epsilon) {
		k.best = value
		for j, count := range k.counts {
			k.candidates[j].count = count
		}
	}
	dims := len(k.free)
	for j := from; j < len(k.candidates) && k.budget > 0; j++ {
		if value+max(weight, epsilon)*k.densities[j] <= k.best*(1+1e-6) || !within(k.minSizes[j*dims:(j+1)*dims], k.free) {
			return
		}
		k.budget--
		c := &k.candidates[j]
		n := float64(copiesWithin(c.size, k.free, int(c.maxCount)))
		if n == 0 {
			continue
		}
		addScaled(k.free, c.size, -n)
		for ; n > 0 && k.budget > 0; n-- {
			k.budget--
			k.counts[j] = n
			k.search(j+1, value+n*c.value, weight-n*k.weights[j])
			addScaled(k.free, c.size, 1)
		}
		addScaled(k.free, c.size, n)
		k.counts[j] = 0
	}
}

func invert(out, free []float64) {
	for d, amount := range free {
		out[d] = 1 / max(amount, 1)
	}
}

// largestShare is the part of the scarcest resource that one item takes.
func largestShare(size, inverse []float64) (share float64) {
	inverse = inverse[:len(size)]
	for d, need := range size {
		if part := need * inverse[d]; part > share {
			share = part
		}
	}
	return share
}

// copiesAtOnce is how many items of that share to take before weighing the choices again.
func copiesAtOnce(share float64) int { return max(1, int(min(shareAtOnce/share, unbounded))) }

package packer

import (
	"cmp"
	"context"
	"math"
)

const (
	// A search goes on past epochs, up to mostEpochs, only while it is farOff from the bound.
	epochs, mostEpochs = 12, 36
	farOff             = 0.01
	// stalled is the gain in an epoch, as a part of the distance from the bound, that is too
	// little to go on for.
	stalled = 0.02
	// heat is the most that a move may add to the price of the bins that it replaces.
	heat = 0.002
	// splitAt is the number of bins from which lanes share the bins out, and no longer compete.
	splitAt = 48
	// closeEnough is the distance from the bound at which the search stops.
	closeEnough = 0.004
)

// improve dissolves a few bins at a time, packs their loads anew, and keeps what is no dearer.
func (s *stage) improve(ctx context.Context, best *solution, builders []*builder, frugal bool) *solution {
	budget, idle := s.budget(len(best.bins))/epochs, 0
	for epoch := range mostEpochs {
		price, missing := priceOf(best.bins), worthOf(best.missing)
		// The further from the bound, the longer it is worth trying in vain.
		distance := price/s.bound - 1
		patience := min(2+distance/0.003, epochs)
		if len(best.bins) >= splitAt {
			patience = min(patience, 3)
		}
		if ctx.Err() != nil || missing == 0 && distance <= closeEnough || epoch >= epochs && distance <= farOff || float64(idle) >= patience {
			break
		}
		if len(best.bins) < splitAt {
			best = bestOf(inLanes(builders, func(_ int, b *builder) *solution { return b.wander(best.clone(), budget, frugal) }))
		} else {
			parts := split(best, builders[0])
			best = join(inLanes(builders, func(lane int, b *builder) *solution { return b.wander(parts[lane], budget, frugal) }))
		}
		if idle++; worthOf(best.missing) < missing || price-priceOf(best.bins) > stalled*math.Abs(price-s.bound) {
			idle = 0
		}
	}
	return best
}

// budget is the steps that each lane may spend in the usual number of epochs. It grows more slowly than the problem does.
func (s *stage) budget(bins int) int {
	steps := 5e4 + 3e6*min(1, math.Pow(float64(s.count())/50, 2)) + 4e3*float64(min(bins, 3000))
	return int(cmp.Or(s.problem.Effort, 1) * steps)
}

func (s *stage) count() (n int) {
	for _, it := range s.items {
		n += it.count
	}
	return n
}

// split deals the bins out at random. Only the first part may draw more than it returns.
func split(whole *solution, b *builder) []*solution {
	parts := make([]*solution, lanes)
	for lane := range parts {
		parts[lane] = &solution{ledger: make([]int64, len(whole.ledger))}
	}
	parts[0].missing, parts[0].ledger = whole.missing, whole.ledger
	for i, j := range b.random.Perm(len(whole.bins)) {
		parts[i%lanes].bins = append(parts[i%lanes].bins, whole.bins[j])
	}
	return parts
}

func join(parts []*solution) *solution {
	whole := parts[0]
	for _, part := range parts[1:] {
		whole.bins, whole.missing = append(whole.bins, part.bins...), append(whole.missing, part.missing...)
		for i, amount := range part.ledger {
			whole.ledger[i] += amount
		}
	}
	return whole
}

// wander makes moves until the budget is spent, and returns the best solution that it met.
func (b *builder) wander(current *solution, budget int, frugal bool) *solution {
	var loads []load
	best, excess := current.clone(), 0.0
	for stop := b.work() + budget; b.work() < stop && len(current.bins) > 0; {
		chosen := b.ruin(current.bins)
		kept := len(current.bins) - chosen
		dissolved := current.bins[kept:]
		loads = loads[:0]
		for _, old := range dissolved {
			old.book(current.ledger, -1)
			loads = append(loads, old.loads...)
		}
		retried := b.retry(current.missing)
		stillMissing := len(current.missing) - retried
		before := current.missing[stillMissing:]
		loads = append(loads, before...)

		oldPrice := priceOf(dissolved)
		// A slightly dearer result is let through now and then, to leave a local optimum.
		allowed := max(oldPrice*heat*b.random.Float64()-excess, 0) + oldPrice*epsilon
		ceiling := oldPrice + allowed
		if retried > 0 {
			ceiling = math.Inf(1)
		}
		bins, missing, ok := b.build(loads, current.ledger, b.randomStyle(frugal, retried > 0), ceiling)
		b.steps += 200 + 4*len(loads)
		gain, rise := worthOf(before)-worthOf(missing), priceOf(bins)-oldPrice
		if !ok || gain < 0 || gain == 0 && rise > allowed {
			for _, rejected := range bins {
				rejected.book(current.ledger, -1)
			}
			for _, old := range dissolved {
				old.book(current.ledger, 1)
			}
			continue
		}
		current.bins, current.missing = append(current.bins[:kept], bins...), append(current.missing[:stillMissing], missing...)
		if excess += rise; gain > 0 || excess < 0 {
			best, excess = current.clone(), 0
			b.steps += len(current.bins) / 8
		}
	}
	if excess <= 0 {
		return current
	}
	return best
}

// ruin moves a few bins to the end of the list, wasteful ones more likely, and returns how many.
func (b *builder) ruin(bins []*bin) int {
	n := min(len(bins), 2+b.random.IntN(3)+b.random.IntN(2)*b.random.IntN(4))
	for i := range n {
		rest := bins[:len(bins)-i]
		rounds := 1 + b.random.IntN(3)
		if i == 0 {
			rounds = 1 + b.random.IntN(2+len(rest)/8)
			rounds = min(rounds, 24)
		}
		worst, top := 0, math.Inf(-1)
		for range rounds {
			j := b.random.IntN(len(rest))
			waste := rest[j].waste()
			// Bins of one market can trade any of their loads.
			if i > 0 && rest[j].offer.market == bins[len(bins)-1].offer.market {
				waste += rest[j].offer.price
			}
			if waste > top {
				worst, top = j, waste
			}
		}
		rest[worst], rest[len(rest)-1] = rest[len(rest)-1], rest[worst]
	}
	return n
}

// retry moves a few of the loads that have no bin to the end of the list, and returns how many.
func (b *builder) retry(missing []load) int {
	n := min(len(missing), 8)
	for i := range n {
		rest := missing[:len(missing)-i]
		j := b.random.IntN(len(rest))
		rest[j], rest[len(rest)-1] = rest[len(rest)-1], rest[j]
	}
	return n
}

func (b *builder) randomStyle(frugal, short bool) style {
	oneOf := func(choices ...float64) float64 { return choices[b.random.IntN(len(choices))] }
	st := style{
		tries:    int(oneOf(2, 4, 8)),
		search:   int(oneOf(50, 200)),
		evenness: oneOf(0, 0.1, 0.5, 0.5),
		slack:    oneOf(1, 1.2, 1.5, 2),
		urgency:  oneOf(0.2, 0.6, 0.6, 0.9),
		picky:    oneOf(0, 0.9, 0.97),
		lean:     oneOf(0, 0.01, 0.03, 0.1),
		noise:    oneOf(0, 0.02, 0.1),
		whim:     oneOf(0, 0.01, 0.03, 0.1),
		doubt:    oneOf(0, 0.5, 1),
	}
	if frugal {
		st.thrift = oneOf(0, 1, 10, 1000)
		st.triage = short && b.random.IntN(2) == 0
	}
	return st
}

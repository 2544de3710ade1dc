package scheduler

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// scoredNodes is how many feasible nodes are scored for a pod. kube-scheduler too stops early.
const scoredNodes = 100

// order is one sequence in which evicted pods' successors may reach kube-scheduler. Those
// past largestFirst are seeds of shuffles.
type order uint64

const (
	smallestFirst order = iota
	largestFirst
)

// orders is how many the trial is rehearsed in. Small ones, where chance counts for more, can afford more.
func (t *Trial) orders() order {
	const work, fewest, most = 100_000, 4, 16
	return order(lo.Clamp(work/(lo.Sum(t.inFlight)*len(t.after.spots)+1), fewest, most))
}

// rehearsal places pods as kube-scheduler would: one at a time, each on the emptiest node that
// admits it, with no thought for those to come. Replacements are held, and take only the pods
// that it finds no room for.
type rehearsal struct {
	w          *WhatIf
	board      *board
	placements []placement
	// left counts each group's pods that have no place.
	left []int
	// open are the spots that kube-scheduler may use, and cursor is where it looks next.
	open   []int
	cursor int
	// noise, if set, stands in for the scores that are not modelled.
	noise *rand.Rand
}

// filters are what a group asks of a node, with its wishes and without.
type filters struct{ wishful, hard *filter }

type filter struct {
	constraints *variant
	admit       Filter
	// promised has, for each rule, the domains that a provisioning pass would spread over.
	promised [][]bool
}

func (w *WhatIf) newRehearsal(from *board, left []int, avoid func(*model.Node) bool) *rehearsal {
	r := &rehearsal{w: w, board: from.fork(), left: slices.Clone(left), open: make([]int, 0, len(from.spots))}
	for i := range r.board.spots {
		s := &r.board.spots[i]
		if s.closed = s.closed || s.fresh != nil || !w.nodes[i].Initialized || w.nodes[i].Held || avoid != nil && avoid(w.nodes[i]); !s.closed {
			r.open = append(r.open, i)
		}
	}
	return r
}

// queue lists the pods that are left, one entry for each.
func (r *rehearsal) queue(o order) []*group {
	groups := lo.Filter(r.w.groups, func(g *group, _ int) bool { return r.left[g.index] > 0 })
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(bulk(a), bulk(b)) })
	if o == largestFirst {
		slices.Reverse(groups)
	}
	queue := lo.FlatMap(groups, func(g *group, _ int) []*group { return slices.Repeat([]*group{g}, r.left[g.index]) })
	if o > largestFirst {
		r.noise = rand.New(rand.NewPCG(uint64(o), 0))
		r.noise.Shuffle(len(queue), func(i, j int) { queue[i], queue[j] = queue[j], queue[i] })
	}
	return queue
}

// bulk is a pod's size as one number, with a CPU worth 4 GiB.
func bulk(g *group) float64 {
	return float64(g.class.Requests[corev1.ResourceCPU])/1000 + float64(g.class.Requests[corev1.ResourceMemory])/(4<<30)
}

// play scatters the queue, seats the pods that find no room, and at last releases the held nodes.
func (r *rehearsal) play(queue []*group, seats []placement, compromise bool) {
	seats = slices.Clone(seats)
	for placed := -1; len(r.placements) > placed && len(queue) > 0; {
		queue = r.scatter(queue, compromise)
		placed = len(r.placements)
		for i := range seats {
			s := &seats[i]
			if n := min(s.count, r.left[s.group.index]); n > 0 {
				s.count -= r.seat(s, func() int { return r.board.Admit(&s.group.Required, s.spot, n) })
			}
		}
	}
	if compromise {
		r.release(seats)
		r.scatter(queue, true)
	}
}

// seat places as many pods on the seat's node as room says, though the node is closed.
func (r *rehearsal) seat(s *placement, room func() int) int {
	spot := &r.board.spots[s.spot]
	closed := spot.closed
	spot.closed = false
	n := room()
	if spot.closed = closed; n == 0 || s.group.refusal != "" {
		return 0
	}
	r.put(s.variant, s.spot, n)
	return n
}

// reserve gives pods their seats as a provisioning pass does, before any other place.
func (r *rehearsal) reserve(seats []placement) {
	for _, s := range seats {
		if n := min(s.count, r.left[s.group.index]); n > 0 {
			r.seat(&s, func() int {
				if s.spot < len(r.w.nodes) && !r.w.nodes[s.spot].Launched {
					return n
				}
				return r.board.keeps(s.group, s.spot, n)
			})
		}
	}
}

func (r *rehearsal) release(seats []placement) {
	for _, s := range seats {
		if spot := &r.board.spots[s.spot]; spot.closed && (spot.fresh != nil || !r.w.nodes[s.spot].Broken) {
			spot.closed, r.open = false, append(r.open, s.spot)
		}
	}
}

// provision leaves the pods for which a provisioning pass would buy nodes once the old ones are deleting.
func (r *rehearsal) provision(seats []placement) {
	r.reserve(seats)
	r.release(seats)
	if lo.Sum(r.left) == 0 {
		return
	}
	for _, placed := range PlaceWithoutBuying(r.board, r.left) {
		r.put(placed.variant, placed.spot, placed.count)
	}
}

func (r *rehearsal) put(v *variant, spot, n int) {
	r.board.place(v.group, spot, n)
	r.left[v.group.index] -= n
	r.placements = append(r.placements, placement{variant: v, spot: spot, count: n})
}

// scatter places what it can of the queue, and returns the rest. Unless it may compromise,
// it takes preferences for demands, as provisioning does.
func (r *rehearsal) scatter(queue []*group, compromise bool) []*group {
	for placed := -1; len(r.placements) > placed; {
		placed = len(r.placements)
		var rest []*group
		refused := map[*group]bool{}
		for _, g := range queue {
			if r.left[g.index] == 0 {
				continue
			}
			if refused[g] || !r.schedule(g, compromise) {
				refused[g], rest = true, append(rest, g)
			}
		}
		queue = rest
	}
	return queue
}

func (r *rehearsal) schedule(g *group, compromise bool) bool {
	if g.refusal != "" {
		return false
	}
	f := r.w.filtersOf(g)
	spot := r.bestSpot(f.wishful)
	if spot == noSpot && compromise && f.hard != f.wishful {
		spot = r.bestSpot(f.hard)
	}
	if spot != noSpot {
		r.put(f.hard.constraints, spot, 1)
	}
	return spot != noSpot
}

func (w *WhatIf) filtersOf(g *group) *filters {
	if w.filters[g] == nil {
		f := &filters{hard: w.newFilter(g, nil)}
		f.wishful = f.hard
		if len(g.wishes) > 0 {
			f.wishful = w.newFilter(g, g.wishes)
		}
		w.filters[g] = f
	}
	return w.filters[g]
}

func (w *WhatIf) newFilter(g *group, kept []wish) *filter {
	v := w.variant(g, kept)
	return &filter{constraints: v, admit: v.WithGlobalMins(), promised: PromisedDomains(w.base, v)}
}

func (r *rehearsal) bestSpot(f *filter) int {
	b, g := r.board, f.admit.group
	for k := range f.admit.rules {
		f.admit.GlobalMins[k] = b.floor(&f.admit.rules[k], f.promised[k])
	}
	best, bestScore := noSpot, math.Inf(-1)
	cpu, memory := slices.Index(b.dims, corev1.ResourceCPU), slices.Index(b.dims, corev1.ResourceMemory)
	for looked, feasible := 0, 0; looked < len(r.open) && feasible < scoredNodes; looked++ {
		if r.cursor++; r.cursor >= len(r.open) {
			r.cursor = 0
		}
		i := r.open[r.cursor]
		if b.Admit(&f.admit, i, 1) == 0 {
			continue
		}
		feasible++
		// The default scores: the least allocated, and the most evenly.
		x, y := r.freeShare(g, i, cpu), r.freeShare(g, i, memory)
		score := (x+y)/2 - math.Abs(x-y)/2
		if r.noise != nil {
			score += r.noise.Float64() / 2
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// freeShare is the part of the node's resource that would be free with the pod on it.
func (r *rehearsal) freeShare(g *group, i, d int) float64 {
	if d < 0 {
		return 1
	}
	var whole int64
	if fresh := r.board.spots[i].fresh; fresh != nil {
		whole = fresh.room[d]
	} else {
		whole = r.w.allocatable[i][d]
	}
	return float64(r.board.freeOf(i)[d]-g.size[d]) / float64(max(whole, 1))
}

package whatif

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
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
	return order(lo.Clamp(work/(lo.Sum(t.inFlight)*len(t.after.Nodes)+1), fewest, most))
}

// rehearsal places pods as kube-scheduler would: one at a time, each on the emptiest node that
// admits it, with no thought for those to come. Replacements are held, and take only the pods
// that it finds no room for.
type rehearsal struct {
	w          *Cluster
	board      *fit.State
	placements []fit.Placement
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
	constraints *fit.Constraints
	admit       fit.Filter
	// promised has, for each rule, the domains that a provisioning pass would spread over.
	promised [][]bool
}

func (w *Cluster) newRehearsal(from *fit.State, left []int, avoid func(*model.Node) bool) *rehearsal {
	r := &rehearsal{w: w, board: from.Fork(), left: slices.Clone(left), open: make([]int, 0, len(from.Nodes))}
	for i := range r.board.Nodes {
		s := &r.board.Nodes[i]
		if s.Closed = s.Closed || s.New != nil || !w.Existing[i].Initialized || w.Existing[i].Held || avoid != nil && avoid(w.Existing[i]); !s.Closed {
			r.open = append(r.open, i)
		}
	}
	return r
}

// queue lists the pods that are left, one entry for each.
func (r *rehearsal) queue(o order) []*fit.Group {
	groups := lo.Filter(r.w.Groups, func(g *fit.Group, _ int) bool { return r.left[g.Index] > 0 })
	slices.SortStableFunc(groups, func(a, b *fit.Group) int { return cmp.Compare(bulk(a), bulk(b)) })
	if o == largestFirst {
		slices.Reverse(groups)
	}
	queue := lo.FlatMap(groups, func(g *fit.Group, _ int) []*fit.Group {
		return slices.Repeat([]*fit.Group{g}, r.left[g.Index])
	})
	if o > largestFirst {
		r.noise = rand.New(rand.NewPCG(uint64(o), 0))
		r.noise.Shuffle(len(queue), func(i, j int) { queue[i], queue[j] = queue[j], queue[i] })
	}
	return queue
}

// bulk is a pod's size as one number, with a CPU worth 4 GiB.
func bulk(g *fit.Group) float64 {
	return float64(g.Class.Requests[corev1.ResourceCPU])/1000 + float64(g.Class.Requests[corev1.ResourceMemory])/(4<<30)
}

// play scatters the queue, seats the pods that find no room, and at last releases the held nodes.
func (r *rehearsal) play(queue []*fit.Group, seats []fit.Placement, compromise bool) {
	seats = slices.Clone(seats)
	for placed := -1; len(r.placements) > placed && len(queue) > 0; {
		queue = r.scatter(queue, compromise)
		placed = len(r.placements)
		for i := range seats {
			s := &seats[i]
			if n := min(s.Count, r.left[s.Group.Index]); n > 0 {
				s.Count -= r.seat(s, func() int { return r.board.Admit(&s.Group.Required, s.NodeIndex, n) })
			}
		}
	}
	if compromise {
		r.release(seats)
		r.scatter(queue, true)
	}
}

// seat places as many pods on the seat's node as room says, though the node is closed.
func (r *rehearsal) seat(s *fit.Placement, room func() int) int {
	spot := &r.board.Nodes[s.NodeIndex]
	closed := spot.Closed
	spot.Closed = false
	n := room()
	if spot.Closed = closed; n == 0 || s.Group.Refusal != nil {
		return 0
	}
	r.put(s.Constraints, s.NodeIndex, n)
	return n
}

// reserve gives pods their seats as a provisioning pass does, before any other place.
func (r *rehearsal) reserve(seats []fit.Placement) {
	for _, s := range seats {
		if n := min(s.Count, r.left[s.Group.Index]); n > 0 {
			r.seat(&s, func() int {
				if s.NodeIndex < len(r.w.Existing) && !r.w.Existing[s.NodeIndex].Launched {
					return n
				}
				return r.board.AdmitToSeat(s.Group, s.NodeIndex, n)
			})
		}
	}
}

func (r *rehearsal) release(seats []fit.Placement) {
	for _, s := range seats {
		if spot := &r.board.Nodes[s.NodeIndex]; spot.Closed && (spot.New != nil || !r.w.Existing[s.NodeIndex].Broken) {
			spot.Closed, r.open = false, append(r.open, s.NodeIndex)
		}
	}
}

// provision leaves the pods for which a provisioning pass would buy nodes once the old ones are deleting.
func (r *rehearsal) provision(seats []fit.Placement) {
	r.reserve(seats)
	r.release(seats)
	if lo.Sum(r.left) == 0 {
		return
	}
	for _, placed := range provision.PlaceWithoutBuying(r.board, r.left) {
		r.put(placed.Constraints, placed.NodeIndex, placed.Count)
	}
}

func (r *rehearsal) put(v *fit.Constraints, spot, n int) {
	r.board.Place(v.Group, spot, n)
	r.left[v.Group.Index] -= n
	r.placements = append(r.placements, fit.Placement{Constraints: v, NodeIndex: spot, Count: n})
}

// scatter places what it can of the queue, and returns the rest. Unless it may compromise,
// it takes preferences for demands, as provisioning does.
func (r *rehearsal) scatter(queue []*fit.Group, compromise bool) []*fit.Group {
	for placed := -1; len(r.placements) > placed; {
		placed = len(r.placements)
		var rest []*fit.Group
		refused := map[*fit.Group]bool{}
		for _, g := range queue {
			if r.left[g.Index] == 0 {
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

func (r *rehearsal) schedule(g *fit.Group, compromise bool) bool {
	if g.Refusal != nil {
		return false
	}
	f := r.w.filtersOf(g)
	spot := r.bestSpot(f.wishful)
	if spot == fit.NoNode && compromise && f.hard != f.wishful {
		spot = r.bestSpot(f.hard)
	}
	if spot != fit.NoNode {
		r.put(f.hard.constraints, spot, 1)
	}
	return spot != fit.NoNode
}

func (w *Cluster) filtersOf(g *fit.Group) *filters {
	if w.filters[g] == nil {
		f := &filters{hard: w.newFilter(g, nil)}
		f.wishful = f.hard
		if len(g.Preferences) > 0 {
			f.wishful = w.newFilter(g, g.Preferences)
		}
		w.filters[g] = f
	}
	return w.filters[g]
}

func (w *Cluster) newFilter(g *fit.Group, kept []fit.Preference) *filter {
	v := w.ConstraintsOf(g, kept)
	return &filter{constraints: v, admit: v.WithGlobalMins(), promised: provision.PromisedDomains(w.base, v)}
}

func (r *rehearsal) bestSpot(f *filter) int {
	b, g := r.board, f.admit.Group
	for k := range f.admit.Rules {
		f.admit.GlobalMins[k] = b.GlobalMin(&f.admit.Rules[k], f.promised[k])
	}
	best, bestScore := fit.NoNode, math.Inf(-1)
	cpu, memory := slices.Index(b.Dimensions, corev1.ResourceCPU), slices.Index(b.Dimensions, corev1.ResourceMemory)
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
func (r *rehearsal) freeShare(g *fit.Group, i, d int) float64 {
	if d < 0 {
		return 1
	}
	var whole int64
	if fresh := r.board.Nodes[i].New; fresh != nil {
		whole = fresh.Room[d]
	} else {
		whole = r.w.allocatable[i][d]
	}
	return float64(r.board.FreeOf(i)[d]-g.Size[d]) / float64(max(whole, 1))
}

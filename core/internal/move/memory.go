package move

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// remembered is how long a back-off that has ended, or a failed surge, still counts against the next attempt.
const remembered = 24 * time.Hour

// Progress is what this leader has done for one move.
type Progress struct {
	// TaintedAt is when it last tainted a node for the move, or zero.
	TaintedAt time.Time
	// DriftedChecked is set once it has looked for drifted nodes that would draw the move's pods.
	DriftedChecked bool
	// FirstEvictions has the first of each workload's pods that it evicted.
	FirstEvictions []Eviction

	// generations are those of the move's pools as it began, and nil if another leader began it.
	generations []Generations
	ended       bool
}

// Eviction is a pod that was evicted.
type Eviction struct {
	Pod *corev1.Pod
	At  time.Time
}

func (p *Progress) noteEviction(pod *corev1.Pod, now time.Time) {
	workload := model.WorkloadOf(pod)
	if !slices.ContainsFunc(p.FirstEvictions, func(e Eviction) bool { return model.WorkloadOf(e.Pod) == workload }) {
		p.FirstEvictions = append(p.FirstEvictions, Eviction{pod, now})
	}
}

// firstEnd is true once, so that a move's end is reported once however many ticks it takes.
func (p *Progress) firstEnd() bool {
	first := !p.ended
	p.ended = true
	return first
}

// memory is what this leader has seen of moves. Its methods take the time, and are safe for concurrent use.
type memory struct {
	firstBackOff time.Duration

	mu       sync.Mutex
	progress map[string]*Progress // by move ID
	watched  map[string]Record    // by move ID; moves of a roll with no replacement to carry their record
	rolls    map[string]roll      // by pool name
	nodes    map[string]backOff   // by NodeClaim name; for those whose move was rolled back
	unused   map[string]backOff   // by workloadOf; for those whose last move left a replacement unused
	// unusedUntil is when the last of those ends.
	unusedUntil time.Time
	// failedSurges holds when each pod's surge last failed.
	failedSurges map[types.UID]time.Time
}

func newMemory(firstBackOff time.Duration) *memory {
	return &memory{
		firstBackOff: firstBackOff,
		progress:     map[string]*Progress{}, watched: map[string]Record{}, rolls: map[string]roll{},
		nodes: map[string]backOff{}, unused: map[string]backOff{}, failedSurges: map[types.UID]time.Time{},
	}
}

// progressOf returns a value that only the goroutine which works on the move may use.
func (mem *memory) progressOf(id string) *Progress {
	mem.mu.Lock()
	defer mem.mu.Unlock()
	if mem.progress[id] == nil {
		mem.progress[id] = &Progress{}
	}
	return mem.progress[id]
}

func (mem *memory) noteFailedSurge(pod *corev1.Pod, now time.Time) {
	mem.mu.Lock()
	defer mem.mu.Unlock()
	mem.failedSurges[pod.UID] = now
}

func (mem *memory) surgeFailed(pod *corev1.Pod) bool {
	mem.mu.Lock()
	defer mem.mu.Unlock()
	return lo.HasKey(mem.failedSurges, pod.UID)
}

// watch keeps a roll's move that has no replacement beyond its old NodeClaims, until it is judged.
func (mem *memory) watch(record Record) {
	mem.mu.Lock()
	defer mem.mu.Unlock()
	if record.Roll && record.Replacements == 0 {
		mem.watched[record.ID] = record
	}
}

// withWatched adds the watched moves that no NodeClaim records any more.
func (mem *memory) withWatched(moves []*Move) []*Move {
	mem.mu.Lock()
	defer mem.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(mem.watched)) {
		if !includes(moves, id) {
			moves = append(moves, &Move{Record: mem.watched[id]})
		}
	}
	return moves
}

// prune drops what concerns moves and pools that have gone, and what is too old to count.
func (mem *memory) prune(snap *model.Snapshot, moves []*Move) {
	mem.mu.Lock()
	defer mem.mu.Unlock()
	old := func(_ string, b backOff) bool { return snap.Now.Sub(b.until) > remembered }
	maps.DeleteFunc(mem.progress, func(id string, _ *Progress) bool { return !includes(moves, id) })
	maps.DeleteFunc(mem.rolls, func(pool string, _ roll) bool { return snap.Pool(pool) == nil })
	maps.DeleteFunc(mem.nodes, old)
	maps.DeleteFunc(mem.unused, old)
	maps.DeleteFunc(mem.failedSurges, func(_ types.UID, at time.Time) bool { return snap.Now.Sub(at) > remembered })
}

func includes(moves []*Move, id string) bool {
	return slices.ContainsFunc(moves, func(m *Move) bool { return m.ID == id })
}

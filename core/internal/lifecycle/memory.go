package lifecycle

import (
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// assumedLife outlasts any lag of the watch that shows an eviction.
	assumedLife = 10 * time.Minute
	// countLife is how long one count serves the drains that only look. A large workload may have
	// pods on hundreds of them. A pod is chosen for eviction on a fresh count alone.
	countLife = 250 * time.Millisecond
	// lookLife is how long a drain's waits are kept after its last look, which comes every second.
	lookLife = time.Minute
)

// Memory is what is remembered of the evictions so far. All moves and drains share one, so that a
// workload's turns are counted over them all. Pods and nodes are told apart by their UIDs.
//
// The zero value is ready, and safe for concurrent use. A restart begins each wait again, and
// loses the evictions that the watch has yet to show.
type Memory struct {
	// mu is held from counting a workload until its chosen pods are in evicted.
	mu sync.Mutex
	// evicted holds the pods that have been, or are being, evicted.
	evicted   expiring[types.UID, struct{}]
	counts    expiring[countKey, Replicas]
	baselines expiring[model.Owner, baseline]
	// draining holds the nodes whose drain has come to evict.
	draining expiring[types.UID, struct{}]
	waits    expiring[types.UID, waits]
}

// Assume has the pod count as evicted, though the cluster may not show it yet.
func (m *Memory) Assume(pod *corev1.Pod, now time.Time) { m.AssumeFor(pod, now, assumedLife) }

// AssumeFor is Assume for a limited time.
func (m *Memory) AssumeFor(pod *corev1.Pod, now time.Time, life time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.evicted.set(pod.UID, struct{}{}, now, life)
}

// Forget undoes Assume, and the choice of the pod by Pacer.Choose.
func (m *Memory) Forget(pod *corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.evicted.entries, pod.UID)
}

// Evicted reports whether the pod is assumed to be evicted.
func (m *Memory) Evicted(pod *corev1.Pod, now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, found := m.evicted.get(pod.UID, now)
	return found
}

func (m *Memory) waitsOf(pod *corev1.Pod, now time.Time) waits {
	m.mu.Lock()
	defer m.mu.Unlock()
	w, _ := m.waits.get(pod.UID, now)
	return w
}

func (m *Memory) setWaits(pod *corev1.Pod, w waits, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waits.set(pod.UID, w, now, lookLife)
}

// expiring is a map whose entries lapse, by the times that it is given.
type expiring[K comparable, V any] struct {
	entries map[K]entry[V]
	swept   time.Time
}

type entry[V any] struct {
	value V
	until time.Time
}

func (e *expiring[K, V]) get(key K, now time.Time) (value V, found bool) {
	if entry, known := e.entries[key]; known && !now.After(entry.until) {
		return entry.value, true
	}
	return value, false
}

func (e *expiring[K, V]) set(key K, value V, now time.Time, life time.Duration) {
	if e.entries == nil || now.Sub(e.swept) > time.Minute {
		e.entries, e.swept = lo.OmitBy(e.entries, func(_ K, entry entry[V]) bool { return now.After(entry.until) }), now
	}
	e.entries[key] = entry[V]{value, now.Add(life)}
}

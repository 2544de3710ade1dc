package local

import (
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PodLife is when a watch showed each step of a pod's life, which is more precise than the pod's
// own timestamps of whole seconds. A step that has not come is zero.
type PodLife struct {
	// Ended is when the pod finished, or began to be deleted.
	Created, Bound, Ended time.Time
	// Evicted says that the Eviction API removed the pod.
	Evicted bool
}

// PodLives returns those since the cluster started, in no order. Daemon pods are left out.
func (c *Cluster) PodLives() []PodLife { return c.lives.list() }

// lives is safe for concurrent use.
type lives struct {
	mu   sync.Mutex
	pods map[types.UID]PodLife
}

func newLives() *lives { return &lives{pods: map[types.UID]PodLife{}} }

func (l *lives) observe(pod *corev1.Pod, gone bool, now time.Time) {
	if IsDaemon(pod) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	life, known := l.pods[pod.UID]
	if !known {
		life.Created = now
	}
	if life.Bound.IsZero() && pod.Spec.NodeName != "" {
		life.Bound = now
	}
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if life.Ended.IsZero() && (gone || finished || pod.DeletionTimestamp != nil) {
		life.Ended = now
	}
	life.Evicted = life.Evicted || wasEvicted(pod)
	l.pods[pod.UID] = life
}

func (l *lives) list() []PodLife {
	l.mu.Lock()
	defer l.mu.Unlock()
	return lo.Values(l.pods)
}

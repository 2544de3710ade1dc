package pool

import (
	"sync"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
)

const (
	outcomesKept      = 4
	failuresUnhealthy = 2
)

// Health remembers how each pool's last NodeClaims ended. The zero value is ready, and safe for
// concurrent use. After a restart, a pool's condition stands until new outcomes decide it.
type Health struct {
	mu       sync.Mutex
	outcomes map[string][]outcome // by pool name, oldest first
}

// outcome has no reason if the node registered.
type outcome struct{ reason, message string }

// Registered notes that the NodeClaim's node joined.
func (h *Health) Registered(claim *v1.NodeClaim) { h.note(claim, outcome{}) }

// Failed notes that the NodeClaim timed out.
func (h *Health) Failed(claim *v1.NodeClaim, reason, message string) {
	h.note(claim, outcome{reason, message})
}

func (h *Health) note(claim *v1.NodeClaim, latest outcome) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outcomes == nil {
		h.outcomes = map[string][]outcome{}
	}
	pool := claim.Labels[v1.LabelNodePool]
	h.outcomes[pool] = lo.Subset(append(h.outcomes[pool], latest), -outcomesKept, outcomesKept)
}

func (h *Health) forget(pool string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.outcomes, pool)
}

// judge sets the pool's NodeRegistrationHealthy condition, given its class's generation.
func (h *Health) judge(pool *v1.NodePool, classGeneration int64) {
	const kind = v1.ConditionNodeRegistrationHealthy
	set := conditions.OfPool(pool)
	if known := set.Get(kind); known == nil {
		set.Reset(kind)
	} else if known.ObservedGeneration != pool.Generation || pool.Status.NodeClassObservedGeneration != classGeneration {
		h.forget(pool.Name)
		set.Reset(kind)
	}
	pool.Status.NodeClassObservedGeneration = classGeneration

	h.mu.Lock()
	defer h.mu.Unlock()
	outcomes := h.outcomes[pool.Name]
	failures := lo.Filter(outcomes, func(o outcome, _ int) bool { return o.reason != "" })
	if len(failures) >= failuresUnhealthy {
		last := failures[len(failures)-1]
		set.Put(kind, metav1.ConditionFalse, last.reason, last.message)
	} else if len(failures) < len(outcomes) {
		set.True(kind)
	}
}

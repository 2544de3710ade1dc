package eviction

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Rules has given way to Evictor.Pacer.
type Rules struct {
	PDBs         model.PDBs
	AilingBefore time.Time
}

func (e *Evictor) since(rules Rules) time.Time {
	if rules.AilingBefore.IsZero() {
		return time.Time{}
	}
	return rules.AilingBefore.Add(e.Settings.SuccessorTimeout)
}

// Standing is Pacer.Standing.
func (e *Evictor) Standing(pod *corev1.Pod, rules Rules) lifecycle.Standing {
	return e.Pacer(e.since(rules)).Standing(pod)
}

// EvictInTurn is EvictChosen.
func (e *Evictor) EvictInTurn(ctx context.Context, pods []*corev1.Pod, rules Rules) []*corev1.Pod {
	return e.EvictChosen(ctx, pods, e.since(rules))
}

package provisioning

import (
	"context"
	"sync"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"

	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
)

const (
	// hurryWindow gathers the claims that one failed call gives up, so that their pods are
	// packed together.
	hurryWindow = 250 * time.Millisecond
	// After hurryBurst hurried batches, most wait hurryGap instead. A pool whose every
	// launch fails at once would otherwise make claims as fast as the API server takes them.
	hurryBurst = 20
	hurryGap   = 3 * time.Second
)

// batch gathers triggers into one plan.
type batch struct {
	idle, longest time.Duration
	changed       controllers.Signal
	hurries       *rate.Limiter

	mu sync.Mutex
	// closes is zero while no batch is open. It never passes latest.
	closes, latest time.Time
	hurried        bool
}

func newBatch(idle, longest time.Duration) *batch {
	return &batch{idle: idle, longest: longest, changed: controllers.NewSignal(), hurries: rate.NewLimiter(rate.Every(hurryGap), hurryBurst)}
}

// trigger opens a batch, or keeps the open one open for longer.
func (b *batch) trigger(now time.Time) { b.closeBy(now.Add(b.idle), now.Add(b.longest), true) }

// nudge opens a batch, and leaves an open one as it is.
func (b *batch) nudge(now time.Time) { b.closeBy(now.Add(b.idle), now.Add(b.longest), false) }

// hurry has a batch close almost at once.
func (b *batch) hurry(now time.Time) {
	b.mu.Lock()
	already := b.hurried
	b.hurried = true
	b.mu.Unlock()
	if !already {
		closes := now.Add(lo.Ternary(b.hurries.AllowN(now, 1), hurryWindow, hurryGap))
		b.closeBy(closes, closes, false)
	}
}

func (b *batch) closeBy(closes, latest time.Time, extend bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	opening := b.closes.IsZero()
	if opening || latest.Before(b.latest) {
		b.latest = latest
	}
	if opening || extend {
		b.closes = closes
	}
	if b.closes.After(b.latest) {
		b.closes = b.latest
	}
	b.changed.Raise()
}

// take closes the batch if it is due. Otherwise it returns when it will be, or zero if none is open.
func (b *batch) take(now time.Time) (closes time.Time, due bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closes.IsZero() || now.Before(b.closes) {
		return b.closes, false
	}
	b.closes, b.hurried = time.Time{}, false
	return now, true
}

// wait returns true when a batch closes or none has opened for the given time, and false
// when ctx ends.
func (b *batch) wait(ctx context.Context, unprompted time.Duration) bool {
	again := time.Now().Add(unprompted)
	for {
		closes, due := b.take(time.Now())
		if due || closes.IsZero() && !time.Now().Before(again) {
			return ctx.Err() == nil
		}
		if closes.IsZero() {
			closes = again
		}
		select {
		case <-ctx.Done():
			return false
		case <-b.changed:
		case <-time.After(time.Until(closes)):
		}
	}
}

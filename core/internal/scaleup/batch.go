package scaleup

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// hurryWindow gathers the NodeClaims that one failed call gives up, so that their pods are
	// packed together.
	hurryWindow = 250 * time.Millisecond
	// After hurryBurst hurried batches, most wait hurryGap instead. A pool whose every
	// launch fails at once would otherwise make NodeClaims as fast as the API server takes them.
	hurryBurst = 20
	hurryGap   = 3 * time.Second
)

// batch gathers triggers into one plan. It closes at
//
//	min(last trigger + idle, first trigger + limit)
//
// So with 1 s and 10 s, pods at 0 s and 0.5 s are planned at 1.5 s, and a steady stream every 10 s.
type batch struct {
	idle, limit time.Duration
	hurries     *rate.Limiter

	// closes is zero while no batch is open. It never passes latest.
	closes, latest time.Time
	hurried        bool
}

func newBatch(idle, limit time.Duration) *batch {
	return &batch{idle: idle, limit: limit, hurries: rate.NewLimiter(rate.Every(hurryGap), hurryBurst)}
}

// trigger opens a batch, or keeps the open one open for longer.
func (b *batch) trigger(now time.Time) { b.closeBy(now.Add(b.idle), now.Add(b.limit), true) }

// nudge opens a batch, and leaves an open one as it is.
func (b *batch) nudge(now time.Time) { b.closeBy(now.Add(b.idle), now.Add(b.limit), false) }

// hurry has a batch close almost at once.
func (b *batch) hurry(now time.Time) {
	if b.hurried {
		return
	}
	b.hurried = true
	closes := now.Add(hurryGap)
	if b.hurries.AllowN(now, 1) {
		closes = now.Add(hurryWindow)
	}
	b.closeBy(closes, closes, false)
}

func (b *batch) closeBy(closes, latest time.Time, extend bool) {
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
}

// take closes the batch if it is due. Otherwise it returns when it will be, or zero if none is open.
func (b *batch) take(now time.Time) (closes time.Time, due bool) {
	if b.closes.IsZero() || now.Before(b.closes) {
		return b.closes, false
	}
	b.closes, b.hurried = time.Time{}, false
	return now, true
}

// Package batch lets callers that want the same thing at about the same time share a call
// of the cloud. Core calls a provider once for each NodeClaim, and concurrently.
package batch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/metrics"
)

var (
	batchTime = metrics.Histogram("karpenter_cloudprovider_batcher_batch_time_seconds", "Time from a batch's first member until it is sent.", nil, "batcher")
	batchSize = metrics.Histogram("karpenter_cloudprovider_batcher_batch_size", "Members of a batch.", []float64{1, 2, 5, 10, 20, 50, 100, 200, 500}, "batcher")
)

// Limits say when a batch is sent. Size and InFlight are at least 1.
type Limits struct {
	// Name labels the batcher's metrics.
	Name string
	// A batch is due once nothing has joined it for Idle, it is Timeout old, or it has Size members.
	Idle, Timeout time.Duration
	Size          int
	// InFlight bounds the batches that run at once. One that waits its turn can still be joined,
	// so batches grow when the service is slow or throttles.
	InFlight int
}

// Result is one member's share of a batch's outcome.
type Result[Out any] struct {
	Value Out
	Err   error
}

// Batcher is safe for concurrent use.
type Batcher[In, Out any] struct {
	limits Limits
	run    func(context.Context, []In) []Result[Out]
	slots  chan struct{}

	// mu guards open, and the members of every batch that has not started.
	mu   sync.Mutex
	open map[string]*batch[In, Out]
}

type batch[In, Out any] struct {
	members []*member[In, Out]
	started bool
	joined  chan struct{}
	done    chan struct{}
}

type member[In, Out any] struct {
	ctx    context.Context
	in     In
	result Result[Out]
}

// New returns a batcher. Run must return a result for each input, in order. Its context ends
// when those of all the members have.
func New[In, Out any](limits Limits, run func(context.Context, []In) []Result[Out]) *Batcher[In, Out] {
	limits.Size, limits.InFlight = max(limits.Size, 1), max(limits.InFlight, 1)
	return &Batcher[In, Out]{limits: limits, run: run, slots: make(chan struct{}, limits.InFlight), open: map[string]*batch[In, Out]{}}
}

// Do adds the input to a batch of the same key. Nothing is done with the input after Do has
// returned: if ctx ends, the input is withdrawn, or else the batch that has begun is awaited.
func (b *Batcher[In, Out]) Do(ctx context.Context, key string, in In) (Out, error) {
	m := &member[In, Out]{ctx: ctx, in: in}
	joined := b.join(key, m)
	select {
	case <-joined.done:
	case <-ctx.Done():
		if b.withdraw(joined, m) {
			return m.result.Value, ctx.Err()
		}
		<-joined.done
	}
	return m.result.Value, m.result.Err
}

func (b *Batcher[In, Out]) join(key string, m *member[In, Out]) *batch[In, Out] {
	b.mu.Lock()
	defer b.mu.Unlock()
	open := b.open[key]
	if open == nil {
		open = &batch[In, Out]{joined: make(chan struct{}, b.limits.Size), done: make(chan struct{})}
		b.open[key] = open
		go b.send(key, open)
	}
	open.members = append(open.members, m)
	open.joined <- struct{}{}
	if len(open.joined) == cap(open.joined) || len(open.members) == b.limits.Size {
		delete(b.open, key)
	}
	return open
}

func (b *Batcher[In, Out]) withdraw(from *batch[In, Out], m *member[In, Out]) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !from.started {
		from.members = lo.Without(from.members, m)
	}
	return !from.started
}

func (b *Batcher[In, Out]) send(key string, due *batch[In, Out]) {
	defer close(due.done)
	opened := time.Now()
	b.gather(due)
	b.slots <- struct{}{}
	defer func() { <-b.slots }()

	b.mu.Lock()
	if b.open[key] == due {
		delete(b.open, key)
	}
	due.started = true
	b.mu.Unlock()
	if len(due.members) == 0 {
		return
	}
	batchTime.WithLabelValues(b.limits.Name).Observe(time.Since(opened).Seconds())
	batchSize.WithLabelValues(b.limits.Name).Observe(float64(len(due.members)))

	ctx, cancel := context.WithCancel(context.WithoutCancel(due.members[0].ctx))
	defer cancel()
	for _, m := range due.members {
		stop := context.AfterFunc(m.ctx, func() {
			if !slices.ContainsFunc(due.members, func(m *member[In, Out]) bool { return m.ctx.Err() == nil }) {
				cancel()
			}
		})
		defer stop()
	}
	for i, result := range b.run(ctx, lo.Map(due.members, func(m *member[In, Out], _ int) In { return m.in })) {
		due.members[i].result = result
	}
}

func (b *Batcher[In, Out]) gather(open *batch[In, Out]) {
	timeout := time.After(b.limits.Timeout)
	for range b.limits.Size {
		select {
		case <-open.joined:
		case <-time.After(b.limits.Idle):
			return
		case <-timeout:
			return
		}
	}
}

// Same gives each of n members the same result.
func Same[Out any](n int, value Out, err error) []Result[Out] {
	return slices.Repeat([]Result[Out]{{value, err}}, n)
}

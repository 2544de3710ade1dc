package cluster

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

var _ = Describe("The write queue", func() {
	var (
		g       *writeQueue
		started chan urgency
		finish  [urgencies]chan struct{}
	)
	BeforeEach(func() {
		g, started = &writeQueue{}, make(chan urgency, 4*maxWrites)
		for u := range urgencies {
			finish[u] = make(chan struct{})
			DeferCleanup(func(done chan struct{}) { close(done) }, finish[u])
		}
	})
	// send returns once the writes are under way or waiting.
	send := func(ctx context.Context, u urgency, count int) {
		g, started, finish := g, started, finish[u]
		known := func() int {
			g.mu.Lock()
			defer g.mu.Unlock()
			return g.inFlight[u] + g.waiting[u].Len()
		}
		want := known() + count
		for range count {
			go func() { _ = g.pass(ctx, u, func() error { started <- u; <-finish; return nil }) }()
		}
		Eventually(known, "30s").Should(Equal(want))
	}
	next := func(count int) []urgency { return lo.Times(count, func(int) urgency { return <-started }) }

	It("gives a place that comes free to the most urgent write, and starves none", func(ctx context.Context) {
		send(ctx, following, maxWrites+10)
		Expect(next(maxWrites)).To(HaveEach(following))
		send(ctx, launching, minWritesEach+1)
		Expect(next(minWritesEach)).To(HaveEach(launching))
		for range minWritesEach + 1 {
			finish[following] <- struct{}{}
		}
		Expect(next(1)).To(HaveEach(launching))
		Expect(started).To(BeEmpty())
	})

	It("does not send a write whose caller has given up, or keep its place", func(ctx context.Context) {
		send(ctx, following, maxWrites)
		next(maxWrites)
		ended, cancel := context.WithCancel(ctx)
		cancel()
		Expect(g.pass(ended, following, func() error { Fail("it was sent"); return nil })).To(MatchError(context.Canceled))
		finish[following] <- struct{}{}
		send(ctx, creating, 1)
		Expect(g.pass(ctx, launching, func() error { return nil })).To(Succeed())
		g.mu.Lock()
		defer g.mu.Unlock()
		Expect(g.waiting[following].Len()).To(BeZero())
	})
})

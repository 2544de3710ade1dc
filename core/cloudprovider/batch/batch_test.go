package batch_test

import (
	"context"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/batch"
)

func TestBatch(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	RunSpecs(t, "Batches")
}

var _ = Describe("A batcher", func() {
	var sent chan []int
	pairs := batch.Limits{Idle: time.Hour, Timeout: time.Hour, Size: 2, InFlight: 1}
	double := func(_ context.Context, in []int) []batch.Result[int] {
		sent <- in
		return lo.Map(in, func(n, _ int) batch.Result[int] { return batch.Result[int]{Value: 2 * n} })
	}
	BeforeEach(func() { sent = make(chan []int, 10) })

	It("gives each caller its own result, and mixes no keys", func(ctx context.Context) {
		b := batch.New(pairs, double)
		var callers sync.WaitGroup
		for n := range 8 {
			callers.Go(func() {
				defer GinkgoRecover()
				Expect(b.Do(ctx, lo.Ternary(n%2 == 0, "even", "odd"), n)).To(Equal(2 * n))
			})
		}
		callers.Wait()
		close(sent)
		Expect(lo.ChannelToSlice(sent)).To(And(HaveLen(4), HaveEach(Satisfy(func(in []int) bool { return in[0]%2 == in[1]%2 }))))
	})

	It("leaves out a caller that gave up before the batch began", func(ctx context.Context) {
		b := batch.New(pairs, double)
		ended, cancel := context.WithCancel(ctx)
		cancel()
		Expect(b.Do(ended, "", 1)).Error().To(MatchError(context.Canceled))
		Expect(b.Do(ctx, "", 2)).To(Equal(4))
		Expect(sent).To(Receive(Equal([]int{2})))
	})

	It("ends a running batch when its last caller gives up, and still returns its result", func(ctx context.Context) {
		caller, cancel := context.WithCancel(ctx)
		defer cancel()
		b := batch.New(batch.Limits{Size: 1, InFlight: 1}, func(ctx context.Context, _ []int) []batch.Result[int] {
			cancel()
			<-ctx.Done()
			return batch.Same(1, 7, nil)
		})
		Expect(b.Do(caller, "", 1)).To(Equal(7))
	})
})

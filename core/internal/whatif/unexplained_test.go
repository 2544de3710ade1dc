package whatif_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/whatif"
)

var _ = It("An unexplained trial is cut short only where the whole one would be too dear", func(ctx context.Context) {
	random, cutShort, affordable := rand.New(rand.NewPCG(1, 0)), 0, 0
	for range 300 {
		c := Given(AnyPool(), node("old", "m8"))
		for app := range 1 + random.IntN(3) {
			requests := fmt.Sprintf("cpu: %dm, memory: %dMi", 100+random.IntN(1200), 100+random.IntN(4000))
			c = c.And(Pods(fmt.Sprint("app-", app), 1+random.IntN(2), requests, "").On("old"))
		}
		w := worldOf(c.State())
		q := whatif.Question{Remove: w.nodes("old"), MaxPrice: 0.4 * random.Float64()}
		whole := w.Try(ctx, q)
		packs := w.Packs()
		q.Unexplained = true
		quick := w.Try(ctx, q)
		Expect(w.Packs()).To(Equal(2*packs), "a pass is bounded by this count, so it must not differ")
		switch {
		case whole.Stuck == nil && whole.Price <= q.MaxPrice:
			affordable++
			Expect(quick.Price).To(Equal(whole.Price))
		case math.IsInf(quick.Price, 1):
			cutShort++
		default:
			Expect(quick.Price).To(Equal(whole.Price))
		}
	}
	Expect(min(cutShort, affordable)).To(BeNumerically(">=", 10), "too few cases were meaningful: %d cut short, %d affordable", cutShort, affordable)
})

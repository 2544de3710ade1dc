package packer_test

import (
	"context"

	"github.com/bits-and-blooms/bitset"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

var _ = Describe("A cache", func() {
	usual := func() *packer.Problem {
		return &packer.Problem{
			Offers: []packer.Offer{{Price: 1, Room: []int64{4}, Draws: []packer.Draw{{Amount: 1}}}, offer(3, 8)},
			Items:  []packer.Item{item(4, offers(0, 1), 2)}, Limits: []int64{10}, Tags: 1,
		}
	}

	DescribeTable("does not take one problem for another", func(ctx context.Context, edit func(*packer.Problem)) {
		cache, other := packer.NewCache(), usual()
		edit(other)
		first := cache.Pack(ctx, usual())
		Expect(cache.Pack(ctx, other)).To(And(Equal(packer.Pack(ctx, other)), Not(Equal(first))))
		Expect(cache.Pack(ctx, usual())).To(Equal(first))
	},
		Entry("by a price", func(p *packer.Problem) { p.Offers[1].Price = 1 }),
		Entry("by an offer's room", func(p *packer.Problem) { p.Offers[0].Room[0] = 8 }),
		Entry("by a draw", func(p *packer.Problem) { p.Offers[0].Draws[0].Amount = 11 }),
		Entry("by a limit", func(p *packer.Problem) { p.Limits[0] = 0 }),
		Entry("by a count", func(p *packer.Problem) { p.Items[0].Count = 2 }),
		Entry("by a size", func(p *packer.Problem) { p.Items[0].Size[0] = 1 }),
		Entry("by a tier", func(p *packer.Problem) { p.Items[0].Tiers = []*bitset.BitSet{nil, offers(1)} }),
		Entry("by a tag", func(p *packer.Problem) { p.Items[0] = onePerBin(p.Items[0]) }),
		Entry("by a quota", func(p *packer.Problem) { p.Items[0].Quota = &packer.Quota{Group: []int32{0, 1}, Max: []int{0, 4}} }),
	)

	It("is not changed by a caller that moves a bin to another offer", func(ctx context.Context) {
		cache := packer.NewCache()
		for range 2 {
			cache.Pack(ctx, usual())[0].Offer = 1
		}
		Expect(cache.Pack(ctx, usual())).To(Equal(packer.Pack(ctx, usual())))
	})

	It("does not keep a result that was cut short", func(ctx context.Context) {
		cache := packer.NewCache()
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		Expect(cache.Pack(cancelled, usual())).To(BeEmpty())
		Expect(cache.Pack(ctx, usual())).To(HaveLen(2))
	})
})

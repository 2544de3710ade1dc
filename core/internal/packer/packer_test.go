package packer_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/bits-and-blooms/bitset"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

func TestPacker(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Packer")
}

func offers(ids ...uint) *bitset.BitSet {
	set := &bitset.BitSet{}
	for _, id := range ids {
		set.Set(id)
	}
	return set
}

func item(count int, fit *bitset.BitSet, size ...int64) packer.Item {
	return packer.Item{Count: count, Size: size, Tiers: []*bitset.BitSet{fit}, Accepts: fit}
}

func offer(price float64, room ...int64) packer.Offer { return packer.Offer{Price: price, Room: room} }

func priceOf(problem *packer.Problem, bins []packer.Bin) float64 {
	return lo.SumBy(bins, func(bin packer.Bin) float64 { return problem.Offers[bin.Offer].Price })
}

func onePerBin(it packer.Item) packer.Item {
	it.Adds, it.Ceilings = []packer.Tag{{Amount: 1}}, []packer.Tag{{Amount: 1}}
	return it
}

var _ = DescribeTable("The bound",
	func(problem packer.Problem, want float64) {
		Expect(packer.Bound(&problem)).To(BeNumerically("~", want, want*1e-3))
	},
	Entry("buys a fraction of the best offer",
		packer.Problem{Offers: []packer.Offer{offer(1, 4), offer(1.5, 8)}, Items: []packer.Item{item(5, offers(0, 1), 2)}}, 1.875),
	Entry("lets unlike items share a bin",
		packer.Problem{Offers: []packer.Offer{offer(1, 4, 4)}, Items: []packer.Item{item(3, offers(0), 3, 1), item(3, offers(0), 1, 3)}}, 3.0),
	Entry("does not split an item between bins",
		packer.Problem{Offers: []packer.Offer{offer(1, 5)}, Items: []packer.Item{item(4, offers(0), 3)}}, 4.0),
	Entry("uses only the offers that an item accepts",
		packer.Problem{Offers: []packer.Offer{offer(1, 4), offer(3, 4)}, Items: []packer.Item{item(4, offers(1), 1), item(4, offers(0, 1), 1)}}, 4.0),
	Entry("counts a bin for each item that must be alone",
		packer.Problem{Tags: 1, Offers: []packer.Offer{offer(1, 100)}, Items: []packer.Item{onePerBin(item(7, offers(0), 1))}}, 7.0),
	Entry("tells apart offers whose price and room are both doubled",
		packer.Problem{Offers: []packer.Offer{offer(0.032, 2000, 110), offer(0.064, 4000, 110)}, Items: []packer.Item{item(1, offers(0, 1), 4000, 1)}}, 0.064),
)

var _ = It("The bound holds for more sizes than the programme has rows", func() {
	// Each item fills its offer exactly, while the mean of two that are nearly alike fits neither.
	problem := &packer.Problem{}
	for i := range int64(400) {
		size := []int64{1000 + 5*i, 3000 - 5*i}
		problem.Offers = append(problem.Offers, offer(1, size...))
		problem.Items = append(problem.Items, item(1, offers(uint(i)), size...))
	}
	Expect(packer.Bound(problem)).To(And(BeNumerically("<=", 400*(1+1e-9)), BeNumerically(">", 360)))
})

var _ = Describe("Pack", func() {
	It("finds the one pattern that wastes nothing, where taking the largest first does not", func() {
		all := offers(0)
		problem := &packer.Problem{Offers: []packer.Offer{offer(1, 100)}, Items: []packer.Item{
			item(600, all, 51), item(600, all, 27), item(600, all, 26), item(1200, all, 23),
		}}
		Expect(packer.Pack(context.Background(), problem)).To(HaveLen(900))
	})

	It("goes down a tier only when the limit is spent", func() {
		it := item(10, offers(0, 1), 1)
		it.Tiers = []*bitset.BitSet{offers(0), offers(1)}
		problem := &packer.Problem{
			Offers: []packer.Offer{{Price: 9, Room: []int64{2}, Draws: []packer.Draw{{Amount: 1}}}, offer(1, 2)},
			Items:  []packer.Item{it}, Limits: []int64{3},
		}
		Expect(lo.CountValuesBy(packer.Pack(context.Background(), problem), func(b packer.Bin) int { return b.Offer })).To(Equal(map[int]int{0: 3, 1: 2}))
	})

	It("packs into offers that cost nothing", func() {
		problem := &packer.Problem{Offers: []packer.Offer{offer(0, 4), offer(1, 8)}, Items: []packer.Item{item(8, offers(0, 1), 1)}}
		Expect(packer.Pack(context.Background(), problem)).To(HaveExactElements(HaveField("Offer", 0), HaveField("Offer", 0)))
	})

	It("keeps every rule of random problems, never beats the bound, and repeats itself on one thread", func() {
		for seed := range uint64(30) {
			problem := randomProblem(seed)
			bins := packer.Pack(context.Background(), problem)
			placed := check(problem, bins, seed)
			if len(problem.Limits) == 0 {
				Expect(placed).To(Equal(lo.Map(problem.Items, func(it packer.Item, _ int) int { return it.Count })), "seed %d", seed)
				Expect(priceOf(problem, bins)).To(BeNumerically(">=", packer.Bound(problem)*(1-1e-9)), "seed %d", seed)
			}
			threads := runtime.GOMAXPROCS(1)
			again := packer.Pack(context.Background(), problem)
			runtime.GOMAXPROCS(threads)
			Expect(again).To(Equal(bins), "seed %d", seed)
		}
	})
})

// randomProblem has from a few bins to hundreds, so that every stage of the search is used.
func randomProblem(seed uint64) *packer.Problem {
	random := rand.New(rand.NewPCG(seed, 0))
	problem := &packer.Problem{Tags: 3, Effort: 0.1}
	var groups []int32
	for i := range 12 {
		scale := int64(10 << (i / 3))
		o := offer(float64(scale)*(1+random.Float64()), scale, scale*(1+random.Int64N(4)))
		if seed%3 == 0 {
			o.Draws, problem.Limits = []packer.Draw{{Amount: scale}}, []int64{int64(100 * seed)}
		}
		problem.Offers, groups = append(problem.Offers, o), append(groups, int32(i%3))
	}
	for range 1 + random.IntN(25) {
		fit := offers(9, 10, 11, random.UintN(9), random.UintN(9), random.UintN(9))
		it := item(1+random.IntN(1+4*int(seed)), fit, 1+random.Int64N(30), 1+random.Int64N(60))
		switch tag := random.IntN(3); random.IntN(5) {
		case 0:
			it.Adds, it.Ceilings = []packer.Tag{{ID: tag, Amount: 1}}, []packer.Tag{{ID: tag, Amount: 1 + random.IntN(2)}}
		case 1:
			it.Ceilings = []packer.Tag{{ID: tag}}
		case 2:
			it.Quota = &packer.Quota{Group: groups, Max: []int{it.Count/3 + 1, it.Count/3 + 1, it.Count/3 + 1}}
		}
		problem.Items = append(problem.Items, it)
	}
	return problem
}

// check returns how many of each item the bins hold.
func check(problem *packer.Problem, bins []packer.Bin, seed uint64) []int {
	GinkgoHelper()
	placed, drawn, byGroup := make([]int, len(problem.Items)), int64(0), map[[2]int]int{}
	for _, bin := range bins {
		o, used, tags := problem.Offers[bin.Offer], [2]int64{}, map[int]int{}
		drawn += lo.SumBy(o.Draws, func(d packer.Draw) int64 { return d.Amount })
		for _, load := range bin.Loads {
			it := problem.Items[load.Item]
			placed[load.Item] += load.Count
			used[0], used[1] = used[0]+it.Size[0]*int64(load.Count), used[1]+it.Size[1]*int64(load.Count)
			for _, add := range it.Adds {
				tags[add.ID] += add.Amount * load.Count
			}
			Expect(it.Accepts.Test(uint(bin.Offer))).To(BeTrue(), "seed %d", seed)
			if it.Quota != nil {
				key := [2]int{load.Item, int(it.Quota.Group[bin.Offer])}
				byGroup[key] += load.Count
				Expect(byGroup[key]).To(BeNumerically("<=", it.Quota.Max[key[1]]), "seed %d", seed)
			}
		}
		Expect(used[0] <= o.Room[0] && used[1] <= o.Room[1]).To(BeTrue(), "seed %d", seed)
		for _, load := range bin.Loads {
			for _, ceiling := range problem.Items[load.Item].Ceilings {
				Expect(tags[ceiling.ID]).To(BeNumerically("<=", ceiling.Amount), "seed %d", seed)
			}
		}
	}
	Expect(drawn).To(BeNumerically("<=", lo.Sum(problem.Limits)), "seed %d", seed)
	return placed
}

package disruption

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

const (
	// mostWeighed is how many nodes a pass weighs for consolidation.
	mostWeighed = 48
	// mostPaired is how many of the most wasteful are tried in every pair.
	mostPaired = 6
	// mostMerged is how many nodes one move removes.
	mostMerged = 12
	// mergePacks bounds the packer's calls for sets of several nodes, and commitPacks those for
	// working out the moves that are chosen.
	mergePacks, commitPacks = 24, 24
)

// Patience is 1 in a pool that is wideGap or more above its bound, and mostPatience from narrowGap down.
const mostPatience, wideGap, narrowGap = 8, 0.085, 0.065

// thrift is how many times over a move must pay for its evictions to be ranked by its gain.
// Other moves are ranked by their gain for each eviction.
const thrift = 8

// proposal is a set of nodes whose removal looks worth while.
type proposal struct {
	set []*candidate
	// gain is the hourly saving, less the price of the overlap and of the harm.
	gain, disturbance float64
}

// shortlistOthers puts first the nodes that waste the most for each pod that they hold.
func (p *pass) shortlistOthers() {
	p.others = lo.Filter(p.others, func(c *candidate, _ int) bool {
		priced := c.known || c.price > 0
		if !priced {
			p.keep(c.Node, c.cause, stayf(NoSaving, "its price is not in the catalogue of NodePool %s", c.Pool))
		}
		return priced
	})
	waste := lo.SliceToMap(p.others, func(c *candidate) (*candidate, float64) {
		return c, c.price * (idle(c.Node, corev1.ResourceCPU) + idle(c.Node, corev1.ResourceMemory)) / (1 + c.disturbance)
	})
	slices.SortStableFunc(p.others, func(a, b *candidate) int { return descending(waste[a], waste[b]) })
	p.others = p.shortlist(p.others, mostWeighed)
}

// consolidate weighs each set roughly and by itself, and then works out the best ones in turn,
// each in the room that those before it leave.
func (p *pass) consolidate(ctx context.Context) {
	var proposals []proposal
	propose := func(set []*candidate) {
		if trial := p.weigh(ctx, set, true); trial != nil {
			proposals = append(proposals, proposal{set, p.freed(set).price - trial.Price*(1+overlap) - p.harmCostOf(set), disturbanceOf(set)})
		}
	}
	for _, c := range p.others {
		propose([]*candidate{c})
	}
	lastPack := p.whatIf.Packs() + mergePacks
	for _, set := range p.merges() {
		if p.whatIf.Packs() < lastPack {
			propose(set)
		}
	}

	surplus := func(x proposal) float64 { return max(x.gain-thrift*p.EvictionCost*x.disturbance, 0) }
	slices.SortStableFunc(proposals, func(a, b proposal) int {
		return cmp.Or(descending(surplus(a), surplus(b)), descending(a.gain/a.disturbance, b.gain/b.disturbance))
	})
	lastPack = p.whatIf.Packs() + commitPacks
	for _, next := range proposals {
		if p.whatIf.Packs() >= lastPack || slices.ContainsFunc(next.set, func(c *candidate) bool { return c.chosen }) {
			continue
		}
		if trial := p.weigh(ctx, next.set, false); trial != nil {
			add, stay := p.replacements(next.set, trial)
			if stay == nil {
				p.commit(next.set, trial, add)
				move := lo.LastOrEmpty(p.result.Moves)
				p.judge(next.set, move.Saving, move)
			} else {
				p.refuse(next.set, stay)
			}
		}
	}
}

// merges lists sets of several nodes, the most promising first: runs of the ranking, in the
// whole cluster and in each zone, and pairs of its best.
func (p *pass) merges() [][]*candidate {
	var sets [][]*candidate
	add := func(set []*candidate) {
		if len(set) > 1 && p.overdrawn(nodesOf(set), CauseUnderutilized) == nil &&
			!slices.ContainsFunc(sets, func(other []*candidate) bool { return slices.Equal(set, other) }) {
			sets = append(sets, set)
		}
	}
	lists := append([][]*candidate{p.others}, lo.PartitionBy(p.others, func(c *candidate) [2]string { return [2]string{c.Pool, zoneOf(c.Node)} })...)
	for _, size := range []int{2, 3, 4, 6, mostMerged} {
		for _, list := range lists {
			add(list[:min(size, len(list))])
		}
	}
	for j := range min(len(p.others), mostPaired) {
		for i := range j {
			add([]*candidate{p.others[i], p.others[j]})
		}
	}
	for _, list := range lists {
		for _, set := range slices.Concat(lo.Chunk(list, 2), lo.Chunk(list, 3)) {
			add(set)
		}
	}
	return sets
}

// refuse records why a node that was weighed by itself stays.
func (p *pass) refuse(set []*candidate, stay *Stay) {
	if len(set) == 1 {
		p.keep(set[0].Node, CauseUnderutilized, stay)
	}
}

func priceOf(set []*candidate) float64 {
	return lo.SumBy(set, func(c *candidate) float64 { return c.price })
}

func disturbanceOf(set []*candidate) float64 {
	return lo.SumBy(set, func(c *candidate) float64 { return c.disturbance })
}

// worthPaying is the most that replacements may cost an hour, for the move to earn its evictions.
func (p *pass) worthPaying(set []*candidate) float64 {
	evictions := p.EvictionCost * lo.SumBy(set, func(c *candidate) float64 { return c.disturbance * p.patience(c.Pool) })
	return (p.freed(set).price - evictions - p.harmCostOf(set)) / (1 + overlap)
}

func (p *pass) harmCostOf(set []*candidate) float64 {
	return p.harmCost(priceOf(set), lo.Map(set, func(c *candidate, _ int) harm { return c.harm })...)
}

// patience multiplies the cost of evictions in a pool that is near the least that its pods could
// cost. There is little to win there, and if the load goes on falling, a whole node can soon go
// for the evictions that trimming one would take now.
func (p *pass) patience(pool string) float64 {
	if _, known := p.patiences[pool]; !known {
		nodes := p.nodesIn(pool)
		p.patiences[pool] = patienceAt(p.priceOfAll(nodes), p.whatIf.Bound(nodes)-p.whatIf.Credit()-p.whatIf.IdleAllotments(pool))
	}
	return p.patiences[pool]
}

func (p *pass) nodesIn(pool string) []*model.Node {
	return lo.Filter(p.Snapshot.Nodes, func(node *model.Node, _ int) bool {
		return node.Pool == pool && node.Claim != nil && node.Initialized && !node.Departing
	})
}

func (p *pass) priceOfAll(nodes []*model.Node) float64 {
	return lo.SumBy(nodes, func(node *model.Node) float64 { return p.prices.costOf(node).price })
}

// weigh returns the trial of a move that is allowed and worth making, or nil.
func (p *pass) weigh(ctx context.Context, set []*candidate, rough bool) *scheduler.Trial {
	if stay := p.overdrawn(nodesOf(set), CauseUnderutilized); stay != nil || ctx.Err() != nil {
		p.refuse(set, lo.CoalesceOrEmpty(stay, &Stay{}))
		return nil
	}
	freed := p.freed(set)
	price, most := freed.price, min(p.worthPaying(set), p.balancedPrice(set))
	estimated := slices.ContainsFunc(set, func(c *candidate) bool { return !c.known })
	if estimated {
		most = min(most, 0)
	}
	trial := p.whatIf.Try(ctx, scheduler.Question{Remove: nodesOf(set), Avoid: p.shunned, Most: max(most, 0), Rough: rough})
	switch {
	case trial.Stuck != nil:
		p.refuse(set, stuck(trial))
	case estimated && (trial.Price > 0 || trial.Buys()):
		p.refuse(set, stayf(NoSaving, "its pods do not all fit on other nodes, and its price is not known"))
	case trial.Price >= price && priceOf(set)-price > 5e-5:
		p.refuse(set, stayf(NoSaving, "a commitment would go on charging $%.4f of its $%.4f an hour, and nothing that holds its pods costs less than the rest",
			priceOf(set)-price, priceOf(set)))
	case trial.Price >= price || trial.Price <= most && trial.Rank >= freed.rank:
		p.refuse(set, stayf(NoSaving, "its pods do not all fit on other nodes, and nothing that holds the rest costs less than its $%.4f an hour", price))
	case trial.Price > p.worthPaying(set) && trial.Price <= p.worthPaying(set)+p.harmCostOf(set)/(1+overlap):
		p.refuse(set, p.harmful(set[0].harm, set[0].price))
	case trial.Price > p.worthPaying(set):
		p.refuse(set, stayf(NotWorthIt, "moving its pods would save at most $%.4f of its $%.4f an hour, and it takes $%.4f to be worth evicting %d",
			price-trial.Price, price, price-p.worthPaying(set), evictions(set[0].Node)))
	case trial.Price > most:
		p.judge(set, price-trial.Price, nil)
		p.refuse(set, stayf(NotWorthIt, "moving its pods would save at most $%.4f an hour, and the Balanced policy asks for $%.4f", price-trial.Price, price-most))
	default:
		return trial
	}
	return nil
}

// balancedPrice is the most that replacements may cost under the Balanced policy: in each pool,
// the move's share of the bill saved must be at least half its share of the disruption.
func (p *pass) balancedPrice(set []*candidate) float64 {
	price, saving := priceOf(set), 0.0
	byPool := lo.GroupBy(set, func(c *candidate) string { return c.Pool })
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		if own := byPool[pool]; p.Snapshot.Pool(pool).Spec.Disruption.ConsolidationPolicy == v1.ConsolidationPolicyBalanced && priceOf(own) > 0 {
			removed := lo.SumBy(own, func(c *candidate) float64 { return 1 + disturbance(c.Node, 0) })
			saving = max(saving, balance*removed*p.goingRate(pool)*price/priceOf(own))
		}
	}
	return p.freed(set).price - saving
}

// goingRate is the pool's price over the disruption of removing all its nodes.
func (p *pass) goingRate(pool string) float64 {
	if _, known := p.goingRates[pool]; !known {
		nodes := p.nodesIn(pool)
		p.goingRates[pool] = p.priceOfAll(nodes) / lo.SumBy(nodes, func(node *model.Node) float64 { return 1 + disturbance(node, 0) })
	}
	return p.goingRates[pool]
}

// replacements describes the trial's new nodes, or says why they may not be launched.
func (p *pass) replacements(set []*candidate, trial *scheduler.Trial) ([]*scheduler.NewNode, *Stay) {
	add, ok := trial.Nodes(min(p.worthPaying(set), p.balancedPrice(set)))
	if !ok {
		return nil, stayf(NoSaving, "too few cheaper instance types hold its pods to meet minValues")
	}
	fromSpot := slices.ContainsFunc(set, func(c *candidate) bool { return p.Snapshot.Labels.NodeTraits(c.Labels).Interruptible })
	for _, n := range add {
		traits := p.Snapshot.Labels.Traits(n.Offering.CapacityType)
		switch {
		case p.Rolls[n.Pool.Name].BackOffUntil.After(p.now):
			return nil, stayf(RollWaits, "it needs a replacement from NodePool %s, whose new nodes have been failing", n.Pool.Name)
		case !fromSpot || !traits.Interruptible:
		case !p.SpotToSpot:
			return nil, stayf(SpotToSpot, "a cheaper spot node would hold its pods, but the SpotToSpotConsolidation feature gate is off")
		case len(set) > 1 || traits.MinInstanceTypes == 0:
		case len(n.Types) < traits.MinInstanceTypes:
			return nil, stayf(SpotToSpot, "replacing a spot node takes %d cheaper instance types, and there are %d", traits.MinInstanceTypes, len(n.Types))
		default:
			// With more, the cloud might pick one that is itself worth replacing.
			n.KeepCheapest(traits.MinInstanceTypes)
		}
	}
	return add, nil
}

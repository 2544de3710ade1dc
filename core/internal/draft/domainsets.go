package draft

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
)

// domainSet is the nodes, existing and possible, that share a domain on each of the placer's topology keys.
type domainSet struct {
	domains []int32
	// nodes and openBundles are those that may still have room.
	nodes       []int
	openBundles []*openBundle
	// ready are those of nodes that kube-scheduler may use now. It would stack replicas there, so they
	// are tried again without the aims before a node is bought. stacking is set from then on.
	ready    []int
	stacking bool
	// offerings is nil if no node that holds a pod can be launched here.
	offerings offering.Set
	// batch holds the pods drafted for new nodes here, unless they are bundled.
	batch *batch
	// regional is set if all of offerings are.
	regional bool
	// used is set once a pod is on one of nodes.
	used  bool
	score domainScore
}

// domainScore orders domain sets: the lower first, by each field in turn.
type domainScore struct {
	// chance, in a random strategy, leaves nothing for the others to decide.
	chance float64
	// followersShutOut counts the groups with affinity to these pods that could have no node here.
	followersShutOut int
	// tier and price are those of the best node that holds a pod.
	tier  int
	price float64
	// drafted counts the pods that are to get new nodes in these domains, so that ties fall evenly.
	drafted int
}

func (a domainScore) compare(b domainScore) int {
	return cmp.Or(cmp.Compare(a.chance, b.chance), a.followersShutOut-b.followersShutOut, a.tier-b.tier, cmp.Compare(a.price, b.price), a.drafted-b.drafted)
}

func (pl *placer) findDomainSets(launchable offering.Set) {
	g, index := pl.Group, map[string]*domainSet{}
	for _, part := range pl.SplitByDomain(launchable, pl.TopologyKeys) {
		if pl.CanLaunch(part.Offerings, g.FullSize) {
			set := &domainSet{domains: part.Domains, offerings: part.Offerings, regional: pl.AllRegional(part.Offerings)}
			if pl.bundled {
				set.openBundles = slices.Clone(pl.openBundles)
			}
			index[fit.KeyOfDomains(part.Domains)], pl.domainSets = set, append(pl.domainSets, set)
		}
	}
	domains := make([]int32, len(pl.TopologyKeys))
	avoid := pl.strategy.AvoidExisting && len(pl.domainSets) > 0 && len(g.CountedBy) > 0
	for i := 0; i < len(pl.Nodes) && !avoid; i++ {
		if !pl.InSet(pl.NodeSet, i) || pl.RoomFor(g, i, 1) == 0 || !pl.Nodes[i].New.AlternativesSuit(pl.Constraints) {
			continue
		}
		for k, key := range pl.TopologyKeys {
			domains[k] = pl.DomainOf(key, i)
		}
		set := index[fit.KeyOfDomains(domains)]
		if set == nil {
			set = &domainSet{domains: slices.Clone(domains)}
			index[fit.KeyOfDomains(domains)], pl.domainSets = set, append(pl.domainSets, set)
		}
		set.nodes = append(set.nodes, i)
		if pl.strategy.Care != nil && i < len(pl.Existing) && pl.Existing[i].Initialized && !pl.Existing[i].Held {
			set.ready = append(set.ready, i)
		}
	}
	if len(pl.domainSets) > 1 {
		for _, set := range pl.domainSets {
			set.score = pl.scoreOf(set)
		}
		slices.SortStableFunc(pl.domainSets, func(a, b *domainSet) int { return a.score.compare(b.score) })
	}
}

func (pl *placer) scoreOf(set *domainSet) domainScore {
	g, score := pl.Group, domainScore{chance: pl.strategy.chance(), tier: fit.Unlimited}
	if score.chance != 0 {
		return score
	}
	for _, c := range g.CountedBy {
		if c.Kind == fit.Affinity && c.TopologyKey != nil {
			score.followersShutOut += lo.CountBy(c.Constrained, func(follower *fit.Group) bool {
				parts := pl.SplitByDomain(follower.NodeSet.Offerings, []*fit.TopologyKey{c.TopologyKey})
				return !slices.ContainsFunc(parts, func(part fit.DomainOfferings) bool { return part.Domains[0] == pl.domainOf(set, c.TopologyKey) })
			})
		}
	}
	if set.offerings != nil {
		o := pl.Offerings.Cheapest(pl.FallbackTiers(g, set.offerings, g.FullSize)[0], g.FullSize)
		score.tier, score.price = pl.TierOf(g, o), o.Rank
	}
	for k, key := range pl.TopologyKeys {
		score.drafted += pl.drafted[domainKey{key, set.domains[k]}]
	}
	return score
}

func (pl *placer) domainOf(set *domainSet, key *fit.TopologyKey) int32 {
	return set.domains[slices.Index(pl.TopologyKeys, key)]
}

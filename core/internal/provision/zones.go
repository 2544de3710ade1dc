package provision

import (
	"cmp"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// balanceZones moves each bin that costs the same in several zones to the one with the fewest nodes.
func (d *draft) balanceZones(s *shelf, problem *packer.Problem, bins []packer.Bin) {
	type twinKey struct {
		typ          *cloudprovider.InstanceType
		custom       *offering.CustomLabels
		capacityType string
		rank         float64
	}
	keyOf := func(offer int) twinKey {
		o := s.nodes[offer].Offering
		return twinKey{o.Type, o.CustomLabels, o.CapacityType, o.Rank}
	}
	bought := lo.Keyify(lo.Map(bins, func(bin packer.Bin, _ int) *cloudprovider.InstanceType { return keyOf(bin.Offer).typ }))
	twins := lo.GroupBy(lo.Filter(lo.Range(len(s.nodes)), func(offer, _ int) bool { return lo.HasKey(bought, keyOf(offer).typ) }), keyOf)
	zoneOf := func(offer int) string { return s.nodes[offer].Offering.Zone }

	nodes := map[string]int{}
	for i, spot := range d.Nodes {
		if spot.New != nil {
			nodes[spot.New.Offering.Zone]++
		} else {
			nodes[d.Existing[i].Labels[corev1.LabelTopologyZone]]++
		}
	}
	choices := lo.Map(bins, func(bin packer.Bin, _ int) []int {
		return lo.Filter(twins[keyOf(bin.Offer)], func(twin, _ int) bool { return interchangeable(problem, bin, twin) })
	})
	// Bins with no choice go first, and then the dearest, so that spending is balanced too.
	order := lo.Range(len(bins))
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(len(choices[a]), len(choices[b])), cmp.Compare(keyOf(bins[b].Offer).rank, keyOf(bins[a].Offer).rank))
	})
	spent := map[string]float64{}
	for _, i := range order {
		bins[i].Offer = slices.MinFunc(choices[i], func(a, b int) int {
			return cmp.Or(cmp.Compare(nodes[zoneOf(a)], nodes[zoneOf(b)]), cmp.Compare(spent[zoneOf(a)], spent[zoneOf(b)]))
		})
		nodes[zoneOf(bins[i].Offer)]++
		spent[zoneOf(bins[i].Offer)] += keyOf(bins[i].Offer).rank
	}
}

// interchangeable reports whether the twin serves the bin's load as well as its own offer does.
func interchangeable(problem *packer.Problem, bin packer.Bin, twin int) bool {
	own, other := problem.Offers[bin.Offer], problem.Offers[twin]
	if !vector.Fits(own.Room, other.Room) || !slices.Equal(own.Draws, other.Draws) {
		return false
	}
	rung := func(item *packer.Item, offer int) int {
		return slices.IndexFunc(item.Tiers, func(fit *bitset.BitSet) bool { return fit != nil && fit.Test(uint(offer)) })
	}
	return !slices.ContainsFunc(bin.Loads, func(load packer.Load) bool {
		item := &problem.Items[load.Item]
		return !item.Accepts.Test(uint(twin)) || rung(item, twin) != rung(item, bin.Offer) ||
			item.Quota != nil && item.Quota.Group[twin] != item.Quota.Group[bin.Offer]
	})
}

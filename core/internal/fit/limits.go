package fit

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

// addLimits works out what is left of each pool's limits, and what each offering would draw.
func (p *Problem) addLimits() {
	for _, pl := range p.Pools {
		if len(pl.Spec.Limits) == 0 {
			continue
		}
		left := p.Meter.Pool(pl.NodePool, p.Snapshot.Nodes).Left()
		pl.LimitIndexes = map[corev1.ResourceName]int{}
		for _, name := range slices.Sorted(maps.Keys(left)) {
			pl.LimitIndexes[name] = len(p.InitialLimits)
			p.InitialLimits = append(p.InitialLimits, left[name])
		}
	}
	for _, o := range p.Offerings.List {
		for name, index := range o.Pool.LimitIndexes {
			if amount := quota.Draw(name, o.Type, o.Offering); amount > 0 {
				o.Draws = append(o.Draws, packer.Draw{Limit: index, Amount: amount})
			}
		}
		slices.SortFunc(o.Draws, func(a, b packer.Draw) int { return a.Limit - b.Limit })
	}
	p.addReservations()
}

// addReservations makes a limit of each reservation that an offering draws on.
func (p *Problem) addReservations() {
	reserved := lo.Filter(p.Offerings.List, func(o *offering.Offering, _ int) bool { return o.Allotment != nil })
	left := quota.ReservationsLeft(lo.Map(reserved, func(o *offering.Offering, _ int) *cloudprovider.Offering { return o.Offering }), p.Snapshot.Nodes)
	indexes := map[quota.Reservation]int{}
	for _, o := range reserved {
		r := quota.ReservationOf(o.Offering)
		if !lo.HasKey(indexes, r) {
			indexes[r] = len(p.InitialLimits)
			p.InitialLimits = append(p.InitialLimits, left[r])
		}
		o.Draws = append(o.Draws, packer.Draw{Limit: indexes[r], Amount: 1})
	}
}

// BuyableWithin returns the usable offerings of which the limits allow one more.
func (p *Problem) BuyableWithin(limits []int64) offering.Set {
	if len(limits) == 0 {
		return p.Offerings.Usable
	}
	return p.Offerings.And(p.Offerings.Usable, p.Offerings.Where(func(o *offering.Offering) bool { return packer.Affordable(o.Draws, limits) }))
}

func Spend(limits []int64, draws []packer.Draw, sign int64) {
	for _, d := range draws {
		limits[d.Limit] -= sign * d.Amount
	}
}

// addClusterLimits works out what is left of the limits that all pools share.
func (p *Problem) addClusterLimits() {
	if len(p.Snapshot.Limits) == 0 || p.purpose == ForBinding {
		return
	}
	usage := p.Meter.Cluster(p.Snapshot.Nodes)
	left := usage.Left()
	p.ClusterUsed, p.ClusterLimits = usage.Used, map[corev1.ResourceName]int{}
	for _, name := range slices.Sorted(maps.Keys(p.Snapshot.Limits)) {
		index := len(p.InitialLimits)
		p.ClusterLimits[name], p.InitialLimits = index, append(p.InitialLimits, left[name])
		for _, o := range p.Offerings.List {
			if amount := quota.Draw(name, o.Type, o.Offering); amount > 0 {
				o.Draws = append(o.Draws, packer.Draw{Limit: index, Amount: amount})
			}
		}
	}
}

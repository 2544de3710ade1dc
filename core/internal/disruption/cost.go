package disruption

import (
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// cost is a node's hourly price, and the same as offerings are compared.
type cost struct {
	price, rank float64
	// known is false for an estimate, on which no replacement may be bought.
	known bool
}

// appraiser prices a snapshot's nodes. It belongs to one goroutine.
type appraiser struct {
	snap *model.Snapshot
	list *model.PriceList
	// rates holds the least price of a CPU, by pool and capacity type.
	rates map[[2]string]float64
}

func newAppraiser(snap *model.Snapshot) *appraiser {
	return &appraiser{snap, model.NewPriceList(snap), map[[2]string]float64{}}
}

// costOf takes a node with no price to cost the least that its pool pays for as many CPUs.
// Taken as free, it would never be removed, and would make its pool look cheaper than can be.
func (a *appraiser) costOf(node *model.Node) cost {
	// A provider keeps an offering with no price listed, as out of stock, so that its nodes do not drift.
	if quote, listed := a.list.Own(node); listed && (quote.Offering.Price > 0 || !quote.Offering.Unavailable) {
		return cost{quote.Price(), quote.Offering.Rank() + quote.Type.DiskPrice, true}
	}
	estimate := a.rate(node.Pool, node.Labels[v1.LabelCapacityType]) * float64(node.Capacity[corev1.ResourceCPU]) / 1000
	return cost{price: estimate, rank: estimate}
}

// rate is 0 if the pool's catalogue has no price of that capacity type.
func (a *appraiser) rate(poolName, capacityType string) float64 {
	key, pool := [2]string{poolName, capacityType}, a.snap.Pool(poolName)
	least, known := a.rates[key]
	if known || pool == nil || pool.Catalog == nil {
		return least
	}
	for _, t := range pool.Catalog.InstanceTypes {
		cpus := t.Capacity.Cpu().AsApproximateFloat64()
		for i := range t.Offerings {
			if o := &t.Offerings[i]; o.CapacityType == capacityType && o.Price > 0 && cpus > 0 && (least == 0 || o.Price/cpus < least) {
				least = o.Price / cpus
			}
		}
	}
	a.rates[key] = least
	return least
}

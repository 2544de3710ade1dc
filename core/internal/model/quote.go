package model

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// Quote is the entry of a catalogue that a node was, or is planned to be, bought through.
type Quote struct {
	Type     *cloudprovider.InstanceType
	Offering *cloudprovider.Offering
}

// Price is the node's hourly price, disks included, before any commitment.
func (q Quote) Price() float64 { return q.Offering.Price + q.Type.DiskPrice }

// PriceList looks nodes up in a snapshot's catalogues. It belongs to one goroutine.
type PriceList struct {
	snap  *Snapshot
	types map[*cloudprovider.Catalog]map[string]*cloudprovider.InstanceType
}

// NewPriceList returns the snapshot's price list.
func NewPriceList(snap *Snapshot) *PriceList {
	return &PriceList{snap, map[*cloudprovider.Catalog]map[string]*cloudprovider.InstanceType{}}
}

// Own looks in the catalogue of the node's own pool.
func (l *PriceList) Own(node *Node) (Quote, bool) {
	labels := node.Labels
	return l.find(l.snap.Pool(node.Pool), labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelTopologyZone], labels[v1.LabelCapacityType], false)
}

// Nearest also looks in other pools' catalogues, and then in other zones. A claim that is not
// launched is taken as planned, and a node that does not say how it was bought as on-demand.
func (l *PriceList) Nearest(node *Node) (Quote, bool) {
	name, zone, capacityType := node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelTopologyZone], node.Labels[v1.LabelCapacityType]
	if f := node.Forecast; !node.Launched && f.InstanceType != "" {
		name, zone, capacityType = f.InstanceType, f.Zone, f.CapacityType
	}
	capacityType = lo.CoalesceOrEmpty(capacityType, v1.CapacityTypeOnDemand)
	for _, anyZone := range []bool{false, true} {
		if quote, ok := l.find(l.snap.Pool(node.Pool), name, zone, capacityType, anyZone); ok {
			return quote, true
		}
		for _, pool := range l.snap.Pools {
			if quote, ok := l.find(pool, name, zone, capacityType, anyZone); ok {
				return quote, true
			}
		}
	}
	return Quote{}, false
}

func (l *PriceList) find(pool *Pool, name, zone, capacityType string, anyZone bool) (quote Quote, found bool) {
	if pool == nil || pool.Catalog == nil {
		return Quote{}, false
	}
	if l.types[pool.Catalog] == nil {
		l.types[pool.Catalog] = lo.KeyBy(pool.Catalog.InstanceTypes, func(t *cloudprovider.InstanceType) string { return t.Name })
	}
	typ := l.types[pool.Catalog][name]
	if typ == nil {
		return Quote{}, false
	}
	for i := range typ.Offerings {
		// Of several that match, the cheapest claims the least saving.
		if o := &typ.Offerings[i]; (anyZone || o.Zone == zone) && o.CapacityType == capacityType && (!found || o.Price < quote.Offering.Price) {
			quote, found = Quote{typ, o}, true
		}
	}
	return quote, found
}

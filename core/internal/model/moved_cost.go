package model

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// Everything here has moved to package cost.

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

// Usage is what commitments see of some nodes that they all treat alike.
type Usage struct {
	// Covers has a bit for each commitment that the nodes match.
	Covers uint64
	// Price and Rank are the instances', without disks.
	Price, Rank float64
	CPU, Nodes  float64
}

// Draw is how much of the commitment's amount the usage would take.
func (c *Commitment) Draw(u Usage) float64 {
	switch {
	case c.CPU > 0:
		return u.CPU
	case c.Nodes > 0:
		return u.Nodes
	}
	return u.Price
}

// UsageOf is that of one node bought through the quote, which also has the labels that label gives.
func (cs Commitments) UsageOf(q Quote, label func(key string) (string, bool)) Usage {
	return cs.match(Usage{Price: q.Offering.Price, Rank: q.Offering.Rank(), CPU: q.Type.Capacity.Cpu().AsApproximateFloat64(), Nodes: 1},
		func(key string) (string, bool) {
			if value, ok := OfferingLabel(q.Type, q.Offering, key); ok {
				return value, true
			}
			return label(key)
		})
}

// UsageOfNode is that of a node or claim. A managed node goes by its claim's labels, which are
// those that it was planned with: by any other, it could be bought as covered and then replaced as not.
func (cs Commitments) UsageOfNode(node *Node, list *PriceList) Usage {
	if len(cs) == 0 {
		return Usage{}
	}
	labels := node.Labels
	if node.Claim != nil && node.Launched && node.Claim.Labels[corev1.LabelInstanceTypeStable] != "" {
		labels = node.Claim.Labels
	}
	label := func(key string) (string, bool) { value, ok := labels[key]; return value, ok }
	quote, known := list.Nearest(node)
	if !known {
		return cs.match(Usage{CPU: float64(node.Capacity[corev1.ResourceCPU]) / 1000, Nodes: 1}, label)
	}
	// The quote may be of another zone, or of another offering in the same one.
	offering := *quote.Offering
	if node.Launched {
		offering.Zone = cmp.Or(node.Labels[corev1.LabelTopologyZone], offering.Zone)
		offering.Labels = lo.Assign(offering.Labels, lo.PickByKeys(labels, lo.Keys(offering.Labels)))
	}
	return cs.UsageOf(Quote{quote.Type, &offering}, label)
}

func (cs Commitments) match(u Usage, label func(key string) (string, bool)) Usage {
	for k, c := range cs {
		if c.Matches(label) {
			u.Covers |= 1 << k
		}
	}
	return u
}

// Tally sums usage, with one entry for each set of commitments matched. It is never changed in place.
type Tally []Usage

// Plus returns the tally with the usage added that many times, which may be negative.
func (t Tally) Plus(u Usage, times float64) Tally {
	if u.Covers == 0 {
		return t
	}
	t = slices.Clone(t)
	i, found := slices.BinarySearchFunc(t, u.Covers, func(row Usage, covers uint64) int { return cmp.Compare(row.Covers, covers) })
	if !found {
		t = slices.Insert(t, i, Usage{Covers: u.Covers})
	}
	row := &t[i]
	row.Price, row.Rank, row.CPU, row.Nodes = row.Price+times*u.Price, row.Rank+times*u.Rank, row.CPU+times*u.CPU, row.Nodes+times*u.Nodes
	return t
}

// Cover is what commitments do for a tally.
type Cover struct {
	// Price and Rank are how much of the tally's is paid for already.
	Price, Rank float64
	// Left is the unused amount of each commitment.
	Left []float64
	// shares is, for each commitment and entry of the tally, the part of the entry that it covers.
	shares [][]float64
}

// Apply spreads each commitment evenly over the usage that matches it and that those before it
// leave. So the result depends on which nodes there are, and not on their names or ages.
func (cs Commitments) Apply(t Tally) Cover {
	if len(cs) == 0 {
		return Cover{}
	}
	cover := Cover{Left: make([]float64, len(cs)), shares: make([][]float64, len(cs))}
	rest := slices.Repeat([]float64{1}, len(t))
	for k, c := range cs {
		wanted := 0.0
		for i, row := range t {
			if row.Covers&(1<<k) != 0 {
				wanted += rest[i] * c.Draw(row)
			}
		}
		part := lo.Ternary(wanted > c.Amount, c.Amount/wanted, 1)
		cover.Left[k], cover.shares[k] = lo.Clamp(c.Amount-wanted, 0, c.Amount), make([]float64, len(t))
		for i, row := range t {
			if row.Covers&(1<<k) != 0 {
				share := rest[i] * part
				cover.Price, cover.Rank, cover.shares[k][i], rest[i] = cover.Price+share*row.Price, cover.Rank+share*row.Rank, share, rest[i]-share
			}
		}
	}
	return cover
}

// Statement is what commitments make of the price of some nodes.
type Statement struct {
	// Covered is the hourly price of each node that commitments pay for, and Charged the part of
	// their own cost that falls to it. Both leave out nodes that match none.
	Covered, Charged map[*Node]float64
	// Used is the part of each commitment that the nodes use, from 0 to 1.
	Used []float64
}

// Statement applies the snapshot's commitments to the nodes.
func (s *Snapshot) Statement(nodes []*Node) Statement {
	statement := Statement{Covered: map[*Node]float64{}, Charged: map[*Node]float64{}}
	if len(s.Commitments) == 0 {
		return statement
	}
	var tally Tally
	list := NewPriceList(s)
	usages := lo.Map(nodes, func(node *Node, _ int) Usage {
		u := s.Commitments.UsageOfNode(node, list)
		tally = tally.Plus(u, 1)
		return u
	})
	cover := s.Commitments.Apply(tally)
	for k, c := range s.Commitments {
		statement.Used = append(statement.Used, 1-cover.Left[k]/c.Amount)
		for n, u := range usages {
			if u.Covers&(1<<k) != 0 {
				share := cover.shares[k][slices.IndexFunc(tally, func(row Usage) bool { return row.Covers == u.Covers })]
				statement.Covered[nodes[n]] += share * u.Price
				statement.Charged[nodes[n]] += share * c.Draw(u) / c.Amount * c.HourlyCost
			}
		}
	}
	return statement
}

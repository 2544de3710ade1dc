package cost

import (
	"slices"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// HoursPerMonth is a twelfth of a year.
const HoursPerMonth = 730

// Statement is the bill of some nodes. `status`, the metrics and the report all read it.
//
//	a node's share   = Billed - Covered + Charged
//	the fleet's bill = Σ (Billed - Covered) + Committed
//
// A plan of $0.75 an hour at a discount of 25% covers $1 of billed price. With one node of $0.40,
// Covered is $0.40, Charged is $0.30, and the fleet's bill is $0.75.
type Statement struct {
	// Billed leaves out the nodes whose price is not known. Two Nodes can share a NodeClaim,
	// and so an instance: the second is billed 0.
	Billed map[*model.Node]float64
	// Covered is the part of a node's price that commitments pay for, and Charged the part of
	// their own cost that falls to it. Both leave out nodes that match none.
	Covered, Charged map[*model.Node]float64
	// Committed is what the commitments cost, used or not.
	Committed float64
	// Used is the part of each commitment that the nodes use, from 0 to 1.
	Used []float64
}

// StatementOf prices the launched nodes among the given ones, and applies the snapshot's commitments to them.
func StatementOf(snap *model.Snapshot, nodes []*model.Node) Statement {
	s := Statement{Billed: map[*model.Node]float64{}, Covered: map[*model.Node]float64{}, Charged: map[*model.Node]float64{}}
	list, nodeClaims := NewPriceList(snap), map[string]bool{}
	var instances []*model.Node
	for _, node := range nodes {
		price, known := list.Billed(node)
		if node.Claim != nil && nodeClaims[node.Claim.Name] {
			price = 0
		} else if node.Launched {
			instances = append(instances, node)
		}
		if known {
			s.Billed[node] = price
		}
		if node.Claim != nil {
			nodeClaims[node.Claim.Name] = true
		}
	}
	s.apply(snap.Commitments, instances, list)
	return s
}

func (s *Statement) apply(commitments model.Commitments, nodes []*model.Node, list *PriceList) {
	var tally Tally
	usages := lo.Map(nodes, func(node *model.Node, _ int) Usage { return list.Usage(node) })
	for _, u := range usages {
		tally = tally.Plus(u, 1)
	}
	cover := tally.Apply(commitments)
	for k, c := range commitments {
		s.Committed += c.HourlyCost
		s.Used = append(s.Used, 1-cover.Left[k]/c.Amount)
		for n, u := range usages {
			if u.Covers&(1<<k) != 0 {
				share := cover.shares[k][slices.IndexFunc(tally, func(row Usage) bool { return row.Covers == u.Covers })]
				s.Covered[nodes[n]] += share * u.Price
				s.Charged[nodes[n]] += share * u.Draw(c) / c.Amount * c.HourlyCost
			}
		}
	}
}

// Share is the node's part of the bill. The nodes' shares leave out what is unused of the commitments.
func (s Statement) Share(node *model.Node) float64 {
	return s.Billed[node] + (s.Charged[node] - s.Covered[node])
}

// Total is the bill of the nodes, with the commitments in full.
func (s Statement) Total(nodes []*model.Node) float64 {
	return s.Committed + lo.SumBy(nodes, func(node *model.Node) float64 { return s.Billed[node] - s.Covered[node] })
}

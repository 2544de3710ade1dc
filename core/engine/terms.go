package engine

import (
	"fmt"
	"math"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Bill is what the nodes that exist cost an hour, once overlays and commitments are applied.
type Bill struct {
	// Total is the Cost of Nodes, and the unused part of Commitments.
	Total float64 `json:"total"`
	// Nodes are by name. Those that no catalogue lists are left out.
	Nodes       map[string]NodeBill `json:"nodes"`
	Commitments []CommitmentUse     `json:"commitments"`
}

// NodeBill is one node's part of a bill.
type NodeBill struct {
	// Price includes disks, and is before commitments.
	Price float64 `json:"price"`
	// Cost is what commitments leave of Price, and the node's share of what they cost.
	Cost float64 `json:"cost"`
}

// CommitmentUse says how much of a commitment is used.
type CommitmentUse struct {
	Name       string  `json:"name"`
	HourlyCost float64 `json:"hourlyCost"`
	// Used is from 0 to 1.
	Used float64 `json:"used"`
}

// Price returns the bill for the input's nodes, managed or not, and for its claims.
func Price(in Input) (*Bill, error) {
	w, err := load(in)
	if err != nil {
		return nil, err
	}
	snap := w.snapshot
	statement, list := snap.Statement(snap.Nodes), model.NewPriceList(snap)
	bill := &Bill{Nodes: map[string]NodeBill{}, Commitments: uses(snap.Commitments, statement.Used)}
	for _, node := range snap.Nodes {
		if quote, known := list.Nearest(node); known {
			bill.Nodes[node.Name] = NodeBill{Price: quote.Price(), Cost: quote.Price() - statement.Covered[node] + statement.Charged[node]}
			bill.Total += quote.Price() - statement.Covered[node]
		}
	}
	bill.Total += lo.SumBy(bill.Commitments, func(c CommitmentUse) float64 { return c.HourlyCost })
	return bill, nil
}

func uses(commitments model.Commitments, used []float64) []CommitmentUse {
	return lo.Map(commitments, func(c *model.Commitment, k int) CommitmentUse { return CommitmentUse{c.Name, c.HourlyCost, used[k]} })
}

func (w *world) setTerms(in Input) error {
	if !(in.CostLimit >= 0) || math.IsInf(in.CostLimit, 1) {
		return fmt.Errorf("the cost limit is %v; it must be a number of 0 or more", in.CostLimit)
	}
	if err := cloudprovider.ValidateCommitments(in.Commitments); err != nil {
		return err
	}
	w.state.SetCommitments(in.Commitments)
	w.state.SetLimits(in.ClusterLimits, in.CostLimit)
	return nil
}

func (w *world) warnOfTerms(in Input) {
	for _, overlay := range w.snapshot.Overlays {
		if overlay.Refusal != "" {
			w.warn("NodeOverlay %s is not used: %s", overlay.Name, overlay.Why)
		} else if !overlay.Matches {
			w.warn("NodeOverlay %s matches no instance type of any pool", overlay.Name)
		}
	}
	for _, c := range in.Commitments {
		if !c.Expires.IsZero() && !in.Now.Before(c.Expires) {
			w.warn("commitment %s has expired, and is left out", c.Name)
		}
	}
	for _, idle := range w.snapshot.Idle() {
		w.warn("%s", idle)
	}
}

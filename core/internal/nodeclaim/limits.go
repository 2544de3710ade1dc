package nodeclaim

import (
	"slices"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

// Allowance is the most that a node's NodeClaim may draw on limits: what its planned offering does,
// and an equal share of what is left. The plan has inPool nodes in its pool, and inAll in all.
func Allowance(p *fit.Problem, node *fit.NewNode, left []int64, inPool, inAll int) []packer.Draw {
	allowance := slices.Clone(node.Draws)
	for _, limit := range node.Offering.Pool.LimitIndexes {
		allowance = append(allowance, packer.Draw{Limit: limit, Amount: left[limit] / int64(inPool)})
	}
	for _, limit := range p.ClusterLimits {
		allowance = append(allowance, packer.Draw{Limit: limit, Amount: left[limit] / int64(inAll)})
	}
	return allowance
}

// maxClusterDraws returns the most that any of the offerings would take from each of the cluster's limits.
func maxClusterDraws(p *fit.Problem, offerings []*offering.Offering, listed func(*offering.Offering) bool) model.Resources {
	reach := model.Resources{}
	for name := range p.ClusterLimits {
		for _, o := range offerings {
			if listed(o) {
				reach[name] = max(reach[name], quota.Draw(name, o.Type, o.Offering))
			}
		}
	}
	return reach
}

// MaxDraws returns the draws, with those on the cluster's limits raised to the most that the NodeClaim may take.
func (n *Planned) MaxDraws(p *fit.Problem, draws []packer.Draw) []packer.Draw {
	draws = slices.Clone(draws)
	for name, limit := range p.ClusterLimits {
		draws = packer.Raise(draws, packer.Draw{Limit: limit, Amount: n.maxClusterDraws[name]})
	}
	return draws
}

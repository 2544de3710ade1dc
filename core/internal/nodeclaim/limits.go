package nodeclaim

import (
	"slices"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

// WithClusterShare adds to a claim's allowance one of so many shares of what is left of the cluster's limits.
func WithClusterShare(p *fit.Problem, allowance []packer.Draw, left []int64, shares int) []packer.Draw {
	for _, limit := range p.ClusterLimits {
		allowance = append(allowance, packer.Draw{Limit: limit, Amount: left[limit] / int64(shares)})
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

// MaxDraws returns the draws, with those on the cluster's limits raised to the most that the claim may take.
func MaxDraws(p *fit.Problem, draws []packer.Draw, n *Planned) []packer.Draw {
	draws = slices.Clone(draws)
	for name, limit := range p.ClusterLimits {
		if i := slices.IndexFunc(draws, func(d packer.Draw) bool { return d.Limit == limit }); i >= 0 {
			draws[i].Amount = max(draws[i].Amount, n.maxClusterDraws[name])
		} else {
			draws = append(draws, packer.Draw{Limit: limit, Amount: n.maxClusterDraws[name]})
		}
	}
	return draws
}

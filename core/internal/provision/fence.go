package provision

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

func (o *Outcome) Restrictions() *nodeclaim.Restrictions {
	b := o.State
	f, fenced := &nodeclaim.Restrictions{Confined: o.tactic.confined, Offerings: b.Offerings.All, KnownDomains: requirements.Set{}}, map[*fit.EligibleDomains]bool{}
	for _, placed := range o.placements {
		for _, r := range placed.Group.Rules {
			c := r.Counter.Eligible
			if c == nil || fenced[c] || b.CountIn(r.Counter, b.DomainOf(c.TopologyKey, placed.NodeIndex)) <= r.MaxSkew {
				continue
			}
			fenced[c] = true
			unknown := lo.Filter(c.TopologyKey.Domains, func(_ string, domain int) bool { return !b.HasNode(c, domain) })
			if len(unknown) > 0 {
				known := requirements.Set{c.TopologyKey.Label: requirements.New(corev1.NodeSelectorOpNotIn, unknown...)}
				f.Offerings = b.Offerings.Without(f.Offerings, b.Offerings.Without(c.NodeSet.Offerings, b.Offerings.Meeting(known)))
				f.KnownDomains = offering.Intersect(f.KnownDomains, known)
			}
		}
	}
	return f
}

// straddles reports whether some node meets its pool's minValues only with types outside the fence.
func (o *Outcome) straddles() bool {
	if !o.State.EnforcesMinValues() {
		return false
	}
	inside := o.Restrictions().Offerings
	return slices.ContainsFunc(o.NewNodes(), func(n *fit.NewNode) bool { return len(n.Offering.Pool.MinValues) > 0 && !n.AcceptedBy(inside) })
}

package scheduler

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// fence is what every new node of an outcome must keep to, whatever its own pods.
type fence struct {
	// confined is the tactic's.
	confined requirements.Set
	// offerings add no empty domain to a spread that counts on there being none. known rules
	// those domains out.
	offerings mask
	known     requirements.Set
}

func (o *outcome) fence() *fence {
	b := o.board
	f, fenced := &fence{o.tactic.confined, b.stock.all, requirements.Set{}}, map[*census]bool{}
	for _, placed := range o.placements {
		for _, r := range placed.group.rules {
			c := r.counter.census
			if c == nil || fenced[c] || b.countIn(r.counter, b.domain(c.axis, placed.spot)) <= r.maxSkew {
				continue
			}
			fenced[c] = true
			unknown := lo.Filter(c.axis.values, func(_ string, domain int) bool { return !b.HasNode(c, domain) })
			if len(unknown) > 0 {
				known := requirements.Set{c.axis.key: requirements.New(corev1.NodeSelectorOpNotIn, unknown...)}
				f.offerings = b.stock.without(f.offerings, b.stock.without(c.scope.offerings, b.stock.meeting(known)))
				f.known = intersect(f.known, known)
			}
		}
	}
	return f
}

// straddles reports whether some node meets its pool's minValues only with types outside the fence.
func (o *outcome) straddles() bool {
	if !o.board.insists() {
		return false
	}
	inside := o.fence().offerings
	return slices.ContainsFunc(o.freshNodes(), func(n *freshNode) bool { return len(n.offering.pool.minValues) > 0 && !n.acceptedBy(inside) })
}

package model

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// Idle says, in a sentence each, which commitments and cluster limits concern nothing that a
// pool could launch. That is usually a slip of the pen.
func (s *Snapshot) Idle() (sentences []string) {
	pools := lo.Filter(s.Pools, func(pool *Pool, _ int) bool { return pool.Catalog != nil })
	if len(pools) == 0 {
		return nil
	}
	for _, c := range s.Commitments {
		if !slices.ContainsFunc(pools, func(pool *Pool) bool { return c.mayCover(pool, s.Labels) }) {
			sentences = append(sentences, fmt.Sprintf("commitment %s matches nothing that a NodePool may launch", c.Name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Limits)) {
		if name != v1.ResourceNodes && name != ResourceCost && !slices.ContainsFunc(pools, func(pool *Pool) bool {
			return slices.ContainsFunc(pool.Catalog.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return lo.HasKey(t.Capacity, name) })
		}) {
			sentences = append(sentences, fmt.Sprintf("the cluster's limit on %s limits nothing, since no instance type has such a resource", name))
		}
	}
	return sentences
}

func (c *Commitment) mayCover(pool *Pool, keys cloudprovider.Labels) bool {
	own, allowed := PoolLabels(pool.NodePool, keys), requirements.FromAPI(pool.Spec.Template.Spec.Requirements, keys.Canonical)
	for _, typ := range pool.Catalog.InstanceTypes {
		for i := range typ.Offerings {
			label := func(key string) (string, bool) {
				if value, ok := OfferingLabel(typ, &typ.Offerings[i], key); ok {
					return value, true
				}
				value, ok := own[key]
				return value, ok
			}
			// A custom label whose value is ours to choose rules nothing out.
			open := func(e lo.Entry[string, requirements.Requirement]) bool {
				_, given := label(e.Key)
				return !given && !keys.IsWellKnown(e.Key) && lo.HasKey(allowed, e.Key)
			}
			met := func(e lo.Entry[string, requirements.Requirement]) bool { return selector{e}.matches(label) || open(e) }
			if !c.excludes(typ.Offerings[i].CapacityType) && lo.EveryBy(c.selector, met) && lo.EveryBy(lo.Entries(allowed), met) {
				return true
			}
		}
	}
	return false
}

package scheduler

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// pool is a NodePool that may launch nodes.
type pool struct {
	*model.Pool
	index int
	// requirements include the template's labels.
	requirements requirements.Set
	// labels are on every node of the pool.
	labels map[string]string
	// fromCatalog are the requirements that choose among offerings. The rest, in choices, are
	// on custom labels whose values are ours to pick.
	fromCatalog, choices requirements.Set
	// minValues are the requirements that demand variety among a claim's instance types.
	minValues []variety
	// limits index the problem's limits.
	limits map[corev1.ResourceName]int
}

func usablePools(snap *model.Snapshot) []*pool {
	var pools []*pool
	for _, source := range snap.Pools {
		if whyUnusable(source) == "" {
			pools = append(pools, newPool(source, len(pools), snap.Labels))
		}
	}
	return pools
}

func whyUnusable(p *model.Pool) string {
	switch {
	case p.DeletionTimestamp != nil:
		return "is being deleted"
	case p.Spec.Replicas != nil:
		return "is static, and launches nothing for pods"
	case p.Catalog == nil:
		return "is not ready"
	}
	return ""
}

func newPool(source *model.Pool, index int, keys cloudprovider.Labels) *pool {
	template := &source.Spec.Template
	p := &pool{
		Pool: source, index: index, labels: map[string]string{},
		requirements: requirements.FromAPI(template.Spec.Requirements, keys.Canonical),
		fromCatalog:  requirements.Set{}, choices: requirements.Set{},
	}
	given := model.PoolLabels(source.NodePool, keys)
	for key, value := range given {
		p.requirements.Add(key, requirements.New(corev1.NodeSelectorOpIn, value))
	}
	for _, key := range slices.Sorted(maps.Keys(p.requirements)) {
		r := p.requirements[key]
		value, isGiven := given[key]
		onTypes, onOfferings := model.Carries(source.Catalog, key)
		switch {
		case onTypes || onOfferings || keys.IsWellKnown(key) && !isGiven:
			p.fromCatalog[key] = r
		case isGiven && r.Allows(value):
			p.labels[key] = value
		default:
			p.choices[key] = r
		}
		if onTypes && r.MinValues() > 1 {
			p.minValues = append(p.minValues, variety{key, r.MinValues()})
		}
	}
	p.labels[v1.LabelRegistered], p.labels[v1.LabelInitialized] = "true", "true"
	return p
}

func allows(r requirements.Requirement) func(value string, present bool) bool {
	return func(value string, present bool) bool {
		return present && r.Allows(value) || !present && r.AllowsAbsence()
	}
}

// offerings lists the catalogue's offerings that meet the requirements, once for each choice
// of custom labels.
func (p *pool) offerings(set requirements.Set, customs []*customLabels) []*offering {
	var out []*offering
	model.EachOffering(p.Catalog, set, func(typ *cloudprovider.InstanceType, o *cloudprovider.Offering) {
		for _, custom := range customs {
			out = append(out, &offering{Offering: o, pool: p, typ: typ, custom: custom, rank: cost.Quote{Type: typ, Offering: o}.Rank()})
		}
	})
	return out
}

// lacksVariety returns a label of which the offerings have fewer values than minValues demands.
func (p *pool) lacksVariety(offerings []*offering) (variety, bool) {
	for _, key := range slices.Sorted(maps.Keys(p.fromCatalog)) {
		wanted := variety{key, p.fromCatalog[key].MinValues()}
		if wanted.count > 1 && distinct(offerings, key) < wanted.count {
			return wanted, true
		}
	}
	return variety{}, false
}

// capacityOrder is the order in which a provider tries capacity types.
func capacityOrder(capacityType string) int {
	switch capacityType {
	case v1.CapacityTypeReserved:
		return 0
	case v1.CapacityTypeSpot:
		return 1
	}
	return 2
}

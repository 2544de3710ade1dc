package lint

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

const (
	requirementsField = "spec.template.spec.requirements"
	// A pool should have this many spot types, as is commonly advised. Half will do if it can fall back to on-demand.
	spotTypesAlone, spotTypesWithFallback = 10, 5
)

type pool struct {
	*v1.NodePool
	entry *manifest.Entry
	// catalog is nil if nothing can be said of the pool's types.
	catalog *cloudprovider.Catalog
	// nodes are the kinds of node that the pool can launch, zones aside.
	nodes []node
	// labels are those that it gives them all, over their own.
	labels map[string]string
}

// meeting returns the pool's nodes that meet one of the alternatives.
func (p *pool) meeting(alternatives []requirements.Set) []node {
	left := lo.FilterMap(alternatives, func(set requirements.Set, _ int) (requirements.Set, bool) {
		given := lo.Keys(p.labels)
		return lo.OmitByKeys(set, given), lo.PickByKeys(set, given).Matches(p.labels)
	})
	if len(left) == 0 {
		return nil
	}
	return lo.Filter(p.nodes, func(n node, _ int) bool {
		return slices.ContainsFunc(left, func(set requirements.Set) bool { return set.Matches(n.labels) })
	})
}

// node is a kind of node that a pool can launch. Pools with the same catalogue share its maps.
type node struct {
	*cloudprovider.InstanceType
	labels      map[string]string
	traits      cloudprovider.Traits
	allocatable model.Resources
}

func typeNames(nodes []node) []string {
	return lo.Uniq(lo.Map(nodes, func(n node, _ int) string { return n.Name }))
}

// catalogOf returns nil if nothing can be said of the pool's types. known is false if a default
// class stands in for the pool's.
func (l *linter) catalogOf(p *pool) (catalog *cloudprovider.Catalog, known bool) {
	const at = "spec.template.spec.nodeClassRef"
	ref := p.Spec.Template.Spec.NodeClassRef
	if ref.Group != l.ClassKind.Group || ref.Kind != l.ClassKind.Kind {
		l.warn(p.entry, "foreign-class", at, fmt.Sprintf("Write group: %s and kind: %s, unless another controller serves the pool", l.ClassKind.Group, l.ClassKind.Kind),
			"Dovetail passes over a pool whose class has group %q and kind %q", ref.Group, ref.Kind)
		return nil, false
	}
	class := l.DefaultClass
	entry, found := lo.First(nearest(p.entry.File, lo.Filter(l.classes, func(e *manifest.Entry, _ int) bool { return e.Name == ref.Name }), itself))
	if found && entry.Object != nil {
		class, known = entry.Object.(cloudprovider.NodeClass), true
	}
	if !found && len(l.classes) > 0 {
		names := lo.Uniq(lo.Map(l.classes, func(e *manifest.Entry, _ int) string { return e.Name }))
		l.warn(p.entry, "missing-class", at+".name", "Correct the name, or give the class's file too", "%s %s is not in the input, which has %s", ref.Kind, ref.Name, some(names))
	}
	if catalog, ok := l.catalogs[class]; ok {
		return catalog, known
	}
	catalog, err := l.Catalog(cloudprovider.CatalogRequest{Class: class, Pools: lo.Map(l.pools, func(p *pool, _ int) *v1.NodePool { return p.NodePool })})
	if err != nil {
		catalog = nil
		l.add(lo.Ternary(known, entry, p.entry), Error, locate("unusable", err.Error()))
	}
	l.catalogs[class] = catalog
	return catalog, known
}

// kinds has one node for each type and capacity type of a catalogue, and each zone if zones count.
type kinds struct {
	nodes []node
	// keys are the labels that a NodePool's requirements can be judged on.
	keys map[string]bool
}

func (l *linter) kindsOf(catalog *cloudprovider.Catalog) kinds {
	var nodes []node
	keys := map[string]bool{corev1.LabelInstanceTypeStable: true, v1.LabelCapacityType: true}
	for _, t := range catalog.InstanceTypes {
		for key := range t.Labels {
			keys[key] = true
		}
		for _, offering := range lo.UniqBy(t.Offerings, func(o cloudprovider.Offering) string { return o.CapacityType + lo.Ternary(l.OwnZones, o.Zone, "") }) {
			nodes = append(nodes, node{t, t.NodeLabels(&offering), l.Labels.Traits(offering.CapacityType), model.ResourcesOf(t.Allocatable)})
		}
	}
	keys[corev1.LabelTopologyZone], keys[corev1.LabelTopologyRegion] = l.OwnZones, false
	return kinds{nodes, keys}
}

func (l *linter) checkTypes(p *pool) {
	catalog, classKnown := l.catalogOf(p)
	if catalog == nil {
		return
	}
	p.catalog = catalog
	demands := model.PoolRequirements(p.NodePool, l.Labels)
	if !lo.HasKey(l.kinds, catalog) {
		l.kinds[catalog] = l.kindsOf(catalog)
	}
	nodes, judged := l.kinds[catalog].nodes, maps.Clone(l.kinds[catalog].keys)
	if !classKnown {
		// The class decides the operating system.
		judged[corev1.LabelOSStable], judged[corev1.LabelWindowsBuild] = false, false
	}
	allowed := lo.Filter(l.Labels.Sold(), func(sold string, _ int) bool { return demands[v1.LabelCapacityType].Allows(sold) })
	if len(allowed) > 0 && lo.EveryBy(allowed, func(sold string) bool { return l.Labels.Traits(sold).Prepaid }) {
		// Only an account knows its reservations.
		nodes = lo.Reject(nodes, func(n node, _ int) bool { return n.traits.Interruptible })
		judged[v1.LabelCapacityType] = false
	}
	own := map[string]string{v1.LabelNodePool: p.Name}
	keys := slices.Sorted(maps.Keys(demands))
	for _, key := range keys {
		demand := demands[key]
		if !demand.Satisfiable() {
			l.warn(p.entry, "no-instance-type", l.fieldOf(p, key), "Remove or correct one of them", "the requirements and labels for %s contradict each other, so the pool can launch nothing", key)
			return
		}
		if !judged[key] {
			if value, ok := demand.Example(); ok && !demand.AllowsAbsence() {
				own[key] = value
			}
			continue
		}
		left := lo.Filter(nodes, func(n node, _ int) bool {
			value, has := n.labels[key]
			return has && demand.Allows(value) || !has && demand.AllowsAbsence()
		})
		if len(left) == 0 {
			fix := "Remove it, or widen the other requirements"
			if values := valuesOf(nodes, key); len(values) > 0 {
				fix = "Allow a value that those types have (" + some(values) + "), or widen the other requirements"
			}
			l.warn(p.entry, "no-instance-type", l.fieldOf(p, key), fix, "none of the %d instance types that its class and its other requirements leave meets %s, so the pool can launch nothing",
				len(typeNames(nodes)), requirements.Set{key: demand})
			return
		}
		nodes = left
	}
	for _, key := range keys {
		if have, need := len(valuesOf(nodes, key)), demands[key].MinValues(); judged[key] && have < need {
			l.warn(p.entry, "no-instance-type", l.fieldOf(p, key), "Lower minValues, or widen the requirements",
				"minValues asks for %d values of %s, but the pool's types have %d, so it can launch nothing", need, key, have)
			return
		}
	}
	p.nodes, p.labels = nodes, own
	l.checkSpot(p)
}

func (l *linter) checkSpot(p *pool) {
	spot, others := lo.FilterReject(p.nodes, func(n node, _ int) bool { return n.traits.Interruptible })
	names, enough := typeNames(spot), lo.Ternary(len(others) > 0, spotTypesWithFallback, spotTypesAlone)
	if len(names) == 0 || len(names) >= enough {
		return
	}
	fix := fmt.Sprintf("Allow at least %d types, by category and generation rather than by name", enough)
	if !slices.ContainsFunc(p.Spec.Template.Spec.Requirements, func(r v1.Requirement) bool { return r.Key == v1.LabelCapacityType }) {
		fix += ". If spot is not wanted, require " + v1.LabelCapacityType + " In [on-demand]"
	}
	l.warn(p.entry, "few-spot-types", requirementsField, fix, "the pool can buy spot of only %d %s (%s), so one shortage can take back most of its nodes at once",
		len(names), lo.Ternary(len(names) == 1, "type", "types"), some(names))
}

func valuesOf(nodes []node, key string) []string {
	values := lo.Uniq(lo.FilterMap(nodes, func(n node, _ int) (string, bool) { return n.labels[key], n.labels[key] != "" }))
	slices.Sort(values)
	return values
}

func (l *linter) fieldOf(p *pool, key string) string {
	if i := slices.IndexFunc(p.Spec.Template.Spec.Requirements, func(r v1.Requirement) bool { return l.Labels.Canonical(r.Key) == key }); i >= 0 {
		return fmt.Sprintf("%s[%d]", requirementsField, i)
	}
	return "spec.template.metadata.labels"
}

package model

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// OfferingLabel returns a label that a node bought through the offering has from the catalogue.
func OfferingLabel(typ *cloudprovider.InstanceType, o *cloudprovider.Offering, key string) (string, bool) {
	switch key {
	case corev1.LabelInstanceTypeStable:
		return typ.Name, true
	case corev1.LabelTopologyZone:
		return o.Zone, true
	case v1.LabelCapacityType:
		return o.CapacityType, true
	}
	if value, ok := o.Labels[key]; ok {
		return value, true
	}
	value, ok := typ.Labels[key]
	return value, ok
}

// PoolLabels returns the labels that a pool gives all its nodes, by their canonical keys.
func PoolLabels(pool *v1.NodePool, keys cloudprovider.Labels) map[string]string {
	class := pool.Spec.Template.Spec.NodeClassRef
	labels := map[string]string{v1.LabelNodePool: pool.Name, class.LabelKey(): class.Name}
	for key, value := range pool.Spec.Template.Metadata.Labels {
		labels[keys.Canonical(key)] = value
	}
	return labels
}

// PoolRequirements returns the pool's requirements, with its template's labels.
func PoolRequirements(pool *v1.NodePool, keys cloudprovider.Labels) requirements.Set {
	set := requirements.FromAPI(pool.Spec.Template.Spec.Requirements, keys.Canonical)
	for key, value := range pool.Spec.Template.Metadata.Labels {
		set.Add(keys.Canonical(key), requirements.New(corev1.NodeSelectorOpIn, value))
	}
	return set
}

// Carries reports where in the catalogue the label has its values.
func Carries(catalog *cloudprovider.Catalog, key string) (onTypes, onOfferings bool) {
	switch key {
	case corev1.LabelInstanceTypeStable:
		return true, false
	case corev1.LabelTopologyZone, v1.LabelCapacityType:
		return false, true
	}
	for _, typ := range catalog.InstanceTypes {
		if _, ok := typ.Labels[key]; ok {
			return true, false
		}
		for i := range typ.Offerings {
			if _, ok := typ.Offerings[i].Labels[key]; ok {
				return false, true
			}
		}
	}
	return false, false
}

// EachOffering visits the catalogue's offerings whose own labels meet the requirements.
func EachOffering(catalog *cloudprovider.Catalog, set requirements.Set, visit func(*cloudprovider.InstanceType, *cloudprovider.Offering)) {
	keys := slices.Sorted(maps.Keys(set))
	demands := make([]requirements.Requirement, len(keys))
	for i, key := range keys {
		demands[i] = set[key]
	}
	listed, isListed := set[corev1.LabelInstanceTypeStable]
	for _, typ := range catalog.InstanceTypes {
		if isListed && !listed.Allows(typ.Name) {
			continue
		}
	offerings:
		for j := range typ.Offerings {
			for i, key := range keys {
				value, present := OfferingLabel(typ, &typ.Offerings[j], key)
				if present && !demands[i].Allows(value) || !present && !demands[i].AllowsAbsence() {
					continue offerings
				}
			}
			visit(typ, &typ.Offerings[j])
		}
	}
}

// LaunchRequirements returns those of a NodeClaim's requirements that the catalogue decides.
func LaunchRequirements(claim *v1.NodeClaim, catalog *cloudprovider.Catalog, keys cloudprovider.Labels) requirements.Set {
	set := requirements.FromAPI(claim.Spec.Requirements, keys.Canonical)
	given := lo.MapKeys(claim.Labels, func(_, key string) string { return keys.Canonical(key) })
	maps.DeleteFunc(set, func(key string, _ requirements.Requirement) bool {
		onTypes, onOfferings := Carries(catalog, key)
		return !onTypes && !onOfferings && (!keys.IsWellKnown(key) || key == v1.LabelNodePool || lo.HasKey(given, key))
	})
	return set
}

// IsRegional reports whether the value of a zone label is the provider's RegionalZone.
func IsRegional(keys cloudprovider.Labels, zone string) bool {
	return zone != "" && zone == keys.RegionalZone
}

package cloudprovider

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Labels is what a provider adds to the label keys that every cloud shares.
// The zero value adds nothing.
type Labels struct {
	// WellKnown keys get their values from the catalogue, so a pod may select on them
	// though no pool mentions them.
	WellKnown []string
	// Aliases maps a key to the well-known key that it stands for.
	Aliases map[string]string
	// RestrictedDomains are domains in which users may name only well-known keys.
	RestrictedDomains []string
	// CapacityTypes, if set, are the values of [v1.LabelCapacityType] that the provider sells, in
	// place of on-demand, spot and reserved.
	CapacityTypes []string
	// CapacityTraits describes capacity types, by name. Of those that it leaves out, "spot" is
	// interruptible and wants 15 instance types, "reserved" is prepaid, and the rest have no traits.
	CapacityTraits map[string]Traits
	// RegionalZone, if set, is the zone label of regional nodes: those that the cloud puts in a zone
	// that it does not name. Such a node may fail together with any other, so it is not counted as
	// a zone, and is bought only where no zonal offering serves.
	RegionalZone string
}

// Sold returns the provider's capacity types.
func (l Labels) Sold() []string {
	if len(l.CapacityTypes) == 0 {
		return []string{v1.CapacityTypeOnDemand, v1.CapacityTypeSpot, v1.CapacityTypeReserved}
	}
	return l.CapacityTypes
}

var sharedWellKnown = []string{
	v1.LabelNodePool,
	v1.LabelCapacityType,
	corev1.LabelInstanceTypeStable,
	corev1.LabelTopologyZone,
	corev1.LabelTopologyRegion,
	corev1.LabelArchStable,
	corev1.LabelOSStable,
	corev1.LabelWindowsBuild,
}

var sharedAliases = map[string]string{
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	"beta.kubernetes.io/arch":           corev1.LabelArchStable,
	"beta.kubernetes.io/os":             corev1.LabelOSStable,
}

// Canonical returns the key that an alias stands for, and any other key unchanged.
func (l Labels) Canonical(key string) string {
	if main, ok := sharedAliases[key]; ok {
		return main
	}
	if main, ok := l.Aliases[key]; ok {
		return main
	}
	return key
}

// IsWellKnown reports whether the key, or the one it stands for, is set by the provider.
func (l Labels) IsWellKnown(key string) bool {
	key = l.Canonical(key)
	return slices.Contains(sharedWellKnown, key) || slices.Contains(l.WellKnown, key)
}

// WithAliases returns, in a new map, a node's labels and each alias of them that is missing.
func (l Labels) WithAliases(labels map[string]string) map[string]string {
	all := make(map[string]string, len(labels)+len(sharedAliases)+len(l.Aliases))
	for _, aliases := range []map[string]string{sharedAliases, l.Aliases} {
		for alias, main := range aliases {
			if value, ok := labels[main]; ok {
				all[alias] = value
			}
		}
	}
	maps.Copy(all, labels)
	return all
}

package stock

import (
	"math"
	"strconv"
	"strings"
)

// QuotaOf returns the scope of a vCPU quota that had no room for the instance type: in every
// zone, the types of its family group that are at least as large.
func QuotaOf(instanceType, capacityType string) Scope {
	return Scope{CapacityType: capacityType, quota: familyGroup(instanceType), smallest: size(instanceType)}
}

// Ordinary widens a scope from its type to all types without an accelerator or a quota of their own.
func (s Scope) Ordinary() Scope {
	s.InstanceType, s.quota = "", standardGroup
	return s
}

const standardGroup = "standard"

// familyGroup names the families that share a quota.
func familyGroup(instanceType string) string {
	series := instanceType
	if end := strings.IndexAny(instanceType, "0123456789-."); end >= 0 {
		series = instanceType[:end]
	}
	switch series {
	case "a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z":
		return standardGroup
	case "gr", "vt":
		return "g"
	}
	return series
}

// size is the number of vCPUs that a type's name implies. Plain metal is its family's largest.
func size(instanceType string) int {
	_, name, _ := strings.Cut(instanceType, ".")
	multiple, _, isMultiple := strings.Cut(strings.TrimPrefix(name, "metal-"), "xl")
	switch {
	case name == "metal":
		return math.MaxInt
	case name == "large":
		return 2
	case !isMultiple:
		return 1
	}
	n, _ := strconv.Atoi(multiple)
	return 4 * max(n, 1)
}

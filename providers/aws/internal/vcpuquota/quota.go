// Package vcpuquota knows which instance types draw on the same one of EC2's vCPU quotas.
package vcpuquota

import (
	"math"
	"strconv"
	"strings"
)

// Types are those of a family group that have at least some number of vCPUs. It is an unavailable.TypeSet.
type Types struct {
	group    string
	minVCPUs int
}

// Standard is all types without an accelerator or a quota of their own.
var Standard = Types{group: standardGroup}

// ExceededBy returns the types for which there is no room if a quota had none for this one.
func ExceededBy(instanceType string) Types {
	return Types{group: familyGroup(instanceType), minVCPUs: size(instanceType)}
}

// Contains reports whether the type is among them.
func (t Types) Contains(instanceType string) bool {
	return familyGroup(instanceType) == t.group && size(instanceType) >= t.minVCPUs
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

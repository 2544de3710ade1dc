package offering

import (
	"maps"
	"slices"
)

// MinValues demands that a NodeClaim's instance types have that many values of a label.
type MinValues struct {
	Key   string
	Count int
}

// CountValues returns how many different values of the label the offerings have.
func CountValues(offerings []*Offering, key string) int {
	values := map[string]bool{}
	for _, o := range offerings {
		if value, ok := o.Label(key); ok {
			values[value] = true
		}
	}
	return len(values)
}

// UnmetMinValues returns a label of which the offerings have fewer values than minValues demands.
func (p *Pool) UnmetMinValues(offerings []*Offering) (MinValues, bool) {
	for _, key := range slices.Sorted(maps.Keys(p.CatalogRequirements)) {
		wanted := MinValues{key, p.CatalogRequirements[key].MinValues()}
		if wanted.Count > 1 && CountValues(offerings, key) < wanted.Count {
			return wanted, true
		}
	}
	return MinValues{}, false
}

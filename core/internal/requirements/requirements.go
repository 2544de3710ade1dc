// Package requirements is the algebra of label requirements: which values a key may take,
// and what is left when several demands are combined.
package requirements

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Requirement is the set of states that one label may be in: some values, and perhaps
// absence. The zero value allows every state. It is immutable.
type Requirement struct {
	closed   bool     // only listed values are allowed; otherwise all but the listed ones
	listed   []string // sorted
	present  bool
	numeric  bool // the value is an integer from low to high
	low      int64
	high     int64
	minCount int
}

// New returns the requirement that an operator states. An unknown operator, or a comparison
// without exactly one integer, allows nothing.
func New(operator corev1.NodeSelectorOperator, values ...string) Requirement {
	listed := slices.Compact(slices.Sorted(slices.Values(values)))
	switch operator {
	case corev1.NodeSelectorOpIn:
		return Requirement{closed: true, listed: listed, present: true}
	case corev1.NodeSelectorOpNotIn:
		return Requirement{listed: listed}
	case corev1.NodeSelectorOpExists:
		return Requirement{present: true}
	case corev1.NodeSelectorOpDoesNotExist:
		return Requirement{closed: true}
	default:
		return comparison(operator, values)
	}
}

func comparison(operator corev1.NodeSelectorOperator, values []string) Requirement {
	nothing := Requirement{closed: true, present: true}
	if len(values) != 1 {
		return nothing
	}
	n, err := strconv.ParseInt(values[0], 10, 64)
	r := Requirement{present: true, numeric: true, low: math.MinInt64, high: math.MaxInt64}
	switch {
	case err != nil:
		return nothing
	case operator == corev1.NodeSelectorOpGt && n < math.MaxInt64:
		r.low = n + 1
	case operator == corev1.NodeSelectorOpLt && n > math.MinInt64:
		r.high = n - 1
	case operator == v1.NodeSelectorOpGte:
		r.low = n
	case operator == v1.NodeSelectorOpLte:
		r.high = n
	default:
		return nothing
	}
	return r
}

// Allows reports whether the label may have the value.
func (r Requirement) Allows(value string) bool {
	if _, listed := slices.BinarySearch(r.listed, value); listed != r.closed {
		return false
	}
	if !r.numeric {
		return true
	}
	n, err := strconv.ParseInt(value, 10, 64)
	return err == nil && r.low <= n && n <= r.high
}

// AllowsAbsence reports whether the label may be missing.
func (r Requirement) AllowsAbsence() bool { return !r.present }

// Values returns the allowed values, sorted, if they are a list. Do not change the slice.
func (r Requirement) Values() (values []string, isList bool) {
	if !r.closed {
		return nil, false
	}
	return r.listed, true
}

// Example returns an allowed value, the same one every time: the first of a list, or else
// the smallest whole number allowed.
func (r Requirement) Example() (string, bool) {
	if r.closed {
		if len(r.listed) == 0 {
			return "", false
		}
		return r.listed[0], true
	}
	// A label value cannot be negative, and one of len(listed)+1 numbers is not excluded.
	for i := range int64(len(r.listed)) + 1 {
		if value := strconv.FormatInt(max(r.low, 0)+i, 10); r.Allows(value) {
			return value, true
		}
	}
	return "", false
}

// Satisfiable reports whether any state is allowed.
func (r Requirement) Satisfiable() bool {
	_, ok := r.Example()
	return ok || r.AllowsAbsence()
}

// MinValues is how many distinct values a NodeClaim's instance types must offer, or 0.
func (r Requirement) MinValues() int { return r.minCount }

// WithMinValues returns the requirement with another MinValues.
func (r Requirement) WithMinValues(n int) Requirement {
	r.minCount = n
	return r
}

// Intersect returns the states that both allow, with the larger MinValues.
func (r Requirement) Intersect(other Requirement) Requirement {
	both := Requirement{present: r.present || other.present, minCount: max(r.minCount, other.minCount)}
	if other.closed {
		r, other = other, r
	}
	if r.closed {
		both.closed = true
		both.listed = slices.DeleteFunc(slices.Clone(r.listed), func(v string) bool { return !other.Allows(v) })
		return both
	}
	both.listed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.listed, other.listed))))
	for _, side := range []Requirement{r, other} {
		switch {
		case side.numeric && both.numeric:
			both.low, both.high = max(both.low, side.low), min(both.high, side.high)
		case side.numeric:
			both.numeric, both.low, both.high = true, side.low, side.high
		}
	}
	return both
}

// entries restates the requirement in the API's operators. Gt and Lt become Gte and Lte.
func (r Requirement) entries(key string) []v1.Requirement {
	var out []v1.Requirement
	add := func(operator corev1.NodeSelectorOperator, values ...string) {
		out = append(out, v1.Requirement{Key: key, Operator: operator, Values: slices.Clone(values)})
	}
	switch {
	case r.closed && len(r.listed) > 0:
		add(corev1.NodeSelectorOpIn, r.listed...)
	case r.closed:
		add(corev1.NodeSelectorOpDoesNotExist)
	case len(r.listed) > 0:
		add(corev1.NodeSelectorOpNotIn, r.listed...)
	}
	if r.numeric && (r.low > math.MinInt64 || r.high == math.MaxInt64) {
		// The API refuses a negative bound, and no label value is negative.
		add(v1.NodeSelectorOpGte, strconv.FormatInt(max(r.low, 0), 10))
	}
	if r.numeric && r.high < math.MaxInt64 {
		add(v1.NodeSelectorOpLte, strconv.FormatInt(r.high, 10))
	}
	if r.present && !r.numeric && (!r.closed || len(r.listed) == 0) {
		add(corev1.NodeSelectorOpExists)
	}
	if r.minCount > 0 && len(out) > 0 {
		out[0].MinValues = new(r.minCount)
	}
	return out
}

// Set holds one requirement per label key, all of which must be met.
type Set map[string]Requirement

// FromAPI combines a pool's or a claim's requirements. canonical rewrites aliased keys.
func FromAPI(entries []v1.Requirement, canonical func(key string) string) Set {
	set := Set{}
	for _, entry := range entries {
		r := New(entry.Operator, entry.Values...)
		if entry.MinValues != nil {
			r.minCount = *entry.MinValues
		}
		set.Add(canonical(entry.Key), r)
	}
	return set
}

// Add narrows the key's requirement.
func (s Set) Add(key string, r Requirement) { s[key] = s[key].Intersect(r) }

// Matches reports whether a node with exactly these labels meets every requirement.
func (s Set) Matches(labels map[string]string) bool {
	for key, r := range s {
		if value, ok := labels[key]; ok && !r.Allows(value) || !ok && !r.AllowsAbsence() {
			return false
		}
	}
	return true
}

// ToAPI restates the set as a claim's requirements, sorted by key.
func (s Set) ToAPI() []v1.Requirement {
	out := []v1.Requirement{}
	for _, key := range slices.Sorted(maps.Keys(s)) {
		out = append(out, s[key].entries(key)...)
	}
	return out
}

// String reads like "kubernetes.io/arch In [arm64], size Gte 4".
func (s Set) String() string {
	var parts []string
	for _, entry := range s.ToAPI() {
		text := entry.Key + " " + string(entry.Operator)
		switch {
		case entry.Operator == corev1.NodeSelectorOpIn || entry.Operator == corev1.NodeSelectorOpNotIn:
			text += " [" + strings.Join(entry.Values, ", ") + "]"
		case len(entry.Values) > 0:
			text += " " + entry.Values[0]
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, ", ")
}

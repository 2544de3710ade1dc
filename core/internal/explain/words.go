package explain

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

func (q *inquiry) members(m offering.Set) []*offering.Offering {
	offerings := make([]*offering.Offering, 0, m.Count())
	for i := range m.EachSet() {
		offerings = append(offerings, q.Offerings.List[i])
	}
	return offerings
}

// valuesIn returns the label's values on the offerings, those of the cheapest first.
func (q *inquiry) valuesIn(m offering.Set, key string) []string {
	c := q.Offerings.Column(key)
	seen := make([]bool, len(c.Values))
	var values []string
	for i := range m.EachSet() {
		if id := c.IDs[i]; id >= 0 && !seen[id] {
			seen[id], values = true, append(values, c.Values[id])
		}
	}
	return values
}

func (q *inquiry) typesIn(m offering.Set) int {
	if _, known := q.typeCounts[m]; !known {
		q.typeCounts[m] = len(q.valuesIn(m, corev1.LabelInstanceTypeStable))
	}
	return q.typeCounts[m]
}

func (q *inquiry) listOf(m offering.Set, key string) string { return listed(q.valuesIn(m, key)) }

// offered says that nobody has what is asked, and what is to be had.
func (q *inquiry) offered(left offering.Set, key, nobody string) string {
	values := q.valuesIn(left, key)
	if allowed, isList := q.pool.CustomRequirements[key].Values(); isList {
		values = allowed
	}
	if len(values) == 0 {
		return nobody + " has that label"
	}
	if numbers := integers(values); len(numbers) == len(values) && len(values) > 3 {
		return fmt.Sprintf("%s has that (there is %d to %d)", nobody, slices.Min(numbers), slices.Max(numbers))
	}
	return fmt.Sprintf("%s has that (there is %s)", nobody, listed(values))
}

// widen says how little a pool's requirement must change to let one of the offerings in.
func (q *inquiry) widen(entry v1.Requirement, key string, others offering.Set) string {
	// The images that run in the pool today may be built for no other architecture.
	inUse := q.valuesIn(q.allowed, corev1.LabelArchStable)
	if same := q.Offerings.And(others, q.Offerings.Meeting(requirements.Set{corev1.LabelArchStable: requirements.New(corev1.NodeSelectorOpIn, inUse...)})); same != q.Offerings.None {
		others = same
	}
	values := q.valuesIn(others, key)
	numbers := integers(values)
	change := "remove " + quoted(entry)
	switch operator := entry.Operator; {
	case len(values) == 0:
		// The offerings lack the label, so no other value would help.
	case operator == corev1.NodeSelectorOpIn:
		change = fmt.Sprintf("add `%s` to %s", values[0], quoted(entry))
	case operator == corev1.NodeSelectorOpNotIn:
		change = fmt.Sprintf("take `%s` out of %s", values[0], quoted(entry))
	case len(numbers) > 0 && (operator == corev1.NodeSelectorOpLt || operator == v1.NodeSelectorOpLte):
		values[0] = strconv.FormatInt(slices.Min(numbers), 10)
		change = fmt.Sprintf("raise %s to `%s %d`", quoted(entry), operator, slices.Min(numbers)+lo.Ternary[int64](operator == corev1.NodeSelectorOpLt, 1, 0))
	case len(numbers) > 0 && (operator == corev1.NodeSelectorOpGt || operator == v1.NodeSelectorOpGte):
		values[0] = strconv.FormatInt(slices.Max(numbers), 10)
		change = fmt.Sprintf("lower %s to `%s %d`", quoted(entry), operator, slices.Max(numbers)-lo.Ternary[int64](operator == corev1.NodeSelectorOpGt, 1, 0))
	}
	if len(values) > 0 {
		others = q.Offerings.And(others, q.Offerings.Meeting(requirements.Set{key: requirements.New(corev1.NodeSelectorOpIn, values[0])}))
	}
	first, _ := others.NextSet(0)
	if q.group == nil {
		return change
	}
	return fmt.Sprintf("%s, which allows %s", change, priced(q.Offerings.List[first]))
}

// relabel says how to meet a pod's requirement that no change to the pool's choice of types would.
func (q *inquiry) relabel(key string, wanted requirements.Requirement) string {
	value, hasValue := wanted.Example()
	switch {
	case key == corev1.LabelHostname || key == v1.LabelNodePool:
		return ""
	case !hasValue || q.Snapshot.Labels.IsWellKnown(key) || strings.Contains(key, "karpenter."):
		return "change or remove that requirement"
	case lo.HasKey(q.pool.Requirements, key):
		return fmt.Sprintf("let the pool's `%s` be `%s`", key, value)
	}
	return fmt.Sprintf("add the label `%s: %s` to the pool's template", key, value)
}

func integers(values []string) []int64 {
	return lo.FilterMap(values, func(value string, _ int) (int64, bool) {
		n, err := strconv.ParseInt(value, 10, 64)
		return n, err == nil
	})
}

// listed sorts the values if it names them all. Of more, it names the first in the caller's order.
func listed(values []string) string {
	const maxListed = 5
	if len(values) <= maxListed {
		values = slices.Sorted(slices.Values(values))
	}
	return english.List(values, maxListed)
}

func quoted(entry v1.Requirement) string {
	text := shortKey(entry.Key) + " " + string(entry.Operator)
	switch entry.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		text += " [" + lo.Ternary(len(entry.Values) > 6, listed(entry.Values), strings.Join(entry.Values, ", ")) + "]"
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
	default:
		text += " " + strings.Join(entry.Values, " ")
	}
	return "`" + text + "`"
}

// shortKey drops the domain of a provider's instance labels, whose names say enough.
func shortKey(key string) string {
	if _, name, _ := strings.Cut(key, "/"); strings.HasPrefix(name, "instance-") {
		return name
	}
	return key
}

func priced(o *offering.Offering) string {
	kind := o.CapacityType
	if arch, _ := o.Label(corev1.LabelArchStable); arch != "" && arch != "amd64" {
		kind = arch + ", " + kind
	}
	return fmt.Sprintf("%s (%s) at $%s an hour", o.Type.Name, kind, strconv.FormatFloat(math.Round(o.Billed()*1e4)/1e4, 'f', -1, 64))
}

// requestOf reads like "70Gi of memory".
func requestOf(name corev1.ResourceName, amount int64) string {
	if _, isAttachment := fit.DriverOf(name); isAttachment || fit.IsExtended(name) && amount < 1024 || name == corev1.ResourcePods {
		return fmt.Sprintf("%d %s", amount, name)
	}
	if name == corev1.ResourceCPU {
		return strconv.FormatFloat(float64(amount)/1000, 'f', -1, 64) + lo.Ternary(amount == 1000, " CPU", " CPUs")
	}
	return atLeast(name, amount) + " of " + string(name)
}

func atLeast(name corev1.ResourceName, amount int64) string { return rounded(name, amount, math.Ceil) }

func atMost(name corev1.ResourceName, amount int64) string { return rounded(name, amount, math.Floor) }

// rounded writes bytes in whole Gi, or in Mi where that would lose much, and the rest exactly.
func rounded(name corev1.ResourceName, amount int64, round func(float64) float64) string {
	const mi, gi = 1 << 20, 1 << 30
	if (name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage) && amount > mi {
		unit := lo.Ternary[float64](amount >= 32*gi, gi, mi)
		amount = int64(round(float64(amount)/unit) * unit)
	}
	quantity := model.Quantity(name, amount)
	return quantity.String()
}

package scheduler

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// mostCombinations is how many combinations of custom labels are all tried. Past it, a pool
// offers only those that some pod asks for.
const mostCombinations = 64

// customLabels is one choice of values for the labels that a pool leaves open.
type customLabels struct{ values map[string]string }

// labelState is a value, or the absence of one.
type labelState struct {
	value   string
	present bool
}

// labelDemands is what the pods ask of node labels.
type labelDemands struct {
	// alternatives each hold the requirements that would satisfy some pod.
	alternatives []requirements.Set
	topologyKeys map[string]bool
}

// customs returns the choices that pods can tell apart. It is empty if a label can have no value.
func (p *pool) customs(demands *labelDemands) []*customLabels {
	keys := slices.Sorted(maps.Keys(p.choices))
	options, combinations := make([][]labelState, len(keys)), 1
	for i, key := range keys {
		options[i] = statesOf(key, p.choices[key], demands)
		combinations = min(combinations*len(options[i]), mostCombinations+1)
	}
	if combinations <= mostCombinations {
		return cross(keys, options)
	}
	var out []*customLabels
	for _, wanted := range append([]requirements.Set{{}}, demands.alternatives...) {
		narrowed := make([][]labelState, len(keys))
		for i, key := range keys {
			narrowed[i] = lo.Filter(options[i], func(s labelState, _ int) bool { return allows(wanted[key])(s.value, s.present) })
			if !demands.topologyKeys[key] {
				narrowed[i] = lo.Slice(narrowed[i], 0, 1)
			}
		}
		out = append(out, cross(keys, narrowed)...)
	}
	return lo.UniqBy(out, func(c *customLabels) string { return fmt.Sprintf("%q", c.values) })
}

// statesOf lists the states of a label that the pool allows, the default first.
func statesOf(key string, allowed requirements.Requirement, demands *labelDemands) []labelState {
	var asked []requirements.Requirement
	for _, set := range demands.alternatives {
		if r, ok := set[key]; ok {
			asked = append(asked, r)
		}
	}
	var states []labelState
	for _, r := range append([]requirements.Requirement{{}}, asked...) {
		both := allowed.Intersect(r)
		values, isList := both.Values()
		if example, ok := both.Example(); ok && !isList {
			values = []string{example}
		}
		for _, value := range values {
			// A preference or a DaemonSet may name a value that no claim could be labelled with.
			if len(validation.IsValidLabelValue(value)) == 0 {
				states = append(states, labelState{value, true})
			}
		}
	}
	if allowed.AllowsAbsence() && (len(states) == 0 || len(asked) > 0) {
		states = append(states, labelState{})
	}
	if states = lo.Uniq(states); demands.topologyKeys[key] {
		return states
	}
	return lo.UniqBy(states, func(s labelState) string {
		verdicts := make([]byte, len(asked))
		for i, r := range asked {
			verdicts[i] = lo.Ternary[byte](allows(r)(s.value, s.present), 1, 0)
		}
		return string(verdicts)
	})
}

func cross(keys []string, options [][]labelState) []*customLabels {
	// Several topology keys with long lists must not exhaust memory.
	const most = 4 * mostCombinations
	out := []*customLabels{{values: map[string]string{}}}
	for i, key := range keys {
		var longer []*customLabels
		for _, partial := range out {
			for _, state := range options[i] {
				values := maps.Clone(partial.values)
				if state.present {
					values[key] = state.value
				}
				longer = append(longer, &customLabels{values})
			}
		}
		out = lo.Slice(longer, 0, most)
	}
	return out
}

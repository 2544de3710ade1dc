package offering

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// maxCombinations is how many combinations of custom labels are all tried. Past it, a pool
// offers only those that some pod asks for. Each one multiplies the pool's offerings.
const maxCombinations = 64

// CustomLabels is one choice of values for the labels that a pool leaves open.
type CustomLabels struct{ Values map[string]string }

// labelState is a value, or the absence of one.
type labelState struct {
	value   string
	present bool
}

// LabelDemands is what the pods ask of node labels.
type LabelDemands struct {
	// Alternatives each hold the requirements that would satisfy some pod.
	Alternatives []requirements.Set
	TopologyKeys map[string]bool
}

// CustomLabelChoices returns the choices that pods can tell apart. It is empty if a label can have no value.
func (p *Pool) CustomLabelChoices(demands *LabelDemands) []*CustomLabels {
	keys := slices.Sorted(maps.Keys(p.CustomRequirements))
	options, combinations := make([][]labelState, len(keys)), 1
	for i, key := range keys {
		options[i] = statesOf(key, p.CustomRequirements[key], demands)
		combinations = min(combinations*len(options[i]), maxCombinations+1)
	}
	if combinations <= maxCombinations {
		return cross(keys, options)
	}
	var out []*CustomLabels
	for _, wanted := range append([]requirements.Set{{}}, demands.Alternatives...) {
		narrowed := make([][]labelState, len(keys))
		for i, key := range keys {
			narrowed[i] = lo.Filter(options[i], func(s labelState, _ int) bool { return allows(wanted[key])(s.value, s.present) })
			if !demands.TopologyKeys[key] {
				narrowed[i] = lo.Slice(narrowed[i], 0, 1)
			}
		}
		out = append(out, cross(keys, narrowed)...)
	}
	return lo.UniqBy(out, func(c *CustomLabels) string { return fmt.Sprintf("%q", c.Values) })
}

// statesOf lists the states of a label that the pool allows, the default first.
func statesOf(key string, allowed requirements.Requirement, demands *LabelDemands) []labelState {
	var asked []requirements.Requirement
	for _, set := range demands.Alternatives {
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
			// A preference or a DaemonSet may name a value that no NodeClaim could be labelled with.
			if len(validation.IsValidLabelValue(value)) == 0 {
				states = append(states, labelState{value, true})
			}
		}
	}
	if allowed.AllowsAbsence() && (len(states) == 0 || len(asked) > 0) {
		states = append(states, labelState{})
	}
	if states = lo.Uniq(states); demands.TopologyKeys[key] {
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

// cross returns each way to take one of the options for every key.
func cross(keys []string, options [][]labelState) []*CustomLabels {
	// Several topology keys with long lists must not exhaust memory.
	const maxChoices = 4 * maxCombinations
	out := []*CustomLabels{{Values: map[string]string{}}}
	for i, key := range keys {
		longer := lo.CrossJoinBy2(out, options[i], func(partial *CustomLabels, state labelState) *CustomLabels {
			values := maps.Clone(partial.Values)
			if state.present {
				values[key] = state.value
			}
			return &CustomLabels{values}
		})
		out = lo.Slice(longer, 0, maxChoices)
	}
	return out
}

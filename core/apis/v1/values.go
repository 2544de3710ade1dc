package v1

import (
	"math"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Span is a length of time as the user spelt it, such as "90s" or "1h30m".
type Span string

// Never is the Span that does not end.
const Never Span = "Never"

var spanSyntax = regexp.MustCompile(`^([0-9]+[smh])+$`)

// Duration returns the span's length; ok is false if it is Never, unset or malformed.
// A span beyond the longest Duration, some 292 years, counts as that long.
func (s Span) Duration() (d time.Duration, ok bool) {
	if !spanSyntax.MatchString(string(s)) {
		return 0, false
	}
	d, err := time.ParseDuration(string(s))
	if err != nil {
		// The syntax is right, so it overflowed.
		return math.MaxInt64, true
	}
	return d, true
}

// Operators that a Requirement has beyond those of a node selector.
const (
	NodeSelectorOpGte corev1.NodeSelectorOperator = "Gte"
	NodeSelectorOpLte corev1.NodeSelectorOperator = "Lte"
)

// Requirement constrains one label of a node.
// +kubebuilder:validation:XValidation:rule="self.operator != 'In' || (has(self.values) && self.values.size() > 0)",message="operator In needs at least one value"
// +kubebuilder:validation:XValidation:rule="!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || (has(self.values) && self.values.size() == 1 && int(self.values[0]) >= 0)",message="operators Gt, Lt, Gte and Lte need exactly one value, a whole number of 0 or more"
// +kubebuilder:validation:XValidation:rule="self.operator != 'In' || !has(self.minValues) || (has(self.values) && self.values.size() >= self.minValues)",message="operator In needs at least as many values as minValues"
type Requirement struct {
	// Key is the label's key.
	Key string `json:"key"`
	// Operator relates the label to the values.
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist;Gt;Lt;Gte;Lte
	Operator corev1.NodeSelectorOperator `json:"operator"`
	// Values are at least one for In, and a single whole number for Gt, Lt, Gte and Lte.
	// +listType=atomic
	// +optional
	Values []string `json:"values,omitzero"`
	// MinValues is how many different values of the label a launch must be able to choose from.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	// +optional
	MinValues *int `json:"minValues,omitempty"`
}

// NodeClassReference names the provider's resource that says how to build a node.
type NodeClassReference struct {
	// Group is the class's API group, without a version.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:Pattern=`^[^/]*$`
	Group string `json:"group"`
	// Kind is the class's kind.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Name is the class's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// LabelKey returns the key of the label that holds the class's name on claims and nodes.
func (r NodeClassReference) LabelKey() string {
	return r.Group + "/" + strings.ToLower(r.Kind)
}

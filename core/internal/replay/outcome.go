// Package replay holds what `dovetail replay` has found for one or two settings, and draws it as one
// HTML page, which has no script and loads nothing.
package replay

import (
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/replay/past"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim"
)

// Outcome is the command's JSON output.
type Outcome struct {
	Story string `json:"story,omitempty"`
	// Flags are the settings that the command line gave.
	Flags string `json:"-"`
	*sim.Result
	PriceSource string `json:"priceSource,omitempty"`
	// Actual and Assumptions are there for a story that was made from a cluster's past.
	Actual      *past.Bill `json:"actual,omitempty"`
	Assumptions []string   `json:"assumptions,omitempty"`
	// Versus is the same story with other settings, if those were asked for.
	Versus *Run `json:"versus,omitempty"`
}

// Run is a story's result with some settings.
type Run struct {
	// Flags are the settings that differ from the first run's.
	Flags string `json:"flags"`
	*sim.Result
}

// HasUnplaced reports whether either run ended with a pod that had no place.
func (r *Outcome) HasUnplaced() bool {
	return len(r.Unplaced) > 0 || r.Versus != nil && len(r.Versus.Unplaced) > 0
}

// Difference says in one sentence how Versus, which must be set, differs from the first run.
func (r *Outcome) Difference() string {
	bill := english.Sprintf("$%.3f to $%.3f an hour", r.MeanCost, r.Versus.MeanCost)
	if r.MeanCost > 0 {
		bill += english.Sprintf(" (%+.1f%%)", 100*(r.Versus.MeanCost/r.MeanCost-1))
	}
	return english.Sprintf("With %s, the bill goes from %s, and evictions from %d to %d.", r.Versus.Flags, bill, r.Evictions, r.Versus.Evictions)
}

// AgainstActual says in one sentence how the bill compares with that of Actual, which must be set.
func (r *Outcome) AgainstActual() string {
	text := english.Sprintf("Dovetail would have billed $%.3f an hour on %.1f nodes, where $%.3f on %.1f really ran", r.MeanCost, r.MeanNodes, r.Actual.MeanCost, r.Actual.MeanNodes)
	if r.Actual.MeanCost > 0 {
		text += english.Sprintf(" (%+.1f%%)", 100*(r.MeanCost/r.Actual.MeanCost-1))
	}
	return text + english.Sprintf(", and evicted %d pods.", r.Evictions)
}

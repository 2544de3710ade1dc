package render

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/replay"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim"
)

// Replay writes the figures of each run, and how the second differs from the first.
func Replay(r *replay.Outcome, wide bool) string {
	var out strings.Builder
	if r.Actual != nil {
		fmt.Fprintf(&out, "%s: %s\n", r.Story, r.AgainstActual())
	}
	writeReplay(&out, r.Result, r.PriceSource, wide)
	if r.Versus != nil {
		fmt.Fprintf(&out, "\nVersus %s:\n", r.Versus.Flags)
		writeReplay(&out, r.Versus.Result, "", wide)
		fmt.Fprintf(&out, "\n%s\n", r.Difference())
	}
	if len(r.Assumptions) > 0 {
		fmt.Fprintf(&out, "\nAssumptions:\n  - %s\n", strings.Join(r.Assumptions, "\n  - "))
	}
	return out.String()
}

func writeReplay(out *strings.Builder, r *sim.Result, priceSource string, wide bool) {
	fmt.Fprintf(out, "Simulated %s, with %s on %s on average.\n\n",
		time.Duration(r.Seconds*float64(time.Second)), english.Count(int(math.Round(r.MeanPods)), "pod"), english.Count(int(math.Round(r.MeanNodes)), "node"))
	planned := english.Sprintf("$%.3f an hour", r.MeanPlannedCost)
	if r.MeanPlannedCost > 0 {
		planned += fmt.Sprintf("; the bill differs from it by %+.1f%%", 100*(r.MeanCost/r.MeanPlannedCost-1))
	}
	moves := lo.Map(slices.Sorted(maps.Keys(r.Moves)), func(cause disruption.Cause, _ int) string {
		return english.Sprintf("%d %s", r.Moves[cause], cause)
	})
	rows := [][]string{
		{"Bill:", english.Sprintf("$%.3f an hour, $%.2f in all", r.MeanCost, r.MeanCost*r.Seconds/time.Hour.Seconds())},
		{"Fresh plan:", planned},
		{"Evictions:", english.Sprintf("%d, or %.2f a pod", r.Evictions, float64(r.Evictions)/max(r.MeanPods, 1))},
		{"Outages:", english.Sprint(r.Outages)},
		{"On one node:", onOneNode(r.NamesOnOneNode, r.MeanWorkloadsOnOneNode, wide)},
		{"Pending:", english.Sprintf("%.0f pod-seconds", r.PendingSeconds)},
		{"Launches:", english.Sprint(r.Launches)},
		{"Moves:", english.Sprintf("%s; %d rolled back", lo.CoalesceOrEmpty(strings.Join(moves, ", "), "none"), r.RolledBack)},
	}
	if priceSource != "" {
		rows = append(rows, []string{"Prices:", priceSource})
	}
	WriteTable(out, "", rows)
	writeEvicted(out, r, wide)
	if len(r.Unplaced) > 0 {
		out.WriteString("\nNo place at the end:\n")
	}
	for _, u := range r.Unplaced {
		fmt.Fprintf(out, "  %s of %s: %s\n", english.Count(u.Count, "pod"), u.Workload, u.Reason)
	}
}

func writeEvicted(out *strings.Builder, r *sim.Result, wide bool) {
	if len(r.Workloads) == 0 {
		return
	}
	rows := [][]string{{"WORKLOAD", "EVICTIONS", "OUTAGES"}}
	for i, w := range r.Workloads {
		if !wide && i == MaxOtherRows {
			rows = append(rows, []string{english.Sprintf("and %d more; see -o wide", len(r.Workloads)-i), "", ""})
			break
		}
		rows = append(rows, []string{w.Workload, english.Sprint(w.Evictions), english.Sprint(w.Outages)})
	}
	AlignRight(rows, 1, len(rows[0]))
	out.WriteString("\n")
	WriteTable(out, "", rows)
}

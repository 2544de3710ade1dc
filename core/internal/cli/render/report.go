package render

import (
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
)

const maxReportRows = 5

func monthly(hourly float64) string { return english.Sprintf("%.0f", hourly*cost.HoursPerMonth) }

func percent(part, whole float64) string {
	return lo.Ternary(whole > 0, fmt.Sprintf("%.0f%%", 100*part/whole), "-")
}

// sheet is a report's text. Unless it is wide, its tables are cut short.
type sheet struct {
	strings.Builder
	wide bool
}

// section writes a table whose columns from first up to end are numbers.
func (s *sheet) section(title string, first, end int, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	shown := lo.Ternary(s.wide || len(rows) == maxReportRows+1, rows, lo.Slice(rows, 0, maxReportRows))
	table := append([][]string{header}, shown...)
	AlignRight(table, first, end)
	fmt.Fprintf(s, "\n%s\n", title)
	WriteTable(&s.Builder, "  ", table)
	s.more(len(rows) - len(shown))
}

func (s *sheet) more(rows int) {
	if rows > 0 {
		s.WriteString(english.Sprintf("  and %d more; see -o wide\n", rows))
	}
}

func (s *sheet) pointTo(htmlFile string) {
	fmt.Fprintf(s, "\n%s\n", lo.Ternary(htmlFile == "", "For a page with charts, add --html report.html.", "The page is in "+htmlFile+"."))
}

// Savings sums up the report. htmlFile, if set, is where its page has been written.
func Savings(r *report.Report, wide bool, htmlFile string) string {
	out := &sheet{wide: wide}
	saving := r.CurrentCost - r.SettledCost
	switch {
	case r.CurrentNodes == 0:
		out.WriteString("No node has a known price, so there is nothing to compare. Try --account or --catalog.\n")
	case saving > 0:
		fmt.Fprintf(out, "Dovetail would save %s$%s a month (%s), moving %s of %s.\n",
			lo.Ternary(r.Method == report.Estimated, "an estimated ", ""), monthly(saving), percent(saving, r.CurrentCost), english.Sprint(r.MovedPods), english.Count(r.Pods, "pod"))
		if r.CPUSlowdown > 0 {
			fmt.Fprintln(out, r.CPUSlowdown.Warning())
		}
	default:
		out.WriteString("Dovetail would keep the fleet as it is.\n")
	}
	if all := r.All(); all.Saving > 0 {
		fmt.Fprintf(out, "With every change below, the bill would be $%s a month: %s less than today.\n", monthly(all.Cost), percent(r.CurrentCost-all.Cost, r.CurrentCost))
	}
	total := func(name, nodes string, cost float64) []string {
		return []string{name, nodes, english.Sprintf("%.3f", cost), monthly(cost)}
	}
	if r.CurrentNodes > 0 {
		out.section("Cost:", 1, 4, []string{"FLEET", "NODES", "$/HOUR", "$/MONTH"}, [][]string{
			total("Now", english.Sprint(r.CurrentNodes), r.CurrentCost),
			total("Settled ("+string(r.Method)+")", english.Sprint(r.SettledNodes), r.SettledCost),
			total("Lower bound", "-", r.Bound),
		})
	}
	for _, text := range r.Caveats {
		fmt.Fprintf(out, "\n%s\n", text)
	}
	out.section(fmt.Sprintf("No known price, so left out of every figure: %s", english.Count(len(r.Unpriced), "node")), 2, 3, []string{"NODE", "TYPE", "PODS", "WHY"},
		lo.Map(r.Unpriced, func(n report.Unpriced, _ int) []string {
			return []string{n.Name, printable(lo.CoalesceOrEmpty(n.InstanceType, "-")), english.Sprint(n.Pods), printable(n.Reason)}
		}))
	if p := r.Pending; p.Pods > 0 {
		fmt.Fprintf(out, "\nPending, and not counted above: %s, which would add $%s a month", english.Count(p.Pods, "pod"), monthly(p.Cost))
		out.WriteString(lo.Ternary(p.Unplaced > 0, english.Sprintf("; no pool can serve %d of them.\n", p.Unplaced), ".\n"))
	}
	writeExposures(&out.Builder, r, wide)
	usage := func(u report.Usage, _ int) []string {
		return []string{printable(u.Name), english.Sprint(u.Nodes), percent(u.IdleCPU, u.CPU), percent(u.IdleMemory, u.Memory), monthly(u.Cost), monthly(u.IdleCost)}
	}
	columns := []string{"NODES", "IDLE CPU", "IDLE MEMORY", "$/MONTH", "IDLE $/MONTH"}
	out.section("Idle now, by pool:", 1, 6, append([]string{"POOL"}, columns...), lo.Map(r.Pools, usage))
	out.section("Idle now, by instance type:", 1, 6, append([]string{"TYPE"}, columns...), lo.Map(r.Types, usage))
	if saving > 0 {
		out.section("The settled fleet, by instance type:", 1, 6, append([]string{"TYPE"}, columns...), lo.Map(r.SettledTypes, usage))
	}
	out.section("What pins nodes in the settled fleet:", 2, 5, []string{"KIND", "NAME", "NODES", "$/MONTH", "IDLE $/MONTH", "WHY"},
		lo.Map(r.Pins, func(p report.Pin, _ int) []string {
			return []string{p.Kind, printable(p.Subject), english.Sprint(p.Nodes), monthly(p.Cost), monthly(p.IdleCost), p.Reason}
		}))
	if len(r.WhatIfs) > 0 && r.CurrentNodes > 0 {
		out.WriteString("\nWhat each change, by itself, would save on top:\n")
		for _, w := range r.WhatIfs {
			amount := math.Abs(w.Saving)
			fmt.Fprintf(out, "  %s: %s$%s a month (%s)\n    %s\n", w.Title, lo.Ternary(w.Saving < 0, "costs ", ""), monthly(amount), percent(amount, r.SettledCost), w.Assumption)
			if w.CPUSlowdown > 0 {
				fmt.Fprintf(out, "    %s\n", w.CPUSlowdown.Warning())
			}
		}
	}
	out.rightsizing(r.Rightsizing)
	if r.ByLabel() {
		out.shares(r.By.Title(), r.Groups, r.CurrentCost)
	}
	out.shares("namespace", r.Namespaces, r.CurrentCost)
	out.shares("workload", r.Workloads, r.CurrentCost)
	out.WriteString("\nAssumptions:\n")
	for _, text := range r.Assumptions {
		fmt.Fprintf(out, "  - %s\n", printable(text))
	}
	if r.PriceSource != "" {
		fmt.Fprintf(out, "  - Prices: %s.\n", printable(r.PriceSource))
	}
	out.pointTo(htmlFile)
	return out.String()
}

// printable keeps a label or an owner's name from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune { return lo.Ternary(unicode.IsPrint(r), r, unicode.ReplacementChar) }, text)
}

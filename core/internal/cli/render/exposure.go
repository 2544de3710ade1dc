package render

import (
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/exposure"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
)

// maxLostNames is how many workloads a row of losses names, unless it is wide.
const maxLostNames = 2

func lossHeader() []string {
	return []string{"WORST LOSS OF", "PODS LOST", "WORKLOADS LEFT WITH NO POD"}
}

// lossRows has a row for each kind of loss, such as
//
//	one zone  40 in us-east-1a  3 in us-east-1b (1 replicated): shop/web, shop/api and 1 more
func lossRows(e exposure.Exposure, wide bool) (rows [][]string) {
	for _, kind := range exposure.Kinds() {
		loss, found := e[kind]
		if !found {
			continue
		}
		in := lo.Ternary(kind == exposure.OneNode, "on", "in")
		where := func(count int, name string) string { return english.Sprintf("%d %s %s", count, in, printable(name)) }
		workloads := "none"
		if loss.Workloads > 0 {
			replicated := english.Sprintf("%d replicated", loss.Replicated)
			if elsewhere := loss.ReplicatedInAll - loss.Replicated; elsewhere > 0 {
				replicated += english.Sprintf(", and %d %s other %ss", elsewhere, in, kind.Noun())
			}
			names := lo.Ternary(wide, loss.Examples, lo.Slice(loss.Examples, 0, maxLostNames))
			workloads = where(loss.Workloads, loss.WorkloadsIn) + " (" + replicated + "): " + someOf(names, loss.Workloads)
		}
		rows = append(rows, []string{"one " + kind.Noun(), where(loss.Pods, loss.PodsIn), workloads})
	}
	return rows
}

func writeLosses(out *strings.Builder, title string, e exposure.Exposure, wide bool) {
	if len(e) > 0 {
		out.WriteString("\n" + title + "\n")
		WriteTable(out, "  ", append([][]string{lossHeader()}, lossRows(e, wide)...))
	}
}

func (r PlanReport) writeExposure(out *strings.Builder, wide bool) {
	e := lo.MapEntries(r.Exposure, func(kind string, loss engine.Loss) (exposure.Kind, exposure.Loss) {
		return exposure.Kind(kind), exposure.Loss(loss)
	})
	writeLosses(out, "Exposure after this plan:", e, wide)
}

func writeExposures(out *strings.Builder, r *report.Report, wide bool) {
	writeLosses(out, "Exposure now:", r.CurrentExposure, wide)
	if r.MovedPods > 0 {
		writeLosses(out, "Exposure once settled:", r.SettledExposure, wide)
	}
}

func (p *StatusPage) exposure(e exposure.Exposure) {
	p.table(lossHeader(), lo.Map(lossRows(e, p.Rows == 0), func(row []string, _ int) []cell {
		return lo.Map(row, func(text string, _ int) cell { return cell{text: text} })
	}), 0, 0, 0)
}

// onOneNode sums up a replay's replicated workloads that were wholly on one node.
func onOneNode(atEnd []string, mean float64, wide bool) string {
	text := english.Count(len(atEnd), "replicated workload") + " at the end"
	if len(atEnd) > 0 {
		text += " (" + someOf(lo.Ternary(wide, atEnd, lo.Slice(atEnd, 0, MaxNames)), len(atEnd)) + ")"
	}
	return text + english.Sprintf(", and %.1f on average", mean)
}

// someOf lists names that are the first of total.
func someOf(names []string, total int) string {
	text := printable(strings.Join(names, ", "))
	if total > len(names) {
		text += english.Sprintf(" and %d more", total-len(names))
	}
	return text
}

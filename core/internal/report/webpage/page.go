// Package webpage draws a report as one HTML page, which has no script and loads nothing.
package webpage

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"math"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/exposure"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
	"github.com/dovetail-autoscaler/dovetail/core/internal/rightsize"
)

const (
	// maxRows is how long a table gets before the rest is summed up.
	maxRows   = 12
	maxAdvice = 30
)

var (
	//go:embed *.html
	markup embed.FS
	//go:embed page.css
	style string
)

// Style returns the style sheet, for other pages that are to look alike.
func Style() template.CSS { return template.CSS(style) }

// view is what the template reads.
type view struct {
	*report.Report
	Saving        float64
	Before, After panel
	Legend        []swatch
	// Detailed is set if each pod is drawn, and not only how full its node is.
	Detailed bool
}

// Write draws the report.
func Write(out io.Writer, r *report.Report) error {
	colours := newPalette(r)
	v := view{Report: r, Saving: r.CurrentCost - r.SettledCost, Legend: colours.legend()}
	v.Before, v.After, v.Detailed = colours.panels(r)
	return draw(out, "page.html", v, r, colours)
}

// WriteClusters draws the sum of several reports.
func WriteClusters(out io.Writer, all *report.Clusters) error {
	r := &report.Report{Namespaces: all.Groups}
	return draw(out, "clusters.html", all, r, newPalette(r))
}

func draw[T view | *report.Clusters](out io.Writer, name string, data T, r *report.Report, colours palette) error {
	sizing := lo.FromPtr(r.Rightsizing)
	page, err := template.New(name).Funcs(template.FuncMap{
		"style":     Style,
		"abs":       math.Abs,
		"resources": rightsize.Resources,
		"changes":   func() []report.Change { return lo.Slice(sizing.Changes, 0, maxAdvice) },
		"skipped":   func() []rightsize.Skipped { return lo.Slice(sizing.Skipped, 0, maxAdvice) },
		"scaled": func(amount int64, a *rightsize.Amounts) template.CSS {
			return width(float64(amount), float64(max(a.Request, a.Used, a.Suggested)))
		},
		"month":   month,
		"hour":    func(hourly float64) string { return english.Sprintf("$%.2f", hourly) },
		"number":  func(n int) string { return english.Sprint(n) },
		"amount":  func(x float64) string { return english.Sprintf("%.0f", x) },
		"count":   english.Count,
		"percent": func(part, whole float64) string { return fmt.Sprintf("%.0f%%", 100*ratio(part, whole)) },
		"width":   width,
		"minus":   func(a, b float64) float64 { return a - b },
		"colour":  colours.ofName,
		"kinds":   exposure.Kinds,
		"usage":   topUsage,
		"shares":  func(all []report.Share) []report.Share { return cost.Top(all, maxRows, others) },
		"pins":    func() []report.Pin { return lo.Slice(r.Pins, 0, maxRows) },
		"nodes":   func() []report.Unpriced { return lo.Slice(r.Unpriced, 0, maxRows) },
		"rest":    func() []report.Unpriced { return lo.Drop(r.Unpriced, maxRows) },
	}).ParseFS(markup, "*.html")
	if err != nil {
		return err
	}
	return page.Execute(out, data)
}

func width(part, whole float64) template.CSS {
	return template.CSS(fmt.Sprintf("width:%.1f%%", 100*ratio(part, whole)))
}

func month(hourly float64) string {
	return english.Sprintf("$%.0f", math.Max(hourly*cost.HoursPerMonth, 0))
}

func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return lo.Clamp(part/whole, 0, 1)
}

func others(n int) string { return english.Sprintf("%d others", n) }

func topUsage(all []report.Usage) []report.Usage {
	if len(all) <= maxRows {
		return all
	}
	rest := report.Usage{Name: others(len(all) - maxRows + 1)}
	for _, u := range all[maxRows-1:] {
		rest.Nodes, rest.Cost, rest.IdleCost = rest.Nodes+u.Nodes, rest.Cost+u.Cost, rest.IdleCost+u.IdleCost
		rest.CPU, rest.IdleCPU, rest.Memory, rest.IdleMemory = rest.CPU+u.CPU, rest.IdleCPU+u.IdleCPU, rest.Memory+u.Memory, rest.IdleMemory+u.IdleMemory
	}
	return append(all[:maxRows-1:maxRows-1], rest)
}

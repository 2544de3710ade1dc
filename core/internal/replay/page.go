package replay

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/replay/past"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report/webpage"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim"
)

// maxRows is how many workloads a run lists.
const maxRows = 10

var (
	//go:embed page.html
	markup string
	//go:embed chart.css
	chartStyle string
)

// page is what the template reads.
type page struct {
	*Outcome
	Style          template.CSS
	Length, Period time.Duration
	// Runs are the page's columns.
	Runs     []column
	Sections []section
}

type column struct {
	Title string
	*sim.Result
	// actual is nil unless the story is a cluster's past.
	actual *past.Bill
}

// period is one step of a chart.
type period struct {
	sim.Period
	actual past.Period
}

func (c column) periods() []period {
	return lo.Map(c.Timeline, func(p sim.Period, i int) period { return period{p, lo.NthOrEmpty(lo.FromPtr(c.actual).Timeline, i)} })
}

// section shows one measure of each run, to one scale.
type section struct {
	Title, Hint string
	Legend      []series
	Charts      []chart
}

// measure is something that is drawn over time.
type measure struct {
	title, hint string
	series      []series
	// actual, if set, is drawn too for a cluster's past.
	actual func(period) float64
	// format is for a value, in the manner of Printf.
	format string
	// whole is set if the axis is to be marked at whole numbers only.
	whole   bool
	summary func(*sim.Result) string
}

var measures = []measure{
	{
		title: "Demand", hint: "Pods that run or wait for a node, without daemon pods. A rollout’s surge counts.", format: "%.0f", whole: true,
		series:  []series{{"pods", "area h0", func(p period) float64 { return p.Pods }}},
		summary: func(r *sim.Result) string { return english.Sprintf("%.0f pods on average", r.MeanPods) },
	},
	{
		title: "Fleet", hint: "Instances, from their launch to their end.", format: "%.1f", whole: true,
		series:  []series{{"nodes", "area h3", func(p period) float64 { return p.Nodes }}},
		actual:  func(p period) float64 { return p.actual.MeanNodes },
		summary: func(r *sim.Result) string { return english.Sprintf("%.1f nodes on average", r.MeanNodes) },
	},
	{
		title: "Bill", hint: "Dollars an hour. A fresh plan puts the replicas that are wanted in the middle of each period on an empty cluster.", format: "$%.3f",
		series: []series{
			{"bill", "area h2", func(p period) float64 { return p.Cost }},
			{"fresh plan", "line h8", func(p period) float64 { return p.PlannedCost }},
		},
		actual:  func(p period) float64 { return p.actual.MeanCost },
		summary: func(r *sim.Result) string { return english.Sprintf("$%.3f an hour", r.MeanCost) },
	},
	{
		title: "Evictions", hint: "Pods that Dovetail evicted in each period. Those of a rollout or a scale-down do not count.", format: "%.0f", whole: true,
		series:  []series{{"evictions", "bars h5", func(p period) float64 { return float64(p.Evictions) }}},
		summary: func(r *sim.Result) string { return english.Sprintf("%d in all", r.Evictions) },
	},
}

// WritePage draws the outcome.
func (r *Outcome) WritePage(out io.Writer) error {
	length := time.Duration(r.Seconds * float64(time.Second))
	p := page{
		Outcome: r, Style: webpage.Style() + template.CSS(chartStyle), Length: length, Period: (length / time.Duration(len(r.Timeline))).Round(time.Millisecond),
		Runs: []column{{cmp.Or(r.Flags, "Default settings"), r.Result, r.Actual}},
	}
	if r.Versus != nil {
		p.Runs = append(p.Runs, column{"With " + r.Versus.Flags, r.Versus.Result, r.Actual})
	}
	p.Sections = lo.Map(measures, func(m measure, _ int) section { return m.section(p.Runs, length) })
	t, err := template.New("page").Funcs(template.FuncMap{
		"printf":  english.Sprintf,
		"over":    func(part, whole float64) float64 { return 100 * (part/whole - 1) },
		"perPod":  func(c column) float64 { return float64(c.Evictions) / math.Max(c.MeanPods, 1) },
		"worst":   func(all []sim.Workload) []sim.Workload { return lo.Slice(all, 0, maxRows) },
		"evicted": func() bool { return slices.ContainsFunc(p.Runs, func(c column) bool { return c.Evictions > 0 }) },
	}).Parse(markup)
	if err != nil {
		return err
	}
	return t.Execute(out, p)
}

func (m measure) section(runs []column, length time.Duration) section {
	if m.actual != nil && runs[0].actual != nil {
		m.series = append(slices.Clip(m.series), series{"really ran", "line h5", m.actual})
	}
	var highest float64
	for _, run := range runs {
		for _, s := range m.series {
			highest = max(highest, lo.Max(s.values(run.periods())))
		}
	}
	y := newValueAxis(highest, m.whole)
	return section{m.title, m.hint, m.series, lo.Map(runs, func(run column, _ int) chart { return m.chart(run, y, length) })}
}

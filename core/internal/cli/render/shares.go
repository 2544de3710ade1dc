package render

import (
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
)

// shares writes how the bill divides.
func (s *sheet) shares(title string, shares []report.Share, bill float64) {
	s.section("Cost now, by "+title+":", 1, 5, []string{strings.ToUpper(title), "PODS", "$/MONTH", "OF IT IDLE", "SHARE"},
		lo.Map(shares, func(share report.Share, _ int) []string {
			return []string{printable(share.Name), english.Sprint(share.Pods), monthly(share.Cost), monthly(share.IdleCost), percent(share.Cost, bill)}
		}))
}

// SharesCSV writes a row for each group of each cluster. A single cluster has no context, and gets no such column.
func SharesCSV(clusters []report.Member, by report.Grouping) string {
	rows := [][]string{{"context", inert(by.Title()), "pods", "hourly cost", "monthly cost", "monthly idle cost"}}
	for _, m := range lo.Filter(clusters, func(m report.Member, _ int) bool { return m.Report != nil }) {
		for _, s := range m.Report.Shares() {
			rows = append(rows, []string{
				inert(m.Context), inert(s.Name), strconv.Itoa(s.Pods),
				fmt.Sprintf("%.4f", s.Cost), fmt.Sprintf("%.2f", s.Cost*cost.HoursPerMonth), fmt.Sprintf("%.2f", s.IdleCost*cost.HoursPerMonth),
			})
		}
	}
	if len(clusters) == 1 && clusters[0].Context == "" {
		rows = lo.Map(rows, func(row []string, _ int) []string { return row[1:] })
	}
	var out strings.Builder
	lo.Must0(csv.NewWriter(&out).WriteAll(rows))
	return out.String()
}

// inert keeps a spreadsheet from taking the text for a formula, also where it splits cells at semicolons.
func inert(text string) string {
	parts := strings.Split(printable(text), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

// Clusters sums up the reports of several. htmlFile, if set, is where their page has been written.
func Clusters(all *report.Clusters, wide bool, htmlFile string) string {
	out, saving := &sheet{wide: true}, all.CurrentCost-all.SettledCost
	fmt.Fprintf(out, "Dovetail would save $%s a month (%s) over %s.\n", monthly(saving), percent(saving, all.CurrentCost), english.Count(all.Read, "cluster"))
	if all.Failed > 0 {
		fmt.Fprintf(out, "%s could not be read, and %s in no figure.\n", english.Count(all.Failed, "context"), lo.Ternary(all.Failed == 1, "is", "are"))
	}
	rows := lo.Map(all.Clusters, func(m report.Member, _ int) []string {
		r := m.Report
		if r == nil {
			return []string{printable(m.Context), "-", "-", "-", "-", printable(lo.Ternary(m.SameAs == "", m.Error, "the same cluster as "+m.SameAs))}
		}
		return []string{printable(m.Context), english.Sprint(r.CurrentNodes), monthly(r.CurrentCost), monthly(r.SettledCost), monthly(r.All().Cost), strings.Join(r.Remarks(), "; ")}
	})
	out.section("Dollars a month:", 1, 5, []string{"CONTEXT", "NODES", "NOW", "SETTLED", "ALL CHANGES", "NOTE"},
		append(rows, []string{"Total", english.Sprint(all.CurrentNodes), monthly(all.CurrentCost), monthly(all.SettledCost), monthly(all.AllChangesCost), ""}))
	out.wide = wide
	out.shares(all.By.Title(), all.Groups, all.CurrentCost)
	out.pointTo(htmlFile)
	return out.String()
}

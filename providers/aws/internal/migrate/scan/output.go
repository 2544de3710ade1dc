package scan

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/cmdio"
)

// shown is how many of a finding's objects a person is given at once.
const shown = 5

func writeRows(out io.Writer, indent string, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, indent+strings.Join(lo.Map(row, func(cell string, _ int) string { return cmdio.OneLine(cell) }), "\t"))
	}
	_ = table.Flush()
}

func writeTable(w io.Writer, f fleet) error {
	var out strings.Builder
	rows := [][]string{strings.Split(strings.ToUpper("Cluster,Status,"+strings.Join(summaryHeadings, ",")), ",")}
	for _, c := range f.Clusters {
		rows = append(rows, slices.Concat([]string{c.Name, string(c.Status)}, c.Summary()))
	}
	writeRows(&out, "", rows)
	for _, c := range f.Clusters {
		fmt.Fprintf(&out, "\n== %s: %s\n", cmdio.OneLine(c.Name), cmdio.OneLine(strings.TrimSuffix(string(c.Status)+": "+c.Error, ": ")))
		c.writeDetails(&out)
	}
	if len(f.Clusters) > 1 {
		fmt.Fprintf(&out, "\n%s.\n", f.Headline())
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (c *cluster) writeDetails(out *strings.Builder) {
	section := func(rows [][]string) {
		if len(rows) > 0 {
			out.WriteString("\n")
			writeRows(out, "  ", rows)
		}
	}
	section(lo.Map(c.Autoscalers, func(a autoscaler, _ int) []string { return []string{a.String(), a.Object} }))
	if len(c.APIs) > 0 {
		section(append([][]string{{"KIND", "OBJECTS", "IN USE", "STORED", "SERVED"}}, lo.Map(c.APIs, func(a *api, _ int) []string {
			return []string{a.Kind, fmt.Sprint(a.Objects), versions(a.InUse), versions(a.Stored), versions(a.Served)}
		})...))
	}
	var rows [][]string
	for _, f := range c.Findings {
		rows = append(rows, []string{string(f.Severity), f.Check + ": " + f.Message})
		for _, object := range lo.Slice(f.Objects, 0, shown) {
			rows = append(rows, []string{"", "  " + object})
		}
		if len(f.Objects) > shown {
			rows = append(rows, []string{"", fmt.Sprintf("  and %d more, which -o json lists", len(f.Objects)-shown)})
		}
		if f.Fix != "" {
			rows = append(rows, []string{"", "Fix: " + f.Fix})
		}
	}
	for _, o := range c.NotChecked {
		rows = append(rows, []string{"not checked", o.Check + ": " + o.Reason})
	}
	section(rows)
	if len(c.Steps) > 0 {
		out.WriteString("\n  Steps\n")
		cmdio.WriteSteps(out, c.Steps)
	}
}

//go:embed page.html
var page string

func writeHTML(out io.Writer, f fleet) error {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"versions": versions,
		"headings": func() []string { return summaryHeadings },
		"first":    func(objects []string) []string { return lo.Slice(objects, 0, shown) },
		"rest":     func(objects []string) []string { return lo.Drop(objects, shown) },
	}).Parse(page)).Execute(out, f)
}

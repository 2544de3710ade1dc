// Package render writes what the commands have found as text for a terminal.
package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
)

const (
	// A section that is not wide shows this many rows, and sums up the rest.
	MaxNodeRows  = 30
	MaxOtherRows = 10
	MaxNames     = 4
)

// tally lists names with their counts, in order, up to a limit.
func tally(counts map[string]int, limit int) string {
	var parts []string
	for i, name := range slices.Sorted(maps.Keys(counts)) {
		if i == limit {
			parts = append(parts, english.Sprintf("and %d more", len(counts)-i))
			break
		}
		parts = append(parts, english.Sprintf("%s (%d)", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}

// AlignRight pads the columns from first up to end. A tabwriter can only align all alike.
func AlignRight(rows [][]string, first, end int) {
	for column := first; column < end; column++ {
		width := lo.Max(lo.Map(rows, func(row []string, _ int) int { return len(row[column]) }))
		for _, row := range rows {
			row[column] = fmt.Sprintf("%*s", width, row[column])
		}
	}
}

// WriteTable lines up the rows' cells.
func WriteTable(out *strings.Builder, indent string, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, indent+strings.Join(row, "\t"))
	}
	_ = table.Flush()
}

// ShortName drops the domain of a label or resource.
func ShortName(name string) string { return name[strings.LastIndex(name, "/")+1:] }

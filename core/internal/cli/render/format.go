// Package render writes what the commands have found as text for a terminal.
package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	// HoursPerMonth is a twelfth of a year.
	HoursPerMonth = 730
	// A section that is not wide shows this many rows, and sums up the rest.
	MaxNodeRows  = 30
	MaxOtherRows = 10
	MaxNames     = 4
)

// English separates thousands.
var English = message.NewPrinter(language.English)

// Tally lists names with their counts, in order, up to a limit.
func Tally(counts map[string]int, limit int) string {
	var parts []string
	for i, name := range slices.Sorted(maps.Keys(counts)) {
		if i == limit {
			parts = append(parts, "and "+strconv.Itoa(len(counts)-i)+" more")
			break
		}
		parts = append(parts, English.Sprintf("%s (%d)", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}

// Count writes a number with its noun, such as "1,200 pods".
func Count(n int, noun string) string {
	return English.Sprintf("%d %s", n, noun+lo.Ternary(n == 1, "", "s"))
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

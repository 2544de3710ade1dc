package cli

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/engine"
)

const (
	hoursPerMonth = 730
	// A section that is not wide shows this many rows, and sums up the rest.
	maxNodeRows  = 30
	maxOtherRows = 10
	maxNames     = 4
)

// english separates thousands.
var english = message.NewPrinter(language.English)

func (r planReport) text(wide bool) string {
	var out strings.Builder
	switch {
	case len(r.Nodes) > 0:
		r.writeNodes(&out, wide)
		r.writeCost(&out)
	case len(r.Existing)+len(r.Unplaced) == 0:
		out.WriteString("Nothing to launch: no pods are waiting for a node.\n")
	default:
		out.WriteString("Nothing to launch.\n")
	}
	r.writeExisting(&out, wide)
	r.writeUnplaced(&out, wide)
	return out.String()
}

// fleet is some of a plan's nodes.
type fleet []engine.Node

func (f fleet) price() float64 { return lo.SumBy(f, func(n engine.Node) float64 { return n.Price }) }

func (f fleet) pods() int {
	return lo.SumBy(f, func(n engine.Node) int { return lo.Sum(lo.Values(n.Pods)) })
}

// fill is the requested share of the allocatable amount.
func (f fleet) fill(name corev1.ResourceName) string {
	var requested, allocatable float64
	for _, node := range f {
		used, offered := node.Requested[name], node.Allocatable[name]
		requested += used.AsApproximateFloat64()
		allocatable += offered.AsApproximateFloat64()
	}
	if allocatable == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*requested/allocatable)
}

// resources returns CPU, memory and the devices that pods ask for.
func (f fleet) resources() []corev1.ResourceName {
	devices := map[corev1.ResourceName]bool{}
	for _, node := range f {
		for name, amount := range node.Requested {
			if strings.Contains(string(name), "/") && !amount.IsZero() {
				devices[name] = true
			}
		}
	}
	return append([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, slices.Sorted(maps.Keys(devices))...)
}

func (f fleet) zones() map[string]int {
	return lo.CountValuesBy(f, func(n engine.Node) string { return n.Zone })
}

func (r planReport) writeNodes(out *strings.Builder, wide bool) {
	all := fleet(r.Nodes)
	english.Fprintf(out, "Launch %s for %s:\n\n", count(len(all), "node"), count(all.pods(), "pod"))
	groups := lo.PartitionBy(all, func(n engine.Node) [3]string { return [3]string{n.NodePool, n.InstanceType, n.CapacityType} })
	slices.SortStableFunc(groups, func(a, b fleet) int { return cmp.Compare(b.price(), a.price()) })
	var rest fleet
	if !wide && len(groups) > maxNodeRows {
		groups, rest = groups[:maxNodeRows-1], slices.Concat(groups[maxNodeRows-1:]...)
	}
	slices.SortStableFunc(groups, func(a, b fleet) int { return cmp.Compare(a[0].NodePool, b[0].NodePool) })

	resources := all.resources()
	header := []string{"POOL", "TYPE", "CAPACITY", "NODES", "PODS"}
	for _, name := range resources {
		header = append(header, strings.ToUpper(shortName(string(name))))
	}
	header = append(header, "$/HOUR")
	rows := [][]string{header}
	addRow := func(pool, instanceType, capacityType string, nodes fleet, more ...string) {
		row := []string{pool, instanceType, capacityType, english.Sprint(len(nodes)), english.Sprint(nodes.pods())}
		for _, name := range resources {
			row = append(row, nodes.fill(name))
		}
		rows = append(rows, append(append(row, english.Sprintf("%.3f", nodes.price())), more...))
	}
	if wide {
		rows[0] = append(header, "ZONE", "WORKLOADS")
	}
	for _, group := range groups {
		first := group[0]
		if !wide {
			addRow(first.NodePool, first.InstanceType, first.CapacityType, group)
			continue
		}
		for _, node := range group {
			addRow(first.NodePool, first.InstanceType, first.CapacityType, fleet{node}, node.Zone, tally(node.Pods, math.MaxInt))
		}
	}
	if len(rest) > 0 {
		addRow("(others)", "see -o wide", "", rest)
	}
	if len(rows) > 2 {
		addRow("Total", "", "", all)
	}
	alignRight(rows, 3, len(header))
	writeTable(out, "", rows)
}

func (r planReport) writeCost(out *strings.Builder) {
	bound := english.Sprintf("$%.3f an hour", r.Bound)
	if r.Covered != 0 {
		bound += ", without commitments"
	} else if r.Bound > 0 {
		bound += fmt.Sprintf(", which no fleet can beat; this plan is %.1f%% above it", max(0, 100*(r.Cost/r.Bound-1)))
	}
	rows := [][]string{
		{"Cost:", english.Sprintf("$%.3f an hour, $%.2f a month", r.Cost, r.Cost*hoursPerMonth)},
		{"Bound:", bound},
		{"Zones:", tally(fleet(r.Nodes).zones(), math.MaxInt)},
	}
	if r.Covered != 0 {
		rows = slices.Insert(rows, 1, []string{"Covered:", english.Sprintf("$%.3f an hour is paid for by commitments, so the bill rises by $%.3f", r.Covered, max(r.Cost-r.Covered, 0))})
	}
	if r.PriceSource != "" {
		rows = append(rows, []string{"Prices:", r.PriceSource})
	}
	out.WriteString("\n")
	writeTable(out, "", rows)
}

func (r planReport) writeExisting(out *strings.Builder, wide bool) {
	if len(r.Existing) == 0 {
		return
	}
	pods := lo.SumBy(r.Existing, func(n engine.ExistingNode) int { return lo.Sum(lo.Values(n.Pods)) })
	fmt.Fprintf(out, "\nRoom for %s on %s:\n", count(pods, "pod"), count(len(r.Existing), "existing node"))
	var rows [][]string
	for i, node := range r.Existing {
		if !wide && i == maxOtherRows {
			rows = append(rows, []string{english.Sprintf("and %d more", len(r.Existing)-i), "see -o wide"})
			break
		}
		rows = append(rows, []string{node.Name, tally(node.Pods, lo.Ternary(wide, math.MaxInt, maxNames))})
	}
	writeTable(out, "  ", rows)
}

func (r planReport) writeUnplaced(out *strings.Builder, wide bool) {
	if len(r.Unplaced) == 0 {
		return
	}
	fmt.Fprintf(out, "\nNo place for %s:\n", count(lo.SumBy(r.Unplaced, func(u engine.Unplaced) int { return u.Count }), "pod"))
	for _, alike := range lo.PartitionBy(r.Unplaced, func(u engine.Unplaced) string { return u.Reason }) {
		pods := map[string]int{}
		for _, unplaced := range alike {
			pods[unplaced.Workload] += unplaced.Count
		}
		fmt.Fprintf(out, "  %s\n    %s\n", tally(pods, lo.Ternary(wide, math.MaxInt, maxNames)), alike[0].Reason)
	}
	fmt.Fprintf(out, "\nFor each pool's reasons, give the same input to: dovetail explain pod %s\n", r.Unplaced[0].Workload)
}

// tally lists names with their counts, in order, up to a limit.
func tally(counts map[string]int, limit int) string {
	var parts []string
	for i, name := range slices.Sorted(maps.Keys(counts)) {
		if i == limit {
			parts = append(parts, "and "+strconv.Itoa(len(counts)-i)+" more")
			break
		}
		parts = append(parts, english.Sprintf("%s (%d)", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}

func count(n int, noun string) string {
	return english.Sprintf("%d %s", n, noun+lo.Ternary(n == 1, "", "s"))
}

// alignRight pads the columns from first up to end. A tabwriter can only align all alike.
func alignRight(rows [][]string, first, end int) {
	for column := first; column < end; column++ {
		width := lo.Max(lo.Map(rows, func(row []string, _ int) int { return len(row[column]) }))
		for _, row := range rows {
			row[column] = fmt.Sprintf("%*s", width, row[column])
		}
	}
}

func writeTable(out *strings.Builder, indent string, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, indent+strings.Join(row, "\t"))
	}
	_ = table.Flush()
}

package render

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
)

// PlanReport is the JSON form of a plan.
type PlanReport struct {
	*engine.Plan
	PriceSource string `json:"priceSource,omitempty"`
	// RegionalZone is the provider's zone label for nodes in no known zone, if it has one.
	RegionalZone string `json:"-"`
}

// Text sums up the plan. Unless it is wide, long lists are cut short.
func (r PlanReport) Text(wide bool) string {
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
	r.writeExposure(&out, wide)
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

// zones tallies the new nodes by zone, and names the regional ones apart.
func (r PlanReport) zones() string {
	counts := lo.CountValuesBy(r.Nodes, func(n engine.Node) string { return n.Zone })
	regional := counts[r.RegionalZone]
	if r.RegionalZone == "" || regional == 0 {
		return tally(counts, math.MaxInt)
	}
	delete(counts, r.RegionalZone)
	unknown := english.Count(regional, "regional node") + " in no known zone"
	if len(counts) == 0 {
		return unknown
	}
	return tally(counts, math.MaxInt) + ", and " + unknown
}

func (r PlanReport) writeNodes(out *strings.Builder, wide bool) {
	all := fleet(r.Nodes)
	out.WriteString(english.Sprintf("Launch %s for %s:\n\n", english.Count(len(all), "node"), english.Count(all.pods(), "pod")))
	groups := lo.PartitionBy(all, func(n engine.Node) [3]string { return [3]string{n.NodePool, n.InstanceType, n.CapacityType} })
	slices.SortStableFunc(groups, func(a, b fleet) int { return cmp.Compare(b.price(), a.price()) })
	var rest fleet
	if !wide && len(groups) > MaxNodeRows {
		groups, rest = groups[:MaxNodeRows-1], slices.Concat(groups[MaxNodeRows-1:]...)
	}
	slices.SortStableFunc(groups, func(a, b fleet) int { return cmp.Compare(a[0].NodePool, b[0].NodePool) })

	resources := all.resources()
	header := []string{"POOL", "TYPE", "CAPACITY", "NODES", "PODS"}
	for _, name := range resources {
		header = append(header, strings.ToUpper(ShortName(string(name))))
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
	AlignRight(rows, 3, len(header))
	WriteTable(out, "", rows)
}

func (r PlanReport) writeCost(out *strings.Builder) {
	bound := english.Sprintf("$%.3f an hour", r.Bound)
	if r.Covered != 0 {
		bound += ", without commitments"
	} else if r.Bound > 0 {
		bound += fmt.Sprintf(", which no fleet can beat; this plan is %.1f%% above it", max(0, 100*(r.Cost/r.Bound-1)))
	}
	rows := [][]string{
		{"Cost:", english.Sprintf("$%.3f an hour, $%.2f a month", r.Cost, r.Cost*cost.HoursPerMonth)},
		{"Bound:", bound},
		{"Zones:", r.zones()},
	}
	if r.Covered != 0 {
		rows = slices.Insert(rows, 1, []string{"Covered:", english.Sprintf("$%.3f an hour is paid for by commitments, so the bill rises by $%.3f", r.Covered, max(r.Cost-r.Covered, 0))})
	}
	if r.PriceSource != "" {
		rows = append(rows, []string{"Prices:", r.PriceSource})
	}
	out.WriteString("\n")
	WriteTable(out, "", rows)
}

func (r PlanReport) writeExisting(out *strings.Builder, wide bool) {
	if len(r.Existing) == 0 {
		return
	}
	pods := lo.SumBy(r.Existing, func(n engine.ExistingNode) int { return lo.Sum(lo.Values(n.Pods)) })
	fmt.Fprintf(out, "\nRoom for %s on %s:\n", english.Count(pods, "pod"), english.Count(len(r.Existing), "existing node"))
	var rows [][]string
	for i, node := range r.Existing {
		if !wide && i == MaxOtherRows {
			rows = append(rows, []string{english.Sprintf("and %d more", len(r.Existing)-i), "see -o wide"})
			break
		}
		rows = append(rows, []string{node.Name, tally(node.Pods, lo.Ternary(wide, math.MaxInt, MaxNames))})
	}
	WriteTable(out, "  ", rows)
}

func (r PlanReport) writeUnplaced(out *strings.Builder, wide bool) {
	if len(r.Unplaced) == 0 {
		return
	}
	fmt.Fprintf(out, "\nNo place for %s:\n", english.Count(lo.SumBy(r.Unplaced, func(u engine.Unplaced) int { return u.Count }), "pod"))
	for _, alike := range lo.PartitionBy(r.Unplaced, func(u engine.Unplaced) string { return u.Reason }) {
		pods := map[string]int{}
		for _, unplaced := range alike {
			pods[unplaced.Workload] += unplaced.Count
		}
		fmt.Fprintf(out, "  %s\n    %s\n", tally(pods, lo.Ternary(wide, math.MaxInt, MaxNames)), alike[0].Reason)
	}
	fmt.Fprintf(out, "\nFor each pool's reasons, give the same input to: dovetail explain pod %s\n", r.Unplaced[0].Workload)
}

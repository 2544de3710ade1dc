package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/roll"
)

// Roll writes what the replacement of the drifted nodes would take. wide names every node.
func Roll(out *strings.Builder, r *engine.Roll, wide bool) {
	names := func(nodes []engine.DriftedNode) string {
		all := lo.Map(nodes, func(n engine.DriftedNode, _ int) string { return n.Name })
		return english.List(all, lo.Ternary(wide, len(all), MaxNames))
	}
	list := func(groups [][]engine.DriftedNode, title func(engine.DriftedNode) string) {
		slices.SortStableFunc(groups, func(a, b []engine.DriftedNode) int { return len(b) - len(a) })
		for i, group := range groups {
			if !wide && i == MaxNodeRows/3 {
				fmt.Fprintf(out, "  and %s more; see -o wide\n", english.Count(len(lo.Flatten(groups[i:])), "node"))
				break
			}
			fmt.Fprintf(out, "  %s\n    %s\n", title(group[0]), names(group))
		}
	}
	fmt.Fprintf(out, "Drifted, and so to be replaced: %s\n", english.Count(len(r.Nodes), "node"))
	change := func(n engine.DriftedNode) string {
		// A condition that gives no message has its reason as the change.
		return fmt.Sprintf("NodePool %s, %s", n.NodePool, strings.Join(lo.Uniq([]string{n.Reason, n.Change}), ": "))
	}
	list(lo.PartitionBy(r.Nodes, change), change)

	blocked := lo.Filter(r.Nodes, func(n engine.DriftedNode, _ int) bool { return n.Blocked != nil })
	if len(blocked) > 0 {
		fmt.Fprintf(out, "\nBlocked for as long as this lasts: %s\n", english.Count(len(blocked), "node"))
		// A reason mostly names a pod, and so is one node's alone.
		groups := lo.PartitionBy(blocked, func(n engine.DriftedNode) string { return n.Blocked.Code + lo.Ternary(wide, n.Blocked.Reason, "") })
		list(groups, func(n engine.DriftedNode) string {
			return fmt.Sprintf("%s, as on %s: %s", n.Blocked.Code, n.Name, n.Blocked.Reason)
		})
	}
	if len(blocked) < len(r.Nodes) {
		out.WriteString("\n")
		WriteTable(out, "", [][]string{
			{"Replaced:", english.Count(len(r.Nodes)-len(blocked), "node") + ", with " + english.Count(r.Evictions, "eviction")},
			{"Time:", "roughly " + duration.HumanDuration(max(time.Duration(r.Seconds)*time.Second, time.Minute).Round(time.Minute))},
			{"Cost:", english.Sprintf("$%.3f an hour before, about $%.3f after", r.CostBefore, r.CostAfter)},
		})
	}
	out.WriteString("\n")
}

// rolls draws each pool's roll, with a line for each thing that it waits for.
func (p *StatusPage) rolls(rolls []roll.Progress, limit int) {
	for i, r := range rolls {
		if limit > 0 && i == limit {
			p.line(faint, english.Sprintf("and %d more; see -o wide", len(rolls)-i))
			break
		}
		p.out.WriteString("\n")
		p.line(lo.Ternary(r.Stalled, red, cyan), english.Sprintf("Roll of %s%s: %d of %s up to date, %d leaving; drifted for %s",
			r.NodePool, lo.Ternary(r.Stalled, " has stalled", ""), r.Nodes-r.Drifted, english.Count(r.Nodes, "node"), r.Leaving, p.age(r.Since)))
		p.line(plain, "  Change: "+r.Change)
		for _, wait := range r.Waits {
			p.line(yellow, fmt.Sprintf("  %s %s (%s): %s", english.Count(wait.Nodes, "node"), lo.Ternary(wait.Nodes == 1, "waits", "wait"), wait.Code, wait.Reason))
		}
	}
}

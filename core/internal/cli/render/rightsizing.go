package render

import (
	"fmt"
	"math"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
	"github.com/dovetail-autoscaler/dovetail/core/internal/rightsize"
)

func (s *sheet) rightsizing(r *report.Rightsizing) {
	if r == nil {
		return
	}
	rows := [][]string{{"WORKLOAD", "CONTAINER", "PODS", "SAVES $/MONTH", "NODES", "CPU", "USED", "MEMORY", "USED", "NOTE"}}
	shown := lo.Ternary(s.wide, r.Changes, lo.Slice(r.Changes, 0, MaxOtherRows))
	for _, change := range shown {
		first := []string{printable(change.Namespace + "/" + change.Name), english.Sprint(change.Pods), "-", "-"}
		if change.Worth != nil {
			first[2], first[3] = monthly(change.Saving), fmt.Sprintf("%.1f", change.Nodes)
		}
		for _, c := range change.Containers {
			rows = append(rows, []string{
				first[0], printable(c.Name), first[1], first[2], first[3],
				c.Describe(corev1.ResourceCPU), gauge(c.CPU), c.Describe(corev1.ResourceMemory), gauge(c.Memory), printable(strings.Join(c.Notes, "; ")),
			})
			first = make([]string, len(first))
		}
	}
	if len(shown) == 0 {
		s.WriteString("\nNo request is to change.\n")
	} else {
		s.WriteString("\nRequests to change, and what each would save by itself:\n")
		AlignRight(rows, 2, 5)
		WriteTable(&s.Builder, "  ", rows)
		s.more(len(r.Changes) - len(shown))
	}
	s.section("No advice:", 0, 0, []string{"WORKLOAD", "CONTAINER", "WHY"}, lo.Map(r.Skipped, func(skipped rightsize.Skipped, _ int) []string {
		return []string{printable(skipped.Namespace + "/" + skipped.Name), printable(lo.CoalesceOrEmpty(skipped.Container, "-")), skipped.Reason}
	}))
}

// gauge draws usage against the request, as in "###....... 27%".
func gauge(a rightsize.Amounts) string {
	const width = 10
	if a.Request == 0 {
		return "-"
	}
	full := int(math.Round(width * min(float64(a.Used)/float64(a.Request), 1)))
	return strings.Repeat("#", full) + strings.Repeat(".", width-full) + " " + percent(float64(a.Used), float64(a.Request))
}

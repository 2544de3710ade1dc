package main

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/samber/lo"
	"golang.org/x/term"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const (
	stateBooting = "booting"
	stateJoining = "joining"
	stateReady   = "ready"
	stateEmpty   = "empty"
	stateLeaving = "leaving"

	hoursPerMonth = 730
	barWidth      = 6
)

// style is the parameter of a terminal's escape sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	green  style = "32"
	yellow style = "33"
)

var stateStyles = map[string]style{stateBooting: yellow, stateJoining: yellow, stateReady: green, stateEmpty: dim, stateLeaving: dim}

// screen redraws the fleet in place on a terminal. Elsewhere it logs changes, and draws the fleet once it settles.
type screen struct {
	out      *os.File
	terminal bool
	// drawn is how many lines the next drawing replaces.
	drawn  int
	states map[string]string // by instance ID
}

func newScreen(out *os.File) *screen {
	return &screen{out: out, terminal: term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb", states: map[string]string{}}
}

func (s *screen) styled(style style, text string) string {
	if !s.terminal || style == plain || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

func (s *screen) heading(text string) {
	s.drawn = 0
	fmt.Fprintf(s.out, "\n%s\n", s.styled(bold, text))
}

func (s *screen) print(lines []line) {
	for _, l := range lines {
		fmt.Fprintln(s.out, s.styled(l.style, l.text))
	}
}

func (s *screen) draw(fleet local.Fleet, elapsed time.Duration, last bool) {
	if !s.terminal {
		s.logChanges(fleet, elapsed)
		if !last {
			return
		}
	}
	lines := append([]line{{}}, table(fleet.Machines)...)

	// What has wrapped or scrolled away cannot be redrawn, so only the last drawing may overflow.
	width, height, err := term.GetSize(int(s.out.Fd()))
	if err != nil || width == 0 {
		width, height = math.MaxInt, math.MaxInt
	}
	if !last {
		lines = lines[:lo.Clamp(height-2, 0, len(lines))]
	}
	lines = append(lines, summary(fleet, elapsed))
	var frame strings.Builder
	if s.drawn > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", s.drawn)
	}
	for _, l := range lines {
		fmt.Fprintln(&frame, s.styled(l.style, lo.Substring(l.text, 0, uint(width-1))))
	}
	fmt.Fprint(s.out, frame.String())
	if s.terminal {
		s.drawn = len(lines)
	}
}

func (s *screen) logChanges(fleet local.Fleet, elapsed time.Duration) {
	for _, m := range fleet.Machines {
		if state := stateOf(m); state != s.states[m.ID] && state != stateJoining && (state != stateEmpty || s.states[m.ID] == stateReady) {
			s.states[m.ID] = state
			fmt.Fprintf(s.out, "  %3.0f s  %-7s  %s %s in %s, $%.4f an hour\n", elapsed.Seconds(), state, m.CapacityType, m.Type, m.Zone, m.Price)
		}
	}
}

type line struct {
	style style
	text  string
}

func summary(fleet local.Fleet, elapsed time.Duration) line {
	return line{bold, fmt.Sprintf("  %d pods running, %d pending | %d nodes, $%.2f an hour, $%.0f a month | %.0f s",
		len(fleet.Running), len(fleet.Pending), len(fleet.Machines), fleet.Cost(), fleet.Cost()*hoursPerMonth, elapsed.Seconds())}
}

func table(machines []local.Machine) []line {
	if len(machines) == 0 {
		return nil
	}
	var text strings.Builder
	writer := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(writer, "  TYPE\tZONE\tCAPACITY\t$/HOUR\tSTATE\tCPU\tMEMORY\tPODS")
	styles := []style{dim}
	for _, m := range machines {
		fmt.Fprintf(writer, "  %s\t%s\t%s\t%.4f\t%s\t%s\t%s\t%s\n", m.Type, m.Zone[strings.LastIndex(m.Zone, "-")+1:], m.CapacityType, m.Price, stateOf(m),
			bar(m, corev1.ResourceCPU), bar(m, corev1.ResourceMemory), tenants(m))
		styles = append(styles, stateStyles[stateOf(m)])
	}
	_ = writer.Flush()
	return lo.Map(strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n"), func(text string, i int) line { return line{styles[i], text} })
}

func stateOf(m local.Machine) string {
	switch {
	case m.Node == nil:
		return stateBooting
	case m.Node.DeletionTimestamp != nil || slices.ContainsFunc(m.Node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "karpenter.sh/disrupted" }):
		return stateLeaving
	case m.Node.Labels[v1.LabelInitialized] != "true" || m.Node.Spec.Unschedulable:
		return stateJoining
	case lo.EveryBy(m.Pods, func(pod *corev1.Pod) bool { return local.IsDaemon(pod) || pod.DeletionTimestamp != nil }):
		return stateEmpty
	default:
		return stateReady
	}
}

// bar shows how much of the node's allocatable its pods request.
func bar(m local.Machine, name corev1.ResourceName) string {
	var share float64
	if m.Node != nil {
		allocatable := m.Node.Status.Allocatable[name]
		for _, pod := range m.Pods {
			request := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[name]
			share += request.AsApproximateFloat64() / allocatable.AsApproximateFloat64()
		}
	}
	filled := lo.Clamp(int(math.Round(share*barWidth)), 0, barWidth)
	return fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), 100*share)
}

func tenants(m local.Machine) string {
	counts := lo.CountValues(lo.FilterMap(m.Pods, func(pod *corev1.Pod, _ int) (string, bool) { return pod.Labels["app"], !local.IsDaemon(pod) }))
	return strings.Join(lo.Map(slices.Sorted(maps.Keys(counts)), func(app string, _ int) string { return fmt.Sprintf("%d %s", counts[app], app) }), ", ")
}

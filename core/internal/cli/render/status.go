package render

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/roll"
	"github.com/dovetail-autoscaler/dovetail/core/internal/status"
)

// ink is a terminal's style. All are two digits long, so that styled cells still line up.
type ink string

const (
	plain  ink = "39"
	bold   ink = "01"
	faint  ink = "02"
	red    ink = "31"
	green  ink = "32"
	yellow ink = "33"
	cyan   ink = "36"

	barWidth = 8
)

var stateInks = map[status.State]ink{status.Ready: green, status.NotReady: red, status.Abandoned: red, status.Cordoned: yellow, status.Leaving: yellow, status.Draining: yellow}

// cell is text in a style; the zero style is plain.
type cell struct {
	text string
	ink  ink
}

// StatusPage draws a status. Bars are for terminals, and colours for those that want them.
type StatusPage struct {
	Bars, Colours bool
	// Rows bounds the list of nodes, and a third of it each other list. 0 is no bound.
	Rows int

	out strings.Builder
	now time.Time
}

// paint also keeps a note or a message from moving the cursor.
func (p *StatusPage) paint(c cell) string {
	text := strings.Map(func(r rune) rune { return lo.Ternary(unicode.IsControl(r), ' ', r) }, c.text)
	if !p.Colours {
		return text
	}
	return "\x1b[" + string(cmp.Or(c.ink, plain)) + "m" + text + "\x1b[0m"
}

// Faint returns a line that is no part of the status.
func (p *StatusPage) Faint(text string) string { return p.paint(cell{text, faint}) + "\n" }

func (p *StatusPage) line(style ink, text string) {
	p.out.WriteString(p.paint(cell{text, style}) + "\n")
}

// table writes the first limit rows. The columns from first up to end are numbers.
func (p *StatusPage) table(header []string, rows [][]cell, limit, first, end int) {
	if len(rows) == 0 {
		return
	}
	hidden := 0
	if limit > 0 && len(rows) > limit {
		rows, hidden = rows[:limit], len(rows)-limit
	}
	rows = append([][]cell{lo.Map(header, func(name string, _ int) cell { return cell{name, faint} })}, rows...)
	texts := lo.Map(rows, func(row []cell, _ int) []string {
		return lo.Map(row, func(c cell, _ int) string { return p.paint(c) })
	})
	AlignRight(texts, first, end)
	var table strings.Builder
	WriteTable(&table, "", texts)
	p.out.WriteString("\n")
	for line := range strings.Lines(table.String()) {
		p.out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	if hidden > 0 {
		p.line(faint, english.Sprintf("and %d more; see -o wide", hidden))
	}
}

// fill shows the requested share of a resource. Little used is what costs money, so that is what stands out.
func (p *StatusPage) fill(u status.Usage, name corev1.ResourceName) cell {
	requested, allocatable := u.Requested[name], u.Allocatable[name]
	if allocatable.IsZero() {
		return cell{"-", faint}
	}
	share := requested.AsApproximateFloat64() / allocatable.AsApproximateFloat64()
	text := fmt.Sprintf("%3.0f%%", 100*share)
	if p.Bars {
		full := min(int(math.Round(share*barWidth)), barWidth)
		text = strings.Repeat("█", full) + strings.Repeat("░", barWidth-full) + " " + text
	}
	return cell{text, lo.Ternary(share < 0.5, yellow, green)}
}

func (p *StatusPage) usage(u status.Usage) []cell {
	price := lo.Ternary(u.Unpriced == u.Nodes, "-", english.Sprintf("%.3f", u.Price))
	return []cell{{text: english.Sprint(u.Pods)}, {text: price}, p.fill(u, corev1.ResourceCPU), p.fill(u, corev1.ResourceMemory)}
}

func (p *StatusPage) age(since time.Time) string {
	return duration.HumanDuration(max(p.now.Sub(since), 0))
}

// Draw returns the whole page.
func (p *StatusPage) Draw(s *status.Status) string {
	p.out.Reset()
	p.now = s.Time
	p.line(bold, english.Sprintf("%s, %s, %d pending: $%.3f an hour, $%.2f a month",
		english.Count(s.Total.Nodes, "node"), english.Count(s.Total.Pods, "pod"), s.PendingPods, s.Total.Price, s.Total.Price*cost.HoursPerMonth))
	if source := s.PriceSource; source != "" {
		p.line(faint, "Prices: "+source+lo.Ternary(s.Total.Unpriced > 0, "; none for "+english.Count(s.Total.Unpriced, "node"), ""))
	}
	if s.HandedBack != "" {
		p.line(red, "Handed back at "+s.HandedBack+": Dovetail does nothing until `dovetail handback --cancel`")
	}
	if abandoned := lo.Filter(s.Nodes, func(n status.Node, _ int) bool { return n.State == status.Abandoned }); len(abandoned) > 0 {
		p.line(red, "No controller is at work: one cordoned "+english.Count(len(abandoned), "new node")+" for seating and stopped, so pods cannot start there")
		p.line(red, "Start the controller, or open each Abandoned node: `kubectl uncordon "+abandoned[0].Name+"`")
	}
	for _, pause := range s.Pauses {
		p.line(yellow, "Paused: "+pause)
	}
	few := p.Rows / 3
	p.table([]string{"POOL", "NODES", "PODS", "$/HOUR", "CPU", "MEMORY", "LIMITS", "STATE"}, lo.Map(s.Pools, func(pool status.Pool, _ int) []cell {
		return p.pool(pool, s.Rolls)
	}), few, 1, 4)
	p.rolls(s.Rolls, few)
	p.table([]string{"BUFFER", "ROOM HELD", "WANTED", "OUTLOOK"}, lo.Map(s.Buffers, func(b status.Buffer, _ int) []cell {
		return []cell{{text: b.Name}, {text: english.Sprint(b.Held)}, {text: english.Sprint(b.Wanted)}, {cmp.Or(b.Outlook, "-"), lo.Ternary(b.Held < b.Wanted, yellow, plain)}}
	}), few, 1, 3)
	p.exposure(s.Exposure)
	p.inherited(s.Inherited, few)
	p.table([]string{"WAITING FOR A NODE", "PODS", "OUTLOOK"}, lo.Map(s.Waiting, func(w status.Waiting, _ int) []cell {
		return []cell{{text: w.Workload}, {text: english.Sprint(w.Pods)}, {w.Outlook, lo.Ternary(w.Placed, plain, red)}}
	}), few, 1, 2)
	p.table([]string{"MOVE", "CAUSE", "STEP", "AGE", "SAVES $/HOUR", "EVICTIONS", "REMOVES", "ADDS"}, lo.Map(s.Moves, func(m status.Move, _ int) []cell {
		return []cell{
			{text: m.ID}, {text: m.Cause}, {m.Step, cyan}, {text: p.age(m.Started)}, {text: english.Sprintf("%.3f", m.Saving)},
			{text: english.Sprint(m.Evictions)}, {text: lo.Ternary(len(m.Old) > 0, history.Types(m.Old), "done")}, {text: history.Types(m.New)},
		}
	}), few, 3, 6)
	// Nodes that are changing come first, so that a list cut short still shows them.
	steady, changing := lo.FilterReject(s.Nodes, func(n status.Node, _ int) bool { return n.State == status.Ready })
	slices.SortStableFunc(steady, func(a, b status.Node) int { return cmp.Compare(cmp.Or(a.NodePool, "~"), cmp.Or(b.NodePool, "~")) })
	p.table([]string{"NODE", "POOL", "TYPE", "CAPACITY", "ZONE", "AGE", "PODS", "$/HOUR", "CPU", "MEMORY", "STATE"}, lo.Map(append(changing, steady...), p.node), p.Rows, 5, 8)
	return p.out.String()
}

func (p *StatusPage) pool(pool status.Pool, rolls []roll.Progress) []cell {
	limits := lo.Map(slices.Sorted(maps.Keys(pool.Limits)), func(name corev1.ResourceName, _ int) string {
		counted, limit := pool.Counted[name], pool.Limits[name]
		if limit.IsZero() {
			return fmt.Sprintf("%s %s of 0", ShortName(string(name)), &counted)
		}
		return fmt.Sprintf("%s %.0f%% of %s", ShortName(string(name)), 100*counted.AsApproximateFloat64()/limit.AsApproximateFloat64(), &limit)
	})
	state := cell{"Ready", green}
	if len(pool.Problems) > 0 {
		state = cell{strings.Join(pool.Problems, "; "), red}
	} else if pool.Paused {
		state = cell{"Paused", yellow}
	} else if r, rolling := lo.Find(rolls, func(r roll.Progress) bool { return r.NodePool == pool.Name }); rolling {
		state = lo.Ternary(r.Stalled, cell{"Roll stalled", red}, cell{"Rolling", cyan})
	}
	nodes := english.Sprint(pool.Nodes)
	if pool.Replicas != nil {
		nodes += english.Sprintf(" of %d", *pool.Replicas)
	}
	return slices.Concat([]cell{{pool.Name, bold}, {text: nodes}}, p.usage(pool.Usage), []cell{{text: cmp.Or(strings.Join(limits, ", "), "-")}, state})
}

func (p *StatusPage) node(n status.Node, _ int) []cell {
	texts := []string{n.Name, n.NodePool, n.InstanceType, n.CapacityType, n.Zone, p.age(n.Created)}
	state := lo.Compact([]string{string(n.State), lo.Ternary(n.Drifted != "", "drifted", ""), lo.Ternary(n.Inherited, "inherited", "")})
	return slices.Concat(lo.Map(texts, func(text string, _ int) cell { return cell{text: cmp.Or(text, "-")} }), p.usage(n.Usage),
		[]cell{{strings.Join(state, ", "), lo.ValueOr(stateInks, n.State, cyan)}})
}

func (p *StatusPage) inherited(pools []status.Inherited, limit int) {
	p.table([]string{"INHERITED IN", "NODES", "WOULD SAVE $/HOUR", "EVICTIONS", "WAITING FOR"}, lo.Map(pools, func(i status.Inherited, _ int) []cell {
		return []cell{
			{text: i.NodePool}, {text: english.Sprint(i.Nodes)}, {english.Sprintf("%.3f", i.Saving), green}, {text: english.Sprint(i.Evictions)},
			{text: fmt.Sprintf("%s more, or `dovetail repack %s`", duration.HumanDuration(i.Until.Sub(p.now)), i.NodePool)},
		}
	}), limit, 1, 4)
}

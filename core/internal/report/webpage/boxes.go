package webpage

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
)

const (
	// Each pod is drawn for fleets up to this size.
	maxDetailedNodes, maxDetailedPods = 120, 4000
	// hues is how many namespaces get a colour of their own. The style sheet has them, and then
	// one for the other namespaces and one for daemons.
	hues                = 7
	otherHue, daemonHue = hues, hues + 1
	// A box's side is in CSS pixels, and has a label from minLabelled up.
	minSide, minLabelled, maxSide = 3, 62, 170
)

// panel is a fleet, by pool.
type panel struct {
	Title string
	Nodes int
	Cost  float64
	Pools []group
}

type group struct {
	Name  string
	Cost  float64
	Boxes []box
}

// box is a node. Its area is its price.
type box struct {
	Class, Title, Label string
	// Style is made of numbers alone.
	Style template.CSS
	Tiles []tile
}

// tile is a pod, in hundredths of its node's side.
type tile struct {
	X, Y, W, H string
	Hue        int
	Title      string
}

type swatch struct {
	Hue  int
	Name string
}

// palette lists the namespaces that have a colour.
type palette []string

func newPalette(r *report.Report) palette {
	shares := lo.Filter(r.Namespaces, func(s report.Share, _ int) bool { return s.Pods > 0 })
	return lo.Map(lo.Slice(shares, 0, hues), func(s report.Share, _ int) string { return s.Name })
}

// ofName returns the colour of a namespace, or of a workload in it.
func (p palette) ofName(name string) int {
	namespace, _, _ := strings.Cut(name, "/")
	if i := slices.Index(p, namespace); i >= 0 {
		return i
	}
	return otherHue
}

func (p palette) of(pod report.Pod) int {
	return lo.Ternary(pod.Daemon, daemonHue, p.ofName(pod.Namespace))
}

func (p palette) legend() []swatch {
	legend := lo.Map(p, func(name string, i int) swatch { return swatch{i, name} })
	if len(p) == hues {
		legend = append(legend, swatch{otherHue, "other namespaces"})
	}
	return append(legend, swatch{daemonHue, "daemons"})
}

// panels draws both fleets to one scale.
func (p palette) panels(r *report.Report) (before, after panel, detailed bool) {
	all := slices.Concat(r.Before, r.After)
	detailed = max(len(r.Before), len(r.After)) <= maxDetailedNodes && r.Pods <= maxDetailedPods
	// A panel grows slowly with the fleet, so that 10 nodes and 2,000 both fit a screen or two.
	area := lo.Clamp(45_000*math.Pow(float64(len(r.Before)), 0.25), 60_000, 260_000)
	dearest := lo.Max(lo.Map(all, func(node report.Node, _ int) float64 { return node.Price }))
	scale := min(area/max(r.CurrentCost, 1e-9), maxSide*maxSide/max(dearest, 1e-9))
	draw := func(title string, cost float64, nodes []report.Node) panel {
		out := panel{Title: title, Nodes: len(nodes), Cost: cost}
		for name, own := range lo.GroupBy(nodes, func(node report.Node) string { return node.Pool }) {
			slices.SortStableFunc(own, func(a, b report.Node) int {
				return cmp.Or(cmp.Compare(b.Price, a.Price), cmp.Compare(used(b), used(a)))
			})
			out.Pools = append(out.Pools, group{
				Name: name, Cost: lo.SumBy(own, func(node report.Node) float64 { return node.Price }),
				Boxes: lo.Map(own, func(node report.Node, _ int) box {
					return p.box(node, max(math.Sqrt(scale*node.Price), minSide), detailed)
				}),
			})
		}
		slices.SortFunc(out.Pools, func(a, b group) int { return strings.Compare(a.Name, b.Name) })
		return out
	}
	return draw("Now", r.CurrentCost, r.Before), draw("Settled", r.SettledCost, r.After), detailed
}

func used(node report.Node) float64 { return sum(node.Pods) }

func sum(pods []report.Pod) float64 {
	return lo.SumBy(pods, func(pod report.Pod) float64 { return pod.Share })
}

func (p palette) box(node report.Node, side float64, detailed bool) box {
	b := box{
		Class: lo.If(node.Pinned, "pinned").ElseIf(node.New, "new").Else(""),
		Title: fmt.Sprintf("%s: %s, %s a month, %.0f%% requested", lo.Ternary(node.New, "New", node.Name), node.InstanceType, month(node.Price), 100*used(node)),
	}
	if b.Style = template.CSS(fmt.Sprintf("--side:%.1f;--fill:%.0f%%", side, 100*used(node))); !detailed {
		return b
	}
	if side >= minLabelled {
		b.Label = node.InstanceType
	}
	// Daemons come first, and then the namespaces as in the legend.
	pods := lo.Filter(node.Pods, func(pod report.Pod, _ int) bool { return pod.Share > 0 })
	slices.SortStableFunc(pods, func(a, b report.Pod) int {
		return cmp.Or(cmp.Compare((p.of(a)+1)%(daemonHue+1), (p.of(b)+1)%(daemonHue+1)), cmp.Compare(b.Share, a.Share))
	})
	b.Tiles = p.tiles(pods)
	return b
}

// tiles fills the node from the bottom in rows, each as long as keeps its pods nearest to square.
func (p palette) tiles(pods []report.Pod) (tiles []tile) {
	skew := func(row []report.Pod) float64 {
		height := sum(row)
		return lo.SumBy(row, func(pod report.Pod) float64 { return pod.Share * math.Abs(math.Log(pod.Share/height/height)) }) / height
	}
	hundredths := func(x float64) string { return fmt.Sprintf("%.1f", 100*x) }
	for top := 1.0; len(pods) > 0; {
		n := 1
		for n < len(pods) && skew(pods[:n+1]) <= skew(pods[:n]) {
			n++
		}
		height, left := sum(pods[:n]), 0.0
		top -= height
		for _, pod := range pods[:n] {
			tiles = append(tiles, tile{hundredths(left), hundredths(top), hundredths(pod.Share / height), hundredths(height), p.of(pod), pod.Workload})
			left += pod.Share / height
		}
		pods = pods[n:]
	}
	return tiles
}

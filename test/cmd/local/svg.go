package main

import (
	"bytes"
	"fmt"
	"html"
	"time"
	"unicode/utf8"

	"github.com/samber/lo"
)

// Sizes are in pixels. Common monospace fonts are about 0.6 times as wide as they are high.
const (
	fontSize   = 14
	charWidth  = 8.5
	lineHeight = 19
	margin     = 20
	titleBar   = 34
)

const (
	pictureHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" xml:space="preserve" font-family="ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace" font-size="%[3]d" fill="#c9d1d9">
<title>make demo: pending pods get nodes, and the nodes go again</title>
<style>text{white-space:pre}@media (prefers-reduced-motion){g{animation:none!important}}</style>
<rect width="100%%" height="100%%" rx="8" fill="#0d1117"/>
<circle cx="26" cy="20" r="6" fill="#ff5f56"/><circle cx="46" cy="20" r="6" fill="#ffbd2e"/><circle cx="66" cy="20" r="6" fill="#27c93f"/>
<text x="50%%" y="25" text-anchor="middle" fill="#8b949e">make demo (simulated EC2)</text>
`
	// frameHead shows a frame from one percentage of the loop to another. Its opacity attribute
	// counts only where nothing is animated.
	frameHead = `<style>@keyframes f%[1]d{0%%{opacity:0}%.2[2]f%%{opacity:1}%.2[3]f%%,to{opacity:0}}</style>
<g opacity="%[4]d" style="animation:f%[1]d %[5]gs step-end infinite">
`
)

var styleAttributes = map[style]string{
	bold: ` font-weight="bold" fill="#fff"`, dim: ` fill="#8b949e"`, green: ` fill="#56d364"`, yellow: ` fill="#e3b341"`,
}

// frame is what a terminal shows, and for how long.
type frame struct {
	lines []line
	shown time.Duration
}

// animate returns an SVG of a terminal that shows the frames in a loop. It uses CSS and no script,
// so that it plays as an image in a page. Where it does not play, it shows the first frame.
func animate(frames []frame) []byte {
	var svg bytes.Buffer
	width, height := pictureSize(frames)
	fmt.Fprintf(&svg, pictureHead, width, height, fontSize)

	loop := lo.SumBy(frames, func(f frame) time.Duration { return f.shown })
	percent := func(d time.Duration) float64 { return 100 * d.Seconds() / loop.Seconds() }
	var start time.Duration
	for i, f := range frames {
		fmt.Fprintf(&svg, frameHead, i, percent(start), percent(start+f.shown), lo.Ternary(i == 0, 1, 0), loop.Seconds())
		for row, l := range f.lines {
			if l.text != "" {
				fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", margin, titleBar+(row+1)*lineHeight, styleAttributes[l.style], html.EscapeString(l.text))
			}
		}
		svg.WriteString("</g>\n")
		start += f.shown
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func pictureSize(frames []frame) (width, height int) {
	var columns, rows int
	for _, f := range frames {
		rows = max(rows, len(f.lines))
		for _, l := range f.lines {
			columns = max(columns, utf8.RuneCountInString(l.text))
		}
	}
	return int(float64(columns)*charWidth) + 2*margin, titleBar + rows*lineHeight + margin
}

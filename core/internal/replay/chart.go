package replay

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
)

// series is one value of each period.
type series struct {
	Name string
	// Class has the shape and the colour, as the style sheets name them.
	Class string
	value func(period) float64
}

func (s series) values(periods []period) []float64 {
	return lo.Map(periods, func(p period, _ int) float64 { return s.value(p) })
}

// chart is a measure of one run. Period i lies from x = i to i+1, and y is in hundredths of the height.
type chart struct {
	Title, Summary string
	Shapes         []shape
	// Tips has the text that the pointer shows over each period.
	Tips []string
	X, Y []mark
}

type shape struct{ Class, Path string }

// mark is a label on an axis, at that many hundredths of its length.
type mark struct {
	At    float64
	Label string
}

func (m measure) chart(run column, y valueAxis, length time.Duration) chart {
	c := chart{Title: run.Title, Summary: m.summary(run.Result), X: timeMarks(length), Y: y.marks()}
	for _, s := range m.series {
		c.Shapes = append(c.Shapes, shape{s.Class, steps(s.values(run.periods()), y.top())})
	}
	for i, p := range run.periods() {
		values := lo.Map(m.series, func(s series, _ int) string { return s.Name + " " + english.Sprintf(m.format, s.value(p)) })
		start := length / time.Duration(len(run.Timeline)) * time.Duration(i)
		c.Tips = append(c.Tips, fmt.Sprintf("From %s: %s", start.Round(time.Second), strings.Join(values, ", ")))
	}
	return c
}

// steps returns an SVG path that is level over each period, and begins and ends on the time axis.
func steps(values []float64, top float64) string {
	var path strings.Builder
	path.WriteString("M0 100")
	for _, value := range values {
		fmt.Fprintf(&path, "V%.1fh1", 100*(1-value/top))
	}
	return path.String() + "V100"
}

// valueAxis runs from 0 in equal steps.
type valueAxis struct {
	step  float64
	steps int
}

// newValueAxis reaches the highest value in at most five steps, of 1, 2 or 5 times a power of ten.
// So 730 gives four steps of 200.
func newValueAxis(highest float64, whole bool) valueAxis {
	const maxSteps = 5
	if highest <= 0 {
		return valueAxis{1, 1}
	}
	// A mean of 5 may come out as 5.000000001.
	highest *= 1 - 1e-9
	power := math.Pow(10, math.Floor(math.Log10(highest/maxSteps)))
	factor := lo.FindOrElse([]float64{1, 2, 5}, 10, func(f float64) bool { return f*power*maxSteps >= highest })
	step := factor * power
	if whole {
		step = max(step, 1)
	}
	return valueAxis{step, int(math.Ceil(highest / step))}
}

func (a valueAxis) top() float64 { return a.step * float64(a.steps) }

func (a valueAxis) marks() []mark {
	format := fmt.Sprintf("%%.%df", max(0, int(-math.Floor(math.Log10(a.step)))))
	return lo.Times(a.steps+1, func(i int) mark {
		return mark{100 * float64(i) / float64(a.steps), english.Sprintf(format, float64(i)*a.step)}
	})
}

// timeMarks cuts the time into at most six round steps.
func timeMarks(length time.Duration) []mark {
	const maxSteps, day = 6, 24 * time.Hour
	units := []struct {
		unit   time.Duration
		symbol string
		steps  []int
	}{
		{time.Second, "s", []int{1, 2, 5, 10, 15, 30}},
		{time.Minute, "min", []int{1, 2, 5, 10, 15, 30}},
		{time.Hour, "h", []int{1, 2, 4, 6, 12}},
		{day, "d", []int{1, 2, 7, 14}},
	}
	for _, u := range units {
		for _, count := range u.steps {
			if step := time.Duration(count) * u.unit; length <= maxSteps*step {
				return lo.Times(int(length/step)+1, func(i int) mark {
					return mark{100 * float64(i) * float64(step) / float64(length), fmt.Sprintf("%d %s", i*count, u.symbol)}
				})
			}
		}
	}
	return nil
}

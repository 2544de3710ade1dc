package main

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const (
	// passingTime is enough to see what has changed, and readingTime to read a table.
	passingTime = 2 * time.Second
	readingTime = 5 * time.Second
)

// recording is a run of the demo.
type recording []recordedStage

type recordedStage struct {
	caption []line
	// moments end with the one in which the stage settled.
	moments []moment
}

// moment is the fleet at some time after its stage began.
type moment struct {
	fleet   local.Fleet
	elapsed time.Duration
}

// frames returns the main moments of each stage, as a loop. It starts where the first stage has
// settled, since some viewers show only the first frame, and before then there is little to see.
func (r recording) frames() []frame {
	var frames []frame
	for _, stage := range r {
		for _, i := range stage.highlights() {
			m, shown := stage.moments[i], passingTime
			if i == len(stage.moments)-1 && len(m.fleet.Machines) > 0 {
				shown = readingTime
			}
			frames = append(frames, frame{slices.Concat(stage.caption, []line{{}}, table(m.fleet.Machines), []line{summary(m.fleet, m.elapsed)}), shown})
		}
	}
	first := len(r[0].highlights()) - 1
	return slices.Concat(frames[first:], frames[:first])
}

// highlights returns the indexes of the moment with the most pending pods, of the one with the most
// nodes that are coming or going, and of the last, in order of time.
func (s recordedStage) highlights() []int {
	peak := func(measure func(local.Fleet) int) int {
		_, i := lo.MaxIndexBy(s.moments, func(a, b moment) bool { return measure(a.fleet) > measure(b.fleet) })
		return i
	}
	indexes := []int{
		peak(func(f local.Fleet) int { return len(f.Pending) }),
		peak(func(f local.Fleet) int {
			return lo.CountBy(f.Machines, func(m local.Machine) bool { return stateOf(m) != stateReady })
		}),
		len(s.moments) - 1,
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

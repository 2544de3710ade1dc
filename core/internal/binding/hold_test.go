package binding

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Each entry says what a pass sees in each second of a hold, and the second in which the hold ends.
var _ = Describe("A hold", func() {
	start, timing := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), HoldTiming{Hold: 3 * time.Minute, HoldInitialized: 15 * time.Second, HoldDaemons: time.Minute}
	at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
	agent := []model.Owner{{Name: "agent"}}

	DescribeTable("ends",
		func(want int, see func(s *observation, second int)) {
			var h hold
			for second := range 3600 {
				s := observation{now: at(second), ready: true}
				see(&s, second)
				h = h.after(s, timing)
				if !h.ofUse(s, timing) {
					Expect(second).To(Equal(want))
					return
				}
			}
			Fail("it lasts for an hour")
		},
		Entry("at once if the node waits for nothing", 0, func(*observation, int) {}),
		Entry("when the node is ready", 40, func(s *observation, t int) { s.ready = t >= 40 }),
		Entry("after 3 min if it never is", 180, func(s *observation, _ int) { s.ready = false }),
		Entry("after 5 s if a starting node shuts out a pod", 15, func(s *observation, t int) { s.ready, s.ShutsOut = false, t >= 10 }),
		Entry("not for a pod that is shut out in passing", 180, func(s *observation, t int) { s.ready, s.ShutsOut = false, t%8 < 4 }),
		Entry("at once if a starting node's pod may not be bound", 0, func(s *observation, _ int) { s.ready, s.busy, s.denied = false, true, true }),
		Entry("after 15 s if nothing is known to bring its pods", 15, func(s *observation, _ int) { s.Pods = true }),

		Entry("when the node that it waits for has come", 100, func(s *observation, t int) { s.Pods, s.Booting = t < 100, at(-20) }),
		Entry("15 s after that node should have come", 174, func(s *observation, _ int) { s.Pods, s.Booting = true, at(-20) }),
		Entry("though launch follows failed launch", 194, func(s *observation, t int) { s.Pods, s.Booting = true, at(t) }),

		Entry("when its bindings have had their turn", 300, func(s *observation, t int) { s.busy, s.progressed = t < 300, true }),
		Entry("when they have waited 15 min", 914, func(s *observation, _ int) { s.busy, s.progressed = true, true }),
		Entry("at once if they are denied", 0, func(s *observation, _ int) { s.busy, s.denied = true, true }),

		Entry("when its daemon pods are bound, with no other pod pending", 45, func(s *observation, t int) {
			if t < 45 {
				s.Daemons = agent
			}
		}),
		Entry("a minute after their DaemonSet last got on", 260, func(s *observation, t int) { s.Daemons, s.daemonBound = agent, at(min(t, 200)) }),
		Entry("after 15 min if it serves only other nodes", 900, func(s *observation, t int) { s.Daemons, s.daemonBound = agent, at(t) }),

		Entry("5 s after a long drain, for the last successors", 1804, func(s *observation, t int) { s.moving, s.freeSeats = t < 1800, true }),
		Entry("with the drain if its seats are taken", 60, func(s *observation, t int) { s.moving = t < 60 }),
		Entry("during a drain if it shuts out a successor", 35, func(s *observation, t int) { s.moving, s.ShutsOut = true, t >= 30 }),
	)
})

var _ = It("A DaemonSet gets on only when it gains a bound pod", func() {
	agent, start := model.Owner{Name: "agent"}, time.Now()
	var progress daemonProgress
	for minute, pods := range []int{1, 2, 2, 1} {
		snap := &model.Snapshot{Now: start.Add(time.Duration(minute) * time.Minute)}
		for range pods {
			snap.Nodes = append(snap.Nodes, &model.Node{Daemons: []model.Owner{agent}})
		}
		progress = progress.after(snap)
	}
	Expect(progress.lastBound([]model.Owner{agent, {Name: "other"}})).To(Equal(start.Add(time.Minute)))
})

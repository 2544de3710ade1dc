package kube

import "time"

// Tick is the step of the clock. It is shorter than any wait that a rule has, and about what a
// write takes to reach another controller's cache.
const Tick = 250 * time.Millisecond

// Clock is simulated time.
type Clock struct {
	start time.Time
	ticks int64
	// timers are by the tick at which they fire.
	timers map[int64][]func()
}

// Now returns the simulated time.
func (c *Clock) Now() time.Time { return c.start.Add(time.Duration(c.ticks) * Tick) }

// After calls fire at the first later tick by which the delay has passed.
func (c *Clock) After(delay time.Duration, fire func()) {
	at := c.ticks + int64((max(delay, 1)-1)/Tick) + 1
	c.timers[at] = append(c.timers[at], fire)
}

func (c *Clock) step() {
	c.ticks++
	for _, fire := range c.timers[c.ticks] {
		fire()
	}
	delete(c.timers, c.ticks)
}

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
)

// Times are in seconds from the story's start, which is a midnight.
const (
	minute = 60.0
	hour   = 60 * minute
	day    = 24 * hour
)

// story is the document that designs/testing.md describes.
type story struct {
	Name              string            `json:"name"`
	Seconds           float64           `json:"seconds"`
	TailSeconds       float64           `json:"tailSeconds"`
	BootSpreadSeconds float64           `json:"bootSpreadSeconds"`
	Initial           []json.RawMessage `json:"initial"`
	Events            []event           `json:"events"`
}

type event struct {
	At         float64           `json:"at"`
	Op         string            `json:"op"`
	Objects    []json.RawMessage `json:"objects,omitempty"`
	Deployment string            `json:"deployment,omitempty"`
	Replicas   *int              `json:"replicas,omitempty"`
	Revision   int               `json:"revision,omitempty"`
}

// generator makes one story.
type generator struct {
	*rand.Rand
	length float64
	pace
}

// pace is how quickly things happen.
type pace struct {
	// scaleEvery is the time between two decisions of a service's autoscaler.
	scaleEvery, bootSpread, tail float64
	startSeconds                 []int
}

// paceFor hurries a story of under two hours, so that it can be played on the local cluster too.
func paceFor(length float64) pace {
	if length < 2*hour {
		return pace{scaleEvery: length / 16, bootSpread: 10, tail: 4 * minute, startSeconds: []int{2, 3, 4, 6, 8}}
	}
	return pace{scaleEvery: 3 * minute, bootSpread: 45, startSeconds: []int{5, 10, 15, 30, 50}}
}

func generate(o options) (*story, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	k := kinds[o.kind]
	length := math.Round(cmp.Or(o.hours, k.hours) * hour)
	g := &generator{Rand: rand.New(rand.NewPCG(o.seed, 0)), length: length, pace: paceFor(length)}
	s := &story{
		Name: fmt.Sprintf("%s-%d", o.kind, o.seed), Seconds: length, TailSeconds: g.tail, BootSpreadSeconds: g.bootSpread,
		Initial: render("cluster", map[string]bool{"Spot": o.spot}),
	}
	// The services are drawn first, so that one seed gives the same ones in every kind.
	services := lo.Times(o.services, g.service)
	arrivalsEnd := min(length/5, 10*minute)
	for i, svc := range services {
		arrival := (float64(i) + g.Float64()/2) * arrivalsEnd / float64(len(services))
		s.Events = append(s.Events, k.life(g, svc, arrival)...)
	}
	s.Events = append(s.Events, g.rollouts(services, k.rolloutTimes(g, len(services), arrivalsEnd))...)
	for i := range s.Events {
		s.Events[i].At = math.Floor(s.Events[i].At)
	}
	slices.SortStableFunc(s.Events, func(a, b event) int { return cmp.Compare(a.At, b.At) })
	return s, nil
}

// autoscaled creates the service, and scales it as a HorizontalPodAutoscaler would under the load:
// to its base replicas × load, unless that is within a tenth of what it has.
func (g *generator) autoscaled(svc service, arrival float64, load func(at float64) float64) []event {
	if !svc.Autoscaled {
		return []event{svc.create(arrival, svc.Replicas)}
	}
	const tolerance, noise = 0.1, 0.05
	wanted := func(at float64) float64 { return float64(svc.Replicas) * load(at) }
	replicas := int(math.Ceil(wanted(arrival)))
	events := []event{svc.create(arrival, replicas)}
	// The noise drifts: each decision keeps most of the last one's.
	const kept = 0.85
	var drift float64
	for at := arrival + g.between(0.5, 1.5)*g.scaleEvery; at < g.length; at += g.scaleEvery {
		drift = kept*drift + math.Sqrt(1-kept*kept)*noise*g.NormFloat64()
		want := wanted(at) * (1 + drift)
		next := max(int(math.Ceil(want)), svc.Replicas)
		if next != replicas && math.Abs(want/float64(replicas)-1) > tolerance {
			replicas = next
			events = append(events, svc.scale(at, replicas))
		}
	}
	return events
}

// rollouts rolls a random service at each of the times.
func (g *generator) rollouts(services []service, times []float64) []event {
	slices.Sort(times)
	return lo.Map(times, func(at float64, i int) event {
		return event{At: at, Op: "roll", Deployment: oneOf(g, services...).Name, Revision: i + 1}
	})
}

// times returns that many random moments from then to the story's end.
func (g *generator) times(count, from float64) []float64 {
	return lo.Times(int(math.Round(count)), func(int) float64 { return g.between(from, g.length) })
}

func (g *generator) between(low, high float64) float64 { return low + g.Float64()*(high-low) }

func (g *generator) chance(p float64) bool { return g.Float64() < p }

func oneOf[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

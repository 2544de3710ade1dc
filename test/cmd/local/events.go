package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const (
	eventsService = "events"
	// spotNotice is how long EC2 waits between its warning and taking the instance.
	spotNotice = 2 * time.Minute
)

// events makes things happen in the simulated account of the background process. Its exported
// methods are called through net/rpc, and each replies with what it did and what to watch.
type events struct {
	aws   *awssim.Simulator
	fleet func() local.Fleet
	clock clock.WithDelayedExecution

	// mu guards warned, which has the IDs of the instances that have had their notice.
	mu     sync.Mutex
	warned map[string]bool
}

func newEvents(aws *awssim.Simulator, fleet func() local.Fleet, clock clock.WithDelayedExecution) *events {
	return &events{aws: aws, fleet: fleet, clock: clock, warned: map[string]bool{}}
}

// SpotWarning gives a spot node its notice, and reclaims it when that ends. With no name, it takes
// the one with the most pods.
func (e *events) SpotWarning(nodeName string, reply *string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	machine, err := e.spotNode(nodeName)
	if err != nil {
		return err
	}
	e.warned[machine.ID] = true
	e.aws.WarnOfInterruption(machine.ID)
	e.clock.AfterFunc(spotNotice, func() { e.aws.Reclaim(machine.ID) })
	*reply = fmt.Sprintf(`EC2 has warned %s, a spot %s in %s. Pods on it: %d.
It takes the instance at %s, in two minutes, if Dovetail has not ended it by then.
Watch its replacement come, and its pods move:

  dovetail status --watch
  kubectl get nodeclaims --watch
`, machine.NodeName, machine.Type, machine.Zone, workloadPods(machine), e.clock.Now().Add(spotNotice).Format(time.TimeOnly))
	return nil
}

func (e *events) spotNode(name string) (local.Machine, error) {
	nodes := lo.Filter(e.fleet().Machines, func(m local.Machine, _ int) bool { return m.Node != nil })
	unwarned := lo.Filter(nodes, func(m local.Machine, _ int) bool { return m.CapacityType == v1.CapacityTypeSpot && !e.warned[m.ID] })
	choices := "there is no spot node to warn; get some with: kubectl scale deployment frontend --replicas 30"
	if len(unwarned) > 0 {
		choices = "the spot nodes are " + strings.Join(lo.Map(unwarned, func(m local.Machine, _ int) string { return m.NodeName }), ", ")
	}
	named, found := lo.Find(nodes, func(m local.Machine) bool { return m.NodeName == name })
	switch {
	case name == "" && len(unwarned) == 0:
		return local.Machine{}, errors.New(choices)
	case name == "":
		return lo.MaxBy(unwarned, func(a, b local.Machine) bool { return workloadPods(a) > workloadPods(b) }), nil
	case !found:
		return local.Machine{}, fmt.Errorf("no node is named %q; %s", name, choices)
	case named.CapacityType != v1.CapacityTypeSpot:
		return local.Machine{}, fmt.Errorf("node %s is %s; %s", name, named.CapacityType, choices)
	case e.warned[named.ID]:
		return local.Machine{}, fmt.Errorf("node %s has had its warning already", name)
	}
	return named, nil
}

func workloadPods(m local.Machine) int {
	return lo.CountBy(m.Pods, func(pod *corev1.Pod) bool { return !local.IsDaemon(pod) })
}

// ShortageRequest says what sells out, and for how long. With no field of Offerings set, spot does.
type ShortageRequest struct {
	Offerings awssim.Offering
	For       time.Duration
}

// Shortage makes launches of some offerings fail for a while.
func (e *events) Shortage(request ShortageRequest, reply *string) error {
	if request.For <= 0 {
		return fmt.Errorf("the shortage would last %s; FOR must be above 0, such as 5m", request.For)
	}
	selector := cmp.Or(request.Offerings, awssim.Offering{CapacityType: v1.CapacityTypeSpot})
	if err := e.aws.CheckSelector(selector); err != nil {
		return err
	}
	restock := e.aws.SellOut(selector)
	e.clock.AfterFunc(request.For, restock)
	*reply = fmt.Sprintf(`EC2 has sold out of %s in %s, as %s, for %s (until %s).
Running nodes stay. Ask for more, and watch what is launched instead:

  kubectl scale deployment frontend --replicas 60
  kubectl get nodeclaims --watch
`, cmp.Or(selector.Type, "every type"), cmp.Or(selector.Zone, "every zone"), cmp.Or(selector.CapacityType, "spot and on-demand"),
		request.For, e.clock.Now().Add(request.For).Format(time.TimeOnly))
	return nil
}

// NewImage publishes a release of AL2023.
func (e *events) NewImage(_ struct{}, reply *string) error {
	*reply = fmt.Sprintf(`AWS has released al2023@%s, dated in the past so that it is old enough to use.
Within a minute, the classes that follow al2023@latest take it, and their nodes start to roll.
A pinned class keeps its image until you give it that alias. Watch the roll:

  dovetail status --watch
  kubectl get nodeclaims -o wide
`, e.aws.ReleaseNextImages())
	return nil
}

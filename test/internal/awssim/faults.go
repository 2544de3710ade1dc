package awssim

import (
	"errors"
	"time"

	"github.com/samber/lo"
)

var errStranded = errors.New("the instance was stranded on purpose")

// Listing is how a listing of instances by filter goes.
type Listing int

// The ways.
const (
	Whole Listing = iota
	// Empty succeeds, and has no instance.
	Empty
	// Halved gives a page with half of the instances, and fails on the next.
	Halved
)

// SpoilListings decides how listings of instances go from now on. Lookups by ID are spared.
func (s *Simulator) SpoilListings(how Listing) { s.change(func() { s.controls.listing = how }) }

// Strand has the next n instances run, and never join the cluster.
func (s *Simulator) Strand(n int) { s.change(func() { s.controls.stranded = n }) }

// BeforeTerminating has each instance that a caller asks to end passed to notice, before the call
// is judged or run. The simulator is not locked meanwhile.
func (s *Simulator) BeforeTerminating(notice func(id string)) {
	s.change(func() { s.controls.terminating = notice })
}

// LaunchForeign returns a new instance that someone else started an hour ago, in the cluster's network.
func (s *Simulator) LaunchForeign(tags Tags) (launched Instance) {
	s.change(func() {
		subnet, t := s.subnets[0], s.types.byName["m5.large"]
		offering := Offering{Type: "m5.large", Zone: subnet.Zone, CapacityType: onDemand}
		instance := &Instance{
			ID: s.newID("i"), Offering: offering, VCPUs: t.number("vcpus"), Tags: tags, Launched: time.Now().Add(-time.Hour),
			address: subnet.lease(), origin: candidate{template: &launchTemplate{}, subnet: subnet, offering: offering},
		}
		s.instances, s.byID[instance.ID], launched = append(s.instances, instance), instance, *instance
	})
	return launched
}

func (s *Simulator) noticeTerminations(call call) {
	var notice func(string)
	s.change(func() { notice = s.controls.terminating })
	if notice != nil && call.action == "TerminateInstances" && !call.dryRun() {
		lo.ForEach(call.params.strings("InstanceId"), func(id string, _ int) { notice(id) })
	}
}

// listable returns the instances that a call may show, and how many on a page.
func (s *Simulator) listable(p params) (instances []*Instance, page int, err error) {
	const usualPage = 1000
	switch {
	case p.get("InstanceId.1") != "" || s.controls.listing == Whole:
		return s.instances, usualPage, nil
	case s.controls.listing == Empty:
		return nil, usualPage, nil
	case p.get("NextToken") != "":
		return nil, 0, fail("InternalError", "An internal error has occurred.")
	}
	return s.instances, max(lo.CountBy(s.instances, (*Instance).Live)/2, 1), nil
}

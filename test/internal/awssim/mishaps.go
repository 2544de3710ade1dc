package awssim

import (
	"time"

	"github.com/samber/lo"
)

// WarnOfInterruption sends a spot instance's two-minute warning. The instance runs until Reclaim.
func (s *Simulator) WarnOfInterruption(id string) {
	s.change(func() {
		s.announce("EC2 Spot Instance Interruption Warning", map[string]string{"instance-id": id, "instance-action": "terminate"})
	})
}

// RecommendRebalance sends a spot instance's rebalance recommendation.
func (s *Simulator) RecommendRebalance(id string) {
	s.change(func() { s.announce("EC2 Instance Rebalance Recommendation", map[string]string{"instance-id": id}) })
}

// Reclaim has EC2 terminate the instance.
func (s *Simulator) Reclaim(id string) {
	s.change(func() { s.terminate(s.byID[id], "Server.SpotInstanceTermination: Spot instance termination") })
}

// KillAtBoot has new instances terminate at once for the reason, or if it is empty, boot again.
func (s *Simulator) KillAtBoot(reason string) { s.change(func() { s.controls.bootFailure = reason }) }

// Impair has the instance's system status check fail from the given time.
func (s *Simulator) Impair(id string, since time.Time) {
	s.change(func() { s.byID[id].impairedSince = since })
}

// ScheduleEvent gives the instance a scheduled event, such as instance-retirement.
func (s *Simulator) ScheduleEvent(id, code string) { s.change(func() { s.byID[id].eventCode = code }) }

func (s *Simulator) describeInstanceStatus(p params) (reply, error) {
	type event struct {
		Code string `xml:"code"`
	}
	type wire struct {
		ID       string     `xml:"instanceId"`
		Instance string     `xml:"instanceStatus>status"`
		System   string     `xml:"systemStatus>status"`
		Check    string     `xml:"systemStatus>details>item>status"`
		Since    *time.Time `xml:"systemStatus>details>item>impairedSince"`
		Events   []event    `xml:"eventsSet>item"`
	}
	all := lo.FilterMap(s.instances, func(i *Instance, _ int) (wire, bool) {
		status := wire{ID: i.ID, Instance: "ok", System: "ok", Check: "passed"}
		if !i.impairedSince.IsZero() {
			status.System, status.Check, status.Since = "impaired", "failed", new(i.impairedSince.UTC())
		}
		if i.eventCode != "" {
			status.Events = []event{{i.eventCode}}
		}
		return status, i.state().Name == "running"
	})
	return describe(listing[wire]{set: "instanceStatusSet", maxPage: 1000, filters: map[string]func(wire) []string{
		"instance-status.status": one(func(w wire) string { return w.Instance }),
		"system-status.status":   one(func(w wire) string { return w.System }),
		"event.code":             one(func(w wire) string { return lo.FirstOrEmpty(w.Events).Code }),
	}}, p, all, itself)
}

// ShiftAwayFrom starts a zonal shift of the cluster, or with no zone, cancels it.
func (s *Simulator) ShiftAwayFrom(zone string) { s.change(func() { s.controls.shiftedZone = zone }) }

// getManagedResource is Application Recovery Controller's.
func (s *Simulator) getManagedResource(p params) (reply, error) {
	if p.get("Name") != s.clusterARN() {
		return nil, fail("ResourceNotFoundException", "The resource %s is not managed.", p.get("Name"))
	}
	shifts := []map[string]string{}
	if zone := s.controls.shiftedZone; zone != "" {
		shifts = append(shifts, map[string]string{"appliedStatus": "APPLIED", "awayFrom": zoneID(zone)})
	}
	return map[string][]map[string]string{"zonalShifts": shifts}, nil
}

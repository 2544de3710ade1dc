package awssim

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/samber/lo"
)

const spreadLimit = 7

// scarcity lets a number of the selected offerings launch, and answers the rest with an error.
type scarcity struct {
	selector Offering
	left     int
	err      error
}

// SellOut makes launches of the selected offerings fail for lack of capacity, until restock is called.
func (s *Simulator) SellOut(selector Offering) (restock func()) { return s.Ration(selector, 0) }

// Ration is SellOut after n more instances, so that a larger fleet comes back partial.
func (s *Simulator) Ration(selector Offering, n int) (restock func()) {
	return s.restrict(&scarcity{selector, n, fail("InsufficientInstanceCapacity", "We currently do not have sufficient capacity in the Availability Zone you requested.")})
}

// Refuse puts an error in a fleet's reply for each selected offering, until relent is called.
func (s *Simulator) Refuse(selector Offering, code, message string) (relent func()) {
	return s.restrict(&scarcity{selector, 0, &apiError{code, message}})
}

func (s *Simulator) restrict(rule *scarcity) func() {
	s.change(func() { s.controls.scarcities = append(s.controls.scarcities, rule) })
	return func() { s.change(func() { s.controls.scarcities = lo.Without(s.controls.scarcities, rule) }) }
}

// SetQuota limits the running vCPUs of the standard families in a capacity type. Zero lifts the limit.
func (s *Simulator) SetQuota(capacityType string, vcpus int) {
	s.change(func() { s.controls.quotas[capacityType] = vcpus })
}

// SetFreeAddresses sets how many more instances the cluster's subnet in the zone has room for.
func (s *Simulator) SetFreeAddresses(zone string, n int) {
	s.change(func() { lo.Must(lo.Find(s.subnets, func(n *subnet) bool { return n.Zone == zone })).Free = n })
}

var standardFamily = regexp.MustCompile(`^([acdhimrtz]|im|is)\d`)

// supply takes what one instance of the candidate needs, or says what is lacking.
func (s *Simulator) supply(c candidate) error {
	rules := lo.Filter(s.controls.scarcities, func(rule *scarcity, _ int) bool { return rule.selector.selects(c.offering) })
	reserved := c.template.reservationID != ""
	if spent, ok := lo.Find(rules, func(rule *scarcity) bool { return rule.left <= 0 }); ok && !reserved {
		return spent.err
	}
	err := cmp.Or(s.checkQuota(c), s.checkReservation(c), s.checkGroup(c))
	if err == nil && c.subnet.Free <= 0 {
		err = fail("InsufficientFreeAddressesInSubnet", "There are not enough free addresses in subnet '%s' to satisfy the requested number of instances.", c.subnet.ID)
	}
	if err == nil && !reserved {
		for _, rule := range rules {
			rule.left--
		}
	}
	return err
}

func (s *Simulator) checkQuota(c candidate) error {
	quota := s.controls.quotas[c.offering.CapacityType]
	if quota == 0 || c.template.reservationID != "" || !standardFamily.MatchString(c.offering.Type) {
		return nil
	}
	used := lo.SumBy(s.instances, func(i *Instance) int {
		return lo.Ternary(i.Live() && i.CapacityType == c.offering.CapacityType && standardFamily.MatchString(i.Type), i.VCPUs, 0)
	})
	switch {
	case used+s.types.byName[c.offering.Type].number("vcpus") <= quota:
		return nil
	case c.offering.CapacityType == spot:
		return fail("MaxSpotInstanceCountExceeded", "Max spot instance count exceeded")
	}
	return fail("VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit of %d allows.", quota)
}

// Reservation is a targeted capacity reservation.
type Reservation struct {
	Type, Zone string
	Count      int
	Tags       Tags
	// Market is empty, capacity-block or interruptible-capacity-reservation.
	Market string
	// End is zero for a reservation that has none.
	End time.Time

	id string
}

// Reserve returns the ID of a new reservation.
func (s *Simulator) Reserve(r Reservation) string {
	s.change(func() {
		r.id = s.newID("cr")
		s.reservations = append(s.reservations, r)
	})
	return r.id
}

func (s *Simulator) roomIn(r Reservation) int {
	return r.Count - lo.CountBy(s.instances, func(i *Instance) bool { return i.Live() && i.ReservationID == r.id })
}

func (s *Simulator) checkReservation(c candidate) error {
	if c.template.reservationID == "" {
		return nil
	}
	r, ok := lo.Find(s.reservations, func(r Reservation) bool { return r.id == c.template.reservationID })
	switch {
	case !ok:
		return fail("InvalidCapacityReservationId.NotFound", "The capacity reservation '%s' does not exist", c.template.reservationID)
	case r.Type != c.offering.Type || r.Zone != c.offering.Zone || r.Market != c.template.market || c.offering.CapacityType == spot:
		return fail("InvalidParameterValue", "The instance's attributes do not match those of capacity reservation %s", r.id)
	case s.roomIn(r) <= 0:
		return fail("ReservationCapacityExceeded", "The capacity reservation %s does not have sufficient available capacity.", r.id)
	}
	return nil
}

func (s *Simulator) describeReservations(p params) (reply, error) {
	type wire struct {
		ID            string     `xml:"capacityReservationId"`
		Owner         string     `xml:"ownerId"`
		Type          string     `xml:"instanceType"`
		Platform      string     `xml:"instancePlatform"`
		Zone          string     `xml:"availabilityZone"`
		Tenancy       string     `xml:"tenancy"`
		State         string     `xml:"state"`
		Match         string     `xml:"instanceMatchCriteria"`
		Kind          string     `xml:"reservationType"`
		Interruptible bool       `xml:"interruptible"`
		Total         int        `xml:"totalInstanceCount"`
		Available     int        `xml:"availableInstanceCount"`
		End           *time.Time `xml:"endDate"`
		Tags          Tags       `xml:"tagSet"`
	}
	all := lo.Map(s.reservations, func(r Reservation, _ int) wire {
		return wire{
			r.id, account, r.Type, "Linux/UNIX", r.Zone, "default", lo.Ternary(r.End.IsZero() || time.Now().Before(r.End), "active", "expired"), "targeted",
			lo.Ternary(r.Market == capacityBlock, capacityBlock, "default"), r.Market == interruptible, r.Count, s.roomIn(r),
			lo.Ternary(r.End.IsZero(), nil, new(r.End.UTC())), r.Tags,
		}
	})
	return describe(listing[wire]{
		set: "capacityReservationSet", maxPage: 1000,
		keys: []key[wire]{{"CapacityReservationId", "InvalidCapacityReservationId.NotFound", func(r wire) string { return r.ID }}},
		tags: func(r wire) Tags { return r.Tags },
		filters: map[string]func(wire) []string{
			"state":                   one(func(r wire) string { return r.State }),
			"owner-id":                one(func(r wire) string { return r.Owner }),
			"instance-match-criteria": one(func(r wire) string { return r.Match }),
		},
	}, p, all, itself)
}

type placementGroup struct {
	ID         string `xml:"groupId"`
	Name       string `xml:"groupName"`
	Strategy   string `xml:"strategy"`
	State      string `xml:"state"`
	Partitions int    `xml:"partitionCount,omitempty"`
}

// AddPlacementGroup makes a cluster, spread or partition group.
func (s *Simulator) AddPlacementGroup(name, strategy string, partitions int) {
	s.change(func() {
		s.placementGroups = append(s.placementGroups, placementGroup{s.newID("pg"), name, strategy, "available", partitions})
	})
}

func (s *Simulator) checkGroup(c candidate) error {
	id := c.template.placementGroupID
	if slices.ContainsFunc(s.placementGroups, func(g placementGroup) bool { return g.ID == id && g.Strategy == "spread" }) &&
		lo.CountBy(s.instances, func(i *Instance) bool {
			return i.Live() && i.Zone == c.offering.Zone && i.origin.template.placementGroupID == id
		}) >= spreadLimit {
		return fail("InsufficientInstanceCapacity", "You've reached the limit of instances in this spread placement group.")
	}
	return nil
}

func (s *Simulator) describePlacementGroups(p params) (reply, error) {
	return describe(listing[placementGroup]{
		set: "placementGroupSet", maxPage: 1000,
		keys: []key[placementGroup]{{"GroupId", "InvalidPlacementGroup.Unknown", func(g placementGroup) string { return g.ID }}},
		filters: map[string]func(placementGroup) []string{
			"group-name": one(func(g placementGroup) string { return g.Name }),
			"state":      one(func(g placementGroup) string { return g.State }),
		},
	}, p, s.placementGroups, itself)
}

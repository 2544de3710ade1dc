// Package stock remembers what EC2 has lately been unable to supply. A restart forgets it,
// at the cost of one more failed launch.
package stock

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
)

// Scope is what a shortage covers: one subnet, or the offerings that match its other fields.
// An empty field matches every offering, so the zero Scope is the whole account.
type Scope struct {
	InstanceType, Zone, CapacityType string
	// Class, if set, confines a shortage to a node class, whose settings may be the cause.
	Class  string
	Subnet string

	// quota and smallest are set by QuotaOf.
	quota    string
	smallest int
}

func (s Scope) covers(class, instanceType, zone, capacityType string) bool {
	matches := func(ours, theirs string) bool { return ours == "" || ours == theirs }
	return s.Subnet == "" && matches(s.Class, class) && matches(s.InstanceType, instanceType) && matches(s.Zone, zone) &&
		matches(s.CapacityType, capacityType) && (s.quota == "" || s.quota == familyGroup(instanceType) && size(instanceType) >= s.smallest)
}

// Shortages is what was out of stock at one moment. It is immutable.
type Shortages struct {
	// Version grows whenever the set changes.
	Version int
	until   map[Scope]time.Time
	// byType holds the same scopes by their InstanceType, which may be empty.
	byType map[string][]Scope
}

// HasOffering reports whether the offering is out of stock for the class.
func (s Shortages) HasOffering(class, instanceType, zone, capacityType string) bool {
	covers := func(scope Scope) bool { return scope.covers(class, instanceType, zone, capacityType) }
	return slices.ContainsFunc(s.byType[instanceType], covers) || slices.ContainsFunc(s.byType[""], covers)
}

// TypesIn counts the types within the scope that have run out one by one.
func (s Shortages) TypesIn(wide Scope) int {
	return lo.CountBy(lo.Keys(s.until), func(one Scope) bool {
		return one.InstanceType != "" && one.Zone == wide.Zone && one.CapacityType == wide.CapacityType && one.Class == wide.Class &&
			wide.covers(one.Class, one.InstanceType, one.Zone, one.CapacityType)
	})
}

// HasZone reports whether the whole zone is avoided, as it is in a zonal shift.
func (s Shortages) HasZone(zone string) bool {
	return lo.HasKey(s.until, Scope{Zone: zone}) && zone != ""
}

// HasSubnet reports whether the subnet is out of addresses.
func (s Shortages) HasSubnet(id string) bool {
	return lo.HasKey(s.until, Scope{Subnet: id}) && id != ""
}

// Book records shortages. It is safe for concurrent use.
type Book struct {
	Clock clock.PassiveClock

	mu      sync.Mutex
	current Shortages
	// nextExpiry is zero while nothing is short.
	nextExpiry time.Time
}

// Add records shortages, each for its own length of time.
func (b *Book) Add(shortages map[Scope]time.Duration) {
	if len(shortages) == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replace(shortages)
}

// Current returns the shortages that have not expired.
func (b *Book) Current() Shortages {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.nextExpiry.IsZero() && !b.Clock.Now().Before(b.nextExpiry) {
		b.replace(nil)
	}
	return b.current
}

func (b *Book) replace(added map[Scope]time.Duration) {
	now, until := b.Clock.Now(), map[Scope]time.Time{}
	maps.Copy(until, b.current.until)
	for scope, length := range added {
		if end := now.Add(length); end.After(until[scope]) {
			until[scope] = end
		}
	}
	b.nextExpiry = time.Time{}
	for scope, end := range until {
		if !end.After(now) {
			delete(until, scope)
		} else if b.nextExpiry.IsZero() || end.Before(b.nextExpiry) {
			b.nextExpiry = end
		}
	}
	b.current = Shortages{Version: b.current.Version + 1, until: until, byType: lo.GroupBy(lo.Keys(until), func(s Scope) string { return s.InstanceType })}
}

// Package stock remembers what EC2 has lately been unable to supply. A restart forgets it,
// at the cost of one more failed launch.
package stock

import (
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Scope is what a shortage covers: one subnet, or the offerings that match its other fields.
// An empty Zone means every zone, and with an empty InstanceType every type too.
type Scope struct {
	InstanceType, Zone, CapacityType string
	// Class, if set, confines a shortage of one offering to a node class, whose settings may be the cause.
	Class  string
	Subnet string
}

// Shortages is what was out of stock at one moment. It is immutable.
type Shortages struct {
	// Version grows whenever the set changes.
	Version int
	until   map[Scope]time.Time
}

// HasOffering reports whether the offering is out of stock for the class.
func (s Shortages) HasOffering(class, instanceType, zone, capacityType string) bool {
	return s.has(Scope{InstanceType: instanceType, Zone: zone, CapacityType: capacityType, Class: class}) ||
		s.has(Scope{InstanceType: instanceType, Zone: zone, CapacityType: capacityType}) ||
		s.has(Scope{InstanceType: instanceType, CapacityType: capacityType}) ||
		s.has(Scope{CapacityType: capacityType})
}

// HasSubnet reports whether the subnet is out of addresses.
func (s Shortages) HasSubnet(id string) bool { return s.has(Scope{Subnet: id}) }

func (s Shortages) has(scope Scope) bool {
	_, ok := s.until[scope]
	return ok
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
	b.current = Shortages{Version: b.current.Version + 1, until: until}
}

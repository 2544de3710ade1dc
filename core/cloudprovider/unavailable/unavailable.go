// Package unavailable remembers the offerings that a cloud has lately been unable to supply. A
// restart forgets them, at the cost of one more failed launch.
//
// A provider calls [Cache.Add] before it returns an InsufficientCapacityError or reports an
// interruption. In its Catalog method it passes the types through [Set.Mark], and makes
// [Set.Version] part of the catalogue's version.
package unavailable

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/utils/clock"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// Scope is what a shortage covers: the offerings that match all its fields. An empty field
// matches every offering, so the zero Scope is the whole account.
type Scope struct {
	InstanceType, Zone, CapacityType string
	// Class confines a shortage to the node class of that name, whose settings may be the cause.
	Class string
	// Types confines it to some instance types, such as those that share a quota.
	Types TypeSet
	// Subnet names one that is out of addresses. Such a scope covers no offering, since the zone
	// may have other subnets: ask for it with [Set.Has].
	Subnet string
}

// TypeSet is a set of instance types. Its values must be comparable, as a struct of strings is.
type TypeSet interface {
	Contains(instanceType string) bool
}

func (s Scope) covers(class, instanceType, zone, capacityType string) bool {
	matches := func(ours, theirs string) bool { return ours == "" || ours == theirs }
	return s.Subnet == "" && matches(s.Class, class) && matches(s.InstanceType, instanceType) && matches(s.Zone, zone) &&
		matches(s.CapacityType, capacityType) && (s.Types == nil || s.Types.Contains(instanceType))
}

// Set is what was unavailable at one moment. It is immutable, and its zero value is empty.
type Set struct {
	// Version grows whenever the set changes.
	Version int
	until   map[Scope]time.Time
	// byType holds the same scopes by their InstanceType, which may be empty.
	byType map[string][]Scope
}

// Has reports whether that very scope was added.
func (s Set) Has(scope Scope) bool { return lo.HasKey(s.until, scope) }

// Scopes returns those that were added, in no order.
func (s Set) Scopes() []Scope { return lo.Keys(s.until) }

// Covers reports whether the offering is unavailable to the class.
func (s Set) Covers(class, instanceType, zone, capacityType string) bool {
	covers := func(scope Scope) bool { return scope.covers(class, instanceType, zone, capacityType) }
	return slices.ContainsFunc(s.byType[instanceType], covers) || slices.ContainsFunc(s.byType[""], covers)
}

// Mark returns the class's types with Unavailable set on the offerings that the set covers, and
// on all in closedZones. It copies the types that it changes.
func (s Set) Mark(class string, types []*cloudprovider.InstanceType, closedZones ...string) []*cloudprovider.InstanceType {
	marked := slices.Clone(types)
	for i, t := range types {
		for j, offering := range t.Offerings {
			if !s.Covers(class, t.Name, offering.Zone, offering.CapacityType) && !slices.Contains(closedZones, offering.Zone) {
				continue
			}
			if marked[i] == t {
				marked[i] = new(*t)
				marked[i].Offerings = slices.Clone(t.Offerings)
			}
			marked[i].Offerings[j].Unavailable = true
		}
	}
	return marked
}

// Cache records shortages until they expire. It is safe for concurrent use.
type Cache struct {
	// Clock is required.
	Clock clock.PassiveClock

	mu      sync.Mutex
	current Set
	// nextExpiry is zero while the set is empty.
	nextExpiry time.Time
}

// Add records shortages, each for its own length of time. None is cut short by a later one.
func (c *Cache) Add(shortages map[Scope]time.Duration) {
	if len(shortages) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replace(shortages)
}

// Current returns the shortages that have not expired.
func (c *Cache) Current() Set {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.nextExpiry.IsZero() && !c.Clock.Now().Before(c.nextExpiry) {
		c.replace(nil)
	}
	return c.current
}

func (c *Cache) replace(added map[Scope]time.Duration) {
	now, until := c.Clock.Now(), map[Scope]time.Time{}
	maps.Copy(until, c.current.until)
	for scope, length := range added {
		if end := now.Add(length); end.After(until[scope]) {
			until[scope] = end
		}
	}
	c.nextExpiry = time.Time{}
	for scope, end := range until {
		if !end.After(now) {
			delete(until, scope)
		} else if c.nextExpiry.IsZero() || end.Before(c.nextExpiry) {
			c.nextExpiry = end
		}
	}
	c.current = Set{Version: c.current.Version + 1, until: until, byType: lo.GroupBy(lo.Keys(until), func(s Scope) string { return s.InstanceType })}
}

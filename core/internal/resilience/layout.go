package resilience

import (
	"maps"
	"slices"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Risk is how far a fleet is from the aims. It is a whole number, so that it adds up the same in any order.
type Risk int64

// A workload's risk is the sum of those of these that apply, and twice that for a StatefulSet.
const (
	// Unit is the risk that a pool's whole allowance is worth.
	Unit Risk = 1000
	// onOneNode is an outage whenever a node is lost, which happens far more often than to a zone.
	onOneNode = 3 * Unit
	inOneZone = Unit / 2
	// stacked is for any excess on nodes. Each kind of excess adds up to as much again, by its share of the replicas.
	stacked = Unit / 4
	// overfull is the risk of a node with more than [aims.MaxPods].
	overfull = Unit / 4
)

// Price is the hourly saving for which so much risk may be added. It is at least the allowance, which
// is the most that a plan can have paid to avoid it.
func (r Risk) Price(allowance float64) float64 { return allowance * max(float64(r)/float64(Unit), 1) }

// kind is a kind of failure domain.
type kind int32

const (
	byNode kind = iota
	byZone
	bySpotPool
	kinds
)

type domainKey struct {
	workload, domain int32
	kind             kind
}

// standing sums up where a workload's pods are.
type standing struct {
	pods int32
	// occupied counts the domains with a pod, and excess the pods beyond the most that each should have.
	occupied, excess [kinds]int32
	// regional counts the pods on regional nodes, which occupy no zone. At worst they are all in
	// the fullest one, and regionalExcess is what they would add to its excess.
	regional, regionalExcess int32
}

// Layout counts each workload's pods in each failure domain. Nodes have the indexes of the
// census's, and new ones follow. A nil Layout records nothing, and has no risk.
type Layout struct {
	*Census
	sites []site
	// Forks share the settled maps, and write to the others.
	settledCounts, addedCounts map[domainKey]int32
	settled, changed           map[int32]standing
	risk                       Risk
}

// NewLayout returns the layout of the pods that run.
func NewLayout(c *Census) *Layout {
	if c == nil {
		return nil
	}
	l := &Layout{Census: c, addedCounts: map[domainKey]int32{}, changed: map[int32]standing{}}
	for i, node := range c.nodes {
		l.sites = append(l.sites, c.siteOf(node))
		for _, w := range c.running[i] {
			l.add(w, i, 1)
		}
	}
	l.settledCounts, l.addedCounts, l.settled, l.changed = l.addedCounts, map[domainKey]int32{}, l.changed, map[int32]standing{}
	return l
}

// Fork returns a copy that can be changed on its own.
func (l *Layout) Fork() *Layout {
	if l == nil {
		return nil
	}
	fork := *l
	fork.sites, fork.addedCounts, fork.changed = slices.Clip(l.sites), maps.Clone(l.addedCounts), maps.Clone(l.changed)
	return &fork
}

// Flatten makes later forks cheaper. It spoils the earlier ones, so none may be in use any more.
func (l *Layout) Flatten() {
	if l == nil {
		return
	}
	for key, n := range l.addedCounts {
		l.settledCounts[key] += n
	}
	maps.Copy(l.settled, l.changed)
	clear(l.addedCounts)
	clear(l.changed)
}

// AddNode gives the next node index to a new node of the pool, which lacks some of its type's pod slots.
func (l *Layout) AddNode(q cost.Quote, pool *model.Pool, missingSlots int64) {
	site := l.siteAt(SpotPoolOf(q), q.Offering.CapacityType)
	site.spareSlots = SpareSlots(q, pool) - missingSlots
	l.sites = append(l.sites, site)
}

// RemoveNode stops counting the pods that ran on one of the census's nodes.
func (l *Layout) RemoveNode(i int) {
	if l != nil {
		for _, w := range l.running[i] {
			l.add(w, i, -1)
		}
	}
}

// Place counts n more pods on node i, which had so many pod slots free. Their workload may be nil.
func (l *Layout) Place(w *Workload, i, n int, freeSlots int64) {
	if l == nil {
		return
	}
	if spare := l.sites[i].spareSlots; spare > 0 && freeSlots >= spare && freeSlots-int64(n) < spare {
		l.risk += overfull
	}
	if w != nil {
		l.add(w, i, n)
	}
}

func (l *Layout) add(w *Workload, i, n int) {
	s := l.standingOf(w)
	l.risk -= w.risk(s)
	s.pods += int32(n)
	count := func(k kind, domain int32, most int) {
		key := domainKey{w.index, domain, k}
		before := l.count(key)
		after := before + n
		l.addedCounts[key] += int32(n)
		s.occupied[k] += int32(min(after, 1) - min(before, 1))
		s.excess[k] += int32(max(after-most, 0) - max(before-most, 0))
	}
	count(byNode, int32(i), w.MaxPerNode())
	switch site := &l.sites[i]; {
	case site.regional:
		s.regional += int32(n)
		l.addedCounts[domainKey{w.index, site.zone, byZone}] += int32(n)
	case site.zone != 0:
		count(byZone, site.zone, w.MaxPerZone())
	}
	s.regionalExcess = l.regionalExcess(w, int(s.regional))
	if pool := l.sites[i].spotPool; pool != 0 {
		count(bySpotPool, pool, w.MaxPerSpotPool())
	}
	l.changed[w.index] = s
	l.risk += w.risk(s)
}

// regionalExcess is how many of so many regional pods would be too many in the workload's fullest
// zone. With zones at 3 and 1 and a MaxPerZone of 4, that is one of two.
func (l *Layout) regionalExcess(w *Workload, regional int) int32 {
	if regional == 0 {
		return 0
	}
	fullest := 0
	for _, zone := range l.zones {
		fullest = max(fullest, l.count(domainKey{w.index, zone, byZone}))
	}
	spare := max(w.MaxPerZone()-fullest, 0)
	return int32(max(regional-spare, 0))
}

func (l *Layout) count(key domainKey) int { return int(l.settledCounts[key] + l.addedCounts[key]) }

func (l *Layout) standingOf(w *Workload) standing {
	if s, found := l.changed[w.index]; found {
		return s
	}
	return l.settled[w.index]
}

func (w *Workload) risk(s standing) (risk Risk) {
	if s.pods < 2 {
		return 0
	}
	excess := s.excess[byNode] + s.excess[bySpotPool]
	if s.occupied[byNode] == 1 {
		risk += onOneNode
	}
	if s.excess[byNode] > 0 {
		risk += stacked
	}
	if !w.OneZone {
		excess += s.excess[byZone] + s.regionalExcess
		if s.occupied[byZone] == 1 || s.occupied[byZone] == 0 && s.regional > 0 {
			risk += inOneZone
		}
	}
	// Rounded up, so that one pod too many of a thousand still counts.
	risk += (stacked*Risk(excess) + Risk(w.present) - 1) / Risk(w.present)
	if w.Stateful {
		risk *= 2
	}
	return risk
}

// Risk is that of the census's workloads, and of the nodes that have become overfull.
func (l *Layout) Risk() Risk {
	if l == nil {
		return 0
	}
	return l.risk
}

// RiskOf is the workload's part of Risk. The workload may be nil.
func (l *Layout) RiskOf(w *Workload) Risk {
	if w == nil {
		return 0
	}
	return w.risk(l.standingOf(w))
}

// OnNode counts the workload's pods on node i.
func (l *Layout) OnNode(w *Workload, i int) int { return l.count(domainKey{w.index, int32(i), byNode}) }

// InZoneOf counts the workload's pods on the nodes with the zone label of node i, as kube-scheduler would.
func (l *Layout) InZoneOf(w *Workload, i int) int {
	return l.count(domainKey{w.index, l.sites[i].zone, byZone})
}

// InZone counts the workload's pods in the named zone.
func (l *Layout) InZone(w *Workload, zone string) int {
	return l.count(domainKey{w.index, l.domains[model.SpotPool{Zone: zone}], byZone})
}

// InSpotPool counts the workload's pods in the spot pool.
func (l *Layout) InSpotPool(w *Workload, pool model.SpotPool) int {
	return l.count(domainKey{w.index, l.domains[pool], bySpotPool})
}

// ZoneMatters reports whether the workload counts on its new pods for its zones: it is a
// StatefulSet, or the pods that were there before this fork's are not in several.
func (l *Layout) ZoneMatters(w *Workload) bool {
	return !w.OneZone && (w.Stateful || l.settled[w.index].occupied[byZone] < 2)
}

package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
	"github.com/dovetail-autoscaler/dovetail/core/internal/validate"
)

// Reasons for which an overlay is not used.
const (
	OverlayInvalid  = "RuntimeValidation"
	OverlayConflict = "Conflict"
)

// Overlay is a NodeOverlay with what became of it.
type Overlay struct {
	*v1alpha1.NodeOverlay
	// Refusal is the reason why it is not used, or "". Why says more.
	Refusal, Why string
	// Matches is set if some pool's catalogue has an offering that meets its requirements.
	Matches bool

	selector selector
}

// Overlaid is a catalogue as the overlays leave it for one pool.
type Overlaid struct {
	Catalog *cloudprovider.Catalog
	// Repriced and Extended name the instance types whose prices, and whose resources, an overlay set.
	Repriced, Extended map[string]bool
}

// selector is requirements in a form that is quick to test many times.
type selector []lo.Entry[string, requirements.Requirement]

func selectorOf(entries []v1alpha1.Requirement, keys cloudprovider.Labels) selector {
	set := requirements.Set{}
	for _, r := range entries {
		set.Add(keys.Canonical(r.Key), requirements.New(r.Operator, r.Values...))
	}
	return lo.Entries(set)
}

func (s selector) constrains(key string) bool {
	return slices.ContainsFunc(s, func(e lo.Entry[string, requirements.Requirement]) bool { return e.Key == key })
}

func (s selector) matches(label func(key string) (string, bool)) bool {
	for _, e := range s {
		if value, present := label(e.Key); present && !e.Value.Allows(value) || !present && !e.Value.AllowsAbsence() {
			return false
		}
	}
	return true
}

// poolCatalog is a catalogue, with the labels that a pool adds to its offerings.
type poolCatalog struct {
	catalog *cloudprovider.Catalog
	labels  map[string]string
}

func (s poolCatalog) selects(o *Overlay, typ *cloudprovider.InstanceType, offering *cloudprovider.Offering) bool {
	return o.selector.matches(func(key string) (string, bool) {
		if value, ok := OfferingLabel(typ, offering, key); ok {
			return value, true
		}
		value, ok := s.labels[key]
		return value, ok
	})
}

func (o *Overlay) weight() int32 { return lo.FromPtr(o.Spec.Weight) }

func (o *Overlay) prices() bool { return o.Spec.Price != nil || o.Spec.PriceAdjustment != nil }

// touch is one thing that an overlay sets: an offering's price, or a type's resource.
type touch struct {
	catalog  int
	typ      *cloudprovider.InstanceType
	offering int
	resource corev1.ResourceName
}

func (o *Overlay) touches(catalogs []poolCatalog) (touches []touch) {
	resources := slices.Sorted(maps.Keys(o.Spec.Capacity))
	for i, s := range catalogs {
		for _, typ := range s.catalog.InstanceTypes {
			matched := false
			for k := range typ.Offerings {
				if !s.selects(o, typ, &typ.Offerings[k]) {
					continue
				}
				matched, o.Matches = true, true
				if o.prices() {
					touches = append(touches, touch{catalog: i, typ: typ, offering: k})
				}
			}
			if !matched {
				continue
			}
			for _, name := range resources {
				touches = append(touches, touch{catalog: i, typ: typ, resource: name})
			}
		}
	}
	return touches
}

// judgeOverlays returns the overlays in order of precedence: by descending weight, then name.
// One that sets what an earlier one of its weight does, for any of the pools, is refused whole.
func judgeOverlays(sources []*v1alpha1.NodeOverlay, catalogs []poolCatalog, keys cloudprovider.Labels) []*Overlay {
	overlays := lo.Map(sources, func(source *v1alpha1.NodeOverlay, _ int) *Overlay {
		return &Overlay{NodeOverlay: source, selector: selectorOf(source.Spec.Requirements, keys)}
	})
	slices.SortFunc(overlays, func(a, b *Overlay) int {
		return cmp.Or(cmp.Compare(b.weight(), a.weight()), cmp.Compare(b.Name, a.Name))
	})
	for _, peers := range lo.PartitionBy(overlays, (*Overlay).weight) {
		owners := map[touch]*Overlay{}
		for _, o := range peers {
			if err := validate.Overlay(o.NodeOverlay); err != nil {
				o.Refusal, o.Why = OverlayInvalid, err.Error()
				continue
			}
			touches := o.touches(catalogs)
			if t, taken := lo.Find(touches, func(t touch) bool { return owners[t] != nil }); taken {
				o.Refusal, o.Why = OverlayConflict, fmt.Sprintf("NodeOverlay %s has the same weight and also sets the %s of %s",
					owners[t].Name, cmp.Or(t.resource, "price"), t.typ.Name)
				continue
			}
			if len(peers) == 1 {
				continue
			}
			for _, t := range touches {
				owners[t] = o
			}
		}
	}
	return overlays
}

// ApplyOverlays returns the catalogue as the overlays leave it for nodes that also have those labels.
// It is the same catalogue if none concerns it.
func ApplyOverlays(overlays []*Overlay, catalog *cloudprovider.Catalog, labels map[string]string) Overlaid {
	overlays = lo.Filter(overlays, func(o *Overlay, _ int) bool { return o.Refusal == "" })
	if len(overlays) == 0 {
		return Overlaid{Catalog: catalog}
	}
	c, changed := poolCatalog{catalog, labels}, *catalog
	out := Overlaid{Catalog: catalog, Repriced: map[string]bool{}, Extended: map[string]bool{}}
	changed.InstanceTypes = lo.Map(catalog.InstanceTypes, func(given *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
		offerings, extra := c.repriced(overlays, given), c.extraCapacity(overlays, given)
		if offerings == nil && len(extra) == 0 {
			return given
		}
		typ := *given
		if offerings != nil {
			typ.Offerings, out.Repriced[typ.Name] = offerings, true
		}
		if len(extra) > 0 {
			extend(&typ, extra)
			out.Extended[typ.Name] = true
		}
		return &typ
	})
	if len(out.Repriced)+len(out.Extended) > 0 {
		changed.Version, changed.Source = "", strings.TrimPrefix(catalog.Source+", changed by NodeOverlays", ", ")
		out.Catalog = &changed
	}
	return out
}

// repriced returns the type's offerings, each priced by the first overlay that prices it, or nil if none does.
func (s poolCatalog) repriced(overlays []*Overlay, typ *cloudprovider.InstanceType) (offerings []cloudprovider.Offering) {
	for k := range typ.Offerings {
		o, found := lo.Find(overlays, func(o *Overlay) bool { return o.prices() && s.selects(o, typ, &typ.Offerings[k]) })
		if !found {
			continue
		}
		if offerings == nil {
			offerings = slices.Clone(typ.Offerings)
		}
		o.reprice(&offerings[k])
	}
	return offerings
}

// extraCapacity returns the resources that overlays give the type, each by the first that names it.
func (s poolCatalog) extraCapacity(overlays []*Overlay, typ *cloudprovider.InstanceType) corev1.ResourceList {
	extra := corev1.ResourceList{}
	for _, o := range slices.Backward(overlays) {
		if len(o.Spec.Capacity) > 0 && slices.ContainsFunc(typ.Offerings, func(offering cloudprovider.Offering) bool { return s.selects(o, typ, &offering) }) {
			maps.Copy(extra, o.Spec.Capacity)
		}
	}
	return extra
}

// reprice makes a price of $1 into $0.30 for price "0.3", $0.80 for priceAdjustment "-20%", and $1.10 for "+0.1".
func (o *Overlay) reprice(offering *cloudprovider.Offering) {
	text, percent := strings.CutSuffix(lo.FromPtr(cmp.Or(o.Spec.Price, o.Spec.PriceAdjustment)), "%")
	figure, _ := strconv.ParseFloat(text, 64)
	old := offering.Price
	switch {
	case o.Spec.Price != nil:
		offering.Price = figure
	case percent:
		offering.Price *= 1 + figure/100
	default:
		offering.Price += figure
	}
	offering.Price = max(offering.Price, 0)
	// A price that the user states ends the provider's guess, but a reservation still comes first: see cost.Ranking.
	if o.Spec.Price != nil && offering.Allotment == nil {
		offering.RankPrice = 0
	} else if old > 0 {
		offering.RankPrice *= offering.Price / old
	}
}

func extend(typ *cloudprovider.InstanceType, extra corev1.ResourceList) {
	memory := Amount(corev1.ResourceMemory, typ.Allocatable[corev1.ResourceMemory])
	left := memory
	for name, amount := range extra {
		// The kubelet takes huge pages out of allocatable memory.
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			left -= Amount(name, amount) - Amount(name, typ.Capacity[name])
		}
	}
	typ.Capacity, typ.Allocatable = lo.Assign(typ.Capacity, extra), lo.Assign(typ.Allocatable, extra)
	if left != memory {
		typ.Allocatable[corev1.ResourceMemory] = Quantity(corev1.ResourceMemory, max(left, 0))
	}
}

// overlayCache keeps overlaid catalogues the same objects from one snapshot to the next.
type overlayCache struct {
	catalogs []poolCatalog
	overlays []*Overlay
	results  []Overlaid
}

// overlay gives the snapshot its overlays, and each of its pools the catalogue that they leave.
func (s *State) overlay(snap *Snapshot) {
	if len(s.overlays.rows) == 0 {
		s.overlaid = nil
		return
	}
	pools := lo.Filter(snap.Pools, func(pool *Pool, _ int) bool { return pool.Catalog != nil })
	catalogs := lo.Map(pools, func(pool *Pool, _ int) poolCatalog {
		return poolCatalog{pool.Catalog, PoolLabels(pool.NodePool, s.labels)}
	})
	if s.overlaid == nil || !slices.EqualFunc(catalogs, s.overlaid.catalogs, func(a, b poolCatalog) bool { return a.catalog == b.catalog && maps.Equal(a.labels, b.labels) }) {
		overlays := judgeOverlays(lo.Values(s.overlays.rows), catalogs, s.labels)
		s.overlaid = &overlayCache{catalogs, overlays, lo.Map(catalogs, func(c poolCatalog, _ int) Overlaid { return ApplyOverlays(overlays, c.catalog, c.labels) })}
	}
	snap.Overlays = s.overlaid.overlays
	for i, pool := range pools {
		pool.Catalog = s.overlaid.results[i].Catalog
	}
}

// Overlays returns the Overlays of a snapshot taken now.
func (s *State) Overlays() []*Overlay {
	snap := &Snapshot{Pools: s.poolRecords()}
	s.overlay(snap)
	return snap.Overlays
}

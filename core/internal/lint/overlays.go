package lint

import (
	"strings"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// checkOverlays judges each overlay as the controller would, among the overlays and pools nearest to it.
func (l *linter) checkOverlays() {
	for _, entries := range lo.PartitionBy(l.overlays, func(e *manifest.Entry) string { return e.File }) {
		state, file := model.NewState(l.Labels), entries[0].File
		for _, entry := range nearest(file, l.overlays, itself) {
			state.Set(entry.Object)
		}
		pools := lo.Filter(nearest(file, l.pools, func(p *pool) *manifest.Entry { return p.entry }), func(p *pool, _ int) bool { return p.catalog != nil })
		for _, p := range pools {
			state.Set(p.NodePool)
			state.SetCatalog(p.Name, p.catalog)
		}
		if len(pools) == 0 {
			// Overlays that clash on the default class's types will do so in any pool.
			catalog, err := l.Catalog(cloudprovider.CatalogRequest{Class: l.DefaultClass})
			if err != nil {
				continue
			}
			state.Set(anyPool)
			state.SetCatalog(anyPool.Name, catalog)
		}
		judged := lo.KeyBy(state.Snapshot(time.Time{}).Overlays, func(o *model.Overlay) string { return o.Name })
		for _, entry := range entries {
			l.checkOverlay(entry, judged[entry.Object.GetName()], len(pools) > 0)
		}
	}
}

func (l *linter) checkOverlay(entry *manifest.Entry, o *model.Overlay, poolsKnown bool) {
	// Offline, the zones are not the user's, and nothing is reserved.
	placed := lo.SomeBy(o.Spec.Requirements, func(r v1alpha1.Requirement) bool {
		key := l.Labels.Canonical(r.Key)
		prepaid := lo.SomeBy(r.Values, func(value string) bool { return l.Labels.Traits(value).Prepaid })
		return strings.HasPrefix(key, "topology.") || strings.Contains(key, "reservation") || prepaid
	})
	switch {
	case o.Spec.Price == nil && o.Spec.PriceAdjustment == nil && len(o.Spec.Capacity) == 0:
		l.warn(entry, "idle-overlay", "spec", "Give it a price, a priceAdjustment or a capacity", "the overlay changes nothing")
	case o.Refusal == model.OverlayConflict:
		l.warn(entry, "overlay-conflict", "spec.weight", "Give the two different weights, or requirements that do not overlap", "%s, so this one is not used at all", o.Why)
	case !o.Matches && poolsKnown && (l.OwnZones || !placed):
		l.warn(entry, "idle-overlay", "spec.requirements", "Correct the requirements, or give the pools that it is meant for too", "no instance type of any pool meets them")
	}
}

var anyPool = &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}

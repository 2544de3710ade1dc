package provider

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
)

const (
	// quotasLife outlasts one failed read. After it the figures are dropped, since what was full may have room again.
	quotasLife = 12 * time.Minute
	// quotasTimeout keeps a slow read from holding up the start, or the rest of a refresh.
	quotasTimeout = 30 * time.Second
)

// refreshQuotas leaves the last figures in next if it cannot read new ones.
func (p *provider) refreshQuotas(ctx context.Context, next *world) {
	limited, cancel := context.WithTimeout(ctx, quotasTimeout)
	defer cancel()
	quotas, err := p.client.ReadQuotas(limited, next.Market.Region)
	if err == nil {
		next.quotas, next.quotasAt = quotas, time.Now()
	} else if ctx.Err() == nil {
		p.warn(fmt.Errorf("%w; until that works, quotas are learned from refused launches", err))
	}
}

// currentQuotas returns the figures and when they were read, or zero values if they are too old.
func (p *provider) currentQuotas(w *world) (aks.Quotas, time.Time) {
	if time.Since(w.quotasAt) > p.client.Scale.Apply(quotasLife) {
		return aks.Quotas{}, time.Time{}
	}
	return w.quotas, w.quotasAt
}

// markOverQuota returns copies of the types, with Unavailable set on the offerings that the quotas have no room for.
func (w *world) markOverQuota(types instanceTypes, quotas aks.Quotas) instanceTypes {
	marked := make(instanceTypes, len(types))
	for i, t := range types {
		marked[i] = new(*t)
		marked[i].Offerings = slices.Clone(t.Offerings)
		for j, offering := range t.Offerings {
			if !quotas.Allow(w.byName[t.Name], offering.CapacityType == v1.CapacityTypeSpot) {
				marked[i].Offerings[j].Unavailable = true
			}
		}
	}
	return marked
}

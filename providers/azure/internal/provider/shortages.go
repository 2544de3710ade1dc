package provider

import (
	"strings"
	"time"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

const (
	shortageTTL, quotaTTL, notSoldTTL = time.Hour, 10 * time.Minute, 23 * time.Hour
	// failureTTL is for a machine that died for any other reason, such as an eviction, so that the same is not bought again at once.
	failureTTL  = 3 * time.Minute
	maxFailures = 10
	// rememberedFailures is far more than the failed machines that can be waiting for deletion at once.
	rememberedFailures = 4096
)

// familyFrom is the sizes of a quota family, or with "" of any, that have at least so many cores.
type familyFrom struct {
	world  *world
	family string
	cpus   int64
}

func (f familyFrom) Contains(name string) bool {
	size := f.world.byName[name]
	return (f.family == "" || strings.EqualFold(size.Family, f.family)) && size.CPUs >= f.cpus
}

// avoid marks what the fault shows to be short, and reports whether it is a shortage. After any other, what was tried rests for a while.
// It may be called again for the same fault.
func (p *provider) avoid(tried unavailable.Scope, fault *aks.CloudError) bool {
	w := p.world.Load()
	size := w.byName[tried.InstanceType]
	// A fault in one zone that names none is taken to hold in them all, though not for the region at large.
	inScope := []string{tried.Zone}
	if tried.Zone != v1beta1.RegionalZone {
		inScope = lo.Map(size.Zones, func(number string, _ int) string { return sizes.Zone(w.Market.Region, number) })
	}
	// The family's larger sizes are taken to be short too.
	block := func(ttl time.Duration, capacityType string, zones ...string) bool {
		shortages := map[unavailable.Scope]time.Duration{tried: p.client.Scale.Apply(ttl)}
		for _, zone := range zones {
			shortages[unavailable.Scope{InstanceType: size.Name, Zone: zone, CapacityType: capacityType}] = p.client.Scale.Apply(ttl)
			shortages[unavailable.Scope{Types: familyFrom{w, size.Family, size.CPUs + 1}, Zone: zone, CapacityType: capacityType}] = p.client.Scale.Apply(ttl)
		}
		p.refused.Add(shortages)
		return true
	}
	says := func(text string) bool { return strings.Contains(fault.Message, text) }
	switch code := fault.Code; {
	case code == "ZonalAllocationFailed":
		return block(shortageTTL, "", tried.Zone)
	case code == "AllocationFailed":
		return block(shortageTTL, "", inScope...)
	case code == "OverconstrainedZonalAllocationRequest":
		return block(shortageTTL, tried.CapacityType, tried.Zone)
	case code == "OverconstrainedAllocationRequest":
		return block(shortageTTL, tried.CapacityType, inScope...)
	case code == "SkuNotAvailable":
		return block(lo.Ternary(tried.CapacityType == v1.CapacityTypeSpot, shortageTTL, notSoldTTL), tried.CapacityType, inScope...)
	case code == "OperationNotAllowed" && says("Family Cores quota"):
		return block(lo.Ternary(says("Current Limit: 0"), shortageTTL, quotaTTL), tried.CapacityType, "")
	case code == "OperationNotAllowed" && (says("LowPriorityCores") || says("Total Regional Cores quota")):
		// Every size of at least as many cores would be refused as well.
		p.refused.Add(map[unavailable.Scope]time.Duration{{Types: familyFrom{w, "", size.CPUs}, CapacityType: tried.CapacityType}: p.client.Scale.Apply(quotaTTL)})
		return block(quotaTTL, "")
	case code == "VMSizeNotSupported" || code == "BadRequest" && says("is not supported for subscription"):
		p.refused.Add(map[unavailable.Scope]time.Duration{{InstanceType: tried.InstanceType}: p.client.Scale.Apply(notSoldTTL)})
		return true
	}
	p.refused.Add(map[unavailable.Scope]time.Duration{lo.Ternary(fault.Status == 0, tried, unavailable.Scope{InstanceType: tried.InstanceType}): p.client.Scale.Apply(failureTTL)})
	return false
}

// countFailure notes a machine that failed for another reason than a shortage or an eviction. A run of more than maxFailures
// is taken to have a cause that all sizes share, and rests them all. A machine counts once, however often it is seen.
func (p *provider) countFailure(machine string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, counted := p.failed.Get(machine); counted {
		return
	}
	p.failed.Add(machine, struct{}{})
	if !p.failures.Allow() {
		everything := unavailable.Scope{}
		p.refused.Add(map[unavailable.Scope]time.Duration{everything: p.client.Scale.Apply(failureTTL)})
	}
}

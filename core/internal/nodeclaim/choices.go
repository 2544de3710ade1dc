package nodeclaim

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

// otherZone multiplies the rank of a zone that would put replicas together. It is enough for the
// next family of the same size to come first in a shortage, and not for the next size.
const otherZone = 1.2

// Choices lists the offerings in stock that satisfy a NodeClaim, best first.
func Choices(claim *v1.NodeClaim, catalog *cloudprovider.Catalog, keys cloudprovider.Labels) []cloudprovider.Choice {
	requested, forecast := model.ResourcesOf(claim.Spec.Resources.Requests), model.ForecastOf(claim)
	var choices []cloudprovider.Choice
	model.EachOffering(catalog, model.LaunchRequirements(claim, catalog, keys), func(typ *cloudprovider.InstanceType, o *cloudprovider.Offering) {
		for name, amount := range requested {
			if amount > model.Amount(name, typ.Allocatable[name]) {
				return
			}
		}
		if !o.Unavailable && (forecast.Ceiling == 0 || quota.Draw(model.ResourceCost, typ, o) <= model.Millionths(forecast.Ceiling)) {
			choices = append(choices, cloudprovider.Choice{Type: typ, Offering: *o})
		}
	})
	strays := func(c cloudprovider.Choice) int {
		return lo.Ternary(c.Offering.Zone == forecast.Zone, 0, 2) + lo.Ternary(c.Type.Name == forecast.InstanceType, 0, 1)
	}
	// What a commitment pays for costs nothing more, whatever its price. It may hold in other zones too.
	unpaid := func(c cloudprovider.Choice) int {
		return lo.Ternary(forecast.Committed && c.Type.Name == forecast.InstanceType, strays(c), 3)
	}
	// A regional offering is the last resort, unless it is what was planned.
	lastResort := func(c cloudprovider.Choice) int {
		return lo.Ternary(model.IsRegional(keys, c.Offering.Zone) && c.Offering.Zone != forecast.Zone, 1, 0)
	}
	rank := func(c cloudprovider.Choice) float64 {
		quote := cost.Quote{Type: c.Type, Offering: &c.Offering, SpeedWeight: forecast.SpeedWeight}
		return quote.Rank() * lo.Ternary(forecast.KeepZone && c.Offering.Zone != forecast.Zone, otherZone, 1)
	}
	slices.SortStableFunc(choices, func(a, b cloudprovider.Choice) int {
		return cmp.Or(
			cmp.Compare(lastResort(a), lastResort(b)),
			cmp.Compare(offering.CapacityTypeOrder(keys.Traits(a.Offering.CapacityType)), offering.CapacityTypeOrder(keys.Traits(b.Offering.CapacityType))),
			cmp.Compare(unpaid(a), unpaid(b)),
			cmp.Compare(rank(a), rank(b)),
			cmp.Compare(strays(a), strays(b)))
	})
	return choices
}

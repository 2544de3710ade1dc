package launch

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/digest"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/image"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launchtemplate"
)

const maxTypes = 60

// shortlist is what one NodeClaim would have one call offer.
type shortlist struct {
	class   *awsv1.EC2NodeClass
	request cloudprovider.LaunchRequest
	// choices are available, best first, and of one capacity type and placement.
	choices   []cloudprovider.Choice
	placement launchtemplate.Placement
}

// shortlistFor returns a shortlist without choices if nothing is available.
func (l *Launcher) shortlistFor(class *awsv1.EC2NodeClass, request cloudprovider.LaunchRequest) shortlist {
	shortages, images := l.Unavailable.Current(), image.NewPicker(class.Status.AMIs)
	subnets := l.Network.Roomiest(class.Status.Subnets, shortages)
	bootable := map[string]bool{}
	choices := lo.Filter(request.Choices, func(c cloudprovider.Choice, _ int) bool {
		if !lo.HasKey(bootable, c.Type.Name) {
			bootable[c.Type.Name] = images.Pick(c.Type.Labels) != ""
		}
		reservation := c.Offering.Labels[awsv1.LabelCapacityReservationID]
		return bootable[c.Type.Name] && subnets[c.Offering.Zone] != "" && (reservation == "" || l.Reservations.Left(reservation) > 0) &&
			!shortages.Covers(class.Name, c.Type.Name, c.Offering.Zone, c.Offering.CapacityType)
	})
	list := shortlist{class: class, request: request}
	if len(choices) == 0 {
		return list
	}
	list.placement, choices = launchtemplate.Place(request.Claim, oneCapacityType(choices))
	if !isExotic(choices[0], 0) && !hasMinValues(request.Claim) {
		choices = lo.Reject(choices, isExotic)
	}
	types := map[string]bool{}
	list.choices = lo.Filter(choices, func(c cloudprovider.Choice, _ int) bool {
		if len(types) < maxTypes {
			types[c.Type.Name] = true
		}
		return types[c.Type.Name]
	})
	return list
}

// oneCapacityType keeps the choices of the first one's capacity type. EC2 weighs spot pools by
// depth as well as price, so those known to cost more than an on-demand choice are left out.
func oneCapacityType(choices []cloudprovider.Choice) []cloudprovider.Choice {
	onDemand, canFallBack := lo.Find(choices, func(c cloudprovider.Choice) bool { return c.Offering.CapacityType == v1.CapacityTypeOnDemand })
	capacityType := choices[0].Offering.CapacityType
	kept := lo.Filter(choices, func(c cloudprovider.Choice, _ int) bool {
		priced := c.Offering.RankPrice == 0
		overpriced := capacityType == v1.CapacityTypeSpot && canFallBack && priced && c.Offering.Price > onDemand.Offering.Price
		return c.Offering.CapacityType == capacityType && !overpriced
	})
	if len(kept) > 0 {
		return kept
	}
	return lo.Filter(choices, func(c cloudprovider.Choice, _ int) bool { return c.Offering.CapacityType == v1.CapacityTypeOnDemand })
}

// isExotic picks out types that boot slowly or need an image of their own.
func isExotic(c cloudprovider.Choice, _ int) bool {
	return strings.Contains(c.Type.Name, ".metal") ||
		lo.HasKey(c.Type.Labels, awsv1.LabelInstanceGPUCount) || lo.HasKey(c.Type.Labels, awsv1.LabelInstanceAcceleratorCount)
}

func hasMinValues(claim *v1.NodeClaim) bool {
	return slices.ContainsFunc(claim.Spec.Requirements, func(r v1.Requirement) bool { return !lo.IsEmpty(r.MinValues) })
}

func (list shortlist) capacityType() string { return list.choices[0].Offering.CapacityType }

// prioritized reports whether the shortlist is for spot at prices that an overlay has changed.
func (list shortlist) prioritized() bool {
	return list.capacityType() == v1.CapacityTypeSpot && list.request.Claim.Annotations[v1alpha1.AnnotationPriceOverlayApplied] == "true"
}

func poolOf(c cloudprovider.Choice, _ int) string { return c.Type.Name + "/" + c.Offering.Zone }

// key is equal for lists that can share a call. They build the same node, and for spot, where
// EC2 chooses, they offer the same pools. Otherwise EC2 follows our order, so at a first try it
// is enough that their best choice is the same.
func (list shortlist) key(firstTry bool) string {
	claim, pools := list.request.Claim, lo.Map(list.choices, poolOf)
	switch {
	case list.prioritized():
		pools = append(pools, "in this order")
	case list.capacityType() == v1.CapacityTypeSpot:
		slices.Sort(pools)
	case firstTry && !hasMinValues(claim):
		pools = pools[:1]
	}
	requested := maps.Clone(claim.Spec.Resources.Requests)
	for name, amount := range requested {
		if amount.IsZero() {
			delete(requested, name)
		}
	}
	return strings.Join([]string{
		list.class.Name, list.class.ResourceVersion, list.capacityType(), digest.Of(list.placement), digest.Of(pools), digest.Of(claim.Labels),
		digest.Of(claim.Spec.Taints), digest.Of(claim.Spec.StartupTaints), digest.Of(slices.Sorted(maps.Keys(requested))),
	}, " ")
}

// common returns what lists of one key can be offered together. It stops where their orders of
// preference part, so that none gets a worse instance than it would alone.
func common(lists []shortlist) shortlist {
	shared := lists[0]
	if shared.capacityType() == v1.CapacityTypeSpot {
		return shared
	}
	for _, list := range lists[1:] {
		n := 0
		for n < min(len(shared.choices), len(list.choices)) && poolOf(shared.choices[n], n) == poolOf(list.choices[n], n) {
			n++
		}
		shared.choices = shared.choices[:n]
	}
	return shared
}

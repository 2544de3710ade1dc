package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

const (
	// mostTypes is twice what a cloud's launch call takes. The API server decodes and validates
	// the list at each of a claim's writes, and with 600 that was most of the cost of a launch.
	mostTypes = 120
	// mostRequirements is the API's limit.
	mostRequirements = 100
)

// describe fills in what the node's claim may become. Nodes with equal loads share the result.
func (p *problem) describe(node *freshNode, load []placement, bounds *fence, allowance []packer.Draw) *NewNode {
	planned, pl := node.offering, node.offering.pool
	set, offerings := p.options(node, load, bounds, allowance)
	types := p.stock.column(corev1.LabelInstanceTypeStable)
	seen, listed := make([]bool, len(types.values)), make([]*offering, 0, mostTypes)
	daemons := p.daemonsOn(planned)
	overheads := []*daemonSet{daemons}
	room := mostTypes - len(node.companions) - 1
	// In a list that is cut short, types that are out of stock would crowd out those that are not.
	for _, o := range offerings {
		seen[types.ids[o.index]] = true
	}
	crowded := lo.Count(seen, true) > room
	clear(seen)
	for _, o := range offerings {
		if id := types.ids[o.index]; !seen[id] && (len(listed) < room && (!crowded || !o.Unavailable) || o == planned || slices.Contains(node.companions, o)) {
			seen[id], listed = true, append(listed, o)
		}
		if !slices.Contains(overheads, p.daemonsOn(o)) {
			overheads = append(overheads, p.daemonsOn(o))
		}
	}

	n := &NewNode{
		Pool: pl.Pool, Type: planned.typ, Offering: planned.Offering,
		Labels:         lo.Assign(pl.labels, planned.custom.values, planned.typ.NodeLabels(planned.Offering)),
		Types:          lo.Map(listed, func(o *offering, _ int) string { return o.typ.Name }),
		Requested:      maps.Clone(daemons.requested),
		leastRequested: model.Resources{}, daemonsRequested: daemons.requested,
		customLabels: planned.custom.values,
		requirements: requirements.Set{},
		reach:        p.reachOf(offerings, func(o *offering) bool { return seen[types.ids[o.index]] }),
	}
	delete(n.Labels, v1.LabelRegistered)
	delete(n.Labels, v1.LabelInitialized)
	for _, placed := range load {
		n.Requested.Add(placed.group.class.Requests, placed.count)
		n.leastRequested.Add(placed.group.class.Requests, placed.count)
	}
	for name := range daemons.requested {
		// Initialization waits for each resource that is requested, and only pods may ask it to.
		if !isExtended(name) {
			n.leastRequested[name] += slices.Min(lo.Map(overheads, func(set *daemonSet, _ int) int64 { return set.requested[name] }))
		}
	}

	for key, r := range set {
		// Pods may name keys that a claim may not, and the list of types stands in for those.
		if lo.HasKey(pl.requirements, key) || p.snap.Labels.IsWellKnown(key) || key == lo.FromPtr(planned.Allotment).Label {
			n.requirements[key] = r.WithMinValues(0)
		}
	}
	for _, wanted := range pl.minValues {
		have := distinct(listed, wanted.key)
		n.requirements[wanted.key] = n.requirements[wanted.key].WithMinValues(min(have, wanted.count))
		n.relaxedMinValues = n.relaxedMinValues || have < wanted.count
	}
	return n
}

// Claim returns the claim to create, with GenerateName set and without a drift hash.
func (n *NewNode) Claim() *v1.NodeClaim {
	template := n.Pool.Spec.Template.DeepCopy()
	class := template.Spec.NodeClassRef
	forecast := model.Forecast{InstanceType: n.Type.Name, Zone: n.Offering.Zone, CapacityType: n.Offering.CapacityType, Seats: map[string]int{}, Turns: n.turns}
	for _, share := range n.Pods {
		forecast.Seats[share.Pod.Seat] += share.Count
	}
	forecast.Standby, forecast.Daemons = n.standby, n.daemonsRequested
	forecast.Committed, forecast.Ceiling = n.Covered > 0, float64(n.reach[model.ResourceCost])/1e6
	claim := &v1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: n.Pool.Name + "-",
			Labels:       lo.Assign(template.Metadata.Labels, n.customLabels, map[string]string{v1.LabelNodePool: n.Pool.Name, class.LabelKey(): class.Name}),
			Annotations: lo.Assign(template.Metadata.Annotations, map[string]string{
				model.AnnotationForecast:      forecast.Encode(),
				v1.AnnotationMinValuesRelaxed: strconv.FormatBool(n.relaxedMinValues),
			}),
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1.GroupVersion.String(), Kind: "NodePool", Name: n.Pool.Name, UID: n.Pool.UID, BlockOwnerDeletion: new(true),
			}},
		},
	}
	set := maps.Clone(n.requirements)
	set.Add(corev1.LabelInstanceTypeStable, requirements.New(corev1.NodeSelectorOpIn, n.Types...))
	if len(set.ToAPI()) > mostRequirements {
		maps.DeleteFunc(set, func(key string, _ requirements.Requirement) bool {
			return lo.HasKey(claim.Labels, key) && key != corev1.LabelTopologyZone && key != v1.LabelCapacityType && key != corev1.LabelInstanceTypeStable
		})
	}
	claim.Spec.NodeClaimTemplateSpec = template.Spec
	claim.Spec.Requirements, claim.Spec.Resources.Requests = set.ToAPI(), n.leastRequested.List()
	return claim
}

// Choices lists the offerings in stock that satisfy a claim, best first.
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
	slices.SortStableFunc(choices, func(a, b cloudprovider.Choice) int {
		return cmp.Or(
			cmp.Compare(capacityOrder(a.Offering.CapacityType), capacityOrder(b.Offering.CapacityType)),
			cmp.Compare(unpaid(a), unpaid(b)),
			cmp.Compare(cost.Quote{Type: a.Type, Offering: &a.Offering}.Rank(), cost.Quote{Type: b.Type, Offering: &b.Offering}.Rank()),
			cmp.Compare(strays(a), strays(b)))
	})
	return choices
}

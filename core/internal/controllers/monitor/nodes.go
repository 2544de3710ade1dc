package monitor

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

var resourceLabel = []string{"resource_type"}

func resourceType(name corev1.ResourceName) string {
	return strings.ReplaceAll(strings.ToLower(string(name)), "-", "_")
}

// units turns an amount into cores, bytes or pieces.
func units(name corev1.ResourceName, amount int64) float64 {
	if name == corev1.ResourceCPU {
		return float64(amount) / 1000
	}
	return float64(amount)
}

// unopened reports whether a new node would stay closed to pods if the controller stopped now. One
// that is yet to register counts, since a whole hold can pass between two scrapes.
func unopened(node *model.Node) bool {
	if node.Claim == nil || node.Deleting || !node.Launched {
		return false
	}
	return node.Held || !node.Initialized && (node.Object == nil || node.Object.Labels[v1.LabelRegistered] != "true")
}

func putNodes(p *page, snap *model.Snapshot) {
	keys := wellKnownKeys(snap)
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = labelName(path.Base(key))
	}
	requested, allocatable := model.Resources{}, model.Resources{}
	for _, node := range snap.Nodes {
		object := node.Object
		if object == nil {
			continue
		}
		values := make([]string, len(keys))
		for i, key := range keys {
			values[i] = object.Labels[key]
		}
		base := p.with(p.with(nil, metrics.NodeAge.Labels, node.Name, string(object.Status.Phase), strconv.FormatBool(node.Claim != nil)), names, values...)
		p.add(metrics.NodeAge, snap.Now.Sub(object.CreationTimestamp.Time).Seconds(), base)

		sets := map[corev1.ResourceName]labels{}
		for family, amounts := range resourcesOf(node) {
			for name, amount := range amounts {
				if sets[name] == nil {
					sets[name] = p.with(base, resourceLabel, resourceType(name))
				}
				p.add(family, units(name, amount), sets[name])
			}
		}
		requested.Add(node.Requested, 1)
		allocatable.Add(model.ResourcesOf(object.Status.Allocatable), 1)
	}
	for name, amount := range allocatable {
		if amount > 0 {
			p.put(metrics.Utilization, 100*float64(requested[name])/float64(amount), resourceType(name))
		}
	}
}

// wellKnownKeys returns the well-known keys that some node has. Of two that would give a label
// the same name, the first in order is kept.
func wellKnownKeys(snap *model.Snapshot) []string {
	seen := map[string]bool{}
	for _, node := range snap.Nodes {
		for key := range node.Labels {
			seen[key] = true
		}
	}
	taken := map[string]bool{"node_name": true, "phase": true, "managed": true, "resource_type": true}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(seen)), func(key string) bool {
		name := labelName(path.Base(key))
		if taken[name] || !snap.Labels.IsWellKnown(key) || snap.Labels.Canonical(key) != key {
			return true
		}
		taken[name] = true
		return false
	})
}

func resourcesOf(node *model.Node) map[*metrics.Family]model.Resources {
	allocatable, overhead := model.ResourcesOf(node.Object.Status.Allocatable), model.ResourcesOf(node.Object.Status.Capacity)
	for name := range overhead {
		overhead[name] -= allocatable[name]
	}
	limits, daemonRequests, daemonLimits := model.Resources{}, model.Resources{}, model.Resources{}
	for _, pod := range node.Pods {
		own := model.ResourcesOf(resourcehelper.PodLimits(pod.Object, resourcehelper.PodResourcesOptions{}))
		own[corev1.ResourcePods] = 1
		limits.Add(own, 1)
		if pod.Daemon() {
			daemonRequests.Add(pod.Group.Requests, 1)
			daemonLimits.Add(own, 1)
		}
	}
	return map[*metrics.Family]model.Resources{
		metrics.NodeAllocatable: allocatable, metrics.NodeOverhead: overhead,
		metrics.PodRequests: node.Requested, metrics.PodLimits: limits,
		metrics.DaemonRequests: daemonRequests, metrics.DaemonLimits: daemonLimits,
	}
}

// putCatalogs merges the pools' catalogues: an offering has its lowest price, and is in stock if it is for any.
func putCatalogs(p *page, snap *model.Snapshot) {
	type place struct{ instanceType, capacityType, zone string }
	type availability struct {
		price   float64
		inStock bool
	}
	catalogs, sized, offerings := map[*cloudprovider.Catalog]bool{nil: true}, map[string]bool{}, map[place]availability{}
	for _, pool := range snap.Pools {
		if catalogs[pool.Catalog] {
			continue
		}
		catalogs[pool.Catalog] = true
		for _, t := range pool.Catalog.InstanceTypes {
			if !sized[t.Name] {
				sized[t.Name] = true
				p.put(metrics.TypeCPU, t.Capacity.Cpu().AsApproximateFloat64(), t.Name)
				p.put(metrics.TypeMemory, t.Capacity.Memory().AsApproximateFloat64(), t.Name)
			}
			for _, o := range t.Offerings {
				at, merged := place{t.Name, o.CapacityType, o.Zone}, availability{o.Price, !o.Unavailable && (o.Allotment == nil || o.Allotment.Left > 0)}
				if other, found := offerings[at]; found {
					merged = availability{min(merged.price, other.price), merged.inStock || other.inStock}
				}
				offerings[at] = merged
			}
		}
	}
	for at, offering := range offerings {
		set := p.with(nil, metrics.OfferingPrice.Labels, at.instanceType, at.capacityType, at.zone)
		p.add(metrics.OfferingPrice, offering.price, set)
		p.add(metrics.OfferingAvailable, oneIf(offering.inStock), set)
	}
}

package fit

import (
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelper "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

type attachment struct {
	PVC    types.NamespacedName
	driver string
	// shared is set when other pods use the PVC, so that a node may have it attached already.
	shared bool
}

// attachPrefix turns a CSI driver's attachment slots into a resource. No real name has a space.
const attachPrefix = "volumes of "

func attachResource(driver string) corev1.ResourceName {
	return corev1.ResourceName(attachPrefix + driver)
}

// DriverOf returns the CSI driver whose attachments the dimension counts, if it counts any.
func DriverOf(name corev1.ResourceName) (string, bool) {
	return strings.CutPrefix(string(name), attachPrefix)
}

// driver returns the CSI driver that attaches the PVC's volume, or "".
func (s *storage) driver(key types.NamespacedName) string {
	pvc := s.snap.VolumeClaims[key]
	if pvc == nil {
		return ""
	}
	translator, plugin := csitranslation.New(), ""
	if volume := s.snap.Volumes[pvc.Spec.VolumeName]; volume != nil {
		if volume.Spec.CSI != nil {
			return volume.Spec.CSI.Driver
		}
		// It fails for volumes that no driver attaches, such as NFS.
		plugin, _ = translator.GetInTreePluginNameFromSpec(volume, nil)
	} else if class := s.snap.StorageClasses[volumehelper.GetPersistentVolumeClaimClass(pvc)]; class != nil {
		plugin = class.Provisioner
	}
	if driver, err := translator.GetCSINameFromInTreeName(plugin); err == nil {
		return driver
	}
	return plugin
}

// attached returns the node's PVCs, with the driver of each.
func (s *storage) attached(node *model.Node) map[types.NamespacedName]string {
	pvcs := map[types.NamespacedName]string{}
	for _, pod := range node.Pods {
		for _, name := range pod.VolumeClaims {
			pvcs[PVCKey(pod, name)] = s.driver(PVCKey(pod, name))
		}
	}
	return pvcs
}

// HasAttached reports whether the node has the volume of a PVC that several pods use.
func (s *State) HasAttached(i int, pvc types.NamespacedName) bool {
	return s.attached[nodePVC{i, pvc}]
}

// reportedLimit returns how many volumes the node says that the driver can attach.
func reportedLimit(node *model.Node, driver string) (limit int64, reported bool) {
	if node.CSINode == nil {
		return 0, false
	}
	for _, d := range node.CSINode.Spec.Drivers {
		if d.Name == driver {
			if d.Allocatable == nil || d.Allocatable.Count == nil {
				return model.MaxAmount, true
			}
			return int64(*d.Allocatable.Count), true
		}
	}
	return 0, false
}

// expectedLimits says how many volumes the driver will attach to a node of each type: the
// least that the catalogues or any running node of that type give.
func (s *storage) expectedLimits(driver string) func(instanceType string) int64 {
	limits := map[string]int64{}
	lower := func(instanceType string, limit int64) {
		limits[instanceType] = min(lo.ValueOr(limits, instanceType, model.MaxAmount), limit)
	}
	for _, p := range s.snap.Pools {
		for _, typ := range lo.FromPtr(p.Catalog).InstanceTypes {
			if limit, ok := typ.VolumeLimits[driver]; ok {
				lower(typ.Name, int64(limit))
			}
		}
	}
	for _, node := range s.snap.Nodes {
		if limit, ok := reportedLimit(node, driver); ok {
			lower(node.Labels[corev1.LabelInstanceTypeStable], limit)
		}
	}
	return func(instanceType string) int64 { return lo.ValueOr(limits, instanceType, model.MaxAmount) }
}

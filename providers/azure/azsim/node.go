package azsim

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

const priorityLabel = "kubernetes.azure.com/scalesetpriority"

var (
	taintPattern  = regexp.MustCompile(`^([^=:]+)=([^:]*):(NoSchedule|PreferNoSchedule|NoExecute)$`)
	reservedLabel = regexp.MustCompile(`^(agentpool|storageprofile|storagetier|accelerator|([^/]*\.)?(kubernetes\.azure\.com|kubernetes\.io|k8s\.io)/.*)$`)
)

func vmID(subscription, group, name string) string {
	return fmt.Sprintf("/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Compute/virtualMachines/%s", subscription, group, name)
}

// nodeOf returns the node that a machine would register, or why AKS refuses its body.
func (a *Azure) nodeOf(name, subscription string, body armaks.Machine) (*corev1.Node, *Error) {
	kubernetes, spot := lo.FromPtr(body.Properties.Kubernetes), body.Properties.Priority != nil
	size, sold := lo.Find(allSizes, func(s sizes.Size) bool { return s.Name == lo.FromPtr(body.Properties.Hardware.VMSize) })
	if !sold {
		return nil, &Error{"VMSizeNotSupported", "The VM size is not supported."}
	}
	node := &corev1.Node{}
	node.Name = "aks-" + Pool + "-" + name + "-12345678-vm1"
	node.Spec.ProviderID = "azure://" + vmID(subscription, strings.ToLower(NodeResourceGroup), node.Name)
	node.Labels = lo.OmitByValues(map[string]string{
		corev1.LabelInstanceTypeStable: size.Name, corev1.LabelArchStable: size.Arch, corev1.LabelOSStable: "linux", corev1.LabelTopologyRegion: Region,
		corev1.LabelTopologyZone: sizes.Zone(Region, lo.FromPtr(lo.FirstOrEmpty(body.Zones))), "agentpool": Pool, priorityLabel: lo.Ternary(spot, "spot", ""),
	}, []string{""})
	for key, value := range kubernetes.NodeLabels {
		if reservedLabel.MatchString(key) {
			return nil, &Error{"InvalidNodeLabelKey", "The label " + key + " is reserved."}
		}
		node.Labels[key] = *value
	}
	for _, text := range kubernetes.NodeInitializationTaints {
		parts := taintPattern.FindStringSubmatch(*text)
		if parts == nil {
			return nil, &Error{"InvalidNodeTaint", "The taint " + *text + " is invalid."}
		}
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: parts[1], Value: parts[2], Effect: corev1.TaintEffect(parts[3])})
	}
	if spot && a.settings.TaintsSpot {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: priorityLabel, Value: "spot", Effect: corev1.TaintEffectNoSchedule})
	}

	// A real kernel sees about 96% of the memory.
	pods, nominal := int64(cmp.Or(lo.FromPtr(kubernetes.MaxPods), 250)), int64(size.MemoryGiB*1024)
	resources := func(millicores, mebibytes int64) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU: *resource.NewMilliQuantity(1000*size.CPUs-millicores, resource.DecimalSI), corev1.ResourcePods: *resource.NewQuantity(pods, resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity((nominal*96/100-mebibytes)<<20, resource.BinarySI),
			corev1.ResourceEphemeralStorage: *resource.NewScaledQuantity(int64(lo.FromPtrOr(lo.FromPtr(body.Properties.OperatingSystem).OSDiskSizeGB, 128)), resource.Giga),
		}
	}
	node.Status.Capacity, node.Status.Allocatable = resources(0, 0), resources(lo.Ternary(size.CPUs < 4, 100, 100+10*size.CPUs), min(20*pods+50, nominal/4)+100)
	return node, nil
}

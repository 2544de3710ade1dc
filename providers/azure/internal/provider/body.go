package provider

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

// bodyFor states the machine of a choice.
func (p *provider) bodyFor(name string, claim *v1.NodeClaim, class *v1beta1.AKSNodeClassSpec, choice cloudprovider.Choice) armaks.Machine {
	w, typ := p.world.Load(), choice.Type
	// AKS enforces nodeTaints, so those could never be removed.
	taints := slices.Concat(claim.Spec.Taints, claim.Spec.StartupTaints, []corev1.Taint{{Key: v1.TaintKeyUnregistered, Effect: corev1.TaintEffectNoExecute}})
	if choice.Offering.CapacityType == v1.CapacityTypeSpot {
		// AKS may add this one itself, and a node that has a taint twice is invalid. If AKS does not, core adds it as the node registers.
		taints = slices.DeleteFunc(taints, isSpotTaint)
	}
	body := armaks.Machine{Properties: &armaks.MachineProperties{
		Mode:     new(armaks.AgentPoolModeUser),
		Priority: new(lo.Ternary(choice.Offering.CapacityType == v1.CapacityTypeSpot, armaks.ScaleSetPrioritySpot, armaks.ScaleSetPriorityRegular)),
		Hardware: &armaks.MachineHardwareProfile{VMSize: &typ.Name},
		OperatingSystem: &armaks.MachineOSProfile{
			OSType: new(armaks.OSTypeLinux), OSSKU: new(osSKU(class, w.Version)), OSDiskSizeGB: new(sizes.DiskGB(class)), EnableFIPS: new(class.FIPSMode == "FIPS"),
			OSDiskType: new(lo.Ternary(typ.DiskPrice == 0, armaks.OSDiskTypeEphemeral, armaks.OSDiskTypeManaged)),
		},
		Kubernetes: &armaks.MachineKubernetesProfile{
			OrchestratorVersion: &w.Version, MaxPods: new(int32(typ.Capacity.Pods().Value())), KubeletConfig: kubeletConfig(class.Kubelet),
			NodeLabels:               pointers(lo.PickBy(lo.Assign(claim.Labels, typ.NodeLabels(&choice.Offering)), func(key, _ string) bool { return kubeletMaySet(key) })),
			NodeInitializationTaints: lo.Map(taints, func(t corev1.Taint, _ int) *string { return new(t.Key + "=" + t.Value + ":" + string(t.Effect)) }),
			ArtifactStreamingProfile: lo.Ternary(class.ArtifactStreaming.Enabled, &armaks.AgentPoolArtifactStreamingProfile{Enabled: new(true)}, nil),
		},
		Security: &armaks.MachineSecurityProfile{
			SSHAccess: new(armaks.AgentPoolSSHAccessLocalUser), EnableEncryptionAtHost: &class.Security.EncryptionAtHost,
			EnableVTPM: &class.Security.TrustedLaunch.VTPM, EnableSecureBoot: &class.Security.TrustedLaunch.SecureBoot,
		},
		Tags: pointers(mergeTags(p.options.tags, class.Tags, map[string]string{
			tagCluster: p.client.Cluster, tagPool: claim.Labels[v1.LabelNodePool], tagClaim: claim.Name, tagBilling: "linux", tagLaunch: name,
		})),
	}}
	if number, zonal := strings.CutPrefix(choice.Offering.Zone, w.Market.Region+"-"); zonal {
		body.Zones = []*string{&number}
	}
	if subnet := cmp.Or(class.VNETSubnetID, p.options.subnet); subnet != "" {
		body.Properties.Network = &armaks.MachineNetworkProperties{VnetSubnetID: &subnet}
	}
	if typ.Labels[v1beta1.LabelGPUManufacturer] != "" {
		body.Properties.Hardware.GpuProfile = &armaks.GPUProfile{Driver: new(lo.Ternary(class.GPU.Mode == "None", armaks.GPUDriverNone, armaks.GPUDriverInstall))}
	}
	return body
}

func pointers(values map[string]string) map[string]*string {
	return lo.MapValues(values, func(value, _ string) *string { return &value })
}

// mergeTags lets a later map's key replace an earlier one's in any case, as Azure would take them for one.
func mergeTags(all ...map[string]string) map[string]string {
	byKey := map[string]lo.Entry[string, string]{}
	for _, tags := range all {
		for _, key := range slices.Sorted(maps.Keys(tags)) {
			legal := strings.ReplaceAll(key, "/", "_")
			byKey[strings.ToLower(legal)] = lo.Entry[string, string]{Key: legal, Value: tags[key]}
		}
	}
	return lo.FromEntries(lo.Values(byKey))
}

// kubeletMaySet is false for the labels that AKS or the kubelet sets itself, and those that a kubelet may not. Core adds them as the node registers.
func kubeletMaySet(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	closed := lo.SomeBy([]string{"kubernetes.io", "k8s.io", v1beta1.AKSDomain}, func(own string) bool { return strings.HasSuffix("."+domain, "."+own) })
	return !closed && !slices.Contains([]string{"agentpool", "storageprofile", "storagetier", "accelerator", v1beta1.LabelDiskZone}, key)
}

func osSKU(class *v1beta1.AKSNodeClassSpec, kubernetes string) armaks.OSSKU {
	family := armaks.OSSKU(cmp.Or(class.ImageFamily, "Ubuntu"))
	if family != armaks.OSSKUUbuntu || class.FIPSMode == "FIPS" {
		return family
	}
	return lo.Ternary(older(kubernetes, "1.34"), armaks.OSSKUUbuntu2204, armaks.OSSKUUbuntu2404)
}

// older is false if either version cannot be read.
func older(a, b string) bool {
	first, errA := version.ParseGeneric(a)
	second, errB := version.ParseGeneric(b)
	return errA == nil && errB == nil && first.LessThan(second)
}

func kubeletConfig(k *v1beta1.Kubelet) *armaks.KubeletConfig {
	if k == nil {
		return nil
	}
	config := &armaks.KubeletConfig{
		CPUManagerPolicy: k.CPUManagerPolicy, CPUCfsQuota: k.CPUCFSQuota, CPUCfsQuotaPeriod: k.CPUCFSQuotaPeriod, TopologyManagerPolicy: k.TopologyManagerPolicy,
		ImageGcHighThreshold: k.ImageGCHighThresholdPercent, ImageGcLowThreshold: k.ImageGCLowThresholdPercent, AllowedUnsafeSysctls: lo.ToSlicePtr(k.AllowedUnsafeSysctls),
		ContainerLogMaxFiles: k.ContainerLogMaxFiles, PodMaxPids: k.PodPidsLimit, FailSwapOn: k.FailSwapOn,
	}
	if size, err := resource.ParseQuantity(lo.FromPtr(k.ContainerLogMaxSize)); err == nil {
		config.ContainerLogMaxSizeMB = new(int32(max(size.Value()>>20, 1)))
	}
	return config
}

package instancetype

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/amount"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/ec2data"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/userdata"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
	// gravitonReservedMiB is memory that arm64 types keep from the operating system.
	gravitonReservedMiB = 64
)

// Settings are the controller's flags that size every node.
type Settings struct {
	// MemoryOverhead is the fraction of a type's memory that its kubelet does not see.
	MemoryOverhead float64
	// ReservedENIs is how many network interfaces hold no pods.
	ReservedENIs int
	// OmitNVIDIADevices and OmitEFADevices leave those out of each type's Devices.
	OmitNVIDIADevices, OmitEFADevices bool
}

// DefaultSettings are the flags' defaults.
var DefaultSettings = Settings{MemoryOverhead: 0.075}

// sizer works out the resources of any type under one class.
type sizer struct {
	Settings
	spec    *awsv1.EC2NodeClassSpec
	family  family.Family
	kubelet awsv1.KubeletConfiguration

	dataDiskBytes                int64
	kubeReserved, systemReserved corev1.ResourceList
	memoryFloor, storageFloor    threshold
}

// Validate names a kubelet setting by which no node can be sized.
func Validate(spec *awsv1.EC2NodeClassSpec) error {
	_, err := newSizer(spec, DefaultSettings)
	return err
}

func newSizer(spec *awsv1.EC2NodeClassSpec, settings Settings) (*sizer, error) {
	s := &sizer{Settings: settings, spec: spec, family: family.Of(spec), kubelet: userdata.Kubelet(spec), dataDiskBytes: family.DataDiskBytes(spec)}
	if n := lo.FromPtr(s.kubelet.MaxPods); n < 0 {
		return nil, fmt.Errorf("spec.kubelet.maxPods: %d must not be negative", n)
	}
	var err error
	if s.kubeReserved, err = parseReservations(s.kubelet.KubeReserved); err != nil {
		return nil, fmt.Errorf("spec.kubelet.kubeReserved.%w", err)
	}
	if s.systemReserved, err = parseReservations(s.kubelet.SystemReserved); err != nil {
		return nil, fmt.Errorf("spec.kubelet.systemReserved.%w", err)
	}
	if s.memoryFloor, err = parseThreshold(cmp.Or(s.kubelet.EvictionHard["memory.available"], "100Mi")); err != nil {
		return nil, fmt.Errorf("spec.kubelet.evictionHard[memory.available]: %w", err)
	}
	if s.storageFloor, err = parseThreshold(cmp.Or(s.kubelet.EvictionHard["nodefs.available"], "10%")); err != nil {
		return nil, fmt.Errorf("spec.kubelet.evictionHard[nodefs.available]: %w", err)
	}
	return s, nil
}

func (s *sizer) capacity(t *ec2data.Type) corev1.ResourceList {
	memory := int64(t.MemoryMiB)
	if t.Architecture == "arm64" {
		memory -= gravitonReservedMiB
	}
	memory -= int64(math.Ceil(float64(memory) * s.MemoryOverhead))
	storage := s.dataDiskBytes
	if s.spec.InstanceStorePolicy == awsv1.InstanceStorePolicyRAID0 && t.LocalDiskGB > 0 {
		storage = int64(t.LocalDiskGB) * 1e9
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              count(t.VCPUs),
		corev1.ResourceMemory:           size(memory * mebibyte),
		corev1.ResourceEphemeralStorage: size(storage),
		corev1.ResourcePods:             count(s.pods(t)),
	}
	add := func(name corev1.ResourceName, n int) {
		if name != "" && n > 0 {
			capacity[name] = count(n)
		}
	}
	add(gpuResources[t.GPUManufacturer], t.GPUs)
	if t.NeuronCores > 0 {
		add(awsv1.ResourceNeuron, t.Accelerators)
		add(awsv1.ResourceNeuronCore, t.Accelerators*t.NeuronCores)
	}
	add(awsv1.ResourceEFA, efas(t, s.spec))
	add(awsv1.ResourcePodENI, t.PodENIs)
	if s.family.WindowsBuild != "" {
		add(awsv1.ResourcePrivateIPv4Address, t.IPv4PerInterface-1)
	}
	return capacity
}

var gpuResources = map[string]corev1.ResourceName{
	"NVIDIA": awsv1.ResourceNVIDIAGPU, "AMD": awsv1.ResourceAMDGPU, "Habana": awsv1.ResourceHabanaGaudi,
}

// efas is how many EFAs a node can have: those among the class's interfaces if it lists any, or else all of the type's.
func efas(t *ec2data.Type, spec *awsv1.EC2NodeClassSpec) int {
	if len(spec.NetworkInterfaces) > 0 {
		return lo.CountBy(spec.NetworkInterfaces, isEFAOnly)
	}
	return t.EFAs
}

func isEFAOnly(n awsv1.NetworkInterface) bool { return n.InterfaceType == awsv1.InterfaceTypeEFAOnly }

func (s *sizer) pods(t *ec2data.Type) int {
	pods := cmp.Or(s.family.DefaultPods, s.interfacePods(t, s.ReservedENIs))
	if s.kubelet.MaxPods != nil {
		pods = int(*s.kubelet.MaxPods)
	}
	if perCore := int(lo.FromPtr(s.kubelet.PodsPerCore)); perCore > 0 && !s.family.IgnoresPodsPerCore {
		pods = min(pods, perCore*t.VCPUs)
	}
	return pods
}

// interfacePods is how many pods the VPC CNI has addresses for. Each interface keeps one
// address for itself, and two pods use the host's network.
func (s *sizer) interfacePods(t *ec2data.Type, reserved int) int {
	efaOnly := lo.CountBy(s.spec.NetworkInterfaces, func(n awsv1.NetworkInterface) bool { return isEFAOnly(n) && n.NetworkCardIndex == 0 })
	usable := t.Interfaces(t.DefaultCard) - reserved - efaOnly
	if usable <= 0 {
		return 0
	}
	return usable*(t.IPv4PerInterface-1) + 2
}

// allocatable names, as exceeded, a resource of which the kubelet would keep more than there is.
func (s *sizer) allocatable(t *ec2data.Type, capacity corev1.ResourceList) (allocatable corev1.ResourceList, exceeded corev1.ResourceName) {
	pods := lo.Ternary(s.family.ReservesByInterfaces, s.interfacePods(t, 0), s.pods(t))
	allocatable = capacity.DeepCopy()
	deduct := func(name corev1.ResourceName, kubeDefault resource.Quantity, floor threshold) {
		left := allocatable[name]
		left.Sub(size(floor.bytesOf(left.Value())))
		left.Sub(lo.ValueOr(s.kubeReserved, name, kubeDefault))
		left.Sub(s.systemReserved[name])
		allocatable[name] = left
		if left.Sign() < 0 {
			exceeded = name
		}
	}
	deduct(corev1.ResourceCPU, *resource.NewMilliQuantity(reservedMillicores(int64(t.VCPUs)), resource.DecimalSI), threshold{})
	deduct(corev1.ResourceMemory, size(int64(11*pods+255)*mebibyte), s.memoryFloor)
	deduct(corev1.ResourceEphemeralStorage, size(gibibyte), s.storageFloor)
	return allocatable, exceeded
}

// reservedMillicores is 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
func reservedMillicores(cores int64) int64 {
	tier := func(from, to int64) int64 { return max(min(cores, to)-from, 0) }
	return 60*tier(0, 1) + 10*tier(1, 2) + 5*tier(2, 4) + 5*tier(4, cores)/2
}

func count(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func size(bytes int64) resource.Quantity { return *resource.NewQuantity(bytes, resource.BinarySI) }

func parseReservations(amounts awsv1.Reservations) (corev1.ResourceList, error) {
	list := corev1.ResourceList{}
	for name, text := range amounts {
		quantity, err := amount.Parse(string(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		list[corev1.ResourceName(name)] = quantity
	}
	return list, nil
}

// threshold is an eviction threshold: a number of bytes, or a percentage of capacity.
type threshold struct {
	bytes   int64
	percent float64
}

func parseThreshold(text awsv1.Threshold) (threshold, error) {
	if strings.HasSuffix(string(text), "%") {
		percent, err := amount.Percent(string(text))
		// The kubelet takes 100% to mean no threshold.
		return threshold{percent: lo.Ternary(percent == 100, 0, percent)}, err
	}
	quantity, err := amount.Parse(string(text))
	return threshold{bytes: quantity.Value()}, err
}

func (t threshold) bytesOf(capacity int64) int64 {
	return t.bytes + int64(math.Ceil(float64(capacity)*t.percent/100))
}

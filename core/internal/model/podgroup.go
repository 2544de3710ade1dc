package model

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	featuretypes "k8s.io/component-helpers/nodedeclaredfeatures/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

// PodGroup is all that scheduling can tell of a pod, apart from its volumes. A State keeps one
// PodGroup for all the pods that share it, so groups can be compared by pointer.
type PodGroup struct {
	// Key is a hash of the group, the same in every process.
	Key       string
	Namespace string
	Labels    map[string]string
	*Needs
	// seat is what Key would be without bindingLabels, so that a bound pod matches its pending twin.
	seat string
}

// Needs is what a pod asks of a node. Pods that differ only in labels have equal Needs.
type Needs struct {
	// Hash is the same for equal needs, in every process.
	Hash string
	// Requests include the pod's slot, and no zeros.
	Requests     Resources
	NodeSelector map[string]string
	// Affinity is never nil.
	Affinity    *corev1.Affinity
	Spreads     []corev1.TopologySpreadConstraint
	Tolerations []corev1.Toleration
	HostPorts   []corev1.ContainerPort
	Priority    int32

	// ClaimsDevices is set for a pod with ResourceClaims.
	ClaimsDevices bool
	// Unmodelled is set when more decides the pod's place than we know of, such as another
	// scheduler or an inline disk. Such a pod gets capacity, but is never seated.
	Unmodelled bool
	// Fault names a hard constraint that kube-scheduler cannot parse. No node helps such a pod.
	Fault string
}

// bindingLabels are those that the API server copies from a node to each pod that is bound to it,
// from Kubernetes 1.35. Selectors see them, so they are part of a group.
var bindingLabels = []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion}

// PodGroupOf returns the pod's group, not interned.
func PodGroupOf(pod *corev1.Pod) *PodGroup {
	group := &PodGroup{Namespace: pod.Namespace, Labels: pod.Labels, Needs: needsOf(pod)}
	names := slices.Sorted(maps.Keys(pod.Labels))
	group.Key = group.hashWith(names)
	group.seat = group.Key
	if own := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(bindingLabels, name) }); len(own) < len(pod.Labels) {
		group.seat = group.hashWith(own)
	}
	return group
}

// hashWith hashes the group with just the named labels. Forecasts store the result.
func (c *PodGroup) hashWith(labels []string) string {
	key := []byte(c.Hash + c.Namespace)
	for _, name := range labels {
		key = strconv.AppendQuote(strconv.AppendQuote(key, name), c.Labels[name])
	}
	return hash(key)
}

func needsOf(pod *corev1.Pod) *Needs {
	spec := &pod.Spec
	needs := &Needs{
		Requests:      requestsOf(pod),
		NodeSelector:  spec.NodeSelector,
		Affinity:      lo.CoalesceOrEmpty(spec.Affinity, &corev1.Affinity{}),
		Spreads:       spec.TopologySpreadConstraints,
		Tolerations:   spec.Tolerations,
		HostPorts:     hostPortsOf(spec),
		Priority:      lo.FromPtr(spec.Priority),
		ClaimsDevices: len(spec.ResourceClaims) > 0,
		Unmodelled:    unmodelled(spec),
	}
	if ownerOf(pod).Kind == kindDaemonSet {
		// A daemon pod's node affinity names its node, and would give each a group of its own.
		needs.Affinity = &corev1.Affinity{PodAntiAffinity: needs.Affinity.PodAntiAffinity}
	}
	// The generated encoder is deterministic, and fails only for a buffer that is too small.
	key := lo.Must((&corev1.PodSpec{
		NodeSelector:              needs.NodeSelector,
		Affinity:                  needs.Affinity,
		TopologySpreadConstraints: needs.Spreads,
		Tolerations:               needs.Tolerations,
		Containers:                []corev1.Container{{Ports: needs.HostPorts}},
		Priority:                  &needs.Priority,
	}).Marshal())
	for _, name := range slices.Sorted(maps.Keys(needs.Requests)) {
		key = strconv.AppendInt(strconv.AppendQuote(key, string(name)), needs.Requests[name], 10)
	}
	needs.Hash = hash(strconv.AppendBool(strconv.AppendBool(key, needs.ClaimsDevices), needs.Unmodelled))
	return needs
}

func requestsOf(pod *corev1.Pod) Resources {
	requests := ResourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: resizingAsAWhole(pod),
	}))
	maps.DeleteFunc(requests, func(_ corev1.ResourceName, amount int64) bool { return amount == 0 })
	requests[corev1.ResourcePods] = 1
	return requests
}

// resizingAsAWhole reports whether the pod's own requests, beside its containers', are being changed.
// At other times its status says nothing new, and a kubelet's rounding would part it from its twins.
func resizingAsAWhole(pod *corev1.Pod) bool {
	return resourcehelper.IsPodLevelRequestsSet(pod) && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress
	})
}

func hostPortsOf(spec *corev1.PodSpec) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	collect := func(container *corev1.Container) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				ports = append(ports, corev1.ContainerPort{
					HostPort: port.HostPort,
					HostIP:   port.HostIP,
					Protocol: lo.CoalesceOrEmpty(port.Protocol, corev1.ProtocolTCP),
				})
			}
		}
	}
	for i := range spec.InitContainers {
		if lo.FromPtr(spec.InitContainers[i].RestartPolicy) == corev1.ContainerRestartPolicyAlways {
			collect(&spec.InitContainers[i])
		}
	}
	for i := range spec.Containers {
		collect(&spec.Containers[i])
	}
	return ports
}

func unmodelled(spec *corev1.PodSpec) bool {
	if spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName || spec.SchedulingGroup != nil {
		return true
	}
	if needsDeclaredFeature(spec) || selectsByBindingLabels(spec) {
		return true
	}
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.AzureFile != nil ||
			v.Cinder != nil || v.ISCSI != nil || v.RBD != nil || v.VsphereVolume != nil || v.PortworxVolume != nil
	})
}

// needsDeclaredFeature reports whether kube-scheduler would look for a feature among those that a
// node's kubelet declares.
func needsDeclaredFeature(spec *corev1.PodSpec) bool {
	pod := &featuretypes.PodInfo{Spec: spec}
	return slices.ContainsFunc(features.AllFeatures, func(feature featuretypes.Feature) bool { return feature.InferForScheduling(pod) })
}

// selectsByBindingLabels reports whether a hard constraint selects pods by labels that they get as
// they are bound. Each binding of a pass could then change what the next one is allowed.
func selectsByBindingLabels(spec *corev1.PodSpec) bool {
	affinity := lo.FromPtr(spec.Affinity)
	terms := slices.Concat(
		lo.FromPtr(affinity.PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution,
		lo.FromPtr(affinity.PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution,
	)
	return slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool { return readsBindingLabels(term.LabelSelector) }) ||
		slices.ContainsFunc(spec.TopologySpreadConstraints, func(spread corev1.TopologySpreadConstraint) bool {
			return spread.WhenUnsatisfiable != corev1.ScheduleAnyway && readsBindingLabels(spread.LabelSelector)
		})
}

func readsBindingLabels(selector *metav1.LabelSelector) bool {
	return selector != nil && slices.ContainsFunc(bindingLabels, func(key string) bool {
		return lo.HasKey(selector.MatchLabels, key) ||
			slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return e.Key == key })
	})
}

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

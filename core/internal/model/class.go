package model

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Class is all that scheduling can tell of a pod, apart from its volumes. A State keeps one
// Class for all the pods that share it, so classes can be compared by pointer.
type Class struct {
	// Key is a hash of the class, the same in every process.
	Key       string
	Namespace string
	Labels    map[string]string
	*Needs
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

	// ClaimsDevices is set for a pod with resource claims.
	ClaimsDevices bool
	// Unmodelled is set when more decides the pod's place than we know of, such as another
	// scheduler or an inline disk. Such a pod gets capacity, but is never seated.
	Unmodelled bool
	// Fault names a hard constraint that kube-scheduler cannot parse. No node helps such a pod.
	Fault string
}

// ClassOf returns the pod's class, not interned.
func ClassOf(pod *corev1.Pod) *Class {
	needs := needsOf(pod)
	key := []byte(needs.Hash + pod.Namespace)
	for _, name := range slices.Sorted(maps.Keys(pod.Labels)) {
		key = strconv.AppendQuote(strconv.AppendQuote(key, name), pod.Labels[name])
	}
	return &Class{Key: hash(key), Namespace: pod.Namespace, Labels: pod.Labels, Needs: needs}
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
		// A daemon pod's node affinity names its node, and would give each a class of its own.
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
	requests := ResourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
	maps.DeleteFunc(requests, func(_ corev1.ResourceName, amount int64) bool { return amount == 0 })
	requests[corev1.ResourcePods] = 1
	return requests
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
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.AzureFile != nil ||
			v.Cinder != nil || v.ISCSI != nil || v.RBD != nil || v.VsphereVolume != nil || v.PortworxVolume != nil
	})
}

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

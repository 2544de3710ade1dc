package model

import (
	"encoding/json"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// AnnotationDevices, on a node, counts the extended resources that dynamic resource allocation
// serves there, as JSON such as {"nvidia.com/gpu":4}. A kubelet never lists those as allocatable.
const AnnotationDevices = "dovetail.sh/devices"

// DevicesOf returns what dynamic resource allocation serves on the node. Like kube-scheduler, it
// leaves to the device plugin a resource that the node lists as allocatable.
func DevicesOf(node *corev1.Node) Resources {
	text, noted := node.Annotations[AnnotationDevices]
	var devices Resources
	if !noted || json.Unmarshal([]byte(text), &devices) != nil {
		return nil
	}
	return lo.PickBy(devices, func(name corev1.ResourceName, count int64) bool {
		listed := node.Status.Allocatable[name]
		return count > 0 && count <= MaxAmount && listed.IsZero()
	})
}

// readDevices counts the devices as the node's own. A pod with a ResourceClaim may hold any
// number of them, so beside one none is taken to be free.
func (n *Node) readDevices() {
	n.Devices = DevicesOf(n.Object)
	for name, count := range n.Devices {
		n.Capacity[name], n.Allocatable[name] = count, count
		if slices.ContainsFunc(n.Pods, func(pod *Pod) bool { return pod.Group.ClaimsDevices && !pod.Daemon() }) {
			n.Allocatable[name] = min(count, n.Requested[name])
		}
	}
}

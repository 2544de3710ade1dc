package fit

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// The checks in this file are necessary conditions of [State.Admit], for callers that have one pod
// and one node, or that need a fact which Admit does not give. A pod that fails one does not fit.
// One that passes may still not: none of them looks at volumes, host ports or the other pods' labels.

// Copies reports how many pods of those requests fit beside what is requested already, which may be
// nil. It is kube-scheduler's NodeResourcesFit: the least, over the pod's resources, of
//
//	(allocatable - requested) / request
//
// So 4 CPUs of which 1 is requested hold two pods of 1200m.
func Copies(requests, allocatable, requested model.Resources) int {
	copies := int64(math.MaxInt32)
	for name, need := range requests {
		if need > 0 {
			copies = min(copies, (allocatable[name]-requested[name])/need)
		}
	}
	return int(max(copies, 0))
}

// HasRoom reports whether the node has the resources that the pod requests.
func HasRoom(node *model.Node, pod *model.Pod) bool {
	return Copies(pod.Group.Requests, node.Allocatable, node.Requested) > 0
}

// HasRoomOn is [HasRoom] for the DaemonSet's pod. Unlike a State, it keeps no room for other daemon pods.
func (d *Daemon) HasRoomOn(node *model.Node) bool {
	return Copies(d.Group.Requests, node.Allocatable, node.Requested) > 0
}

// HasRoomBeside reports whether node i has room for one of the group's pods, and would still
// have if reserved were taken.
func (s *State) HasRoomBeside(g *Group, i int, reserved []int64) bool {
	free := slices.Clone(s.FreeOf(i))
	vector.AddTimes(free, reserved, -1)
	return s.RoomFor(g, i, 1) > 0 && vector.Fits(g.Size, free)
}

// Matches reports whether the Node's present labels and taints suit a pod, cordons aside. For a
// DaemonSet's pod group, that is whether the DaemonSet runs a pod on it.
func Matches(node *corev1.Node, pod *model.PodGroup) bool {
	taints := lo.Reject(node.Spec.Taints, func(t corev1.Taint, _ int) bool { return t.Key == corev1.TaintNodeUnschedulable })
	_, untolerated := Untolerated(taints, pod.Tolerations, BlockingEffects)
	matches, err := nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, pod.Affinity).Match(node)
	return !untolerated && matches && err == nil
}

// StartedFor reports whether a node that has joined has come far enough to run the pod. Admit takes
// a node that is not initialized for what it will become, so this goes by the taints, resources and
// labels that it has now. Such a node may need the pod, as when an operator must lift its startup taint.
func StartedFor(node *model.Node, pod *model.Pod) bool {
	if node.Initialized {
		return true
	}
	for name := range pod.Group.Requests {
		if offered := node.Object.Status.Allocatable[name]; offered.IsZero() {
			return false
		}
	}
	return Matches(node.Object, pod.Group)
}

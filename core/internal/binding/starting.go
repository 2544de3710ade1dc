package binding

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// startedFor reports whether the node has come far enough to run the pod. The record of a node that
// is not initialized says what it will become, so this goes by the taints, resources and labels that
// it has now. Such a node may need the pod, as when an operator must lift its startup taint.
func startedFor(node *model.Node, pod *model.Pod) bool {
	if node.Initialized {
		return true
	}
	taints := slices.DeleteFunc(slices.Clone(node.Object.Spec.Taints), func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	if _, repelled := fit.Untolerated(taints, pod.Class.Tolerations, fit.BlockingEffects); repelled {
		return false
	}
	for name := range pod.Class.Requests {
		if offered := node.Object.Status.Allocatable[name]; offered.IsZero() {
			return false
		}
	}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod.Object).Match(node.Object)
	return matches && err == nil
}

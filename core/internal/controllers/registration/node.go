package registration

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

func isUnregistered(taint corev1.Taint) bool { return taint.Key == v1.TaintKeyUnregistered }

func hasUnregisteredTaint(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, isUnregistered)
}

func owned(node *corev1.Node) bool {
	return controllerutil.ContainsFinalizer(node, v1.TerminationFinalizer)
}

// adopt makes the node the NodeClaim's, and opens it to pods.
func adopt(node *corev1.Node, claim *v1.NodeClaim) {
	controllerutil.AddFinalizer(node, v1.TerminationFinalizer)
	if !slices.ContainsFunc(node.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == claim.UID }) {
		node.OwnerReferences = append(node.OwnerReferences, metav1.OwnerReference{
			APIVersion: v1.GroupVersion.String(), Kind: "NodeClaim", Name: claim.Name, UID: claim.UID, BlockOwnerDeletion: new(true),
		})
	}
	if node.Labels[v1.LabelDoNotSyncTaints] != "true" {
		for _, taint := range slices.Concat(claim.Spec.Taints, claim.Spec.StartupTaints) {
			if !model.HasTaint(node.Spec.Taints, taint) {
				node.Spec.Taints = append(node.Spec.Taints, taint)
			}
		}
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isUnregistered)
	ref := claim.Spec.NodeClassRef
	node.Labels = lo.Assign(node.Labels, claim.Labels, map[string]string{ref.LabelKey(): ref.Name, v1.LabelRegistered: "true"})
	node.Annotations = lo.Assign(node.Annotations,
		lo.OmitByKeys(claim.Annotations, []string{
			model.AnnotationForecast, model.AnnotationLaunch, model.AnnotationPurchase, move.Annotation, lifecycle.AnnotationInherited, v1.AnnotationUnreadable, corev1.LastAppliedConfigAnnotation,
		}))
}

// Complete reports whether the node is initialized, or lacks nothing to be.
func Complete(node *corev1.Node, claim *v1.NodeClaim) bool {
	reason, _ := awaited(node, claim)
	return reason == "" || node.Labels[v1.LabelInitialized] == "true"
}

// awaited says what the node lacks to be initialized, as a condition's reason and message.
// Both are empty if it lacks nothing.
func awaited(node *corev1.Node, claim *v1.NodeClaim) (reason, message string) {
	if !model.NodeReady(node) {
		return "NodeNotReady", "the node is not Ready"
	}
	for _, taint := range node.Spec.Taints {
		if model.HasTaint(claim.Spec.StartupTaints, taint) {
			return "StartupTaintsExist", fmt.Sprintf("startup taint %s is still on the node", taint.ToString())
		}
	}
	if taint, found := lo.Find(node.Spec.Taints, model.IsTransientTaint); found {
		return "KnownEphemeralTaintsExist", fmt.Sprintf("taint %s is still on the node", taint.ToString())
	}
	devices := model.DevicesOf(node)
	for _, name := range slices.Sorted(maps.Keys(claim.Spec.Resources.Requests)) {
		if requested, offered := claim.Spec.Resources.Requests[name], node.Status.Allocatable[name]; !requested.IsZero() && offered.IsZero() && devices[name] == 0 {
			return "ResourceNotRegistered", fmt.Sprintf("the node offers no %s yet", name)
		}
	}
	if drivers := model.AwaitedDrivers(node, claim); len(drivers) > 0 {
		return model.ReasonAwaitsDrivers, fmt.Sprintf("driver %s has published no devices on the node yet", drivers[0])
	}
	return "", ""
}

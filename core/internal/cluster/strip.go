package cluster

import (
	"bytes"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Strip drops, in place, the bulk that nothing here reads. A stripped object can be patched,
// but an update would erase what was dropped.
func Strip(object client.Object) {
	managers := object.GetManagedFields()
	object.SetManagedFields(nil)
	switch o := object.(type) {
	case *corev1.Node:
		o.Status.Images = nil
		o.ManagedFields = cordonOwners(managers)
	case *corev1.Pod:
		delete(o.Annotations, corev1.LastAppliedConfigAnnotation)
		stripPodSpec(&o.Spec)
	case *appsv1.DaemonSet:
		delete(o.Annotations, corev1.LastAppliedConfigAnnotation)
		stripPodSpec(&o.Spec.Template.Spec)
	case *appsv1.Deployment:
		delete(o.Annotations, corev1.LastAppliedConfigAnnotation)
		o.Spec.Template, o.Status = corev1.PodTemplateSpec{}, appsv1.DeploymentStatus{}
	case *appsv1.ReplicaSet:
		o.Annotations, o.Spec.Template = nil, corev1.PodTemplateSpec{}
	case *appsv1.StatefulSet:
		o.Annotations, o.Spec.Template, o.Spec.VolumeClaimTemplates = nil, corev1.PodTemplateSpec{}, nil
	}
}

func stripPodSpec(spec *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		}
	}
	spec.EphemeralContainers = nil
	spec.Volumes = slices.Clone(slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil || v.Secret != nil || v.ConfigMap != nil || v.DownwardAPI != nil || v.EmptyDir != nil
	}))
}

// cordonOwners keeps just the names of those who have set spec.unschedulable.
func cordonOwners(managers []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	var owners []metav1.ManagedFieldsEntry
	for _, entry := range managers {
		if entry.FieldsV1 == nil || bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`)) {
			owners = append(owners, metav1.ManagedFieldsEntry{Manager: entry.Manager})
		}
	}
	return owners
}

// CordonedByOthers reports whether the API server credits anyone but us with the cordon of
// a node from the view.
func CordonedByOthers(node *corev1.Node) bool {
	return node.Spec.Unschedulable &&
		slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != FieldManager })
}

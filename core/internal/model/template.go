package model

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// PodFromTemplate returns a new pod as the API server would store it, as far as scheduling can tell.
func PodFromTemplate(namespace, name string, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: template.Labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}
	DefaultPod(&pod.Spec)
	return pod
}

// DefaultPod applies the defaults that pods get and templates do not: a limit stands in for
// an absent request, and a port on the host's network is a host port.
func DefaultPod(spec *corev1.PodSpec) {
	requested := map[corev1.ResourceName]bool{}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			container := &containers[i]
			requestLimits(&container.Resources, nil)
			for name := range container.Resources.Requests {
				requested[name] = true
			}
			for j := range container.Ports {
				if port := &container.Ports[j]; spec.HostNetwork && port.HostPort == 0 {
					port.HostPort = port.ContainerPort
				}
			}
		}
	}
	if spec.Resources != nil {
		requestLimits(spec.Resources, requested)
	}
}

func requestLimits(resources *corev1.ResourceRequirements, except map[corev1.ResourceName]bool) {
	for name, limit := range resources.Limits {
		if _, set := resources.Requests[name]; set || except[name] {
			continue
		}
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		resources.Requests[name] = limit
	}
}

// TemplateOf returns the object's pod template, and its replicas or parallelism. Each is nil if it has none.
func TemplateOf(object runtime.Object) (template *corev1.PodTemplateSpec, replicas *int32) {
	switch o := object.(type) {
	case *corev1.PodTemplate:
		return &o.Template, nil
	case *appsv1.DaemonSet:
		return &o.Spec.Template, nil
	case *appsv1.Deployment:
		return &o.Spec.Template, o.Spec.Replicas
	case *appsv1.ReplicaSet:
		return &o.Spec.Template, o.Spec.Replicas
	case *appsv1.StatefulSet:
		return &o.Spec.Template, o.Spec.Replicas
	case *corev1.ReplicationController:
		return o.Spec.Template, o.Spec.Replicas
	case *batchv1.Job:
		return &o.Spec.Template, o.Spec.Parallelism
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template, o.Spec.JobTemplate.Spec.Parallelism
	}
	return nil, nil
}

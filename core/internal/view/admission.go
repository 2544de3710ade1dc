package view

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// admission does to objects that have not met an API server what its built-in plugins would.
// An object with a UID has met one.
type admission struct {
	// priorities has the default class under "".
	priorities     map[string]int32
	runtimeClasses map[string]*nodev1.RuntimeClass
	limitRanges    map[string][]*corev1.LimitRange
	storageClasses map[string]bool
	defaultStorage *storagev1.StorageClass
	claims         map[types.NamespacedName]bool
}

func newAdmission(objects []runtime.Object) *admission {
	a := &admission{
		priorities:     map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000},
		runtimeClasses: map[string]*nodev1.RuntimeClass{}, limitRanges: map[string][]*corev1.LimitRange{},
		storageClasses: map[string]bool{}, claims: map[types.NamespacedName]bool{},
	}
	for _, object := range objects {
		switch o := object.(type) {
		case *schedulingv1.PriorityClass:
			a.priorities[o.Name] = o.Value
			if o.GlobalDefault {
				a.priorities[""] = min(o.Value, lo.ValueOr(a.priorities, "", o.Value))
			}
		case *nodev1.RuntimeClass:
			a.runtimeClasses[o.Name] = o
		case *corev1.LimitRange:
			a.limitRanges[o.Namespace] = append(a.limitRanges[o.Namespace], o)
			slices.SortFunc(a.limitRanges[o.Namespace], func(x, y *corev1.LimitRange) int { return compareNames(x, y) })
		case *storagev1.StorageClass:
			a.storageClasses[o.Name] = true
			if o.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" && (a.defaultStorage == nil || newer(o, a.defaultStorage)) {
				a.defaultStorage = o
			}
		case *corev1.PersistentVolumeClaim:
			a.claims[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}] = true
		}
	}
	return a
}

func newer(a, b metav1.Object) bool {
	if x, y := a.GetCreationTimestamp(), b.GetCreationTimestamp(); !x.Equal(&y) {
		return y.Before(&x)
	}
	return compareNames(a, b) < 0
}

func compareNames(a, b metav1.Object) int {
	return slices.Compare([]string{a.GetNamespace(), a.GetName()}, []string{b.GetNamespace(), b.GetName()})
}

func (a *admission) existingPod(pod *corev1.Pod) *corev1.Pod {
	if pod.UID != "" {
		return pod
	}
	pod = pod.DeepCopy()
	model.DefaultPod(&pod.Spec)
	a.admit(pod)
	return pod
}

func (a *admission) newPod(namespace, name string, template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := model.PodFromTemplate(namespace, name, template)
	a.admit(pod)
	return pod
}

func (a *admission) admit(pod *corev1.Pod) {
	spec := &pod.Spec
	if priority, known := a.priorities[spec.PriorityClassName]; known && spec.Priority == nil {
		spec.Priority = &priority
	}
	if class := a.runtimeClasses[lo.FromPtr(spec.RuntimeClassName)]; class != nil {
		if class.Overhead != nil && spec.Overhead == nil {
			spec.Overhead = class.Overhead.PodFixed
		}
		if class.Scheduling != nil {
			spec.NodeSelector = lo.Assign(class.Scheduling.NodeSelector, spec.NodeSelector)
			spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
		}
	}
	for _, limitRange := range a.limitRanges[pod.Namespace] {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer {
				continue
			}
			// Each of these is the default of the next.
			defaults := lo.Assign(item.Min, item.Max, item.Default, item.DefaultRequest)
			for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
				for i := range containers {
					requests := maps.Clone(defaults)
					maps.Copy(requests, containers[i].Resources.Requests)
					containers[i].Resources.Requests = requests
				}
			}
		}
	}
}

// claim gives a claim the default StorageClass, and binds one that names its volume and has no status yet.
func (a *admission) claim(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	if claim.UID != "" {
		return claim
	}
	claim = claim.DeepCopy()
	if claim.Spec.VolumeName != "" && claim.Status.Phase != corev1.ClaimPending {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelper.AnnBindCompleted, "yes")
	}
	if !volumehelper.PersistentVolumeClaimHasClass(claim) && a.defaultStorage != nil {
		claim.Spec.StorageClassName = &a.defaultStorage.Name
	}
	return claim
}

package view

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// workload is any object that makes pods from a template.
type workload struct {
	metav1.Object
	kind     string
	replicas int
	template *corev1.PodTemplateSpec
	selector *metav1.LabelSelector
	// stateful is set for a StatefulSet.
	stateful *appsv1.StatefulSet
	// pods are those of the input that it controls, directly or not.
	pods []*corev1.Pod
}

func (w *workload) String() string { return w.GetNamespace() + "/" + w.GetName() }

type workloads map[model.Owner]*workload

func workloadsOf(objects []runtime.Object) workloads {
	all := workloads{}
	for _, object := range objects {
		var w *workload
		switch o := object.(type) {
		case *appsv1.Deployment:
			w = &workload{Object: o, kind: "Deployment", replicas: orOne(o.Spec.Replicas), template: &o.Spec.Template, selector: o.Spec.Selector}
		case *appsv1.ReplicaSet:
			w = &workload{Object: o, kind: "ReplicaSet", replicas: orOne(o.Spec.Replicas), template: &o.Spec.Template}
		case *appsv1.StatefulSet:
			w = &workload{Object: o, kind: "StatefulSet", replicas: orOne(o.Spec.Replicas), template: &o.Spec.Template, stateful: o}
		case *corev1.ReplicationController:
			w = &workload{Object: o, kind: "ReplicationController", replicas: orOne(o.Spec.Replicas), template: o.Spec.Template}
		case *batchv1.Job:
			w = &workload{Object: o, kind: "Job", replicas: jobPods(&o.Spec, &o.Status), template: &o.Spec.Template}
		case *batchv1.CronJob:
			job := &o.Spec.JobTemplate.Spec
			w = &workload{Object: o, kind: "CronJob", template: &job.Template}
			if !lo.FromPtr(o.Spec.Suspend) {
				w.replicas = jobPods(job, &batchv1.JobStatus{})
			}
		}
		if w != nil && w.template != nil {
			all[model.Owner{Kind: w.kind, Namespace: w.GetNamespace(), Name: w.GetName()}] = w
		}
	}
	return all
}

func orOne(count *int32) int { return int(lo.FromPtrOr(count, 1)) }

// jobPods is how many pods a job runs at once from now on.
func jobPods(spec *batchv1.JobSpec, status *batchv1.JobStatus) int {
	if lo.FromPtr(spec.Suspend) || slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	}) {
		return 0
	}
	if spec.Completions == nil {
		return orOne(spec.Parallelism)
	}
	return min(orOne(spec.Parallelism), int(*spec.Completions-status.Succeeded))
}

// controllerOf returns the object's controller if that is in the input. A pod's ReplicaSet
// need not be, since its name gives the Deployment's.
func (all workloads) controllerOf(object metav1.Object) *workload {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return nil
	}
	if w := all[model.Owner{Kind: ref.Kind, Namespace: object.GetNamespace(), Name: ref.Name}]; w != nil || ref.Kind != "ReplicaSet" {
		return w
	}
	name, _ := strings.CutSuffix(ref.Name, "-"+object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey])
	return all[model.Owner{Kind: "Deployment", Namespace: object.GetNamespace(), Name: name}]
}

// topOf returns the last of the pod's controllers that is in the input, or nil.
func (all workloads) topOf(pod *corev1.Pod) *workload {
	top := all.controllerOf(pod)
	if top != nil && all.controllerOf(top) != nil {
		return all.controllerOf(top)
	}
	return top
}

// demanding returns the workloads whose replicas are their own decision, sorted.
func (all workloads) demanding() []*workload {
	list := lo.Filter(lo.Values(all), func(w *workload, _ int) bool {
		return w.GetDeletionTimestamp() == nil && all.controllerOf(w) == nil && (w.kind != "ReplicaSet" || metav1.GetControllerOfNoCopy(w) == nil)
	})
	slices.SortFunc(list, func(a, b *workload) int {
		if c := compareNames(a, b); c != 0 {
			return c
		}
		return strings.Compare(a.kind, b.kind)
	})
	return list
}

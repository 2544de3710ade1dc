// Package podtest builds the pods of tests.
package podtest

import (
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Now is a Monday, 10:30 in UTC, told in another zone.
var Now = time.Date(2026, time.March, 2, 10, 30, 0, 0, time.UTC).In(time.FixedZone("east", 5*3600))

// Edit changes a pod that is being built.
type Edit = func(*corev1.Pod)

// Annotated adds an annotation.
func Annotated(key, value string) Edit {
	return func(p *corev1.Pod) { p.Annotations = lo.Assign(p.Annotations, map[string]string{key: value}) }
}

// Protected sets do-not-disrupt.
func Protected(value string) Edit { return Annotated(v1.AnnotationDoNotDisrupt, value) }

// Readiness sets the Ready condition, as of that long ago.
func Readiness(status corev1.ConditionStatus, ago time.Duration) Edit {
	return func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.NewTime(Now.Add(-ago))}}
	}
}

// Ready has been so for an hour.
var Ready = Readiness(corev1.ConditionTrue, time.Hour)

// OfDeployment makes it a replica of the Deployment.
func OfDeployment(name string) Edit {
	return func(p *corev1.Pod) {
		p.Labels = lo.Assign(p.Labels, map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "abc"})
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name + "-abc", Controller: new(true)}}
	}
}

// OfJob makes it a pod of the Job "report" that has run for so long.
func OfJob(age time.Duration) Edit {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "report"}}
		p.Status.StartTime = new(metav1.NewTime(Now.Add(-age)))
	}
}

// Job is the Job "report".
func Job(backoffLimit int32, rules ...batchv1.PodFailurePolicyRule) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "report"},
		Spec:       batchv1.JobSpec{BackoffLimit: &backoffLimit, PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: rules}},
	}
}

// OnePerHost keeps it from the nodes of pods with its labels.
func OnePerHost(p *corev1.Pod) {
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels}},
	}}}
}

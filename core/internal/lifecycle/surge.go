package lifecycle

import (
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// AnnotationSurge is "true" or "false" on a Deployment or its pod template, and says whether its
// only pod gets a successor before it is evicted.
const AnnotationSurge = "dovetail.sh/surge"

// SurgeObstacle says why the pod's successor must not run beside it. It may wherever
// a rollout would have both run. deployment is nil for a pod that has none, and volumeClaim
// returns nil for a PersistentVolumeClaim that does not exist.
func (p Pacing) SurgeObstacle(pod *corev1.Pod, deployment *appsv1.Deployment, volumeClaim func(types.NamespacedName) *corev1.PersistentVolumeClaim) *Reason {
	if deployment == nil {
		return &Reason{NoDeployment, "it is not a Deployment's"}
	}
	switch choice := lo.CoalesceOrEmpty(deployment.Annotations[AnnotationSurge], pod.Annotations[AnnotationSurge]); {
	case choice == "false":
		return &Reason{SurgeOff, "its Deployment has " + AnnotationSurge + `: "false"`}
	case choice != "true" && p.SurgeOnlyIfAsked:
		return &Reason{SurgeOff, "--surge-single-replicas is off"}
	}
	strategy := deployment.Spec.Strategy
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return &Reason{StrategyForbids, "its Deployment's strategy is Recreate"}
	}
	if strategy.RollingUpdate != nil && strategy.RollingUpdate.MaxSurge != nil {
		if extra, _ := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, 1, true); extra < 1 {
			return &Reason{StrategyForbids, "its Deployment's maxSurge is 0"}
		}
	}
	if key := excludesItsKindFrom(pod); key != "" {
		return &Reason{SelfAntiAffinity, "its anti-affinity allows one pod in each " + key}
	}
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if volume.AWSElasticBlockStore != nil || volume.GCEPersistentDisk != nil || volume.AzureDisk != nil || volume.Cinder != nil ||
			volume.ISCSI != nil || volume.FC != nil || volume.RBD != nil || volume.VsphereVolume != nil || volume.PortworxVolume != nil {
			return reasonf(ExclusiveVolume, "volume %s is a disk for one node at a time", volume.Name)
		}
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		modes := lo.FromPtr(volumeClaim(types.NamespacedName{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName})).Spec.AccessModes
		if len(modes) == 0 || slices.Contains(modes, corev1.ReadWriteOnce) || slices.Contains(modes, corev1.ReadWriteOncePod) {
			return reasonf(ExclusiveVolume, "volume %s can be mounted on one node at a time", volume.Name)
		}
	}
	return nil
}

// excludesItsKindFrom returns the key of a domain, wider than a node, from which the pod keeps its
// own successor. A move may well have found room in just that domain.
func excludesItsKindFrom(pod *corev1.Pod) string {
	for _, term := range lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution {
		if term.TopologyKey != corev1.LabelHostname && model.SelectsOwnKind(term, pod.Namespace, pod.Labels) {
			return term.TopologyKey
		}
	}
	return ""
}

// Release edits a pod so that its ReplicaSet lets go of it and creates a successor, which must be
// ready by the deadline.
//
// The Deployment is never written, so neither an autoscaler nor a GitOps tool has anything to
// undo. The pod loses its pod-template-hash label instead, while Services go on selecting it. The
// same edit records on the pod how to put it back, which is all the state there is.
func Release(pod *corev1.Pod, deadline time.Time) {
	release := model.Release{
		Hash: pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], Owner: lo.FromPtr(metav1.GetControllerOf(pod)), Deadline: deadline.UTC().Truncate(time.Second),
	}
	// Writing this back would need a permission on the owner's finalizers.
	release.Owner.BlockOwnerDeletion = nil
	delete(pod.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, model.AnnotationReleased, release.Encode())
}

// Restore undoes Release. The ReplicaSet then deletes the less ready of its two pods. The owner is
// written too, so that a pod whose Deployment has gone is collected.
func Restore(pod *corev1.Pod) {
	release, released := model.ReleaseOf(pod)
	if !released {
		return
	}
	delete(pod.Annotations, model.AnnotationReleased)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, release.Hash)
	if metav1.GetControllerOfNoCopy(pod) == nil {
		pod.OwnerReferences = append(pod.OwnerReferences, release.Owner)
	}
}

// SurgeFailure says that a released pod's successor was not ready in time, or returns nil.
func SurgeFailure(pod *corev1.Pod, now time.Time) *Reason {
	if release, released := model.ReleaseOf(pod); released && now.After(release.Deadline) {
		return reasonf(SurgeTimedOut, "successor was not ready by %s", stamp(release.Deadline))
	}
	return nil
}

package disruption

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// AnnotationSurge is "true" or "false" on a Deployment or its pod template, and says whether its
// only pod gets a successor before it is evicted.
const AnnotationSurge = "dovetail.sh/surge"

// DeploymentOf names the pod's Deployment, going by the name that one gives its ReplicaSets, or returns "".
func DeploymentOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.APIVersion != "apps/v1" || owner.Kind != "ReplicaSet" {
		return ""
	}
	name, found := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	return lo.Ternary(found, name, "")
}

// AsksSurge reports whether the pod is the ready and only one of a Deployment that wants its
// successor started first. all is the answer for a Deployment that does not say.
func AsksSurge(pod *corev1.Pod, deployment *appsv1.Deployment, all bool) bool {
	choice := lo.CoalesceOrEmpty(deployment.Annotations[AnnotationSurge], pod.Annotations[AnnotationSurge])
	return (choice == "true" || all && choice != "false") && lo.FromPtrOr(deployment.Spec.Replicas, 1) == 1 && podReady(pod)
}

// SurgeObstacle says why two of the Deployment's pods must not run at once, or returns "".
// volumeClaim returns the claim of that name in the pod's namespace, or nil.
func SurgeObstacle(pod *corev1.Pod, deployment *appsv1.Deployment, volumeClaim func(name string) *corev1.PersistentVolumeClaim) string {
	strategy := deployment.Spec.Strategy
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return "its Deployment's strategy is Recreate"
	}
	if strategy.RollingUpdate != nil && strategy.RollingUpdate.MaxSurge != nil {
		if extra, _ := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, 1, true); extra < 1 {
			return "its Deployment's maxSurge is 0"
		}
	}
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if volume.AWSElasticBlockStore != nil || volume.GCEPersistentDisk != nil || volume.AzureDisk != nil || volume.Cinder != nil ||
			volume.ISCSI != nil || volume.FC != nil || volume.RBD != nil || volume.VsphereVolume != nil || volume.PortworxVolume != nil {
			return "volume " + volume.Name + " is a disk for one node at a time"
		}
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		modes := lo.FromPtr(volumeClaim(volume.PersistentVolumeClaim.ClaimName)).Spec.AccessModes
		if len(modes) == 0 || slices.Contains(modes, corev1.ReadWriteOnce) || slices.Contains(modes, corev1.ReadWriteOncePod) {
			return "volume " + volume.Name + " can be mounted on one node at a time"
		}
	}
	return ""
}

// surgesPast reports whether the pod's PDB allows no eviction now, but will once its successor is
// ready. One that is short of healthy pods already would need more than that.
func (r *review) surgesPast(pod *model.Pod) bool {
	covering := r.covering(pod)
	if r.Surges == nil || len(covering) != 1 || covering[0].fault != nil {
		return false
	}
	status := &covering[0].Status
	met := status.ExpectedPods > 0 && status.CurrentHealthy >= status.DesiredHealthy
	return status.DisruptionsAllowed <= 0 && (met || r.midSurge) && r.Surges(pod.Object)
}

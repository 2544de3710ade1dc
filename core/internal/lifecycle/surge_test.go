package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

var _ = DescribeTable("A single replica surges",
	func(settings lifecycle.Pacing, change func(*appsv1.Deployment, *corev1.Pod), obstacle string) {
		deployment, p := &appsv1.Deployment{}, web(0)
		change(deployment, p)
		found := settings.SurgeObstacle(p, deployment, func(name types.NamespacedName) *corev1.PersistentVolumeClaim {
			return &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.PersistentVolumeAccessMode(name.Name)}}}
		})
		Expect(found.String()).To(lo.Ternary(obstacle == "", BeEmpty(), ContainSubstring(obstacle)))
	},
	Entry("by default", lifecycle.Pacing{}, func(*appsv1.Deployment, *corev1.Pod) {}, ""),
	Entry("unless it declines", lifecycle.Pacing{}, says("false"), `dovetail.sh/surge: "false"`),
	Entry("unless the flag is off", lifecycle.Pacing{SurgeOnlyIfAsked: true}, says(""), "--surge-single-replicas"),
	Entry("with the flag off if it asks", lifecycle.Pacing{SurgeOnlyIfAsked: true}, says("true"), ""),
	Entry("unless it is recreated", lifecycle.Pacing{}, func(d *appsv1.Deployment, _ *corev1.Pod) {
		d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	}, "Recreate"),
	Entry("unless its maxSurge is 0", lifecycle.Pacing{}, func(d *appsv1.Deployment, _ *corev1.Pod) {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%"))}
	}, "maxSurge"),
	Entry("with a shared volume", lifecycle.Pacing{}, mounting(corev1.ReadWriteMany), ""),
	Entry("unless its volume is for one node", lifecycle.Pacing{}, mounting(corev1.ReadWriteOnce), "one node at a time"),
	Entry("if it is one to a node", lifecycle.Pacing{}, func(_ *appsv1.Deployment, p *corev1.Pod) { podtest.OnePerHost(p) }, ""),
	Entry("unless it is one to a zone", lifecycle.Pacing{}, func(_ *appsv1.Deployment, p *corev1.Pod) {
		podtest.OnePerHost(p)
		p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey = corev1.LabelTopologyZone
	}, "anti-affinity"),
)

func says(choice string) func(*appsv1.Deployment, *corev1.Pod) {
	return func(d *appsv1.Deployment, _ *corev1.Pod) {
		d.Annotations = map[string]string{lifecycle.AnnotationSurge: choice}
	}
}

func mounting(mode corev1.PersistentVolumeAccessMode) func(*appsv1.Deployment, *corev1.Pod) {
	return func(_ *appsv1.Deployment, p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: string(mode)}}}}
	}
}

var _ = It("A released pod has left its ReplicaSet but not its workload, and is restored as it was", func() {
	original := web(0, podtest.Annotated("note", "kept"))
	p := original.DeepCopy()
	lifecycle.Release(p, now.Add(time.Minute))
	Expect(p.Labels).NotTo(HaveKey(appsv1.DefaultDeploymentUniqueLabelKey))
	// The ReplicaSet lets go of it.
	p.OwnerReferences = nil
	Expect(model.WorkloadOf(p)).To(Equal(model.WorkloadOf(original)))
	Expect(lifecycle.SurgeFailure(p, now.Add(time.Minute))).To(BeNil())
	Expect(code(lifecycle.SurgeFailure(p, now.Add(61*time.Second)))).To(Equal(lifecycle.SurgeTimedOut))
	lifecycle.Restore(p)
	Expect(p).To(Equal(original))
})

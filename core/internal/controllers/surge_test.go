package controllers_test

import (
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

var _ = Describe("A Deployment's only pod", func() {
	web := func() *appsv1.Deployment { return fresh(&appsv1.Deployment{ObjectMeta: named("web")}) }

	It("serves until its successor is ready, across a restart and past a PDB that allows no eviction, with the Deployment untouched", func() {
		var armed atomic.Bool
		dead := dieAfter(model.AnnotationReleased, &armed)
		pool := underused(1)
		newPDB("web", 1)
		old, generation := pods()[0], web().Generation
		podsStall.Store(true)
		armed.Store(true)
		consolidate(pool)
		Eventually(dead.Load).Should(BeTrue())
		restart()
		Eventually(pods).Should(And(HaveLen(2), HaveEach(HaveField("Spec.NodeName", Not(BeEmpty())))))
		Consistently(running, "2s").Should(ConsistOf(old.Name))

		podsStall.Store(false)
		Eventually(func() []string {
			Expect(running()).NotTo(BeEmpty())
			return instanceTypes()
		}).Should(ConsistOf("small"))
		awaitAtRest("small")
		Expect(evicted()).To(ConsistOf(old.Name))
		Expect(pods()).To(HaveLen(1))
		Expect(cloud.launched()).To(Equal(2))
		Expect(web().Generation).To(Equal(generation))
	})

	It("serves while an autoscaler adds replicas during its surge, until its PDB has all that it asks for", func() {
		pool := underused(1)
		create(&policyv1.PodDisruptionBudget{
			ObjectMeta: named("web"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: appSelector("web"), MaxUnavailable: new(intstr.FromInt(0))},
		})
		old := pods()[0]
		podsStall.Store(true)
		consolidate(pool)
		Eventually(pods).Should(HaveLen(2))
		// An HPA writes through the scale subresource.
		Expect(kube.SubResource("scale").Patch(ctx, web(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":2}}`)),
			client.WithSubResourceBody(&autoscalingv1.Scale{}))).To(Succeed())
		Eventually(pods).Should(HaveLen(3))
		Expect(running()).To(ConsistOf(old.Name))

		podsStall.Store(false)
		awaitAtRest("small")
		Expect(pods()).To(HaveLen(2))
		Expect(evicted()).To(ConsistOf(old.Name))
		Expect(web().Spec.Replicas).To(HaveValue(BeEquivalentTo(2)))
		Expect(past()).To(ConsistOf(HaveField("Outcome", history.Removed)))
	})

	It("gets a node in another zone if its spread keeps its successor off the replacement", func() {
		newPool("general", only("small"))
		// This node is full, makes zone b count for the spread, and stays.
		newPod("filler", "1500m", selecting(corev1.LabelTopologyZone, "b"), doNotDisrupt)
		newDeployment("anchor", 1, "1", func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "a"}
		})
		newDeployment("web", 1, "700m", func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: appSelector("web"),
			}}
		})
		launchFor(3)
		Expect(claims()).To(HaveLen(2))

		useImage("new")
		Eventually(func() []string {
			Expect(running()).To(ContainElement(HavePrefix("web")))
			return evicted()
		}).Should(ConsistOf(HavePrefix("web"), HavePrefix("anchor")))
		Eventually(past).Should(ConsistOf(HaveField("Outcome", history.Removed)))
		Expect(claims()).To(ContainElement(And(
			HaveField("Status.ImageID", "new"), HaveField("Labels", HaveKeyWithValue(corev1.LabelTopologyZone, "b")))))
	})

	It("goes back to its ReplicaSet, and keeps its node, when its successor is not ready in time", func() {
		opts.SurgeTimeout, opts.Timing.Moves.BackOff = 3*time.Second, time.Hour
		pool := underused(1)
		old := pods()[0]
		podsStall.Store(true)
		consolidate(pool)
		Eventually(past).Should(rolledBack("no ready successor"))
		awaitAtRest("medium")
		Eventually(pods).Should(ConsistOf(And(
			HaveField("UID", old.UID), HaveField("Labels", old.Labels), HaveField("Annotations", BeEmpty()),
			HaveField("OwnerReferences", ConsistOf(HaveField("UID", old.OwnerReferences[0].UID))))))
		Expect(running()).To(ConsistOf(old.Name))
	})

	It("is evicted without a successor when the cloud is about to take its node", func() {
		newPool("general", only("small"))
		newDeployment("web", 1, "100m")
		launchFor(1)
		old, claim := pods()[0], claims()[0]
		podsStall.Store(true)
		remove(claim)
		Eventually(pods).Should(HaveLen(2))
		Expect(evicted()).To(BeEmpty())
		update(claim, func(claim *v1.NodeClaim) {
			claim.Annotations[cloudprovider.AnnotationReclaimedAt] = time.Now().Add(5 * time.Second).Format(time.RFC3339)
		})
		Eventually(evicted).Should(ConsistOf(old.Name))
	})

	It("waits for a successor when its node is deleted, unless two must not run at once, or it has been scaled meanwhile", func() {
		newPool("general", only("small"))
		disk := create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Spec: corev1.PersistentVolumeSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			PersistentVolumeSource: corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "files.example.com", Path: "/"}},
		}})
		data := create(&corev1.PersistentVolumeClaim{ObjectMeta: named("data"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: disk.Spec.AccessModes, VolumeName: disk.Name, StorageClassName: new(""), Resources: corev1.VolumeResourceRequirements{Requests: disk.Spec.Capacity},
		}})
		Eventually(func() corev1.PersistentVolumeClaimPhase { return fresh(data).Status.Phase }).Should(Equal(corev1.ClaimBound))
		newDeployment("web", 1, "100m")
		scaled := newDeployment("scaled", 1, "100m")
		newDeployment("declining", 1, "100m", func(d *appsv1.Deployment) { d.Annotations = map[string]string{lifecycle.AnnotationSurge: "false"} })
		newDeployment("recreated", 1, "100m", func(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType })
		newDeployment("capped", 1, "100m", func(d *appsv1.Deployment) {
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%")), MaxUnavailable: new(intstr.FromInt(1))}
		})
		newDeployment("stored", 1, "100m", func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: data.Name},
			}}}
		})
		launchFor(6)
		newPDB("scaled", 1)
		node := nodes()[0]
		podsStall.Store(true)
		remove(node)
		apps := func() []string {
			return lo.FilterMap(pods(), func(pod *corev1.Pod, _ int) (string, bool) { return pod.Labels["app"], pod.Spec.NodeName == node.Name })
		}
		Eventually(apps).Should(ConsistOf("web", "scaled"))
		Eventually(pods).Should(ContainElement(And(HaveField("Name", HavePrefix("scaled")), HaveField("Annotations", HaveKey(model.AnnotationReleased)))))
		update(scaled, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(0)) })
		Eventually(apps).Should(ConsistOf("web"))
		Expect(running()).To(ConsistOf(HavePrefix("web-")))

		update(web(), func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(2)) })
		podsStall.Store(false)
		Eventually(exists(node)).Should(BeFalse())
		Eventually(running).Should(HaveLen(6))
	})
})

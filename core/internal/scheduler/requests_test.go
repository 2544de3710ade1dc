package scheduler_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

func ownedBy(apiVersion, kind string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "web", Controller: new(true)}}
	}
}

var _ = DescribeTable("No node is bought for a pod", func(pod replicas) {
	Expect(given(anyPool()).and(pod).plan().Nodes).To(BeEmpty())
},
	Entry("that has a scheduling gate", web(1, "schedulingGates: [{name: wait}]")),
	Entry("of a DaemonSet", web(1, "").with(ownedBy("apps/v1", "DaemonSet"))),
	Entry("that a kubelet runs from a file", web(1, "").with(ownedBy("v1", "Node"))),
	Entry("that selects a key which no pool may set", web(1, "nodeSelector: {karpenter.sh/other: a}")),
	Entry("that wants an unknown capacity type", web(1, "nodeSelector: {karpenter.sh/capacity-type: borrowed}")),
)

var _ = It("keeps no room for a daemon that claims devices", func() {
	plan := given(anyPool(), daemonSet("agent", "cpu: 1", "resourceClaims: [{name: gpu}]")).and(pods("web", 1, "cpu: 2", "")).plan()
	Expect(typesOf(plan)).To(ConsistOf("c2"))
})

var _ = It("counts what a pod that is being made smaller still holds", func() {
	shrinking := pods("shrinking", 1, "cpu: 1", "").on("x").with(func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Resources: &corev1.ResourceRequirements{Requests: list("{cpu: 4}")}}}
	})
	Expect(given(anyPool(), node("x", "a", 4)).and(shrinking, pods("web", 1, "cpu: 1", "")).plan().Nodes).To(HaveLen(1))
})

var _ = It("spreads the pods of a ReplicaSet by default", func() {
	set := decode[appsv1.ReplicaSet]("{metadata: {namespace: default, name: web}, spec: {selector: {matchLabels: {app: web}}}}")
	policy := scheduler.Policy{DefaultSpreads: []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: zoneKey, WhenUnsatisfiable: corev1.DoNotSchedule}}}
	plan := given(anyPool(), set).and(pods("web", 3, "cpu: 100m", "").with(ownedBy("apps/v1", "ReplicaSet"))).under(policy).plan()
	Expect(countBy(plan, zoneKey, "web")).To(Equal(counts{"a": 1, "b": 1, "c": 1}))
})

var _ = It("counts the volumes of an in-tree provisioner against its CSI driver's limit", func() {
	class := decode[storagev1.StorageClass]("{metadata: {name: disks}, provisioner: kubernetes.io/aws-ebs, " + lateBinding + "}")
	limit := attaching("x", 2)
	limit.Spec.Drivers[0].Name = "ebs.csi.aws.com"
	plan := withOwnVolumes(given(anyPool(), node("x", "a", 8), limit), 3).plus(class).plan()
	Expect(countBy(plan, hostKey, "web")).To(Equal(counts{"x": 2, "new-0": 1}))
})

var _ = DescribeTable("A pod gets no node when its bound claim", func(reason string, spoil func(*corev1.PersistentVolumeClaim, *corev1.PersistentVolume)) {
	bound := boundVolume("data")
	spoil(bound[0].(*corev1.PersistentVolumeClaim), bound[1].(*corev1.PersistentVolume))
	Expect(given(anyPool()).plus(bound...).and(web(1, mounting("data"))).plan().Unplaced).To(ConsistOf(HaveField("Reason", ContainSubstring(reason))))
},
	Entry("is being deleted", "`data` is being deleted", func(c *corev1.PersistentVolumeClaim, _ *corev1.PersistentVolume) {
		c.DeletionTimestamp = new(metav1.Now())
	}),
	Entry("is lost", "has lost its volume", func(c *corev1.PersistentVolumeClaim, _ *corev1.PersistentVolume) { c.Status.Phase = corev1.ClaimLost }),
	Entry("has a volume that is being deleted", "which is being deleted", func(_ *corev1.PersistentVolumeClaim, v *corev1.PersistentVolume) {
		v.DeletionTimestamp = new(metav1.Now())
	}),
)

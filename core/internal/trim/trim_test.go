package trim_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/trim"
)

func TestTrim(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Trim")
}

var ways = map[string]func(model.Object){"a cache": trim.ForCache, "a file": func(o model.Object) { trim.ForFile(o) }}

var _ = DescribeTable("A pod schedules as before, in a cache and in a file, with",
	func(text string) {
		for way, apply := range ways {
			pod := Decode[corev1.Pod](text)
			before := model.PodGroupOf(pod.DeepCopy())
			Expect(before.Hash).NotTo(Equal(model.PodGroupOf(&corev1.Pod{}).Hash), "the case must matter")
			apply(pod)
			Expect(model.PodGroupOf(pod)).To(Equal(before), "in %s", way)
		}
	},
	Entry("a sidecar's host port", "spec: {initContainers: [{restartPolicy: Always, ports: [{hostPort: 80}, {containerPort: 81}]}]}"),
	Entry("an inline disk", "spec: {volumes: [{name: token, projected: {}}, {name: disk, iscsi: {}}]}"),
	Entry("a rule that restarts all containers", "spec: {containers: [{restartPolicyRules: [{action: RestartAllContainers}]}]}"),
	Entry("a user namespace on the host's network", "spec: {hostNetwork: true, hostUsers: false}"),
	Entry("options for a bind mount", "spec: {containers: [{volumeMounts: [{name: a, bindMountOptions: [noexec]}]}]}"),
	Entry("its own requests being resized", `{spec: {resources: {requests: {cpu: 1}}},
		status: {resources: {requests: {cpu: 2}}, conditions: [{type: PodResizeInProgress, status: "True"}]}}`),
)

const privateTemplate = "template: {spec: {containers: [{name: app, image: private, env: [{name: private}], resources: {requests: {cpu: 2}}}]}}"

var _ = DescribeTable("A workload keeps what rules read, and loses its images and environment,",
	func(object model.Object, kept OmegaMatcher) {
		for way, apply := range ways {
			trimmed := object.DeepCopyObject().(model.Object)
			apply(trimmed)
			Expect(trimmed).To(kept, "in %s", way)
			Expect(json.Marshal(trimmed)).NotTo(ContainSubstring("private"), "in %s", way)
		}
	},
	Entry("as a Deployment", Decode[appsv1.Deployment](`{metadata: {annotations: {dovetail.sh/surge: "true"}, managedFields: [{manager: private}]},
		spec: {replicas: 1, minReadySeconds: 5, strategy: {type: Recreate}, `+privateTemplate+"}}"),
		And(HaveField("ObjectMeta.Annotations", HaveLen(1)), HaveField("Spec.MinReadySeconds", int32(5)), HaveField("Spec.Strategy.Type", appsv1.RecreateDeploymentStrategyType),
			HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Resources.Requests", HaveLen(1)))))),
	Entry("as a StatefulSet", Decode[appsv1.StatefulSet]("spec: {podManagementPolicy: Parallel, volumeClaimTemplates: [{metadata: {annotations: {a: private}}}], "+privateTemplate+"}"),
		HaveField("Spec.PodManagementPolicy", appsv1.ParallelPodManagement)),
	Entry("as a Job", Decode[batchv1.Job](`{spec: {backoffLimit: 0, `+privateTemplate+`},
		status: {failed: 2, completionTime: "2026-01-01T00:00:00Z", conditions: [{type: Complete, message: private}]}}`),
		And(HaveField("Spec.BackoffLimit", Not(BeNil())), HaveField("Status.Failed", int32(2)), HaveField("Status.CompletionTime", Not(BeNil())))),
	Entry("as a CronJob", Decode[batchv1.CronJob]("spec: {suspend: true, jobTemplate: {spec: {"+privateTemplate+"}}}"), HaveField("Spec.Suspend", Not(BeNil()))),
	Entry("as a DaemonSet", Decode[appsv1.DaemonSet]("spec: {"+privateTemplate+"}"), HaveField("Spec.Template.Spec.Containers", HaveLen(1))),
	Entry("as a ReplicaSet", Decode[appsv1.ReplicaSet]("spec: {selector: {}, "+privateTemplate+"}"), HaveField("Spec.Selector", Not(BeNil()))),
	Entry("as a ReplicationController", Decode[corev1.ReplicationController]("spec: {selector: {a: b}, "+privateTemplate+"}"), HaveField("Spec.Selector", HaveLen(1))),
	Entry("as a PodTemplate", Decode[corev1.PodTemplate](privateTemplate), HaveField("Template.Spec.Containers", HaveLen(1))),
	Entry("as a pod", Decode[corev1.Pod](`{metadata: {deletionGracePeriodSeconds: 5}, status: {conditions: [{type: PodScheduled, status: "True", message: private}]},
		spec: {volumes: [{name: a, ephemeral: {volumeClaimTemplate: {metadata: {name: private}}}}, {name: b, secret: {secretName: private}}]}}`),
		And(HaveField("Spec.Volumes", HaveLen(1)), HaveField("Status.Conditions", HaveLen(1)), HaveField("DeletionGracePeriodSeconds", Not(BeNil())))),
)

var _ = DescribeTable("A file keeps nothing private of",
	func(object model.Object, kept string) {
		Expect(trim.ForFile(object)).To(BeTrue())
		Expect(json.Marshal(object)).To(And(ContainSubstring(kept), Not(ContainSubstring("private"))))
	},
	Entry("a node", Decode[corev1.Node]("{spec: {providerID: id}, status: {addresses: [{address: private}], conditions: [{type: Ready, message: private}]}}"), "Ready"),
	Entry("a Service", Decode[corev1.Service]("spec: {selector: {app: web}, clusterIP: private}"), "web"),
	Entry("a Namespace, but its pause", Decode[corev1.Namespace]("metadata: {annotations: {paused.dovetail.sh/general: now, note: private}}"), "paused.dovetail.sh/general"),
	Entry("a PVC", Decode[corev1.PersistentVolumeClaim]("spec: {volumeName: disk, dataSource: {name: private}}"), "disk"),
	Entry("a volume", Decode[corev1.PersistentVolume]("spec: {csi: {driver: ebs, volumeHandle: private}}"), "ebs"),
	Entry("a StorageClass", Decode[storagev1.StorageClass]("{provisioner: ebs, parameters: {key: private}}"), "ebs"),
	Entry("a CSINode", Decode[storagev1.CSINode]("spec: {drivers: [{name: ebs, nodeID: private}]}"), "ebs"),
	Entry("a PDB, but since when it has allowed no eviction",
		Decode[policyv1.PodDisruptionBudget](`status: {conditions: [{type: DisruptionAllowed, message: private, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`), "2026-01-01"),
	Entry("a PriorityClass", Decode[schedulingv1.PriorityClass]("{value: 77, description: private}"), "77"),
	Entry("a NodePool", Decode[v1.NodePool]("spec: {weight: 77, template: {metadata: {annotations: {note: private}}}}"), "77"),
)

var _ = It("A file takes no kind that is not read", func() {
	Expect(trim.ForFile(&corev1.Secret{})).To(BeFalse())
})

var _ = It("A cache keeps, of a node's managers, only those of its cordon", func() {
	node := Decode[corev1.Node](`{status: {images: [{}]}, metadata: {managedFields: [
		{manager: kubectl, fieldsV1: {"f:spec": {"f:unschedulable": {}}}}, {manager: kubelet, fieldsV1: {"f:status": {}}}]}}`)
	trim.ForCache(node)
	Expect(node.ManagedFields).To(ConsistOf(HaveField("Manager", "kubectl")))
	Expect(node.Status.Images).To(BeEmpty())
})

var _ = DescribeTable("keeps what a pod holds, and its containers' statuses only if they tell of it",
	func(allocated, actual string, statuses int, holds int64) {
		cpu := func(amount string) corev1.ResourceList {
			return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
		}
		pod := &corev1.Pod{}
		pod.Spec.Containers = []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: cpu("1")}}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", AllocatedResources: cpu(allocated), Resources: &corev1.ResourceRequirements{Requests: cpu(actual)}}}
		trim.ForCache(pod)
		Expect(pod.Status.ContainerStatuses).To(HaveLen(statuses))
		Expect(model.PodGroupOf(pod).Requests[corev1.ResourceCPU]).To(Equal(holds))
	},
	Entry("at rest", "1", "1000m", 0, int64(1000)),
	Entry("before the kubelet has accepted a smaller size", "2", "2", 1, int64(2000)),
	Entry("before the container has shrunk", "1", "2", 1, int64(2000)),
)

var _ = It("has replicas share their containers, and other pods keep their own", func() {
	transform := trim.Transform()
	arriving := func(port int32) *corev1.Pod {
		pod := &corev1.Pod{}
		pod.Spec.Containers = []corev1.Container{{Name: "app", Ports: []corev1.ContainerPort{{HostPort: port}}}}
		Expect(transform(pod)).To(BeIdenticalTo(pod))
		return pod
	}
	first, other, second := arriving(80), arriving(81), arriving(80)
	Expect(&second.Spec.Containers[0]).To(BeIdenticalTo(&first.Spec.Containers[0]))
	Expect(other.Spec.Containers[0].Ports).To(ConsistOf(HaveField("HostPort", int32(81))))
})
